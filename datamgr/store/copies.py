"""The record of files elsewhere that hold a dataset's data, or may. It outlasts `remove`.

Their paths could name a patient, so they stay out of the log. What a run made of open data is here too, so
that a model's parents can be known.
"""

import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from datamgr.cached import cached_property
from datamgr.catalog.verdicts import Part
from datamgr.errors import DatamgrError
from datamgr.store.database import Database
from datamgr.store.hashing import digest_file
from datamgr.store.spool import Spool, UnreadableEntryError

Source = tuple[str, Part | None]  # NAME@VERSION, and the table where that matters
LARGEST_HASHED = 256 << 20  # a larger copy is known only where it lies, or by its size and time
_AT_ONCE = 2000
_SKETCHED = 1 << 20  # bytes
_SHORTEST_LINE = 16  # bytes; shorter ones are in any file
SKETCH_LINES = 16


class Copy(NamedTuple):
    path: str  # with links resolved
    found: Sequence[str] = ()  # the datasets that were found in it
    written: Sequence[Source] = ()  # what had been read by the run that wrote it
    # For a tool's cache, which gives a run only what that run asks for: what binds a run that uses the tool.
    through_tool: Sequence[Source] | None = None
    ancestors: Sequence[str] = ()  # of all those
    base_models: Sequence[str] = ()
    accounted: bool = True  # whether that run was watched, and all its inputs were known
    bytes: int = 0
    mtime_ns: int = 0  # none while the run may still be writing it
    sha256: str = ""
    sketch: Sequence[int] = ()  # of a `written` one: what it is known by once it has been edited

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys([*self.found, *(ref for ref, _ in self.written), *self.ancestors]))

    def how(self, ref: str) -> Literal["found", "written"]:
        return "found" if ref in self.found or not self.written else "written"

    @property
    def identity(self) -> object:
        """What it is known by in another place."""
        return self.sha256 or (self.bytes, self.mtime_ns)

    def is_unchanged(self, status: os.stat_result) -> bool:
        return (self.bytes, self.mtime_ns) == (status.st_size, status.st_mtime_ns)

    def as_it_lies(self, status: os.stat_result) -> "Copy":
        if self.is_unchanged(status) and self.sha256:
            return self
        sha256 = digest_file(self.path).sha256 if status.st_size <= LARGEST_HASHED else ""
        sketch = sketch_of(self.path, SKETCH_LINES) if self.written else []
        return self._replace(bytes=status.st_size, mtime_ns=status.st_mtime_ns, sha256=sha256, sketch=sketch)

    def seen_again(self, status: os.stat_result) -> "Copy":
        """Outside the run that wrote it. Whatever has been added since is not accounted for."""
        is_accounted = self.accounted and (self.is_unchanged(status) or not self.written)
        return self.as_it_lies(status)._replace(accounted=is_accounted)


def sketch_of(path: str, count: int) -> list[int]:
    """The lowest hashes of a text's lines. Binary files have none, since two models may share most layers."""
    with suppress(OSError), open(path, "rb") as stream:
        if b"\0" not in (start := stream.read(512)):
            hashes = set(line_hashes((start + stream.read(_SKETCHED)).splitlines()))
            return sorted(hashes)[:count] if len(hashes) > 3 else []  # a table's header alone tells nothing
    return []


def line_hashes(lines: Iterable[bytes]) -> Iterator[int]:
    return (zlib.crc32(line.rstrip(b"\r\n")) for line in lines if len(line) >= _SHORTEST_LINE)


class Copies:
    def __init__(self, db: Database, spool: Spool) -> None:
        self._db, self._spool = db, spool

    def existing(self, ref: str) -> list[Copy]:
        """The known copies of a dataset that are still there, and not cleared. No file is read."""
        copies, cleared = [], self.cleared()
        for copy in self.ever_of(ref):
            try:
                status = os.stat(copy.path)
                counts = status.st_size > 0 and not (copy.sha256 in cleared and copy.is_unchanged(status))
            except OSError as error:  # what cannot be looked at is not known to be gone
                counts = not isinstance(error, FileNotFoundError | NotADirectoryError)
            if counts:
                copies.append(copy)
        return sorted(copies, key=lambda copy: copy.path)

    def cleared(self, use: str = "redistribute") -> set[str]:
        """The hashes that `false-alarm allow` has been given."""
        keys = (key for (key,) in self._db.query("SELECT key FROM records WHERE kind = 'false-alarm'"))
        return {key.partition(":")[2] for key in keys if key.startswith(use)}

    def get(self, path: str) -> Copy | None:
        if path in self._waiting:
            return self._waiting[path]
        rows = self._db.query("SELECT json FROM copies WHERE folder = ? AND name = ?", _key(path))
        return _parsed(json.loads(rows[0][0])) if rows else None

    def under(self, folder: str) -> list[Copy]:
        start = os.path.join(folder, "")
        ends = [os.fsencode(start), os.fsencode(start) + b"\xff"]
        return self._select("folder BETWEEN ? AND ?", ends, lambda copy: copy.path.startswith(start))

    def of_sizes(self, sizes: set[int]) -> list[Copy]:
        listed = [json.dumps(list(sizes))]
        return self._select("bytes IN (SELECT value FROM json_each(?))", listed, lambda c: c.bytes in sizes)

    def ever_of(self, ref: str) -> list[Copy]:
        """Those that have gone from their place too."""
        return self._select("instr(json, ?)", [json.dumps(ref)], lambda copy: ref in copy.datasets)

    def sketched(self) -> list[Copy]:
        column = f"json_array_length(json, '$[{Copy._fields.index('sketch')}]')"
        return self._select(column, [], lambda copy: bool(copy.sketch))

    def held_sizes(self) -> set[int]:
        return {size for (size,) in self._db.query("SELECT DISTINCT bytes FROM files")}

    def held_with(self, hashes: set[str]) -> dict[str, list[tuple[str, str]]]:
        """The held files that have these hashes, each as its dataset and its path."""
        sql = "SELECT sha256, dataset, path FROM files WHERE sha256 IN (SELECT value FROM json_each(?))"
        held: dict[str, list[tuple[str, str]]] = {}
        for sha256, ref, path in self._db.query(sql, (json.dumps(list(hashes)),)):
            held.setdefault(sha256, []).append((ref, path))
        return held

    def folders(self) -> list[str]:
        waiting = list(self._waiting)  # first, since that takes in the spool
        stored = (os.fsdecode(folder) for (folder,) in self._db.query("SELECT DISTINCT folder FROM copies"))
        return sorted({*map(os.path.dirname, (*stored, *waiting))})

    def put(self, copies: Iterable[Copy]) -> None:
        """One with no dataset ends the record of its path. A read-only job's go to the spool."""
        listed = list(copies)
        for start in range(0, len(listed), _AT_ONCE):
            batch = listed[start : start + _AT_ONCE]
            if self._db.home.read_only:
                self._waiting.update((copy.path, copy) for copy in batch)
                self._spool.put(json.dumps(batch).encode(), "copies")
            else:
                self._write(batch)

    def examined(self, kind: str, stamps: Mapping[str, str]) -> dict[str, Any]:
        """What `keep_examined` was given for each of these paths, if its stamp is still the same."""
        sql = "SELECT json FROM examinations WHERE path = ? AND kind = ? AND stamp = ?"
        rows = {path: self._db.query(sql, (os.fsencode(path), kind, stamp)) for path, stamp in stamps.items()}
        return {path: json.loads(found[0][0]) for path, found in rows.items() if found}

    def keep_examined(self, kind: str, stamps: Mapping[str, str], results: Mapping[str, Any]) -> None:
        rows = [(os.fsencode(path), kind, stamps[path], json.dumps(one)) for path, one in results.items()]
        with suppress(DatamgrError):  # it only saves time
            if rows:
                self._db.execute_many("REPLACE INTO examinations VALUES (?, ?, ?, ?)", rows)

    def take_in_spool(self) -> dict[str, Copy]:
        """Gives what has to go on waiting, where the home is read-only."""
        waiting: dict[str, Copy] = {}
        with suppress(OSError):  # the log warns of a spool that cannot be read
            for file in self._spool.waiting("copies") if self._db.exists else ():
                try:
                    batch = list(map(_parsed, json.loads(self._spool.read(file))))
                    if self._db.home.read_only:
                        waiting.update((copy.path, copy) for copy in batch)
                    else:
                        self._write(batch)
                        file.unlink()
                except FileNotFoundError:  # another command has just taken it
                    continue
                except (UnreadableEntryError, OSError):
                    self._db.vault.notify(f"Warning: {file}, a job's list of copies, cannot be taken in.")
        return waiting

    @cached_property
    def _waiting(self) -> dict[str, Copy]:
        return self.take_in_spool()

    def _write(self, copies: list[Copy]) -> None:
        kept = [(*_key(copy.path), copy.bytes, json.dumps(copy)) for copy in copies if copy.datasets]
        ended = [_key(copy.path) for copy in copies if not copy.datasets]
        with self._db.transaction():
            self._db.execute_many("REPLACE INTO copies VALUES (?, ?, ?, ?)", kept)
            self._db.execute_many("DELETE FROM copies WHERE folder = ? AND name = ?", ended)

    def _select(self, condition: str, values: list[Any], test: Callable[[Copy], bool]) -> list[Copy]:
        """`test` is the same condition, for those that wait in the spool."""
        waiting = self._waiting.copy()
        rows = self._db.query(f"SELECT json FROM copies WHERE {condition}", values)
        stored = {copy.path: copy for copy in (_parsed(json.loads(text)) for (text,) in rows)}
        return list(filter(test, (stored | waiting).values()))


def _key(path: str) -> tuple[bytes, bytes]:
    folder, name = os.path.split(os.fsencode(path))
    return os.path.join(folder, b""), name


def _parsed(fields: list[Any]) -> Copy:
    def sources(listed: Iterable[Any]) -> list[Source]:
        return [(ref, part and Part(*part)) for ref, part in listed]

    copy = Copy(*fields)
    through_tool = copy.through_tool and sources(copy.through_tool)
    return copy._replace(written=sources(copy.written), through_tool=through_tool)
