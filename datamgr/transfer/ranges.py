"""Sharing the missing byte ranges of one file among connections."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from datamgr.errors import CancelledError
from datamgr.transfer.retrying import POLL_SECONDS

LARGE_FILE = 16 * 2**20
# Pieces are taken in order and kept modest, so that hashing follows close behind, from the page cache.
LARGEST_PIECE = 32 * 2**20
SMALLEST_PIECE = 256 * 2**10
UNBOUNDED = 2**62
WORTH_SHARING_SECONDS = 2.0


def piece_size(missing: int, connections: int) -> int:
    """A size that gives every connection the same number of pieces."""
    rounds = max(1, -(-missing // (connections * LARGEST_PIECE)))
    return max(SMALLEST_PIECE, -(-missing // (connections * rounds)))


@dataclass(eq=False)
class Span:
    start: int
    end: int  # moves down if another connection takes over the rest
    position: int = field(init=False)  # written up to here
    admitted: int = field(init=False)  # being written up to here
    began: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.position = self.admitted = self.start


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
            span = Span(start, end)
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
