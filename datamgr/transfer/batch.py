"""Downloads from start to end, many at once: resuming or restarting each, and checking that it is whole."""

import gzip
import queue
import threading
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from datamgr.catalog.addresses import redact
from datamgr.errors import AccessDeniedError, CancelledError, DatamgrError, TransferError, UsageError
from datamgr.progress import Progress
from datamgr.transfer.auth import Repacker
from datamgr.transfer.client import FIRST_BYTE, Call, Client
from datamgr.transfer.downloads import Arrival, BatchProgress, Download, Failure
from datamgr.transfer.partial_downloads import DiskError, PartialDownloads, disk_error, text_digest
from datamgr.transfer.partial_file import READ_BYTES, PartialFile
from datamgr.transfer.receiver import LARGE_FILE, BatchContext, Receiver, RestartNeeded
from datamgr.transfer.replies import GZIP, extent_of, is_compression
from datamgr.transfer.retrying import POLL_SECONDS, NetworkError, RetryableError, in_background

MOST_UNCOLLECTED = 64
# Failures in a row, with no arrival between them, after which no further file is begun.
MOST_NETWORK_FAILURES = 3
MOST_FAILURES = 50

# None says that a worker has no more to do.
Outcome = tuple[Arrival, PartialFile] | Failure | BaseException | None
# Servers behind one name can each have their own ETag; one stream needs none.
MOST_RESTARTS_WITH_RANGES = 2
GZIP_MAGIC = b"\x1f\x8b"
_BAD_GZIP = (gzip.BadGzipFile, EOFError, zlib.error)
ALWAYS_UNPACKED = 256 * 2**20
HIGHEST_RATIO = 200
_LINES = (".csv", ".tsv", ".psv")  # a cut one has no other sign than its last line


def download_all(
    client: Client, downloads: Sequence[Download], folder: Path, progress: Progress
) -> Generator[Arrival | Failure, None, None]:
    """Yield each download as it ends.

    After a refusal, a disk error or repeated failure, files not yet begun are left untried and yield
    nothing. Cancelling raises `CancelledError`. However it ends, what can be resumed stays in `folder`.
    """
    if not downloads:
        return
    try:
        partials = PartialDownloads(folder, progress)
    except OSError as error:
        raise disk_error(error, folder) from None
    context = BatchContext(client, partials, BatchProgress(progress, downloads))
    with closing(_Batch(context, downloads)) as batch:
        yield from batch.outcomes(progress)


class _Batch:
    def __init__(self, context: BatchContext, downloads: Sequence[Download]) -> None:
        self._context, self._waiting = context, iter(downloads)
        self._workers = min(context.client.connections, len(downloads))
        self._outcome_slots = threading.Semaphore(MOST_UNCOLLECTED)
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._running: set[Downloader] = set()
        self._failures = self._network_failures = 0

    def outcomes(self, progress: Progress) -> Iterator[Arrival | Failure]:
        progress.raise_if_cancelled()
        for _ in range(self._workers):
            in_background(self._work)
        working = self._workers
        while working:
            progress.raise_if_cancelled()
            try:
                outcome = self._outcomes.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            self._outcome_slots.release()
            if outcome is None:
                working -= 1
            elif isinstance(outcome, BaseException):
                raise outcome
            elif isinstance(outcome, Failure):
                yield outcome
            else:
                yield from self._hand_over(*outcome)

    def close(self) -> None:
        self._context.stop.set()
        self._outcome_slots.release(self._workers)
        with self._lock:
            for downloader in self._running:
                downloader.cancel()
        self._context.partials.close()
        self._context.progress.close()

    def _hand_over(self, arrival: Arrival, file: PartialFile) -> Iterator[Arrival]:
        self._context.partials.stop_tracking(file)
        try:
            yield arrival
        finally:
            # Until the caller has moved it, a kill must not cost the download.
            if not arrival.file.exists():
                file.drop_journal()

    def _work(self) -> None:
        try:
            while self._outcome_slots.acquire():
                with self._context.connection_slots:
                    with self._lock:
                        download = None if self._context.stop.is_set() else next(self._waiting, None)
                    if download is None:
                        break
                    self._outcomes.put(self._download(download))
        except BaseException as error:
            self._outcomes.put(error)
        self._outcomes.put(None)

    def _download(self, download: Download) -> Outcome:
        downloader = Downloader(self._context, download)
        with self._lock:
            self._running.add(downloader)
        outcome: Outcome
        try:
            outcome = downloader.run()
        except CancelledError:
            raise
        except DatamgrError as error:
            outcome = Failure(download, error)
        except OSError as error:
            outcome = Failure(download, disk_error(error, self._context.partials.folder))
        with self._lock:
            self._running.discard(downloader)
            self._count_failures(outcome.error if isinstance(outcome, Failure) else None)
        self._context.progress.finish(download, arrived=not isinstance(outcome, Failure))
        return outcome

    def _count_failures(self, error: DatamgrError | None) -> None:
        if error is None:
            self._failures = self._network_failures = 0
            return
        self._failures += 1
        self._network_failures += isinstance(error, NetworkError)
        is_general = isinstance(error, AccessDeniedError | DiskError | UsageError)
        if is_general or self._network_failures >= MOST_NETWORK_FAILURES or self._failures >= MOST_FAILURES:
            self._waiting = iter(())


class Downloader:
    def __init__(self, context: BatchContext, download: Download) -> None:
        self._context, self._partials, self._stop = context, context.partials, context.stop
        self._client, self._download = context.client, download
        self._url = self._client.rewritten(download.url)
        # A known hash names the content, and so outlives a signed address.
        self._identity = text_digest(download.sha256 or self._url)
        self._ranges = True
        self._restarts = 0
        self._longest: int | None = None  # of the replies whose end nothing confirmed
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
            self._receiver = receiver = Receiver(self._context, self._download, file, self._ranges)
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
        if encoding and self._was_packed_in_transit(encoding, file.file, sha256):
            file, sha256, size = self._unpacked(file)
        elif receiver.end_is_unproven and sha256 != download.sha256:
            self._require_whole(file.file, size)
        repack = download.access.repacker(download.url) if download.access else None
        if repack and sha256 != download.sha256:
            file, sha256, size = self._repacked(repack, file) or (file, sha256, size)
        if download.sha256 not in (None, sha256):
            # The parts may be of two editions, and a re-pin must never record such a mixture.
            if joined and (receiver.edition.validator is None or size <= LARGE_FILE):
                raise RestartNeeded(ranges=False)
            file.drop_journal()
        url = redact(self._url, download.url)
        return Arrival(download, file.file, sha256, size, url, datetime.now(UTC), resumed_from), file

    def _repacked(self, repack: Repacker, sent: PartialFile) -> tuple[PartialFile, str, int] | None:
        """What cannot be read stays as it came, for the caller's checks to name."""
        stable = self._partials.fresh(self._download.key, self._identity)
        repacked = False
        try:
            repacked = repack(sent.file, stable.file)
        finally:
            self._partials.release(sent if repacked else stable, keep=False)
        if not repacked:
            return None
        self._file, size = stable, stable.file.stat().st_size
        return stable, stable.finish(size), size

    def _require_whole(self, file: Path, size: int) -> None:
        """A reply with no length ends when its connection does, just as a cut one would."""
        if size == self._download.bytes:
            return
        call = Call("GET", self._download.url, self._stop, self._download.access, **FIRST_BYTE)
        response = self._client.send(call)
        extent = extent_of(response) if response.is_success else None
        expected = extent.size if extent else self._download.bytes
        if expected is None:
            self._require_same_end(file, size)
        elif size < expected:
            raise RetryableError(
                f"{self._where()} gave no length, and closed the connection after {size:,} of the "
                f"{expected:,} bytes expected. That looks cut, so it was not kept. Try again."
            )

    def _require_same_end(self, file: Path, size: int) -> None:
        """Where nothing gives the length, two replies must agree on it."""
        longest, self._longest = self._longest, max(self._longest or 0, size)
        if longest is None:
            raise RestartNeeded(ranges=False)
        with file.open("rb") as stream:
            stream.seek(max(0, size - 2))
            ends_line = stream.read().rstrip(b"\0").endswith((b"\n", b"\r"))
        if size != longest or (self._download.key.lower().endswith(_LINES) and not ends_line):
            raise RetryableError(
                f"{self._where()} gave no length, and its reply looks cut, so it was not kept. Try again "
                "or, if it is whole, download it yourself and use `datamgr adopt`."
            )
        self._client.progress.note(
            f"{self._download.key}: the source gave no length, so it was downloaded twice to find its end."
        )

    def _where(self) -> str:
        return self._client.describe(self._download.url)

    def _was_packed_in_transit(self, encoding: str, file: Path, sha256: str) -> bool:
        """Content-Encoding may come although `identity` was asked for.

        It means one of two things: the file is itself gzip and must be kept as it is, or the server
        compressed it on the way and it must be unpacked. The raw bytes are stored first, to decide by.
        """
        download = self._download
        if not is_compression(encoding) or sha256 == download.sha256:
            return False
        if download.sha256 is None and download.bytes == file.stat().st_size:
            return False
        if encoding not in GZIP:
            raise TransferError(
                f"{self._where()} sent the file in a compression other than gzip, though none was asked for. "
                "Nothing was kept. Ask the site's owner, or download it yourself and use `datamgr adopt`."
            )
        # A file that is gzip by its name was packed only if there is gzip inside.
        with suppress(*_BAD_GZIP), gzip.open(file) if download.is_gzip else file.open("rb") as stream:
            return stream.read(2) == GZIP_MAGIC
        return False

    def _unpacked(self, packed: PartialFile) -> tuple[PartialFile, str, int]:
        limit = max(ALWAYS_UNPACKED, HIGHEST_RATIO * packed.file.stat().st_size, self._download.bytes or 0)
        self._file = file = self._partials.fresh(self._download.key, self._identity)
        size = 0
        try:
            with gzip.open(packed.file) as stream:
                while data := stream.read(READ_BYTES):
                    if size + len(data) > limit:
                        raise TransferError(
                            f"{self._where()} sent a compressed reply that unpacks to over {limit:,} bytes, "
                            f"more than {HIGHEST_RATIO} times its size. Nothing was kept. If that is right, "
                            "pin its size."
                        )
                    file.write(size, data)  # which raises once the batch is cancelled
                    size += len(data)
        except _BAD_GZIP:
            raise TransferError(
                f"{self._where()} sent a compressed reply that is cut short or damaged. Nothing was kept. "
                "Try again."
            ) from None
        finally:
            self._partials.release(packed, keep=False)
        return file, file.finish(size), size
