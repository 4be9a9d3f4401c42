"""What a lab had added for itself before recipes of the same names and places were shipped."""

from contextlib import contextmanager

from standins.datasets import csv_bytes, csv_gz_bytes, jsonl_bytes, prose
from standins.files import FileServer
from standins.hub import Hub
from standins.physionet import PhysioNet

SITE = "https://data.example.org/"
RAW = "https://raw.githubusercontent.com/"
SAFETY = "AI4LIFE-GROUP/med-safety-bench/main/datasets/train/gpt4/med_safety_demonstrations_category_1.csv"
USMLE = "GBaker/MedQA-USMLE-4-options"


def rows(seed):
    return [{"id": n, "text": prose((seed, n), 8)} for n in range(3)]


@contextmanager
def served(*people):
    with FileServer() as server, Hub() as hub, PhysioNet() as physionet:
        names = ("ours.csv", "aligned.csv", "labels.csv", SAFETY)
        server.files |= {name: csv_bytes(rows(name)) for name in names}
        hub.publish(USMLE, {f"phrases_no_exclude_{s}.jsonl": jsonl_bytes(rows(s)) for s in ("train", "test")})
        physionet.publish("mimiciv", "3.1", {"hosp/admissions.csv.gz": csv_gz_bytes(rows("stays"))})
        waves = {"ptbxl_database.csv": csv_bytes(rows("ecg")), "records/1.dat": b"\1\2\3"}
        physionet.publish("ptb-xl", "1.0.3", waves, credentialed=False)
        for person in people:
            plain = dict.fromkeys((SITE, RAW), f"{server.url}/")
            person.configure(rewrite=plain | {"https://huggingface.co": hub.url} | physionet.rewrite)
            person.env |= physionet.environment
        yield
