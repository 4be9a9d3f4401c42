"""Which failures deserve another try, and how long to wait for it."""

from __future__ import annotations

import logging
import random
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, TypeVar

from datamgr.errors import CancelledError, DatamgrError, TransferError

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")

PASSING_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
BUSY_STATUSES = frozenset({429, 503})
LONGEST_WAIT = 600.0  # the Hub's rate limit runs in windows of five minutes
LONGEST_BACKOFF = 30.0
NOTEWORTHY_WAIT = 5.0

# With no handler, stamina's warning about each retry would be printed across the progress bars.
logging.getLogger("stamina").addHandler(logging.NullHandler())


class NetworkError(TransferError):
    """The source could not be reached or kept failing, so its other files are likely to fail too."""


class Setback(Exception):
    """A failure that may pass. `error` is what to tell the user if it does not."""

    def __init__(self, error: DatamgrError, wait: float | None = None) -> None:
        super().__init__(str(error))
        self.error, self.wait = error, wait


def http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("retry-after", "").strip()
    if text.replace(".", "", 1).isdecimal():
        return min(float(text), 1e9)
    if moment := http_date(text):
        # The server's own clock, since ours may differ.
        now = http_date(response.headers.get("date", "")) or datetime.now(UTC)
        return max(0.0, (moment - now).total_seconds())
    return None


@dataclass(frozen=True)
class Patience:
    retries: int
    backoff: float
    note: Callable[[str], None]

    def run(self, action: Callable[[], T], stop: threading.Event) -> T:
        """Repeat `action` while it meets setbacks, and raise the last one's error."""
        try:
            return action()
        except Setback as setback:
            return self.retry(action, stop, setback)

    def retry(self, action: Callable[[], T], stop: threading.Event, last: Setback) -> T:
        import stamina

        # Stamina's own sleep cannot be interrupted, so it is given none and the wait is made on `stop`.
        attempts = stamina.retry_context(
            lambda error: 0.0 if isinstance(error, Setback) else False,
            attempts=self.retries,
            timeout=None,
            wait_initial=self.backoff,
            wait_max=LONGEST_BACKOFF,
        )
        try:
            for attempt in attempts if self.retries else ():
                if last.wait is not None and last.wait > LONGEST_WAIT:
                    break
                with attempt:
                    self._wait(max(last.wait or 0, attempt.next_wait * random.uniform(1, 1.5)), last, stop)
                    try:
                        return action()
                    except Setback as setback:
                        last = setback
                        raise
        except Setback:
            pass
        raise last.error from None

    def _wait(self, seconds: float, setback: Setback, stop: threading.Event) -> None:
        if setback.wait is not None and seconds >= NOTEWORTHY_WAIT:
            self.note(f"The source is busy and asks for a pause. Trying again in {seconds:.0f} s.")
        if stop.wait(seconds):
            raise CancelledError
