"""An index finds files by their hash. It replaces 0.2.0's cache of each large dataset's hashes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database


def upgrade(db: "Database") -> None:
    db.execute("CREATE INDEX files_by_hash ON files (substr(sha256, 1, 16))")
    db.execute("DELETE FROM records WHERE kind = 'hash-starts'")
