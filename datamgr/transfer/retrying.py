"""Which failures deserve another try, how long to wait for it, and how such a wait is cancelled."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, TypeVar

from datamgr.errors import DatamgrError, TransferError
from datamgr.progress import Progress

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")

TEMPORARY_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
BUSY_STATUSES = frozenset({429, 503})
LONGEST_WAIT = 600.0  # the Hub's rate limit runs in windows of five minutes
LONGEST_BACKOFF = 30.0
SHORTEST_WAIT_SHOWN = 5.0
POLL_SECONDS = 0.1

# With no handler, stamina's warning about each retry would be printed across the progress bars.
logging.getLogger("stamina").addHandler(logging.NullHandler())


class NetworkError(TransferError):
    """The source could not be reached or kept failing, so its other files are likely to fail too."""


class RetryableError(Exception):
    """A failure that may be temporary. `error` is what to tell the user if it lasts."""

    def __init__(self, error: DatamgrError | str, wait: float | None = None) -> None:
        super().__init__(str(error))
        self.error, self.wait = NetworkError(error) if isinstance(error, str) else error, wait


@dataclass(eq=False)
class _FailedReply(DatamgrError):
    response: httpx.Response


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
                raise RetryableError(_FailedReply(response), wait)
            return response

        try:
            return interruptibly(lambda: self.run(attempt), self.progress)
        except _FailedReply as failing:
            return failing.response

    def run(self, action: Callable[[], T], worth_repeating: Callable[[], bool] = lambda: True) -> T:
        """Repeat `action` while it raises `RetryableError`, and in the end raise the error that it carries.

        It sleeps, so call it in the background. Where `worth_repeating` says no, the `RetryableError` itself
        is raised, for an outer loop to retry.
        """
        import stamina

        def pause(error: BaseException) -> bool | float:
            if not isinstance(error, RetryableError) or not worth_repeating() or attempt.num > self.retries:
                return False
            if not error.wait or error.wait > LONGEST_WAIT:
                return not error.wait
            seconds = float(max(error.wait, attempt.next_wait))
            if seconds >= SHORTEST_WAIT_SHOWN:
                self.progress.note(f"The source is busy and asks for a pause of {seconds:.0f} s.")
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
        except RetryableError as failure:
            raise (failure.error if worth_repeating() else failure) from None
        return result


class _Background(threading.Thread):
    """Left behind on a cancel, since nothing wakes a thread that is connecting or backing off."""


def in_background(action: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(action())
        except BaseException as error:
            outcome.set_exception(error)

    _Background(target=run, daemon=True).start()
    return outcome


def interruptibly(action: Callable[[], T], progress: Progress) -> T:
    if isinstance(threading.current_thread(), _Background):  # a login made on the way keeps its locks
        return action()
    outcome = in_background(action)
    while not wait([outcome], POLL_SECONDS).done:
        progress.raise_if_cancelled()
    return outcome.result()
