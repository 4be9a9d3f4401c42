"""The files that a run opens. One that is not held as it was recorded is examined, since it may be a copy."""

import os
import re
import stat
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from datamgr.copies.kinds import HUB_MODEL, SOURCE_CODE
from datamgr.errors import DatamgrError
from datamgr.guarding.child.datamgr_hook import start_thread
from datamgr.guarding.child.datamgr_link import CACHE_STEP, file_clock, question_of
from datamgr.guarding.files import git_objects
from datamgr.guarding.files.other_files import Open, OtherFiles
from datamgr.guarding.files.pipes import PipeWatch
from datamgr.guarding.files.reads import Reads
from datamgr.guarding.files.written_files import WrittenFiles
from datamgr.guarding.requests.contents import Message
from datamgr.guarding.watchlist import Watchlist
from datamgr.store.copies import Copy
from datamgr.store.home import DATA_AREAS

_AT_ONCE = 500  # files
# What a map of `to_hf()` writes among our own files.
_BY_A_MAP = re.compile(r"/(cache-[^/]+\.arrow|tmp\w{8}|\w+_builder\.lock)$")
_EXAMINE_SECONDS, _LONGEST_PAUSE = 0.1, 5


class OpenedFiles:
    """The program does not wait for a file to be examined, but whatever it then sends does: see `settle`."""

    def __init__(self, reads: Reads) -> None:
        self._live, self._reads, home = reads.live, reads, reads.workspace.home
        # What datamgr's own functions open in the program, and holds no data.
        own = (home.database, home.keys, home.config, home.catalog, home.folder("index", ""), *home.spools)
        self._ignored = tuple(map(os.path.realpath, (*own, home.root / "locks")))
        areas = {area: os.path.join(os.path.realpath(home.folder(area, "")), "") for area in DATA_AREAS}
        self._data, self._working = areas.pop("data"), tuple(areas.values())
        self._copies = reads.workspace.store.copies
        self.written = WrittenFiles(reads)
        self.other = OtherFiles(reads, self.written)
        self.collect: Callable[[], None] = lambda: None  # takes in what the watch has sent without waiting
        self.others: dict[str, int] = {}  # every file that it read, and that is no dataset's, with when
        self.blind_spot = ""  # a way by which guarded data may have come in unseen
        self._pending: list[Open] = []
        self._unexamined_code: list[str] = []
        self._command = b""
        self._pipes: dict[str, PipeWatch] = {}
        self._judged_by: Watchlist | None = None
        self._is_over = False
        self._settling = threading.RLock()

    def ignore(self, folder: Path) -> None:
        self._ignored += (os.path.realpath(folder),)

    def started_with(self, command: Sequence[str]) -> None:
        """Its arguments and its open descriptors can carry data too, as in `run -- send.py < notes.csv`."""
        self._command = "\n".join(command).encode(errors="replace")
        for descriptor in map(int, os.listdir("/proc/self/fd") if os.path.isdir("/proc/self/fd") else ()):
            with suppress(OSError):
                link, status = f"/proc/self/fd/{descriptor}", os.fstat(descriptor)
                if not os.get_inheritable(descriptor):
                    continue
                if stat.S_ISREG(mode := status.st_mode):
                    opened_for = os.lstat(link).st_mode
                    reads = bool(opened_for & stat.S_IRUSR) and descriptor not in (1, 2)
                    how = {"reads": reads, "writes": opened_for & stat.S_IWUSR, "fresh": not status.st_size}
                    self.opened({"opened": [os.readlink(link)], "reach": link, **how})
                elif not stat.S_ISCHR(mode) and (descriptor == 0 or f"/dev/fd/{descriptor}" in command):
                    self.blind_spot = "was handed a pipe"
                    self._pipes[f"/dev/fd/{descriptor}" if descriptor else "standard input"] = PipeWatch(link)

    def opened(self, question: dict[str, Any]) -> dict[str, Any]:
        """Raises if the file may not be opened. `opened` gives its names, and last its real one."""
        names, real = question["opened"], question["opened"][-1]
        if real.startswith(self._ignored):
            return {}
        if target := question.get("moved_to"):
            self._moving(names, target)
            return {}
        answer = self._reading(question) if question["reads"] else {}
        self._note_write(question, file_clock())
        return answer

    def _moving(self, names: list[str], target: str) -> None:
        if not os.path.lexists(source := names[-1]):
            return
        if CACHE_STEP.search(source) or CACHE_STEP.search(target):
            self.settle()
        self.collect()
        if (held := self._reads.opened(names)).datasets:  # under its new name it would no longer be known
            if not held.as_recorded and os.path.isfile(source):
                self._note_read(names, Open(source, file_clock(), is_own=self.written.is_fresh(source)))
                self.settle()
            self._note_write(question_of([target], None, os.O_WRONLY), file_clock())
        with suppress(DatamgrError):  # it would still be known by its hash
            self.written.moved(source, target)

    def _reading(self, question: dict[str, Any]) -> dict[str, Any]:
        names, real = question["opened"], question["opened"][-1]
        if "reach" in question:
            with suppress(OSError):
                status = os.stat(question["reach"])
                if not (os.path.exists(real) and os.path.samestat(status, os.stat(real))):
                    real = question["reach"]  # it lies in a container, or has been deleted
                if status.st_nlink > 1 or real == question["reach"]:
                    names = [*names, *self._reads.held_as(status)]
        self.collect()  # the run may just have made it
        datasets, as_recorded = self._reads.opened(names)
        opened = Open(real, None, question["writes"], self.written.is_fresh(real))
        if not as_recorded and self._reads.limits.no_data:
            self._examine([opened], enforce=True)
        elif not opened.is_own and (copy := self.other.recorded(real)):
            self.other.follow(copy, opened, enforce=True, held=[one.ref for one in datasets])
        if as_recorded:
            return {"enough": self._reads.need_no_asking(datasets, names)}
        if real == question.get("reach"):
            self._examine([opened], enforce=True)
        else:
            self._note_read(names, opened._replace(at=file_clock()))
        if real.endswith("/dataset_info.json") and not self._reads.watched:  # Arrow opens the rest unseen
            for table in Path(real).parent.glob("*.arrow"):
                if not table.name.startswith("cache-"):
                    self._reading({"opened": [str(table)], "writes": False})
        return {}

    def noted(self, question: dict[str, Any]) -> None:
        """Of an open that has gone ahead."""
        names, real, at = question["opened"], question["opened"][-1], question["at"]
        if not real.startswith(self._ignored):
            if question["reads"]:
                self._note_read(names, Open(real, at, question["writes"], self.written.is_fresh(real)))
            self._note_write(question, at)

    def _note_read(self, names: list[str], opened: Open) -> None:
        models = [model for model in map(HUB_MODEL.search, names) if model]
        if not models:
            self._pending.append(opened)
        elif commit := models[0][2]:
            self._reads.base_models[f"{models[0][1].replace('--', '/')}@{commit}"] = None

    def _note_write(self, question: dict[str, Any], at: int) -> None:
        real = question["opened"][-1]
        if question["writes"] and (not real.startswith(self._working) or _BY_A_MAP.search(real)):
            self.written.opened(real, question["fresh"], at)

    def take_in(self, output: list[str]) -> None:
        """A file of the output that the run did not make is an input, such as a killed run's checkpoint."""
        for path in output:
            opened = Open(real := os.path.realpath(path), at=0)
            if not self.written.has(real):
                if not self._reads.is_recorded(real):
                    self._note_read([path, real], opened)
            elif not self.written.is_fresh(real) and (copy := self._copies.get(real)):
                self.other.follow(copy, opened, enforce=False)
        self.settle()

    def pushing(self) -> None:
        """A pack holds the whole repository, so opening it is a read only once the run pushes."""
        with self._settling:
            self.settle()
            for copy in git_objects.pushed(self._copies, self.others):
                self._reads.from_copy(copy.path, copy.written, None, enforce=False)

    def finish(self) -> list[str]:
        """Put the run's copies on record. Gives the paths of those that could not be."""
        with self._settling:
            watchlist, self._is_over = self.settle(), True
            self._reads.unaccounted |= {name: None for name, pipe in self._pipes.items() if pipe.finish()}
            copies = [*self.other.unrecorded, *self.written.finish(self.other.look)]
            stored = (one.path for one in copies if one.path.startswith(self._data))
            fetched = set(filter(self._reads.is_recorded, stored))  # by a `fetch` within the run
            copies = [Copy(one.path) if one.path in fetched else one for one in copies]
            restricted = watchlist.restricted.keys()
            if objects := [one for one in self.written.committed() if restricted & one.datasets]:
                holding = {copy.path for copy in copies if copy.datasets} | self._reads.copies.keys()
                harmless = [path for path in self.others.keys() - holding if not self.other.recorded(path)]
                copies += git_objects.as_copies(objects, harmless)
            try:
                self._copies.put(copies)
            except DatamgrError:
                return [copy.path for copy in copies if restricted & copy.datasets]
            return []

    @contextmanager
    def examining(self) -> Iterator[None]:
        """In the background, so that a temporary file is seen before it goes, and a request seldom waits."""
        done = threading.Event()

        def examine() -> None:
            pause = _EXAMINE_SECONDS
            while not done.wait(pause):
                with suppress(Exception), self._settling:  # the next request meets it too, and is refused
                    if self._pending:
                        self.settle()
                    started = time.monotonic()
                    if not self._is_over:
                        self.written.save()
                    pause = _EXAMINE_SECONDS + min(_LONGEST_PAUSE, 10 * (time.monotonic() - started))

        start_thread(examine)
        try:
            yield
        finally:
            done.set()

    def settle(self) -> Watchlist:
        """Bring the run's reads up to date with all that it has opened, and with the home."""
        with self._settling:
            self.collect()
            watchlist = self._live.current()
            if self._judged_by not in (None, watchlist):  # a file may have been recorded since it was opened
                for path, at in list(self.others.items()):
                    if self._reads.opened([path], at).as_recorded:
                        del self.others[path]
                        self._reads.unaccounted.pop(path, None)
            self._judged_by = watchlist
            while batch := self._pending[:_AT_ONCE]:
                folders = tuple(watchlist.folders)
                near = (one for one in batch if one.path.startswith(folders))
                held = {one for one in near if self._reads.opened([one.path], one.at).as_recorded}
                self._examine([one for one in batch if one not in held], False)
                del self._pending[: len(batch)]
            return watchlist

    def rule_out_guarded_data(self) -> bool:
        """For a watched run: whether all that it took in could be examined, with nothing found."""
        with self._settling:
            watchlist = self.settle()
            indexes = watchlist.indexes()
            if indexes.missing:
                return False
            seen = indexes.inspector.files(self._unexamined_code)
            if self._command:
                seen.append(indexes.inspector.request(Message(body=self._command)))
            if any(watchlist.guarded.keys() & one.found for one in seen):
                self.blind_spot = "has guarded data in its code or its arguments"
            self._unexamined_code, self._command = [], b""
            return not self.blind_spot

    def _examine(self, opens: list[Open], enforce: bool) -> None:
        data, again = {}, []
        for opened in opens:
            path = opened.path
            self.others.setdefault(path, opened.at or 0)
            if SOURCE_CODE.search(path) and not (enforce or self.other.recorded(path)):
                self._unexamined_code.append(path)
            elif path in data:
                again.append(opened)
            elif not HUB_MODEL.search(path):
                data[path] = opened
        if data and not self.other.examine(data, enforce):
            self.blind_spot = "has opened a file that could not be examined in full"
        if again:  # the time of each open counts
            self._examine(list({one.path: one for one in again}.values()), enforce)
