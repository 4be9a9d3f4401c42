"""One job: its progress while it runs, and then its report."""

from typing import ClassVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Button

from datamgr.display.blocks import bullets, coloured, sections, styled
from datamgr.display.progress import tasks_view

from ..jobs import BackgroundJob, NextStep
from ..widgets.job_strip import REDRAW_SECONDS
from ..widgets.reader import Reader
from .dialog import Dialog, button


def job_view(job: BackgroundJob, width: int) -> RenderableType:
    notes = bullets([styled(note, "dim") for note in job.notes[-5:]])
    if job.ending is None:
        stopping = (
            styled("Stopping. What has arrived is kept.", "yellow") if job.state == "stopping" else None
        )
        return sections(stopping, tasks_view(job.progress.read(), width), notes)
    # A failure's body begins with its headline.
    said = job.state in ("failed", "denied")
    headline = coloured(job.state, job.state.capitalize() if said else job.ending.headline)
    headline.stylize("bold")
    return sections(headline, job.ending.body)


class JobDialog(Dialog[NextStep]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("x", "stop"),
        Binding("r", "step"),
        Binding("enter", "close"),
    ]

    def __init__(self, job: BackgroundJob) -> None:
        super().__init__(job.title)
        self.job = job

    def body(self) -> ComposeResult:
        yield Reader()

    def buttons(self) -> list[Button]:
        return [
            button("Stop", "x", "stop"),
            button("", "r", "step", primary=True),
            button("Keep running", "esc", "leave"),
            button("Close", "esc", "close"),
        ]

    def on_mount(self) -> None:
        self._timer = self.set_interval(REDRAW_SECONDS, self._draw)
        self._draw()

    def on_screen_resume(self) -> None:
        self.job.watched = True

    def on_screen_suspend(self) -> None:
        self.job.watched = False

    def action_stop(self) -> None:
        self.job.stop()

    def action_leave(self) -> None:
        self.action_close()

    def action_step(self) -> None:
        if self.job.ending and self.job.ending.step:
            self.answer(self.job.ending.step)

    def _draw(self) -> None:
        ending, reader = self.job.ending, self.query_one(Reader)
        reader.show(job_view(self.job, reader.size.width or 74), from_top=False)
        self.query_one("#stop").display = self.query_one("#leave").display = ending is None
        self.query_one("#close").display = ending is not None
        self.query_one("#step").display = bool(ending and ending.step)
        if ending:
            self._timer.stop()
            self.query_one("#step", Button).label = f"{ending.step.label} (r)" if ending.step else ""
