"""The files that a run opens. One that is no dataset's own is examined, since it may be a copy."""

import os
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from datamgr.guarding.contents import Message
from datamgr.guarding.reads import SOURCE_CODE, Reads
from datamgr.guarding.watchlist import LiveWatchlist, Watchlist
from datamgr.guarding.wire import start_thread
from datamgr.workspace import Workspace

_AT_ONCE = 500  # files
_EXAMINE_SECONDS = 0.1


class OpenedFiles:
    """The program does not wait for a file to be examined, but whatever it then sends does: see `settle`."""

    def __init__(self, workspace: Workspace, live: LiveWatchlist, reads: Reads, no_data: bool) -> None:
        self._live, self._reads, self._no_data = live, reads, no_data
        home = workspace.home
        # What datamgr's own functions open in the program, and holds no data.
        own = (home.database, home.keys, home.config, home.catalog, home.folder("index", ""), *home.spools)
        self._ignored = tuple(map(os.path.realpath, (*own, home.root / "locks")))
        self.collect: Callable[[], None] = lambda: None  # takes in what the watch has sent without waiting
        self.others: dict[str, None] = {}  # every file that it read, and that is no dataset's
        self.blind_spot: str | None = None  # a way by which guarded data may have come in unseen
        self._pending: list[str] = []
        self._unexamined_code: list[str] = []
        self._command: list[str] = []
        self._judged_by: Watchlist | None = None
        self._settling = threading.RLock()

    def ignore(self, folder: Path) -> None:
        self._ignored += (os.path.realpath(folder),)

    def started_with(self, command: Sequence[str]) -> None:
        """Its arguments and its open descriptors can carry data too, as in `run -- send.py < notes.csv`."""
        self._command = list(command)
        for descriptor in map(int, os.listdir("/proc/self/fd") if os.path.isdir("/proc/self/fd") else ()):
            with suppress(OSError):
                link, mode = f"/proc/self/fd/{descriptor}", os.fstat(descriptor).st_mode
                if descriptor in (1, 2) or not os.get_inheritable(descriptor):
                    continue
                if stat.S_ISREG(mode):
                    reads = bool(os.lstat(link).st_mode & stat.S_IRUSR)
                    self.opened({"opened": [os.readlink(link)], "reads": reads, "reach": link})
                elif not stat.S_ISCHR(mode) and (descriptor == 0 or f"/dev/fd/{descriptor}" in command):
                    self.blind_spot = "was handed a pipe"

    def opened(self, question: dict[str, Any]) -> dict[str, Any]:
        """Raises if the file may not be opened. `opened` gives its names, and last its real one."""
        names, real = question["opened"], question["opened"][-1]
        if real.startswith(self._ignored):
            return {}
        if question.get("moved_to"):  # under its new name it would no longer be known
            if os.path.lexists(real):
                self._reads.opened(names)
            return {}
        if not question["reads"]:
            return {}
        if "reach" in question:
            with suppress(OSError):
                status = os.stat(question["reach"])
                if not (os.path.exists(real) and os.path.samestat(status, os.stat(real))):
                    real = question["reach"]  # it lies in a container, or has been deleted
                if status.st_nlink > 1 or real == question["reach"]:
                    names = [*names, *self._reads.held_as(status)]
        if (datasets := self._reads.opened(names)) is not None:
            return {"enough": bool(datasets) and all(map(self._reads.has_heard_enough, datasets))}
        if self._no_data or real == question.get("reach"):
            self._examine([real], enforce=True)
        else:
            self._pending.append(real)
        return {}

    def noted(self, question: dict[str, Any]) -> None:
        """Of an open that has gone ahead."""
        if question["reads"] and not question["opened"][-1].startswith(self._ignored):
            self._pending.append(question["opened"][-1])

    @contextmanager
    def examining(self) -> Iterator[None]:
        """In the background, so that a temporary file is seen before it goes, and a request seldom waits."""
        done = threading.Event()

        def examine() -> None:
            while not done.wait(_EXAMINE_SECONDS):
                with suppress(Exception):  # the next request meets it too, and is refused
                    if self._pending:
                        self.settle()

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
                for path in list(self.others):
                    if self._reads.opened([path], enforce=False) is not None:
                        del self.others[path]
            self._judged_by = watchlist
            while batch := self._pending[:_AT_ONCE]:
                self._examine([p for p in batch if self._reads.opened([p], enforce=False) is None], False)
                del self._pending[: len(batch)]
            return watchlist

    def rule_out_guarded_data(self) -> bool:
        """For a watched run: whether all that it took in could be examined, with nothing found."""
        with self._settling:
            watchlist = self.settle()
            indexes = watchlist.indexes()
            if indexes.missing:
                return False
            code, command = self._unexamined_code, self._command
            seen = indexes.inspector.files(code)
            if command:
                seen.append(
                    indexes.inspector.request(Message(body="\n".join(command).encode(errors="replace")))
                )
            if any(watchlist.guarded.keys() & one.found for one in seen):
                self.blind_spot = "has guarded data in its code or its arguments"
            self._unexamined_code, self._command = [], []
            return self.blind_spot is None

    def _examine(self, paths: list[str], enforce: bool) -> None:
        watchlist = self._live.current()
        data: list[str] = []
        for path in paths:
            self.others[path] = None
            (self._unexamined_code if SOURCE_CODE.search(path) and not enforce else data).append(path)
        if not (data and watchlist.guarded):
            return
        for seen in watchlist.indexes().inspector.files(data):
            if seen.unread:
                self.blind_spot = "has opened a file that could not be examined in full"
            for ref in watchlist.without_derivatives([ref for ref in seen.found if ref in watchlist.guarded]):
                if enforce:
                    self._reads.require_permitted(watchlist.held[ref], None)
                self._reads.note(watchlist.held[ref], "copy")
