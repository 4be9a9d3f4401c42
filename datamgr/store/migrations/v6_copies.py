"""Copies, and what was found in the files examined so far. They are no records, so no guard is disturbed."""

from sqlite_utils import Database

# Paths are bytes, since a file's name need not be text.
_TABLES = """
    CREATE TABLE copies (
        folder BLOB NOT NULL, name BLOB NOT NULL, bytes INTEGER NOT NULL, json TEXT NOT NULL,
        PRIMARY KEY (folder, name)
    );
    CREATE INDEX copies_by_size ON copies (bytes);
    CREATE TABLE examinations (
        path BLOB NOT NULL, kind TEXT NOT NULL, stamp TEXT NOT NULL, json TEXT NOT NULL,
        PRIMARY KEY (path, kind)
    ) WITHOUT ROWID;
"""


def upgrade(db: Database) -> None:
    for statement in _TABLES.split(";")[:-1]:
        db.execute(statement)
