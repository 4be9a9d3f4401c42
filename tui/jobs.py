"""Slow work that the user can watch, leave running and stop."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

import rich.progress
from rich.console import RenderableType

from datamgr.display.gauge import Gauge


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


class Job:
    def __init__(self, title: str) -> None:
        self.title = title
        self.notes: list[str] = []
        counter = rich.progress.Progress(disable=True, auto_refresh=False, speed_estimate_period=10)
        self.gauge = Gauge(counter, self.notes.append)
        self.ending: Ending | None = None
        self.ended = asyncio.Event()
        self.watched = False  # its dialog is open, so its end needs no notification

    @property
    def state(self) -> str:
        if self.ending:
            return self.ending.state
        return "stopping" if self.gauge.cancelled.is_set() else "running"

    def stop(self) -> None:
        self.gauge.cancelled.set()
