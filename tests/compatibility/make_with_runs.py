"""Keeps what an installed release stores: make_with_runs.py ITS_DATAMGR_COMMAND NEW_FIXTURE_FOLDER

It works in WORKED_IN, whose path ends up in the fixtures, and deletes that folder afterwards.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from compatibility.make_fixtures import PASSPHRASE, fill
from compatibility.released import WORKED_IN
from standins import datasets
from standins.api import Api
from standins.files import FileServer
from standins.physionet import PhysioNet
from support import Ran, User

NOTES = datasets.discharge_notes(6)
NAMES = ("open", "agreed", "removed", "ward", "ward-model", "open-model")
USES = ("redistribute", "commercial", "train", "online-service")
TRAIN = """
import datamgr, os, sys
rows = len(datamgr.table(sys.argv[1], sys.argv[2]))
os.mkdir(sys.argv[3])
open(sys.argv[3] + "/weights.bin", "w").write(f"made-up weights for {rows} rows of {sys.argv[1]}")
"""
SEND = """
import datamgr, httpx
note = datamgr.table("ward")[0]["text"]
print([httpx.post(f"https://{host}/", content=note).status_code for host in ("service.test", "other.test")])
"""


class ReleaseUser(User):
    """Runs the installed release, and not this checkout."""

    def __init__(self, home, command):
        super().__init__(home)
        self.command = command
        self.env |= {"PATH": f"{command.parent}{os.pathsep}{os.defpath}"}

    def run(self, *arguments, status=0, input="", env=None):
        done = subprocess.run(
            [self.command, *map(str, arguments)],
            input=input,
            env=os.environ | self.env | (env or {}),
            cwd=WORKED_IN / "work",
            capture_output=True,
            text=True,
        )
        ran = Ran(done.returncode, done.stdout, done.stderr)
        assert status in (None, ran.status), f"{arguments}: exit status {ran.status}\n{ran.text}"
        return ran


def hold_restricted_notes(user, physionet):
    user.configure(rewrite=physionet.rewrite)
    account = physionet.environment
    user.run(
        "login", "physionet", input=f"{account['PHYSIONET_USERNAME']}\n{account['PHYSIONET_PASSWORD']}\n"
    )
    physionet.publish("made-up", "1.0", {"notes.csv": datasets.csv_bytes(NOTES)})
    user.run("add", "ward", "physionet://made-up/1.0", "--terms", "physionet-credentialed-1.5.0")
    user.accept("ward")
    user.run("fetch", "ward")
    for colleague in ("nobody", "daemon"):
        user.accept("ward", "--account", colleague, "--reference", f"Agreement of {colleague}")
    user.run("revoke", "ward", "--account", "daemon", "--reason", "Has left")


def run_programs(user, api):
    for host in ("service.test", "other.test"):
        user.rewrite(f"https://{host}/", f"{api.url}/")
    for name, table in (("ward", "notes"), ("open", "questions")):
        model = f"{name}-model"
        program = ["python", "-c", TRAIN, name, table, model]
        user.run("run", "--use", "train", "--output", model, "--as", model, "--", *program)
    basis = ["--document", WORKED_IN / "letter.txt", "--grantor", "A provider", "--expires", "2999-12-31"]
    user.run("basis", "ward", "--use", "online-service", "--host", "service.test", *basis)
    sent = user.run("run", "--", "python", "-c", SEND, status=3, env={"SSL_CERT_FILE": str(api.ca_file)})
    assert sent.out == "[200, 403]\n"


def leak(user):
    (WORKED_IN / "work" / "results").mkdir()
    (WORKED_IN / "work" / "results" / "errors.txt").write_text(NOTES[0]["text"])
    user.run("scan", "results", status=1)


def main(command, out):
    (WORKED_IN / "work").mkdir(parents=True)
    out.mkdir()
    os.environ |= {
        "HOME": str(WORKED_IN),
        "LOGNAME": "researcher",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        "DATAMGR_PASSPHRASE": PASSPHRASE,
        "DATAMGR_BACKUP_PASSPHRASE": PASSPHRASE,
    }
    user = ReleaseUser(WORKED_IN / "home", command)
    with FileServer() as server, PhysioNet() as physionet, Api(names=["service.test"]) as api:
        fill(user, server, WORKED_IN)
        hold_restricted_notes(user, physionet)
        run_programs(user, api)
    leak(user)
    user.run("key", "add", "key-file", WORKED_IN / "store.key")
    user.run("key", "backup", out / "keys.backup")
    user.run("lock", "open", "agreed", "--output", out / "datamgr.lock")
    user.run("audit", "export", WORKED_IN / "bundle-of-open", "--dataset", "open", "--since", "2020-01-01")
    audit = user.json("audit", "export", WORKED_IN / "bundle", "--by", "Lab manager")
    (out / "signer.pem").write_text(user.run("key", "public").out)

    expected = {"show": {name: user.json("show", name) for name in NAMES}, "events": user.events()}
    expected |= {"runs": user.json("runs")["runs"], "findings": audit["findings"]}
    job = {"DATAMGR_READONLY": "1", "DATAMGR_SPOOL": str(WORKED_IN / "spool"), "LOGNAME": "job"}
    user.run("path", "ward", env=job)
    user.run("check", "ward", "--use", "redistribute", status=3, env=job)
    shutil.copytree(WORKED_IN / "spool", out / "spool")
    unwanted = shutil.ignore_patterns(".gitignore", "locks", "partial", "config.toml")
    shutil.copytree(user.home, out / "home", ignore=unwanted)
    for name in ("bundle", "bundle-of-open", "work"):
        shutil.copytree(WORKED_IN / name, out / name, ignore=unwanted)
    shutil.copy(WORKED_IN / "store.key", out)

    # These change the home, so they come after its copy.
    expected["spooled"] = user.json("log", env={"DATAMGR_SPOOL": job["DATAMGR_SPOOL"]})["events"][-2:]
    expected["check"] = {
        name: {use: user.run("check", name, "--use", use, status=None).status for use in USES}
        for name in ("ward", "ward-model", "open-model")
    }
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    shutil.rmtree(WORKED_IN)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
