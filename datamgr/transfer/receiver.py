"""Receiving one edition of one file, with its missing byte ranges shared among connections."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from datamgr.errors import CancelledError, TransferError
from datamgr.transfer.client import Call, Client
from datamgr.transfer.downloads import BatchProgress, Download
from datamgr.transfer.partial_downloads import PartialDownloads, require_free
from datamgr.transfer.partial_file import PartialFile
from datamgr.transfer.replies import Edition, continues, edition_of, extent_of, is_compression
from datamgr.transfer.retrying import POLL_SECONDS, RetryableError, in_background

if TYPE_CHECKING:
    import httpx

LARGE_FILE = 16 * 2**20
# Pieces are taken in order and kept modest, so that hashing follows close behind, from the page cache.
LARGEST_PIECE = 32 * 2**20
SMALLEST_PIECE = 256 * 2**10
UNBOUNDED = 2**62
READ_BYTES = 512 * 2**10
WORTH_SHARING_SECONDS = 2.0
# A try that brought this much is not counted against the retries: a seven-hour download meets many cuts.
ENOUGH_PROGRESS = 64 * 2**10
HASHING_PAUSE = 0.02
RANGE_REJECTIONS = (400, 416, 501)


def piece_size(missing: int, connections: int) -> int:
    """A size that gives every connection the same number of pieces."""
    rounds = max(1, -(-missing // (connections * LARGEST_PIECE)))
    return max(SMALLEST_PIECE, -(-missing // (connections * rounds)))


@dataclass(eq=False)
class Span:
    start: int
    end: int  # moves down if another connection takes over the rest
    position: int  # written up to here
    admitted: int  # being written up to here
    began: float


class RangePlan:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._gaps: deque[tuple[int, int]] = deque()
        self._active: set[Span] = set()
        self._piece = UNBOUNDED

    def add(self, gaps: Iterable[tuple[int, int]], piece: int) -> None:
        with self._changed:
            self._gaps.extend(gap for gap in gaps if gap[0] < gap[1])
            self._piece = piece

    def begin(self, start: int, end: int) -> Span:
        with self._changed:
            span = Span(start, end, position=start, admitted=start, began=time.monotonic())
            self._active.add(span)
            return span

    def take(self, stop: threading.Event) -> Span | None:
        """More work, waiting for some if need be. None once the file is complete."""
        with self._changed:
            while not stop.is_set():
                if self._gaps:
                    start, end = self._gaps.popleft()
                    if end - start > self._piece:
                        self._gaps.appendleft((start + self._piece, end))
                    return self.begin(start, min(end, start + self._piece))
                if not self._active:
                    return None
                if span := self._split_slowest():
                    return span
                self._changed.wait(POLL_SECONDS)
            raise CancelledError

    def admit(self, span: Span, length: int) -> int:
        """How many of the next bytes still belong to this span."""
        with self._changed:
            span.admitted = min(span.end, span.position + length)
            return span.admitted - span.position

    def complete(self, span: Span) -> None:
        with self._changed:
            self._active.discard(span)
            self._changed.notify_all()

    def complete_up_to(self) -> int | None:
        """Every byte before this one has arrived. None once all have."""
        with self._changed:
            starts = [span.position for span in self._active]
            return min([*starts, self._gaps[0][0]] if self._gaps else starts, default=None)

    def _split_slowest(self) -> Span | None:
        now = time.monotonic()

        def seconds_left(span: Span) -> float:
            if span.end - span.admitted < 2 * SMALLEST_PIECE or now - span.began < WORTH_SHARING_SECONDS / 2:
                return 0
            return (span.end - span.position) * (now - span.began) / max(1, span.position - span.start)

        slowest = max(self._active, key=seconds_left)
        if seconds_left(slowest) < WORTH_SHARING_SECONDS:
            return None
        end, slowest.end = slowest.end, (slowest.admitted + slowest.end) // 2
        return self.begin(slowest.end, end)


class RestartNeeded(Exception):
    """What has arrived cannot be continued, so the download must begin again with an empty file."""

    def __init__(self, *, ranges: bool) -> None:
        self.ranges = ranges  # whether they are still worth asking for


class BatchContext:
    """What the downloads of one batch share."""

    def __init__(self, client: Client, partials: PartialDownloads, progress: BatchProgress) -> None:
        self.client, self.partials, self.progress = client, partials, progress
        self.connection_slots = threading.Semaphore(client.connections)
        self.stop = threading.Event()


class Receiver:
    def __init__(self, context: BatchContext, download: Download, file: PartialFile, ranges: bool) -> None:
        self.edition = file.edition
        self.size = 0
        self.replies = 0
        self.end_is_unproven = False
        self._client, self._download = context.client, download
        self._batch_progress, self._connection_slots = context.progress, context.connection_slots
        self._file = file
        self._ranges = ranges
        self._plan = RangePlan()
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._hasher: Future[None] | None = None
        self._has_helpers = False
        self._error: BaseException | None = None

    def run(self) -> None:
        """Fill the file. Raises `RetryableError` only where a retry has to begin with an empty one."""
        try:
            self._work(self._first_span())
        except BaseException as error:
            self._fail(error)
        if self._hasher and not self._error:
            self._hasher.result()
        if self._error:
            raise self._error

    def cancel(self) -> None:
        self._fail(CancelledError())

    def _fail(self, error: BaseException) -> None:
        with self._lock:
            self._error = self._error or error
            self._stop.set()
            for connection in self._sockets:
                with contextlib.suppress(OSError):
                    # Wakes its reader. An SSLSocket's own method would also drop the TLS layer under it.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def _first_span(self) -> Span | None:
        if self.edition is None:
            return self._plan.begin(0, self._piece(self._download.bytes, self._download.bytes or 0))
        self._prepare(self.edition)
        self._plan.add(self._file.gaps, self._piece(self.size, self.size - self._file.restored))
        return self._plan.take(self._stop)

    def _piece(self, size: int | None, missing: int) -> int:
        shared = self._ranges and self._client.connections > 1 and (size or 0) > LARGE_FILE
        return piece_size(missing, self._client.connections) if shared else UNBOUNDED

    def _prepare(self, edition: Edition) -> None:
        self.size = edition.size or 0
        if self.size > LARGE_FILE:
            require_free(self._file.file.parent, self.size - self._file.restored)
            self._file.hashes_on_write = False
        self._batch_progress.start(self._download, edition.size, self._file.restored)

    def _work(self, span: Span | None) -> None:
        while span:
            while span.position < span.end:
                self._client.retry_policy.run(
                    partial(self._request, span), lambda: self._file.edition is not None
                )
            self._file.checkpoint(span.end)
            self._plan.complete(span)
            span = self._plan.take(self._stop)

    def _request(self, span: Span) -> None:
        download, before = self._download, span.position
        if before >= span.end:  # the connection was cut after its last byte
            return
        headers = self._range_headers(span)
        consume = partial(self._receive, span, bool(headers))
        call = Call("GET", download.url, self._stop, download.access, headers, consume=consume)
        try:
            response = self._client.send(call)
        except RetryableError:
            if self._file.edition and span.position - before >= ENOUGH_PROGRESS:
                return
            raise
        if response.is_success:
            return
        if headers and self.edition is None and response.status_code in RANGE_REJECTIONS:
            raise RestartNeeded(ranges=False)
        if self.edition and response.status_code == 416:
            raise RestartNeeded(ranges=True)
        error = self._client.error_for(response, download.url, download.access)
        if (wait := self._client.wait_for(response, download.access)) is not None:
            raise RetryableError(error, wait)
        raise error

    def _range_headers(self, span: Span) -> dict[str, str]:
        if self.edition is None:
            # Asking for a range from the start shows, at no cost, whether ranges are honoured.
            small = self._download.bytes is not None and self._download.bytes <= LARGE_FILE
            if small or not self._ranges or self._client.connections == 1:
                return {}
        to_the_end = span.end in (UNBOUNDED, self.size)
        headers = {"Range": f"bytes={span.position}-{'' if to_the_end else span.end - 1}"}
        if self.edition and self.edition.validator:
            headers["If-Range"] = self.edition.validator
        return headers

    def _receive(self, span: Span, asked_range: bool, response: httpx.Response) -> None:
        if response.status_code != 200 and not (response.status_code == 206 and asked_range):
            raise self._client.error_for(response, self._download.url)
        extent = extent_of(response) if response.status_code == 206 else None
        if response.status_code == 206 and (extent is None or extent.start != span.position):
            raise RestartNeeded(ranges=False)
        sent = edition_of(response)
        if self.edition is None:
            self._adopt_edition(sent, span, extent.end if extent else None)
        elif not extent or not continues(self.edition, response):
            if sent.is_page and not self.edition.is_page:
                # Hours of work are not thrown away for a hotel's sign-in page.
                raise TransferError(
                    f"{self._client.describe(self._download.url)} sent an HTML page in place of the rest of "
                    "the file, perhaps a sign-in or quota page. What had arrived is kept. Open the address "
                    "in a browser to see why, then run this command again."
                )
            raise RestartNeeded(ranges=not continues(self.edition, response))
        with self._lock:
            self.replies += 1
            if self.size > LARGE_FILE and not self._hasher:
                self._hasher = self._spawn(self._hash_behind)
            if self.size > LARGE_FILE and extent and not self._has_helpers:
                self._has_helpers = True
                for _ in range(self._client.connections - 1):
                    self._spawn(self._work_in_free_slot)
        self._store(response, span, extent.end if extent else sent.size)

    def _adopt_edition(self, edition: Edition, span: Span, range_end: int | None) -> None:
        # What a server compresses on the way need not come out the same twice.
        stable = not is_compression(edition.encoding) or self._download.is_gzip
        checkable = edition.validator or self._download.sha256
        resumable = self._ranges and edition.size and stable and checkable
        if range_end is not None and not (resumable or (stable and range_end == edition.size)):
            raise RestartNeeded(ranges=False)
        self.edition = edition
        self._file.edition = edition if resumable else None
        self._prepare(edition)
        piece = self._piece(self.size, self.size) if resumable and range_end else UNBOUNDED
        span.end = UNBOUNDED if edition.size is None else min(piece, edition.size)
        self._plan.add([(span.end, self.size)], piece)

    def _store(self, response: httpx.Response, span: Span, promised: int | None) -> None:
        stream = response.extensions["network_stream"]
        # httpx has no setting for this, and its 64 KiB reads waste processor time on a fast link.
        stream.read = lambda _, timeout=None: type(stream).read(stream, READ_BYTES, timeout)
        connection = stream.get_extra_info("socket")
        with self._lock:
            self._sockets.add(connection)
        try:
            for chunk in response.iter_raw():
                if self._stop.is_set():
                    break
                wanted = self._plan.admit(span, len(chunk))
                if wanted:
                    self._file.write(span.position, chunk[:wanted])
                    span.position += wanted
                    self._batch_progress.advance(self._download, wanted)
                # Reading a reply to its end is what keeps the connection open for the next.
                if span.position == span.end and (span.end != promised or wanted < len(chunk)):
                    return
        finally:
            with self._lock:
                self._sockets.discard(connection)
        if self._stop.is_set():
            raise CancelledError
        if promised is None:
            self.size = span.end = span.position
            self.end_is_unproven = "transfer-encoding" not in response.headers
        elif span.position < promised:
            where = self._client.describe(self._download.url)
            raise RetryableError(f"The reply from {where} was cut short. Try again.")

    def _spawn(self, work: Callable[[], None]) -> Future[None]:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                self._fail(error)

        return in_background(run)

    def _work_in_free_slot(self) -> None:
        while not self._connection_slots.acquire(timeout=POLL_SECONDS):
            if self._stop.is_set() or self._plan.complete_up_to() is None:
                return
        try:
            self._work(self._plan.take(self._stop))
        finally:
            self._connection_slots.release()

    def _hash_behind(self) -> None:
        while (complete_up_to := self._plan.complete_up_to()) is not None and not self._stop.is_set():
            self._file.hash_up_to(complete_up_to)
            self._stop.wait(HASHING_PAUSE)
