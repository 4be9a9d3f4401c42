"""Keeps what this version stores, for later ones to open: make_fixtures.py SCRATCH_FOLDER NEW_FIXTURE_FOLDER

The scratch folder's path ends up in the fixtures, so choose one that says nothing about you.
"""

import json
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from standins import datasets
from standins.files import FileServer
from support import User

SITE = "https://data.example.org/"
PASSPHRASE = "fixture passphrase"


def rows(seed, count):
    return datasets.csv_bytes([{"id": n, "text": datasets.prose((seed, n), 8)} for n in range(count)])


def fill(user, server, scratch):
    server.files |= {"questions.csv": rows("q", 4), "notes.csv": rows("n", 3), "old.csv": rows("o", 2)}
    server.files["LICENSE"] = datasets.LICENCE
    user.rewrite(SITE, f"{server.url}/")
    files = [{"url": f"{SITE}questions.csv"}, {"url": f"{SITE}LICENSE", "licence": True}]
    build = {"name": "joined", "builder": "join", "inputs": {"left": "questions", "right": "questions"}}
    recipe = {"name": "open", "terms": "CC-BY-4.0", "sources": [{"kind": "url", "files": files}]}
    user.write("recipes/open.toml", {"format_version": 1, **recipe, "builds": [build]})
    user.run("add", "agreed", f"{SITE}notes.csv", "--terms", "cmexam-research-only", "--sha256", "0" * 64)
    user.run("add", "removed", f"{SITE}old.csv", "--terms", "MIT")
    user.accept("agreed", "--reference", "伦理批件 1", "--expires", "2999-12-31")
    user.run("fetch", "open", "removed")
    user.run("fetch", "agreed", "--repin", "The pin was wrong")
    (letter := scratch / "letter.txt").write_text("A made-up permission.")
    basis = ["--document", letter, "--grantor", "Rights holder", "--expires", "2999-12-31"]
    user.run("basis", "agreed", "--use", "redistribute", *basis)
    user.run("remove", "removed", "--yes", "--reason", "The project has ended")
    user.run("verify")


def main(scratch, out):
    os.environ |= {
        "LOGNAME": "researcher",
        "DATAMGR_PASSPHRASE": PASSPHRASE,
        "DATAMGR_BACKUP_PASSPHRASE": PASSPHRASE,
    }
    out.mkdir()
    user = User(scratch / "home")
    with FileServer() as server:
        fill(user, server, scratch)
    user.run("key", "add", "key-file", scratch / "store.key")
    user.run("key", "backup", out / "keys.backup")
    user.run("lock", "--output", out / "datamgr.lock")
    user.run("audit", "export", scratch / "bundle")
    (out / "signer.pem").write_text(user.run("key", "public").out)
    shown = {name: user.json("show", name) for name in ("open", "agreed", "removed")}
    (out / "expected.json").write_text(json.dumps({"show": shown, "events": user.events()}, indent=1) + "\n")
    shutil.copy(scratch / "store.key", out)
    shutil.copytree(scratch / "bundle", out / "bundle")
    unwanted = shutil.ignore_patterns(".gitignore", "locks", "partial", "config.toml")
    shutil.copytree(user.home, out / "home", ignore=unwanted)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
