"""Threads that are left behind on a cancel, since nothing wakes one that is connecting or backing off."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from datamgr.progress import Progress

T = TypeVar("T")

POLL_SECONDS = 0.1


class _Background(threading.Thread):
    pass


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
