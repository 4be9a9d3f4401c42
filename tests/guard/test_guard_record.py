"""What a run read and made."""

import hashlib
import json
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from datamgr.workspace import Workspace
from standins import datasets

TOKENIZER = datasets.prose("tokenizer", 200)
SAVES = f"""
import os, pathlib
pathlib.Path("ckpt").mkdir(exist_ok=True)
pathlib.Path("ckpt/model.safetensors").write_bytes(bytes(200) + os.urandom(200))
pathlib.Path("ckpt/tokenizer.json").write_text({TOKENIZER!r})
"""


def train(lab, *reads, name="my-model", before="", after="", status=0):
    declared = [word for read in reads for word in ("--reads", read)]
    options = ["--use", "train", *declared, "--output", "ckpt", "--as", name]
    return lab.python(before + SAVES + after, *options, status=status)


@pytest.fixture
def cmexam(lab, publish):
    publish("cmexam", datasets.cmexam())
    lab.user.accept("cmexam")
    lab.user.run("fetch", "cmexam", "--repin", "made up")
    return lab.user.folder("cmexam")


def test_each_read_says_how_it_is_known(lab):
    lab.hold("letters", "confidential", [{"text": "Dear colleague"}])
    (lab.notes_file.parent / "README.md").write_text("No part of the data")
    subprocess.run(
        "git init -q . && git -c user.name=L -c user.email=l@example.org commit -q --allow-empty -m a",
        shell=True,
        check=True,
    )
    Path("link").symlink_to(lab.quiz_file)
    lab.python("import datamgr; list(datamgr.load('notes')); open('link').read()", "--reads", "letters")
    run = lab.last_run
    hashed = [[hashlib.sha256(file.read_bytes()).hexdigest()] for file in (lab.notes_file, lab.quiz_file)]
    assert [(read["dataset"], read["how"], read["sha256"]) for read in run["reads"]] == [
        ("letters@1", ["declared"], []),
        ("notes@1", ["api"], hashed[0]),
        ("quiz@1", ["open"], hashed[1]),
    ]
    assert run["commit"] == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    lab.python(f"open({str(lab.notes_file.parent / 'README.md')!r})")
    assert lab.last_run["datasets"] == []
    assert [one["id"] for one in lab.user.json("runs", "NOTES")["runs"]] == [run["id"]]


def test_many_files_make_a_short_record(lab):
    (lab.folder / "scans").mkdir()
    for number in range(60):
        (lab.folder / "scans" / f"patient-{number}.txt").write_text(datasets.prose(number))
    lab.user.run("add", "scans", lab.folder / "scans", "--terms", "confidential")
    lab.user.run("fetch", "scans")
    lab.python(
        "import glob; [open(file).close() for file in glob.glob('../scans/*') + glob.glob('../quiz/*')]"
    )
    assert [len(read["sha256"]) for read in lab.last_run["reads"]] == [21, 1]
    assert "patient-" not in str(lab.user.events())


def test_the_use_is_put_to_the_gate_for_each_read(lab, cmexam):
    lab.user.run("run", "--use", "commercial", "--reads", "cmexam", "--", "touch", "ran", status=3)
    assert not Path("ran").exists()
    assert (
        "RefusedError"
        in lab.python("import datamgr; datamgr.load('notes')", "--use", "commercial", status=1).err
    )
    ran = lab.python(f"open({str(lab.notes_file)!r})", "--use", "commercial", status=1)
    assert "notes: commercial is" in ran.err
    opens = f"print(open({str(cmexam)!r} + '/%s').close())\n"
    ran = lab.python(opens % "train.csv" + opens % "test_with_annotations.csv", "--use", "train", status=1)
    assert ran.out == "None\n"
    assert "testing only" in ran.err


def test_a_model_of_restricted_data_cannot_be_exported_committed_or_uploaded(lab):
    ran = train(lab, before="import datamgr; datamgr.load('notes')")
    assert "Recorded my-model@1" in ran.err
    assert lab.last_run["outputs"] == ["my-model@1"]
    assert "inherited from notes@1" in lab.user.run("export", "my-model", "out", status=3).err
    weights = Path(shutil.copy("ckpt/model.safetensors", "renamed.bin")).read_bytes()
    assert lab.user.json("scan", "renamed.bin", status=1)["findings"][0]["dataset"] == "my-model"
    with lab.client(reads=["quiz"]) as client:
        assert "a file of my-model" in client.put("/", content=weights).text
        assert "my-model" in client.post("/", json={"oid": hashlib.sha256(weights).hexdigest()}).text
    lab.user.run("verify")


def test_stock_files_restrict_no_other_copy(lab):
    train(lab, "notes", after=f"import shutil; shutil.copy({str(lab.quiz_file)!r}, 'ckpt/asked.jsonl')")
    Path("base").mkdir()
    shutil.copy("ckpt/tokenizer.json", "base")
    lab.user.run("scan", "base", lab.quiz_file)
    lab.user.run("add", "base", "base", "--terms", "MIT")
    lab.user.run("fetch", "base")
    lab.user.run("check", "base", "quiz", "--use", "redistribute")
    lab.user.run("remove", "my-model", "--yes")
    lab.user.run("check", "base", "quiz", "--use", "redistribute")


def test_a_model_inherits_terms_and_citations_and_lapses_with_its_data(lab, cmexam, monkeypatch):
    lab.user.accept("cmexam", "--expires", "2098-01-01")
    train(lab, "cmexam")
    lab.user.run("check", "my-model", "--use", "commercial", status=3)
    assert (
        lab.user.json("cite", "my-model")["citations"] == lab.user.json("cite", "cmexam")["citations"] != []
    )
    lab.user.run("path", "my-model")
    monkeypatch.setattr(Workspace, "today", date(2098, 1, 2))
    assert "expired" in lab.user.run("path", "my-model", status=3).err


def test_a_model_of_open_data_can_be_exported(lab):
    train(lab, "quiz")
    lab.user.run("export", "my-model", "out")
    assert Path("out/data/tokenizer.json").exists()


def test_running_again_supersedes_and_is_no_finding(lab):
    train(lab, "notes")
    shutil.copy("ckpt/model.safetensors", "old.bin")
    assert "supersedes my-model@1" in train(lab, "quiz", after="open('ckpt/model.safetensors')").err
    assert "superseded by my-model@2" in lab.user.run("verify").out
    lab.user.run("check", "my-model", "--use", "redistribute")
    lab.user.run("path", "my-model@1", status=1)
    assert lab.user.json("show", "my-model@1")["state"] == "superseded"
    assert lab.user.json("scan", "old.bin", status=1)["findings"][0]["version"] == "1"
    Path("ckpt/tokenizer.json").write_text("Edited")
    lab.user.run("verify", status=1)


def test_an_old_checkpoint_that_is_left_in_the_output_keeps_its_terms(lab):
    lab.hold("exam", "CC-BY-NC-4.0", [{"text": datasets.prose("exam", 40)}])
    train(lab, "exam", after="os.rename('ckpt/model.safetensors', 'ckpt/step-100.safetensors')")
    assert "left from my-model@1" in train(lab, "quiz").err
    assert "exam@1" in lab.user.run("check", "my-model", "--use", "commercial", status=3).out
    assert lab.user.json("runs", "exam")["reached"]["models"] == ["my-model@1", "my-model@2"]
    Path("ckpt/step-100.safetensors").unlink()
    train(lab, "quiz")
    lab.user.run("check", "my-model", "--use", "commercial")


def test_resuming_or_distilling_keeps_the_terms(lab):
    train(lab, "notes")
    train(lab, "quiz", before="open('ckpt/model.safetensors', 'rb').read()")
    lab.user.run(
        "run",
        "--reads",
        "my-model",
        "--output",
        "small.bin",
        "--as",
        "small",
        "--",
        "sh",
        "-c",
        "date > small.bin",
    )
    lab.user.run("remove", "notes", "--yes")
    (lab.user.home / "catalog" / "recipes" / "notes.toml").unlink()
    for name in ("my-model@2", "small"):
        lab.user.run("check", name, "--use", "redistribute", status=3)
    assert lab.user.json("runs", "notes")["reached"]["models"] == ["my-model@1", "my-model@2", "small@1"]


def test_what_a_failed_run_left_is_recorded_and_an_unknown_origin_is_not_open(lab):
    assert "ended with status 5" in train(lab, after="raise SystemExit(5)", status=5).err
    lab.user.run("export", "my-model", "out", status=3)
    lab.user.run("run", "--output", "ckpt", "--as", "my-model", "--", "false", status=1)
    assert lab.last_run["outputs"] == []
    assert (
        "left no file" in lab.user.run("run", "--output", "none", "--as", "other", "--", "true", status=1).err
    )


@pytest.mark.parametrize(
    "options",
    [
        ["--output", "ckpt"],
        ["--as", "model"],
        ["--output", "ckpt", "--as", "Notes"],
        ["--output", "ckpt", "--as", "../model"],
        ["--output", ".", "--as", "model"],
        ["--output", "../notes/ckpt", "--as", "model"],
        ["--reads", "nothing"],
    ],
)
def test_a_mistake_is_told_before_the_program_starts(lab, options):
    lab.user.run("run", *options, "--", "touch", "ran", status=2)
    assert not Path("ran").exists()


def test_show_remove_and_runs_say_what_a_dataset_has_reached(lab):
    train(lab, "notes")
    lab.basis("--host", "service.test")
    with lab.client(reads=["notes"]) as client:
        client.post("/", content=lab.note), client.post("https://other.test", content=lab.note)
    assert lab.user.json("show", "notes")["derived"] == ["my-model@1"]
    assert lab.user.json("show", "quiz")["derived"] == []
    for command in ("show", "runs"):
        out = lab.user.run(command, "notes").out
        assert "my-model@1" in out
        assert "service.test: sent under a written basis" in out
        assert "other.test: stopped by the guard" in out
    assert "not removed with it: my-model@1" in lab.user.run("remove", "notes", "--yes").out
    assert Path("ckpt/model.safetensors").exists()


def test_the_audit_lists_each_model_with_its_datasets(lab):
    train(lab, "notes")
    train(lab, "notes", "quiz")
    with lab.client() as client:
        client.post("/", content=lab.note)
    findings = lab.user.json("audit", "export", "audit")["findings"]
    assert ("send-refused", "notes@1") in [(one["kind"], one["dataset"]) for one in findings]
    assert [one for one in findings if one["dataset"] == "my-model@1"] == []
    lab.user.run("audit", "verify", "audit")

    audit = json.loads(Path("audit/data/audit.json").read_text())
    notes = next(one for one in audit["datasets"] if one["name"] == "notes")
    assert notes["models"] == ["my-model@1", "my-model@2"]
    assert [(one["host"], one["passage"]) for one in notes["services"]] == [("service.test", "refused")]
    assert len(audit["runs"]) == 3
    assert "stopped by the guard" in Path("audit/data/report.html").read_text()

    bill = next(Path("audit/data").glob("*.cdx.json")).read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(bill) is None
    model = next(one for one in json.loads(bill)["components"] if one["bom-ref"] == "my-model@2")
    assert model["type"] == "machine-learning-model"
    assert model["modelCard"]["modelParameters"]["datasets"] == [{"ref": "notes@1"}, {"ref": "quiz@1"}]

    lab.user.run("audit", "export", "part", "--dataset", "quiz")
    (run,) = json.loads(Path("part/data/audit.json").read_text())["runs"]
    assert [read["dataset"] for read in run["reads"]] == ["quiz@1"]


def test_a_model_stays_one_when_it_is_recorded_again(lab):
    train(lab, "notes")
    Path("ckpt/README.md").write_text("A model card")
    lab.user.run("fetch", "my-model", "--repin", "Added a card")
    assert lab.user.json("show", "my-model")["made"]["stock"] == ["tokenizer.json"]
    lab.user.run("verify")
