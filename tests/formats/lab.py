"""A folder of files recorded as a dataset, and texts to put in it."""

import hashlib
import json
import re

import tomli_w

import datamgr
from datamgr.formats import File
from datamgr.tables.discovery import check_file
from tests.support import User

CSV = b"id,q\n1,why\n2,how\n3,when\n"
LOOSE_QUOTES = 'id\tname\tkind\n1\t"stent\tDevice\n2\tpill\tDrug\n3\ttube 4" long\tDevice\n4\tgel\tDrug\n'
BUNDLE = json.dumps({"type": "x", "link": [{"url": "u"}], "entry": [{"q": 1}, {"q": 2}]})


class Lab:
    """A user with one folder, recorded as the dataset `d`."""

    def __init__(self, root):
        self.user, self.folder = User(root / "home"), root / "folder"
        self.recipe = self.user.home / "catalog/recipes/d.toml"

    def add(self, files, *tables, pinned=False):
        for path, content in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
        hashes = (hashlib.sha256((self.folder / path).read_bytes()).hexdigest() for path in sorted(files))
        pins = [word for sha256 in hashes for word in ("--sha256", sha256)] if pinned else []
        self.user.run("add", "d", self.folder, "--terms", "MIT", *pins)
        for table in tables:
            self.append("[[tables]]\n" + tomli_w.dumps({"name": "t", **table}).replace("\n[", "\n[tables."))
        return self

    def append(self, text):
        self.recipe.write_text(f"{self.recipe.read_text('utf-8')}\n{text}", "utf-8")

    def fetch(self, *options, status=0):
        ran = self.user.run("fetch", "d", "--json", *options, status=status)
        self.told = ran.err
        return {table["name"]: table["rows"] for table in ran.json["datasets"][0]["tables"]}

    def follow_advice(self):
        self.append(re.search(r"(?m)^    \[\[tables]]\n(    .*\n)+", self.told)[0])
        return self.fetch()

    def rows(self, table=None):
        return list(datamgr.load("d", table))


def check_container(file, name):
    with File(file, name) as opened:
        check_file(opened)
