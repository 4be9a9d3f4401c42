"""Starting a job, and the dialog that shows its progress and then its report."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Button

from datamgr.display.blocks import bullets, coloured, line, sections, styled
from datamgr.display.failures import as_user_error, failure_view, job_state_after
from datamgr.display.progress import amount, bar, speed, tasks_view, time_left
from datamgr.errors import CancelledError
from datamgr.progress import Progress

from ..controller import BackgroundJob, Controller, JobResult, NextStep
from ..widgets import Reader
from .dialog import Dialog, button

REDRAW_SECONDS = 0.25

Work = Callable[[Progress], JobResult]
Again = Callable[[], Awaitable[object]]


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


class JobDialog(Dialog[NextStep]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("x", "stop"),
        Binding("n", "step"),
        Binding("enter", "close"),
    ]

    def __init__(self, job: BackgroundJob) -> None:
        super().__init__(job.title)
        self.job = job

    def body(self) -> ComposeResult:
        yield Reader()
        with Horizontal(id="buttons"):
            yield button("Stop", "x", "stop")
            yield button("", "n", "step", primary=True)
            yield button("Close", "esc", "close")

    def on_mount(self) -> None:
        self._timer = self.set_interval(REDRAW_SECONDS, self._draw)
        self._draw()

    def on_screen_resume(self) -> None:
        self.job.watched = True

    def on_screen_suspend(self) -> None:
        self.job.watched = False

    def action_stop(self) -> None:
        self.job.stop()

    def action_step(self) -> None:
        if self.job.result and self.job.result.step:
            self.answer(self.job.result.step)

    def _draw(self) -> None:
        result, reader = self.job.result, self.query_one(Reader)
        reader.show(job_view(self.job, reader.size.width or 74), from_top=False)
        self.query_one("#stop").display = result is None
        self.query_one("#close", Button).label = "Close (esc)" if result else "Keep running (esc)"
        self.query_one("#step").display = bool(result and result.step)
        if result:
            self._timer.stop()
            self.query_one("#step", Button).label = f"{result.step.label} (n)" if result.step else ""


async def run_job(controller: Controller, title: str, work: Work, again: Again | None = None) -> None:
    await watch(controller, start_job(controller, title, work, again))


def start_job(controller: Controller, title: str, work: Work, again: Again | None = None) -> BackgroundJob:
    """`work` runs in a thread. `again` is the way to retry after a failure, if not simply the same job."""
    rerun = partial(run_job, controller, title, work, again)

    def attempt() -> JobResult:
        try:
            return work(job.progress)
        except CancelledError as stop:
            return JobResult("stopped", str(stop), step=NextStep("Resume", rerun))
        except Exception as cause:
            error = as_user_error(cause)
            retry, headline = NextStep("Try again", again or rerun), str(error).partition("\n")[0]
            return JobResult(job_state_after(error), headline, failure_view(error), retry)

    # A form's title does not tell its jobs apart: a second revocation must not pass for the first.
    same = (job for job in controller.running if job.title == title and again is None)
    job = next(same, None) or BackgroundJob(title)
    if job in controller.jobs:
        controller.notify("That is running already, so nothing new was started.", title=title)
    else:
        controller.start(job, attempt)
    return job


async def watch(controller: Controller, job: BackgroundJob) -> None:
    if step := await JobDialog(job).ask():
        await step.take()
    elif job.result and job.result.dataset:
        await controller.app.run_action(("app", "page", ("datasets", job.result.dataset)))
