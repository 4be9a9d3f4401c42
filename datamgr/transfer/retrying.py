"""Which failures deserve another try, and how long to wait for it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, TypeVar

from datamgr.errors import DatamgrError, TransferError
from datamgr.progress import Progress
from datamgr.transfer.background import interruptibly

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


class RetryableError(Exception):
    """A failure that may pass. `error` is what to tell the user if it does not."""

    def __init__(self, error: DatamgrError, wait: float | None = None) -> None:
        super().__init__(str(error))
        self.error, self.wait = error, wait


class _StillFailing(DatamgrError):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__("")
        self.response = response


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
class RetryPolicy:
    retries: int
    backoff: float
    progress: Progress

    def last_reply(
        self, ask: Callable[[], httpx.Response], wait_for: Callable[[httpx.Response], float | None]
    ) -> httpx.Response:
        """Ask until `wait_for` gives None for a reply, or the retries run out."""

        def attempt() -> httpx.Response:
            if (wait := wait_for(response := ask())) is not None:
                raise RetryableError(_StillFailing(response), wait)
            return response

        try:
            return interruptibly(lambda: self.run(attempt), self.progress)
        except _StillFailing as failing:
            return failing.response

    def run(self, action: Callable[[], T], worth_repeating: Callable[[], bool] = lambda: True) -> T:
        """Repeat `action` while it meets setbacks, and raise the last one's error. It sleeps, so call it in
        the background. A setback that is not worth repeating from here is raised as it is.
        """
        import stamina

        def pause(error: BaseException) -> bool | float:
            if not isinstance(error, RetryableError) or not worth_repeating() or attempt.num > self.retries:
                return False
            if not error.wait or error.wait > LONGEST_WAIT:
                return not error.wait
            seconds = float(max(error.wait, attempt.next_wait))
            if seconds >= NOTEWORTHY_WAIT:
                self.progress.note(
                    f"The source is busy and asks for a pause. Trying again in {seconds:.0f} s."
                )
            return seconds

        try:
            for attempt in stamina.retry_context(
                pause,
                attempts=self.retries + 1,
                timeout=None,
                wait_initial=self.backoff,
                wait_jitter=self.backoff,
                wait_max=LONGEST_BACKOFF,
            ):
                with attempt:
                    result = action()
        except RetryableError as setback:
            raise (setback.error if worth_repeating() else setback) from None
        return result
