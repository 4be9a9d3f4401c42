"""How long `audit export` takes with 10,000 runs on record, which each read data and called a host."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from datamgr.store import events
from datamgr.workspace import Workspace

RUNS = 10_000


def datamgr(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "datamgr", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def log_runs() -> None:
    hosts = {"tracker.example": {"passed": 3, "refused": 0, "internal": False}}
    with Workspace() as workspace, workspace.store.db.transaction():
        record = workspace.store.log.record
        for number in range(RUNS):
            run, label = secrets.token_hex(6), f"Sweep {number}"
            record(events.RunStarted(run=run, program="python", label=label, watched=True, commit="a" * 40))
            record(events.RunRead(run=run, how="open", listing_sha256="0" * 64, guarded=True), "ward@1")
            record(events.RunEnded(run=run, status=0, refused=0, hosts=hosts, unchecked={}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {
            "HOME": folder,
            "DATAMGR_HOME": f"{folder}/home",
            "XDG_CONFIG_HOME": f"{folder}/config",
        }
        os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        (own := Path(folder, "own")).mkdir()
        (own / "notes.csv").write_text("id,note\n1,made up\n")
        datamgr("add", "ward", own, "--terms", "confidential")
        datamgr("fetch", "ward")
        log_runs()
        print(*(f"{datamgr('audit', 'export', Path(folder, str(n))):.1f} s" for n in range(3)))
