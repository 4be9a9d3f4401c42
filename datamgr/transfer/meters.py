"""Progress for a batch: one task for the whole, and one for each file that is worth watching."""

import threading
from collections.abc import Sequence

from datamgr.progress import Progress
from datamgr.transfer.results import Download

FEW_FILES = 100
WORTH_WATCHING = 2**20


class Meter:
    def __init__(self, progress: Progress, downloads: Sequence[Download]) -> None:
        self._progress, self._few = progress, len(downloads) <= FEW_FILES
        self._in_bytes = all(download.bytes is not None for download in downloads)
        self._whole = f"{len(downloads):,} files"
        self._lock = threading.Lock()
        self._showing = {self._whole} if len(downloads) > 1 else set()
        self._done: dict[str, int] = {}
        self._counted: dict[str, int] = {}
        if self._showing and self._in_bytes:
            progress.start(self._whole, sum(download.bytes or 0 for download in downloads))
        elif self._showing:
            progress.start(self._whole, len(downloads), unit="items")

    def start(self, download: Download, size: int | None, done: int) -> None:
        with self._lock:
            if self._few or size is None or size >= WORTH_WATCHING:
                self._showing.add(download.key)
                self._progress.start(download.key, size, done=done)
            self._reach(download, done)

    def advance(self, download: Download, amount: int) -> None:
        with self._lock:
            self._advance(download.key, amount)
            self._reach(download, self._done.get(download.key, 0) + amount)

    def finish(self, download: Download, *, arrived: bool) -> None:
        with self._lock:
            if download.key in self._showing:
                self._showing.remove(download.key)
                self._progress.finish(download.key)
            counted = self._counted.pop(download.key, 0)
            self._done.pop(download.key, None)
            if arrived:
                self._advance(self._whole, (download.bytes or 0) - counted if self._in_bytes else 1)

    def close(self) -> None:
        with self._lock:
            while self._showing:
                self._progress.finish(self._showing.pop())
            self._progress = Progress()  # so that threads left behind report nothing

    def _advance(self, task: str, amount: int) -> None:
        if task in self._showing and amount > 0:
            self._progress.advance(task, amount)

    def _reach(self, download: Download, done: int) -> None:
        """The whole counts each expected byte once, however often it is fetched."""
        self._done[download.key] = done
        reached, counted = min(done, download.bytes or 0), self._counted.get(download.key, 0)
        if self._in_bytes and reached > counted:
            self._advance(self._whole, reached - counted)
            self._counted[download.key] = reached
