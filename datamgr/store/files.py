"""The record of every held file. Plain tuples, since one dataset can have hundreds of thousands."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from sys import intern
from typing import Any, Literal, NamedTuple

from datamgr.store.database import Database, where

FileRole = Literal["data", "licence", "checksums", "built", "page"]
# What the hash was confirmed against: a pin with that evidence, a lock file, the source's own published hash,
# the user's repin, or nothing. A built file's hash is only computed.
HashEvidence = Literal[
    "measured", "reported", "stated", "locked", "published", "repinned", "first-seen", "built"
]
_PAGE = 5000


class FileRecord(NamedTuple):
    path: str
    role: FileRole
    bytes: int
    sha256: str
    mtime_ns: int
    accessed_at: str  # UTC, ISO 8601
    evidence: HashEvidence
    url: str | None = None  # the source's address, redacted
    requested_url: str | None = None  # where a rewrite sent the request instead
    location: str | None = None  # within the user's own folder; None for a file in datamgr's


def listing_digest(files: Iterable[tuple[str, str]]) -> str:
    """Of (path, SHA-256) pairs: the SHA-256 of what `sha256sum` prints for them, in order of path."""
    digest = hashlib.sha256()
    for path, sha256 in sorted(files):
        digest.update(f"{sha256}  {path}\n".encode())
    return digest.hexdigest()


def digest_of(files: Iterable[FileRecord]) -> str:
    return listing_digest((file.path, file.sha256) for file in files)


def path_digest(path: str) -> str:
    """For a name that is not to be kept, since it could identify a patient."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def _compact(path: str, role: Any, size: int, sha256: str, mtime_ns: int, *rest: Any) -> FileRecord:
    """Sharing the text that repeats saves a third of the memory."""
    accessed_at, evidence, url, requested_url, location = rest
    shared = (intern(role), size, sha256, mtime_ns, intern(accessed_at), intern(evidence))
    return FileRecord._make((path, *shared, url, requested_url, path if location == path else location))


class Files:
    _COLUMNS = ", ".join(FileRecord._fields)

    def __init__(self, db: Database) -> None:
        self._db, self._changes = db, 0

    @property
    def revision(self) -> tuple[int, int]:
        """Differs once a file's record may have changed, in this process or another."""
        return self._changes, self._db.changes_elsewhere()

    def page(self, dataset: str, after: str = "", limit: int = _PAGE) -> list[FileRecord]:
        sql = f"SELECT {self._COLUMNS} FROM files WHERE dataset = ? AND path > ? ORDER BY path LIMIT ?"
        return list(starmap(_compact, self._db.query(sql, (dataset, after, limit))))

    def of(self, dataset: str) -> Iterator[FileRecord]:
        """In order of path."""
        after = ""
        while page := self.page(dataset, after):
            yield from page
            after = page[-1].path

    def get(self, dataset: str, path: str) -> FileRecord | None:
        sql = f"SELECT {self._COLUMNS} FROM files WHERE dataset = ? AND path = ?"
        return next(map(FileRecord._make, self._db.query(sql, (dataset, path))), None)

    def digest(self, dataset: str) -> str:
        """Changes with any of its data files. One query, since there can be hundreds of thousands."""
        sql = "SELECT group_concat(sha256, '') FROM files WHERE dataset = ? AND role = 'data'"
        return hashlib.sha256(f"{dataset} {self._db.query(sql, (dataset,))[0][0]}".encode()).hexdigest()

    def sizes_and_times(self) -> set[int]:
        """A hash of each file's size and time, which all the names of one file share."""
        return set(map(hash, self._db.query("SELECT bytes, mtime_ns FROM files")))

    def with_size_and_time(self, size: int, mtime_ns: int) -> list[tuple[str, FileRecord]]:
        sql = f"SELECT dataset, {self._COLUMNS} FROM files WHERE bytes = ? AND mtime_ns = ?"
        return [(dataset, FileRecord._make(row)) for dataset, *row in self._db.query(sql, (size, mtime_ns))]

    def hash_prefixes(self, dataset: str) -> tuple[bytes, bytes] | None:
        """What `keep_hash_prefixes` was given, unless the dataset's files have changed since."""
        rows = self._db.query("SELECT identifying, others FROM hash_prefixes WHERE dataset = ?", (dataset,))
        return rows[0] if rows else None

    def keep_hash_prefixes(self, dataset: str, identifying: bytes, others: bytes) -> None:
        # An index of the hashes would make recording files three times as slow.
        self._db.execute("REPLACE INTO hash_prefixes VALUES (?, ?, ?)", (dataset, identifying, others))

    def count_managed(self, dataset: str) -> int:
        """The data files that lie in datamgr's folder, and not in the user's."""
        sql = "SELECT count(*) FROM files WHERE dataset = ? AND location IS NULL AND role = 'data'"
        return sum(count for (count,) in self._db.query(sql, (dataset,)))

    def any_managed(self, dataset: str) -> bool:
        """Of any role: a folder recorded in place may have tables built from it."""
        sql = "SELECT 1 FROM files WHERE dataset = ? AND location IS NULL LIMIT 1"
        return bool(self._db.query(sql, (dataset,)))

    def put(self, dataset: str, files: Iterable[FileRecord]) -> None:
        slots = ", ".join("?" * (1 + len(FileRecord._fields)))
        sql = f"INSERT OR REPLACE INTO files (dataset, {self._COLUMNS}) VALUES ({slots})"
        self._change(dataset, sql, ((dataset, *file) for file in files))

    def delete(self, dataset: str, path: str | None = None) -> None:
        """With no path, all of the dataset's."""
        condition, values = where({"dataset = ?": dataset, "path = ?": path})
        self._change(dataset, f"DELETE FROM files WHERE {condition}", [values])

    def _change(self, dataset: str, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._db.transaction():
            self._changes += 1
            self._db.execute("DELETE FROM hash_prefixes WHERE dataset = ?", (dataset,))
            self._db.execute_many(sql, rows)
