"""Seeing one download through: resuming it, starting it afresh where need be, and judging its end."""

import threading
from dataclasses import replace
from datetime import UTC, datetime

from datamgr.catalog.addresses import redact
from datamgr.errors import CancelledError
from datamgr.transfer.auth import Repacker
from datamgr.transfer.client import Call
from datamgr.transfer.compression import unpack, was_packed_in_transit
from datamgr.transfer.editions import Extent, extent_of
from datamgr.transfer.leftovers import fingerprint
from datamgr.transfer.partial import Partial
from datamgr.transfer.partial_downloads import Shelf
from datamgr.transfer.pull import Job, Pull, StartAfresh
from datamgr.transfer.results import Arrival
from datamgr.transfer.retrying import NetworkError, RetryableError
from datamgr.transfer.spans import LARGE_FILE

# Servers behind one name can each have their own ETag; one stream needs none.
MOST_RESTARTS_WITH_RANGES = 2


class Delivery:
    def __init__(self, job: Job, shelf: Shelf, stop: threading.Event) -> None:
        self._job, self._shelf, self._stop = job, shelf, stop
        self._download = job.download
        self._url = job.client.rewritten(job.download.url)
        # A known hash names the content, and so outlives a signed address.
        self._identity = fingerprint(job.download.sha256 or self._url)
        self._ranges = True
        self._restarts = 0
        self._file: Partial | None = None
        self._pull: Pull | None = None

    def run(self) -> tuple[Arrival, Partial]:
        try:
            self._file = self._shelf.resumed(self._download.key, self._identity)
            return self._job.client.patience.run(self._attempt)
        except BaseException:
            if self._file:
                self._shelf.release(self._file)
            raise

    def cancel(self) -> None:
        """For after `stop` is set."""
        if pull := self._pull:
            pull.cancel()

    def _attempt(self) -> tuple[Arrival, Partial]:
        while True:
            self._file = file = self._file or self._shelf.fresh(self._download.key, self._identity)
            self._pull = pull = Pull(self._job, file, ranges=self._ranges)
            if self._stop.is_set():
                raise CancelledError
            try:
                pull.run()
                return self._conclude(pull, file)
            except (StartAfresh, RetryableError) as reason:
                self._shelf.release(file, keep=False)
                self._file = None
                if isinstance(reason, RetryableError):
                    raise
                self._restarts += 1
                self._ranges = reason.ranges and self._restarts <= MOST_RESTARTS_WITH_RANGES
                if file.restored:
                    why = "changed at its source" if reason.ranges else "cannot be resumed from its source"
                    self._job.client.progress.note(f"{self._download.key} {why}; starting it afresh.")

    def _conclude(self, pull: Pull, file: Partial) -> tuple[Arrival, Partial]:
        assert pull.edition
        download, size, resumed_from = self._download, pull.size, file.restored
        sha256 = file.finish(size)
        joined = bool(resumed_from) or pull.replies > 1
        encoding = pull.edition.encoding
        if encoding and was_packed_in_transit(download, encoding, file.file, sha256, self._where()):
            packed = file
            self._file = file = self._shelf.fresh(download.key, self._identity)
            try:
                sha256, size = unpack(packed.file, file, download, self._stop, self._where())
            finally:
                self._shelf.release(packed, keep=False)
        elif pull.end_is_unproven and sha256 != download.sha256:
            self._judge_open_end(size)
        if (
            sha256 != download.sha256
            and download.access
            and (repack := download.access.repacker(download.url))
        ):
            file, sha256, size = self._repacked(repack, file, sha256, size)
        if download.sha256 not in (None, sha256):
            # Only the hash vouched for the join, and a re-pin must never take two editions as one.
            if joined and (pull.edition.validator is None or size <= LARGE_FILE):
                raise StartAfresh(ranges=False)
            file.forget()
        arrival = Arrival(
            download,
            file.file,
            sha256,
            size,
            redact(self._url, download.url),
            datetime.now(UTC),
            resumed_from,
        )
        return arrival, file

    def _repacked(self, repack: Repacker, sent: Partial, sha256: str, size: int) -> tuple[Partial, str, int]:
        """What cannot be read stays as it came, for the caller's checks to name."""
        stable = self._shelf.fresh(self._download.key, self._identity)
        repacked = False
        try:
            repacked = repack(sent.file, stable.file)
        finally:
            self._shelf.release(sent if repacked else stable, keep=False)
        if not repacked:
            return sent, sha256, size
        self._file, size = stable, stable.file.stat().st_size
        return stable, stable.finish(size), size

    def _judge_open_end(self, size: int) -> None:
        """A reply with no length ends when its connection does, just as a cut one would."""
        if size == self._download.bytes:
            return
        stated = self._stated_size()
        expected = self._download.bytes if stated is None else stated
        if expected is None:
            self._job.client.progress.note(
                f"{self._download.key}: the source gave no length, so the download may have been cut unseen."
            )
        elif size < expected:
            raise RetryableError(
                NetworkError(
                    f"{self._where()} gave no length, and closed the connection after {size:,} of the "
                    f"{expected:,} bytes expected. That looks cut, so it was not kept. Try again."
                )
            )

    def _stated_size(self) -> int | None:
        """The answer to a range request gives the whole size, where ranges are honoured."""
        extents: list[Extent | None] = []
        call = Call("GET", self._download.url, self._stop, self._download.access, {"Range": "bytes=0-0"})
        self._job.client.send(replace(call, consume=lambda response: extents.append(extent_of(response))))
        return extents[0].size if extents and extents[0] else None

    def _where(self) -> str:
        return self._job.client.describe(self._download.url)
