"""The files that a run writes. Each is a copy of what the run had read by the time that it last changed."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from datamgr.copies import kinds
from datamgr.copies.places import LOADED
from datamgr.guarding.child.datamgr_link import CACHE_STEP, file_clock
from datamgr.guarding.files.reads import Reads
from datamgr.store.copies import Copy, Source
from datamgr.store.hashing import digest_file

_SECOND = 10**9
_MOST_HASHED = 2 << 30  # bytes, the smallest files first, so that a run ends promptly


@dataclass
class _Write:
    at: int
    fresh: bool  # made or emptied by this run
    step: int  # when the step of Hugging Face's datasets began in which it was opened
    in_step: list[Source] | None = None  # for a file of that cache, what its step read
    step_accounted: bool = False
    before: Copy | None = None  # the record of its path when the run came to it
    recorded: Copy | None = None


class WrittenFiles:
    """They go on record as the run goes, so that a killed guard loses none. `finish` has the last word.

    Hugging Face names a cached table by a hash of all that it was made from, except the files that were
    opened to make it. So only those bind a later load, whatever else the run had in memory.
    """

    def __init__(self, reads: Reads) -> None:
        self._store, self._reads = reads.workspace.store.copies, reads
        self._writes: dict[str, _Write] = {}
        self._unsettled: set[str] = set()
        self._sources = 0  # how many there were at the last look
        self._step = 0
        self.downloads: dict[int, set[str]] = {}  # hashes, by size
        self.moved_to: set[str] = set()  # the folders to which it has moved copies
        self.loaded: set[str] = set()  # the folders of that cache which the run has gone to by `load_dataset`

    def opened(self, path: str, fresh: bool, at: int) -> None:
        if CACHE_STEP.search(path):
            self._step = at
            self.loaded.add(path.removesuffix("_builder.lock"))
        write = self._writes.setdefault(path, _Write(at, fresh, self._step))
        if fresh:
            write.at, write.fresh, write.step = at, True, self._step
        self._unsettled.add(path)

    def moved(self, source: str, target: str) -> None:
        """Before the move, which may yet fail, so the old names stay."""
        if os.path.isdir(source):
            own = [path for path in list(self._writes) if path.startswith(source + os.sep)]
            known = self._store.under(source)
        else:
            own, known = [source] if source in self._writes else [], [self._store.get(source) or Copy(source)]
        carried = [copy for copy in known if copy.datasets and not self.is_fresh(copy.path)]
        self._store.put(copy._replace(path=target + copy.path[len(source) :]) for copy in carried)
        for copy in carried:
            self._writes.pop(new := target + copy.path[len(source) :], None)
            self.moved_to.add(os.path.dirname(new))
        for old in own:
            new = target + old[len(source) :]
            self._writes[new] = write = replace(self._writes[old], before=None, recorded=None)
            self._unsettled.add(new)
            if (cached := LOADED.fullmatch(new)) and CACHE_STEP.search(new if cached["map"] else source):
                read, unknown = self._reads.since(write.step)
                if read or unknown or cached["map"]:  # otherwise it was made of what lay in memory
                    write.in_step, write.step_accounted = read, not unknown
        if CACHE_STEP.search(source) or CACHE_STEP.search(target):
            self._step = file_clock()

    def download(self) -> Callable[[bytes | None], None]:
        """To be given each block of a reply, and then None."""
        digest, size, matters = hashlib.sha256(), 0, bool(self._reads.datasets)

        def take(block: bytes | None) -> None:
            nonlocal size
            if block is None:
                self.downloads.setdefault(size, set()).add(digest.hexdigest())
            else:
                size += len(block)
                digest.update(block if matters else b"")

        return take

    def has(self, path: str) -> bool:
        return path in self._writes

    def is_fresh(self, path: str) -> bool:
        return path in self._writes and self._writes[path].fresh

    def save(self) -> None:
        sources = self._reads.sources
        if len(sources) != self._sources:
            self._sources = len(sources)
            self._unsettled.update(list(self._writes))
        if not self._reads.has_restricted:
            return
        changed, paths, self._unsettled = [], self._unsettled, set()
        for path, write, status in self._each(filter(kinds.is_named_as_data, list(paths))):
            if status is None:  # an open is told before it is made
                if file_clock() - write.at < _SECOND:
                    self._unsettled.add(path)
                continue
            copy = self._as_written(path, write, status)._replace(accounted=False, mtime_ns=0, sha256="")
            written = self._read_before(write, status)
            counts = written and (not status.st_size or kinds.may_hold_data(path))
            if not counts or len(written) < len(sources):
                self._unsettled.add(path)
            if counts and copy != write.recorded:
                changed.append(copy)
        self._store.put(changed)
        for copy in changed:
            self._writes[copy.path].recorded = copy

    def finish(self, look: Callable[[list[str]], dict[str, tuple[list[str], bool]]]) -> list[Copy]:
        """What is to go on record. `look` gives the datasets that are found in each of some files."""
        copies, doubtful, room = {}, [], _MOST_HASHED
        files = sorted(self._each(list(self._writes)), key=lambda file: file[2].st_size if file[2] else 0)
        for path, write, status in files:
            assert write.before
            if status is None:
                copies[path] = Copy(path)
            elif write.before.is_unchanged(status) and status.st_mtime_ns < write.at:
                copies[path] = write.before
            else:
                copy, size = self._as_written(path, write, status), status.st_size
                if kinds.NEVER_A_COPY.search(path) or kinds.HUB_MODEL.search(path) or self._came(path, size):
                    copy = Copy(path)
                elif not (kinds.may_hold_data(path) or (write.before.written and not write.fresh)):
                    copy = Copy(path, copy.found)
                    doubtful += [path] if size and self._read_before(write, status) else []
                elif copy.datasets and (room := room - size) > 0:
                    copy = copy.as_it_lies(status)
                if (seen := self._store.get(path)) and seen.found and seen.is_unchanged(status):
                    copy = copy._replace(found=seen.found, sha256=seen.sha256)  # the run read it back
                copies[path] = copy._replace(bytes=size, mtime_ns=status.st_mtime_ns)
        results = look(doubtful) if self._reads.has_restricted else {}
        for path, (found, unread) in results.items():
            if found or not unread:
                sha256, ancestors = digest_file(path).sha256, self._reads.ancestors_of(found)
                copies[path] = copies[path]._replace(found=found, ancestors=ancestors, sha256=sha256)
        return [copy for path, copy in copies.items() if copy.datasets or self._store.get(path)]

    def committed(self) -> Iterator[Copy]:
        """The git objects that it wrote after reading data."""
        writes = sorted(self._writes.items(), key=lambda item: -item[1].at)
        since = {os.path.dirname(path): write.at for path, write in writes if kinds.GIT_OBJECTS.match(path)}
        for folder, at in since.items():
            for path in filter(kinds.GIT_OBJECT.match, map(str, Path(folder).rglob("*"))):
                with suppress(OSError):
                    if (status := os.stat(path)).st_mtime_ns >= at:
                        copy = self._as_written(path, _Write(at, True, 0, before=Copy(path)), status)
                        yield copy._replace(bytes=status.st_size, mtime_ns=status.st_mtime_ns)

    def _each(self, paths: Iterable[str]) -> Iterator[tuple[str, _Write, os.stat_result | None]]:
        for path in paths:
            if write := self._writes.get(path):
                write.before = write.before or self._store.get(path) or Copy(path)
                try:
                    status = os.stat(path)
                except OSError:
                    status = None
                yield path, write, status if status and stat.S_ISREG(status.st_mode) else None

    def _came(self, path: str, size: int) -> bool:
        return size in self.downloads and digest_file(path).sha256 in self.downloads[size]

    def _read_before(self, write: _Write, status: os.stat_result) -> list[Source]:
        # Some cluster file systems keep whole seconds, and `cp -p` sets the time back.
        changed = status.st_mtime_ns + (0 if status.st_mtime_ns % _SECOND else _SECOND)
        changed = max(changed, write.at if write.fresh else 0)
        return [source for source, at in self._reads.sources.items() if at <= changed]

    def _as_written(self, path: str, write: _Write, status: os.stat_result) -> Copy:
        assert write.before
        reads, before = self._reads, Copy(path) if write.fresh else write.before
        written = list(dict.fromkeys([*before.written, *self._read_before(write, status)]))
        accounted = reads.is_accounted and (write.fresh or bool(before.datasets and before.accounted))
        through_tool: list[Source] | None = None
        if write.in_step is not None:
            accounted = reads.limits.reads_are_stated or (write.step_accounted and reads.watched)
            is_map = os.path.basename(path).startswith("cache-")  # which may hold other tables' rows too
            written, through_tool = (written, write.in_step) if is_map else (write.in_step, None)
        elif kinds.KEYED_STORE.search(path):
            accounted, through_tool = True, []
        ancestors = sorted({*before.ancestors, *reads.ancestors_of(ref for ref, _ in written)})
        models = [] if write.in_step is not None else sorted({*before.base_models, *reads.base_models})
        return Copy(path, before.found, written, through_tool, ancestors, models, accounted)
