"""What to download, how far it has got, and how it turned out."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from datamgr.catalog.addresses import base_name
from datamgr.errors import DatamgrError
from datamgr.progress import Progress
from datamgr.transfer.auth import Access

GZIP_NAMES = (".gz", ".tgz", ".bgz", ".gzip", ".svgz", ".mgz")
FEW_FILES = 100
SMALLEST_FILE_SHOWN = 2**20


@dataclass(frozen=True, slots=True)
class Download:
    key: str  # the file's path in the dataset, and its progress label
    url: str = field(repr=False)  # before any rewrite; it may be signed
    # Hints for planning and resuming. Comparing them with what arrives is the caller's job.
    bytes: int | None = None
    sha256: str | None = None
    access: Access | None = None

    @property
    def is_gzip(self) -> bool:
        return any(name.lower().endswith(GZIP_NAMES) for name in (self.key, base_name(self.url)))


@dataclass(frozen=True, slots=True)
class Arrival:
    download: Download
    file: Path  # in the partial folder, for the caller to move away
    sha256: str
    bytes: int
    requested_url: str  # after any rewrite and before any redirect, redacted
    accessed_at: datetime
    resumed_from: int  # bytes that an earlier run had fetched


@dataclass(frozen=True, slots=True)
class Failure:
    download: Download
    error: DatamgrError


class BatchProgress:
    """Shows one task for the whole batch, and one for each file unless they are many and small."""

    def __init__(self, progress: Progress, downloads: Sequence[Download]) -> None:
        self._progress, self._few = progress, len(downloads) <= FEW_FILES
        self._in_bytes = all(download.bytes is not None for download in downloads)
        self._total_task = f"{len(downloads):,} files"
        self._lock = threading.Lock()
        self._showing = {self._total_task} if len(downloads) > 1 else set()
        self._done: dict[str, int] = {}  # in the present try
        self._counted: dict[str, int] = {}  # towards the total
        if self._showing and self._in_bytes:
            progress.start(self._total_task, sum(download.bytes or 0 for download in downloads))
        elif self._showing:
            progress.start(self._total_task, len(downloads), unit="items")

    def start(self, download: Download, size: int | None, done: int) -> None:
        with self._lock:
            if self._few or size is None or size >= SMALLEST_FILE_SHOWN:
                self._showing.add(download.key)
                self._progress.start(download.key, size, done=done)
            self._update_total(download, done)

    def advance(self, download: Download, amount: int) -> None:
        with self._lock:
            self._advance(download.key, amount)
            self._update_total(download, self._done.get(download.key, 0) + amount)

    def finish(self, download: Download, *, arrived: bool) -> None:
        with self._lock:
            if download.key in self._showing:
                self._showing.remove(download.key)
                self._progress.finish(download.key)
            counted = self._counted.pop(download.key, 0)
            self._done.pop(download.key, None)
            if arrived:
                self._advance(self._total_task, (download.bytes or 0) - counted if self._in_bytes else 1)

    def close(self) -> None:
        with self._lock:
            while self._showing:
                self._progress.finish(self._showing.pop())
            self._progress = Progress()  # so that threads left behind report nothing

    def _advance(self, task: str, amount: int) -> None:
        if task in self._showing and amount > 0:
            self._progress.advance(task, amount)

    def _update_total(self, download: Download, done: int) -> None:
        """The total counts each expected byte once, however often it is fetched."""
        self._done[download.key] = done
        reached, counted = min(done, download.bytes or 0), self._counted.get(download.key, 0)
        if self._in_bytes and reached > counted:
            self._advance(self._total_task, reached - counted)
            self._counted[download.key] = reached
