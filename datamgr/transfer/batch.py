"""Many downloads at once, with a bounded amount of work in flight."""

import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from datamgr.errors import AccessDeniedError, CancelledError, DatamgrError, UsageError
from datamgr.progress import Progress
from datamgr.transfer.client import Client
from datamgr.transfer.downloader import Downloader
from datamgr.transfer.downloads import Arrival, BatchProgress, Download, Failure
from datamgr.transfer.partial_downloads import DiskError, PartialDownloads, disk_error
from datamgr.transfer.partial_file import PartialFile
from datamgr.transfer.receiver import BatchContext
from datamgr.transfer.retrying import POLL_SECONDS, NetworkError, in_background

MOST_UNCOLLECTED = 64
# Failures in a row, with no arrival between them, after which no further file is begun.
MOST_NETWORK_FAILURES = 3
MOST_FAILURES = 50

# None says that a worker has no more to do.
Outcome = tuple[Arrival, PartialFile] | Failure | BaseException | None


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
    batch = _Batch(BatchContext(client, partials, BatchProgress(progress, downloads)), downloads)
    try:
        yield from batch.outcomes(progress)
    finally:
        batch.close()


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
        if (
            isinstance(error, AccessDeniedError | DiskError | UsageError)
            or self._network_failures >= MOST_NETWORK_FAILURES
            or self._failures >= MOST_FAILURES
        ):
            self._waiting = iter(())
