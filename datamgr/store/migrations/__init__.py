"""Brings the manifest DB to today's schema when it is opened. Migration N takes it to version N.

To add one, write a file `vN_what.py` with an `upgrade(db)`, add it to MIGRATIONS, and add any new table to
TABLES. Never edit a released one, and never change a row of `events`: the log's hashes cover them.

They run in one transaction, so a kill leaves the old schema whole. On a read-only home they run on the
private copy that is read. An upgrade that needs the catalog or a dataset's files goes in
`datamgr.migrations`.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sqlcipher3 import Connection

from datamgr.errors import StoreError

if TYPE_CHECKING:
    from sqlite_utils import Database

TABLES = {
    "files",
    "records",
    "events",
    "log_head",
    "secrets",
    "hash_prefixes",
    "revisions",
    "copies",
    "examinations",
}


def _in_file(name: str) -> Callable[["Database"], None]:
    return lambda db: import_module(f"{__name__}.{name}").upgrade(db)  # only then: it loads sqlite_utils


MIGRATIONS: list[Callable[["Database"], None]] = [
    _in_file("v1_tables"),
    lambda db: None,  # only shuts out 0.1.0, which would take a basis for one host to cover every host
    _in_file("v3_hash_index"),
    _in_file("v4_keyring_notes"),
    _in_file("v5_revision"),
    _in_file("v6_copies"),
    _in_file("v7_unwatched_outputs"),
]


def schema_version(db: Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: Connection, file: Path) -> None:
    latest = len(MIGRATIONS)
    if schema_version(db) > latest:
        raise StoreError(
            f"The manifest DB ({file}) has schema version {schema_version(db)}, from a newer datamgr; "
            f"this one reads up to {latest}. Nothing was changed. Upgrade datamgr."
        )
    if schema_version(db) < latest:
        import sqlite_utils  # only here: it is slow to load, and loads pandas where that is installed

        # Installed plugins would be handed the keyed connection.
        wrapped = sqlite_utils.Database(db, execute_plugins=False)
        db.execute("BEGIN IMMEDIATE")
        # Read again under the lock: another command may have migrated it meanwhile.
        for upgrade in MIGRATIONS[schema_version(db) :]:
            upgrade(wrapped)
        db.execute(f"PRAGMA user_version = {latest}")
        db.commit()
