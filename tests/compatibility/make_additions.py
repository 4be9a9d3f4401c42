"""Keeps what was added to the stored formats after 0.1.0: make_additions.py SCRATCH_FOLDER NEW_FIXTURE_FOLDER

The scratch folder's path ends up in the fixtures, so choose one that says nothing about you.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from compatibility.make_fixtures import rows
from standins.archives import Zenodo
from standins.files import FileServer
from standins.physionet import PhysioNet
from support import COMMAND, User

NAMES = ("shards", "tiered", "model")
TRAIN = "import datamgr, os; os.mkdir('ckpt'); open('ckpt/w', 'w').write(str(len(datamgr.table('tiered'))))"


def fill(user, server, zenodo, physionet, scratch):
    user.configure(rewrite=zenodo.rewrite | physionet.rewrite)
    user.env |= physionet.environment
    record = zenodo.publish({f"part-{n}.csv": rows(n, 3) for n in range(2)})
    table = {"name": "all", "file": "part-*.csv", "where": {"id": ["0", "1"]}, "types": {"id": "string"}}
    source = {"kind": "zenodo", "record": record.id}
    user.write(
        "recipes/shards.toml", {"name": "shards", "terms": "MIT", "sources": [source], "tables": [table]}
    )
    user.run("fetch", "shards")
    user.run("outdated", "shards")

    physionet.publish("made-up", "1.0", {"notes.csv": rows("n", 3)})
    user.run("add", "tiered", "physionet://made-up/1.0", "--terms", "MIT")
    user.run("fetch", "tiered", status=3)
    user.accept("tiered")
    user.run("fetch", "tiered")
    user.accept("tiered", "--account", "nobody", "--reference", "Agreement 2")
    user.run("revoke", "tiered", "--account", "nobody", "--reason", "Has left")
    (letter := scratch / "letter.txt").write_text("A made-up permission.")
    basis = ["--document", letter, "--grantor", "A provider", "--expires", "2999-12-31"]
    user.run("basis", "tiered", "--use", "online-service", "--host", "llm.example", *basis)
    run = [*COMMAND, "run", "--output", "ckpt", "--as", "model", "--", sys.executable, "-c", TRAIN]
    subprocess.run(run, cwd=scratch, env=os.environ | user.env, check=True)


def main(scratch, out):
    out.mkdir()
    os.environ |= {"LOGNAME": "researcher", "DATAMGR_KEY_FILE": str(scratch / "store.key")}
    user = User(scratch / "home")
    with FileServer() as server, Zenodo(server) as zenodo, PhysioNet() as physionet:
        fill(user, server, zenodo, physionet, scratch)
    user.run("lock", "shards", "tiered", "--output", out / "datamgr.lock")
    user.run("audit", "export", scratch / "bundle")
    shown = {name: user.json("show", name) for name in NAMES}
    expected = {"show": shown, "events": user.events(), "runs": user.json("runs")["runs"]}
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    shutil.copy(scratch / "store.key", out)
    shutil.copytree(scratch / "bundle", out / "bundle")
    unwanted = shutil.ignore_patterns(".gitignore", "locks", "partial", "config.toml", "index", "tables")
    shutil.copytree(user.home, out / "home", ignore=unwanted)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
