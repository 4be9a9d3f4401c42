"""A private copy of what an earlier release stored, for any test to open."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import sqlcipher3

from datamgr.store.connection import key_literal
from datamgr.store.slots import Keys
from support import User

RELEASES = Path(__file__).with_name("releases")
WORKED_IN = Path("/tmp/datamgr-fixture")  # where 0.2.0 made its fixture


class Release:
    def __init__(self, version, tmp_path):
        self.folder = Path(shutil.copytree(RELEASES / version, tmp_path / "release"))
        self.expected = json.loads((self.folder / "expected.json").read_text(encoding="utf-8"))
        self.owner = User(self.folder / "home")
        self.owner.env["DATAMGR_KEY_FILE"] = str(self.folder / "store.key")
        self._point_outputs_here()

    def sql(self, statement, parameters=()):
        """Straight to the manifest DB, so that no migration runs."""
        secret = (self.folder / "store.key").read_bytes().strip()
        slots = Keys.read(self.owner.home / "keys.json").slots
        (master,) = (key for slot in slots if slot.kind == "key-file" for key in slot.open(secret))
        with closing(sqlcipher3.connect(str(self.owner.home / "manifest.db"), isolation_level=None)) as db:
            db.execute(f"PRAGMA key = {key_literal(master)}")
            return db.execute(statement, parameters).fetchall()

    def _point_outputs_here(self):
        """A run's output is recorded by its absolute path."""
        then, now = (WORKED_IN / "work").as_posix(), (self.folder / "work").as_posix()
        self.sql("UPDATE records SET json = replace(json, ?, ?)", (then, now))
        for recipe in (self.owner.home / "catalog" / "recipes").iterdir():
            recipe.write_bytes(recipe.read_bytes().replace(then.encode(), now.encode()))


def holds(now, then):
    """Keys may have been added since; nothing may have gone or changed."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then
