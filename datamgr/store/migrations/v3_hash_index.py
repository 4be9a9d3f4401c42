"""A table for the hash prefixes of each large dataset, which 0.2.0 kept as JSON among the records."""

from sqlite_utils import Database


def upgrade(db: Database) -> None:
    db.execute("CREATE TABLE hash_prefixes (dataset TEXT PRIMARY KEY, identifying BLOB, others BLOB)")
    db.execute("DELETE FROM records WHERE kind = 'hash-starts'")
