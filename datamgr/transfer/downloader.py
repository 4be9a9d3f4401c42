"""One download from start to end: resuming it, restarting it where need be, and checking that it is whole."""

import threading
from datetime import UTC, datetime

from datamgr.catalog.addresses import redact
from datamgr.errors import CancelledError
from datamgr.transfer.auth import Repacker
from datamgr.transfer.client import Call
from datamgr.transfer.compression import unpack, was_packed_in_transit
from datamgr.transfer.downloads import Arrival
from datamgr.transfer.partial_downloads import PartialDownloads, text_digest
from datamgr.transfer.partial_file import PartialFile
from datamgr.transfer.ranges import LARGE_FILE
from datamgr.transfer.receiver import DownloadContext, Receiver, RestartNeeded
from datamgr.transfer.replies import extent_of
from datamgr.transfer.retrying import NetworkError, RetryableError

# Servers behind one name can each have their own ETag; one stream needs none.
MOST_RESTARTS_WITH_RANGES = 2


class Downloader:
    def __init__(self, context: DownloadContext, partials: PartialDownloads, stop: threading.Event) -> None:
        self._context, self._partials, self._stop = context, partials, stop
        self._client, self._download = context.client, context.download
        self._url = self._client.rewritten(self._download.url)
        # A known hash names the content, and so outlives a signed address.
        self._identity = text_digest(context.download.sha256 or self._url)
        self._ranges = True
        self._restarts = 0
        self._file: PartialFile | None = None
        self._receiver: Receiver | None = None

    def run(self) -> tuple[Arrival, PartialFile]:
        try:
            self._file = self._partials.resumed(self._download.key, self._identity)
            return self._client.retry_policy.run(self._attempt)
        except BaseException:
            if self._file:
                self._partials.release(self._file)
            raise

    def cancel(self) -> None:
        """Wake the connections. Set `stop` first, so that no new attempt begins."""
        if receiver := self._receiver:
            receiver.cancel()

    def _attempt(self) -> tuple[Arrival, PartialFile]:
        while True:
            self._file = file = self._file or self._partials.fresh(self._download.key, self._identity)
            self._receiver = receiver = Receiver(self._context, file, ranges=self._ranges)
            if self._stop.is_set():
                raise CancelledError
            try:
                receiver.run()
                return self._finish(receiver, file)
            except (RestartNeeded, RetryableError) as reason:
                self._partials.release(file, keep=False)
                self._file = None
                if isinstance(reason, RetryableError):
                    raise
                self._restarts += 1
                self._ranges = reason.ranges and self._restarts <= MOST_RESTARTS_WITH_RANGES
                if file.restored:
                    why = "changed at its source" if reason.ranges else "cannot be resumed from its source"
                    self._client.progress.note(f"{self._download.key} {why}; starting it afresh.")

    def _finish(self, receiver: Receiver, file: PartialFile) -> tuple[Arrival, PartialFile]:
        assert receiver.edition
        download, size, resumed_from = self._download, receiver.size, file.restored
        sha256 = file.finish(size)
        joined = bool(resumed_from) or receiver.replies > 1
        encoding = receiver.edition.encoding
        if encoding and was_packed_in_transit(download, encoding, file.file, sha256, self._where()):
            packed = file
            self._file = file = self._partials.fresh(download.key, self._identity)
            try:
                sha256, size = unpack(packed.file, file, download, self._stop, self._where())
            finally:
                self._partials.release(packed, keep=False)
        elif receiver.end_is_unproven and sha256 != download.sha256:
            self._require_whole(size)
        repack = download.access.repacker(download.url) if download.access else None
        if repack and sha256 != download.sha256:
            file, sha256, size = self._repacked(repack, file, sha256, size)
        if download.sha256 not in (None, sha256):
            # The parts may be of two editions, and a re-pin must never record such a mixture.
            if joined and (receiver.edition.validator is None or size <= LARGE_FILE):
                raise RestartNeeded(ranges=False)
            file.drop_journal()
        url = redact(self._url, download.url)
        return Arrival(download, file.file, sha256, size, url, datetime.now(UTC), resumed_from), file

    def _repacked(
        self, repack: Repacker, sent: PartialFile, sha256: str, size: int
    ) -> tuple[PartialFile, str, int]:
        """What cannot be read stays as it came, for the caller's checks to name."""
        stable = self._partials.fresh(self._download.key, self._identity)
        repacked = False
        try:
            repacked = repack(sent.file, stable.file)
        finally:
            self._partials.release(sent if repacked else stable, keep=False)
        if not repacked:
            return sent, sha256, size
        self._file, size = stable, stable.file.stat().st_size
        return stable, stable.finish(size), size

    def _require_whole(self, size: int) -> None:
        """A reply with no length ends when its connection does, just as a cut one would."""
        if size == self._download.bytes:
            return
        stated = self._stated_size()
        expected = self._download.bytes if stated is None else stated
        if expected is None:
            self._client.progress.note(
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
        download, first_byte = self._download, {"Range": "bytes=0-0"}
        call = Call("GET", download.url, self._stop, download.access, first_byte, consume=lambda _: None)
        response = self._client.send(call)
        extent = extent_of(response) if response.is_success else None
        return extent.size if extent else None

    def _where(self) -> str:
        return self._client.describe(self._download.url)
