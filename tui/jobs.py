"""Slow work that the user can watch, leave running and stop."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import rich.progress
from rich.console import RenderableType

from datamgr.progress import Progress, Unit


class Step(NamedTuple):
    """What the user may want to do about a job that has ended."""

    label: str
    take: Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Ending:
    state: str  # done, finding, stopped, refused, denied or failed
    headline: str
    body: RenderableType | None = None
    step: Step | None = None


class Gauge(Progress):
    """Workers only count here. The screen reads it a few times a second, however fast they count."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []
        self._counter = rich.progress.Progress(disable=True, auto_refresh=False, speed_estimate_period=10)
        self._ids: dict[str, rich.progress.TaskID] = {}
        self._mutex = threading.RLock()

    def start(self, task: str, total: int | None, *, done: int = 0, unit: Unit = "bytes") -> None:
        with self._mutex:
            self.finish(task)
            self._ids[task] = self._counter.add_task(task, total=total, completed=done, unit=unit)

    def advance(self, task: str, amount: int) -> None:
        with self._mutex:
            if (known := self._ids.get(task)) is not None:
                self._counter.advance(known, amount)

    def finish(self, task: str) -> None:
        with self._mutex:
            if (known := self._ids.pop(task, None)) is not None:
                self._counter.remove_task(known)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def read(self) -> list[rich.progress.Task]:
        with self._mutex:
            for task in self._ids:
                self.advance(task, 0)  # so that the speed of a stalled download falls
            return self._counter.tasks


@dataclass(eq=False)
class Job:
    title: str
    gauge: Gauge = field(default_factory=Gauge)
    ending: Ending | None = None
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    watched: bool = False  # its dialog is open, so its end needs no notification

    @property
    def state(self) -> str:
        if self.ending:
            return self.ending.state
        return "stopping" if self.gauge.cancelled.is_set() else "running"

    def stop(self) -> None:
        self.gauge.cancelled.set()
