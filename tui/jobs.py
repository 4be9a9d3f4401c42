"""Slow work that the user can watch, leave running and stop."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

import rich.progress
from rich.console import RenderableType

from datamgr.display.progress import TaskProgress


class NextStep(NamedTuple):
    """What the user may want to do about a job that has ended."""

    label: str
    take: Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class JobResult:
    state: str  # done, finding, stopped, refused, denied or failed
    headline: str
    body: RenderableType | None = None
    step: NextStep | None = None


class BackgroundJob:
    def __init__(self, title: str) -> None:
        self.title = title
        self.notes: list[str] = []
        counter = rich.progress.Progress(disable=True, auto_refresh=False, speed_estimate_period=10)
        self.progress = TaskProgress(counter, self.notes.append)
        self.ending: JobResult | None = None
        self.ended = asyncio.Event()
        self.watched = False  # its dialog is open, so its end needs no notification

    @property
    def state(self) -> str:
        if self.ending:
            return self.ending.state
        return "stopping" if self.progress.cancelled.is_set() else "running"

    def stop(self) -> None:
        self.progress.cancelled.set()
