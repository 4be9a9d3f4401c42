"""Slow work that the user can watch, leave running and stop."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from datamgr.display.blocks import bullets, coloured, line, sections, styled
from datamgr.display.progress import TaskProgress, amount, bar, speed, tasks_view, time_left

REDRAW_SECONDS = 0.25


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
        self.progress = TaskProgress(self.notes.append)
        self.result: JobResult | None = None
        self.ended = asyncio.Event()
        self.watched = False  # its dialog is open, so its end needs no notification

    @property
    def state(self) -> str:
        if self.result:
            return self.result.state
        return "stopping" if self.progress.cancelled.is_set() else "running"

    def stop(self) -> None:
        self.progress.cancelled.set()


def job_line(job: BackgroundJob) -> Text:
    if job.result:
        return styled(job.result.headline)
    if not (tasks := job.progress.read()):
        return styled(job.notes[-1] if job.notes else "Working…", "dim")
    figures = "  ".join(filter(None, [amount(tasks[0]), speed(tasks[0]), time_left(tasks[0])]))
    return line(bar(tasks[0], 10), " ", figures)


def job_view(job: BackgroundJob, width: int) -> RenderableType:
    notes = bullets([styled(note, "dim") for note in job.notes[-5:]])
    if job.result is None:
        stopping = job.state == "stopping" and styled("Stopping. What has arrived is kept.", "yellow")
        tasks = tasks_view(job.progress.read(), width) or styled("Working…", "dim")
        return sections(stopping or None, tasks, notes)
    # A failure's body begins with its headline.
    failed = job.state in ("failed", "denied")
    headline = coloured(job.state, job.state.capitalize() if failed else job.result.headline)
    headline.stylize("bold")
    return sections(headline, job.result.body)
