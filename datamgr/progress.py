"""How slow work reports its progress, and how the user stops it."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Literal

from datamgr.errors import CancelledError

Unit = Literal["bytes", "items"]


class Progress:
    """Shows nothing; subclasses override what they show. Any thread may call any method."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()

    def start(self, task: str, total: int | None, *, done: int = 0, unit: Unit = "bytes") -> None:
        """Begin a task, or begin it again. `task` is both its label and its key."""

    def advance(self, task: str, amount: int) -> None:
        """Count more of a task as done."""

    def finish(self, task: str) -> None:
        """End a task, whether or not it succeeded."""

    def note(self, text: str) -> None:
        """Tell the user something now, as plain text."""

    @contextmanager
    def task(self, task: str, total: int | None, *, unit: Unit = "bytes") -> Iterator[None]:
        self.start(task, total, unit=unit)
        try:
            yield
        finally:
            self.finish(task)

    def waiting(self, task: str) -> AbstractContextManager[None]:
        """A task with nothing to count, so that a slow source does not look like a hang."""
        return self.task(task, None, unit="items")

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError
