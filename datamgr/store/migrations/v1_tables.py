"""The tables of release 0.1.0."""

from sqlite_utils import Database

_TABLES = """
    CREATE TABLE files (
        dataset TEXT NOT NULL,
        path TEXT NOT NULL,
        role TEXT NOT NULL,
        bytes INTEGER NOT NULL,
        sha256 TEXT NOT NULL,
        mtime_ns INTEGER NOT NULL,
        accessed_at TEXT NOT NULL,
        evidence TEXT NOT NULL,
        url TEXT,
        requested_url TEXT,
        location TEXT,
        PRIMARY KEY (dataset, path)
    ) WITHOUT ROWID;
    CREATE TABLE records (
        kind TEXT NOT NULL,
        dataset TEXT NOT NULL,
        key TEXT NOT NULL,
        json TEXT NOT NULL,
        UNIQUE (kind, dataset, key)
    );
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY,
        at TEXT NOT NULL,
        actor TEXT NOT NULL,
        action TEXT NOT NULL,
        dataset TEXT,
        outcome TEXT NOT NULL,
        summary TEXT NOT NULL,
        detail TEXT NOT NULL,
        hash TEXT NOT NULL
    );
    CREATE INDEX events_by_dataset ON events (dataset);
    CREATE TABLE log_head (id INTEGER PRIMARY KEY CHECK (id = 1), seq INTEGER NOT NULL, hash TEXT NOT NULL);
    CREATE TABLE secrets (name TEXT PRIMARY KEY, value BLOB NOT NULL);
"""


def upgrade(db: Database) -> None:
    db.executescript(_TABLES)
