"""Sharing work out through any `concurrent.futures.Executor`, with a bounded amount in flight."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

from datamgr.progress import Progress

Item = TypeVar("Item")
Value = TypeVar("Value")

MOST_REMOTE_TASKS = 512
# One process reads and hands out the work, and cannot keep more than about this many busy.
_MOST_DEFAULT_JOBS = 8
_POLL_SECONDS = 0.2


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_JOBS)


def batches(
    items: Iterable[Item], size_of: Callable[[Item], int], full_size: int, most_items: int | None = None
) -> Iterator[list[Item]]:
    """A batch ends with the item that fills it."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= full_size or len(batch) == most_items:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def submit_all(
    items: Iterable[Item],
    submit: Callable[[Item], Future[Value]],
    most_running: int,
    progress: Progress,
    *,
    in_order: bool = True,
) -> Generator[tuple[Item, Value]]:
    """Each item with its result. Closing the generator cancels the work that has not begun."""
    running: dict[Future[Value], Item] = {}

    def collect(down_to: int) -> Iterator[tuple[Item, Value]]:
        while len(running) > down_to:
            progress.raise_if_cancelled()
            awaited = [next(iter(running))] if in_order else running
            for future in wait(awaited, _POLL_SECONDS, FIRST_COMPLETED).done:
                yield running.pop(future), future.result()

    try:
        for item in items:
            progress.raise_if_cancelled()
            running[submit(item)] = item
            yield from collect(most_running)
        yield from collect(0)
    finally:
        for future in running:
            future.cancel()
