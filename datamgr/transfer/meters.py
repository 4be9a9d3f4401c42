"""Progress for a batch: one task for the whole, and one for each file that is worth watching."""

import threading
from collections.abc import Sequence

from datamgr.progress import Progress
from datamgr.transfer.results import Download

FEW_FILES = 100
WORTH_WATCHING = 2**20


class BatchMeter:
    def __init__(self, progress: Progress, downloads: Sequence[Download]) -> None:
        self.progress = progress
        self.shows_every_file = len(downloads) <= FEW_FILES
        self.counts_bytes = all(download.bytes is not None for download in downloads)
        self._task = f"{len(downloads):,} files" if len(downloads) > 1 else None
        self._lock = threading.Lock()
        self._showing: set[str] = set()
        self._closed = False
        if self._task and self.counts_bytes:
            self.start(self._task, sum(download.bytes or 0 for download in downloads))
        elif self._task:
            self._showing.add(self._task)
            progress.start(self._task, len(downloads), unit="items")

    def start(self, task: str, total: int | None, done: int = 0) -> None:
        with self._lock:
            if not self._closed:
                self._showing.add(task)
                self.progress.start(task, total, done=done)

    def advance(self, task: str | None, amount: int) -> None:
        with self._lock:
            if task in self._showing and amount > 0:
                self.progress.advance(task, amount)

    def advance_whole(self, amount: int) -> None:
        self.advance(self._task, amount)

    def finish(self, task: str) -> None:
        with self._lock:
            if task in self._showing:
                self._showing.remove(task)
                self.progress.finish(task)

    def close(self) -> None:
        """Threads that were left behind report nothing after this."""
        self._closed = True
        with self._lock:
            while self._showing:
                self.progress.finish(self._showing.pop())


class FileMeter:
    def __init__(self, batch: BatchMeter, download: Download) -> None:
        self._batch, self._download = batch, download
        self._lock = threading.Lock()
        self._done = self._counted = 0

    def start(self, size: int | None, done: int) -> None:
        if self._batch.shows_every_file or size is None or size >= WORTH_WATCHING:
            self._batch.start(self._download.key, size, done)
        with self._lock:
            self._reach(done)

    def advance(self, amount: int) -> None:
        self._batch.advance(self._download.key, amount)
        with self._lock:
            self._reach(self._done + amount)

    def finish(self, *, arrived: bool) -> None:
        self._batch.finish(self._download.key)
        if arrived and self._batch.counts_bytes:
            with self._lock:
                self._reach(self._download.bytes or 0)
        elif arrived:
            self._batch.advance_whole(1)

    def _reach(self, done: int) -> None:
        """The whole counts each expected byte once, however often it is fetched."""
        self._done = done
        reached = min(done, self._download.bytes or 0)
        if self._batch.counts_bytes and reached > self._counted:
            self._batch.advance_whole(reached - self._counted)
            self._counted = reached
