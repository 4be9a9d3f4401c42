"""The record of every held file. Plain tuples, since one dataset can have hundreds of thousands."""

from collections.abc import Iterable, Iterator
from itertools import islice, starmap
from sys import intern
from typing import Any, Literal, NamedTuple

from datamgr.store.database import Database

FileRole = Literal["data", "licence", "checksums", "built", "page"]
# What the hash was confirmed against: a pin with that evidence, a lock file, the source's own published hash,
# the user's repin, or nothing. A built file's hash is only computed.
HashEvidence = Literal[
    "measured", "reported", "stated", "locked", "published", "repinned", "first-seen", "built"
]
_PAGE = 5000
HASH_PREFIX = 16  # hexadecimal digits, as in the index files_by_hash
_PREFIX_OF_HASH = f"substr(sha256, 1, {HASH_PREFIX})"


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
        rows = self._db.query(
            f"SELECT {self._COLUMNS} FROM files WHERE dataset = ? AND path > ? ORDER BY path LIMIT ?",
            (dataset, after, limit),
        )
        return list(starmap(_compact, rows))

    def of(self, dataset: str) -> Iterator[FileRecord]:
        """In order of path."""
        after = ""
        while page := self.page(dataset, after):
            yield from page
            after = page[-1].path

    def get(self, dataset: str, path: str) -> FileRecord | None:
        rows = self._db.query(
            f"SELECT {self._COLUMNS} FROM files WHERE dataset = ? AND path = ?", (dataset, path)
        )
        return FileRecord._make(rows[0]) if rows else None

    def hash_prefixes(self, dataset: str) -> set[str]:
        rows = self._db.query(f"SELECT {_PREFIX_OF_HASH} FROM files WHERE dataset = ?", (dataset,))
        return {prefix for (prefix,) in rows}

    def with_hash_prefix(self, dataset: str, prefixes: Iterable[str]) -> Iterator[FileRecord]:
        """A few at a time, since a caller may need only the first."""
        remaining = iter(prefixes)
        while batch := list(islice(remaining, 500)):
            rows = self._db.query(
                f"SELECT {self._COLUMNS} FROM files INDEXED BY files_by_hash "
                f"WHERE dataset = ? AND {_PREFIX_OF_HASH} IN ({', '.join('?' * len(batch))})",
                (dataset, *batch),
            )
            yield from map(FileRecord._make, rows)

    def count_managed(self, dataset: str) -> int:
        """The data files that lie in datamgr's folder, and not in the user's."""
        rows = self._db.query(
            "SELECT count(*) FROM files WHERE dataset = ? AND location IS NULL AND role = 'data'", (dataset,)
        )
        return int(rows[0][0]) if rows else 0

    def any_managed(self, dataset: str) -> bool:
        """Of any role: a folder recorded in place may have tables built from it."""
        return bool(
            self._db.query("SELECT 1 FROM files WHERE dataset = ? AND location IS NULL LIMIT 1", (dataset,))
        )

    def put(self, dataset: str, files: Iterable[FileRecord]) -> None:
        self._changes += 1
        slots = ", ".join("?" * (1 + len(FileRecord._fields)))
        self._db.execute_many(
            f"INSERT OR REPLACE INTO files (dataset, {self._COLUMNS}) VALUES ({slots})",
            ((dataset, *file) for file in files),
        )

    def delete(self, dataset: str, paths: Iterable[str] | None = None) -> None:
        self._changes += 1
        if paths is None:
            self._db.execute("DELETE FROM files WHERE dataset = ?", (dataset,))
        else:
            self._db.execute_many(
                "DELETE FROM files WHERE dataset = ? AND path = ?", ((dataset, path) for path in paths)
            )
