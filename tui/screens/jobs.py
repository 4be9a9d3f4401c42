"""Every job since the app was opened, with the progress or the report of the one under the cursor."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding

from datamgr.display.blocks import coloured, key_hint

from ..controller import BackgroundJob
from ..dialogs.job import REDRAW_SECONDS, job_line, job_view, watch
from ..widgets import Column, Records
from .page import Page

_COLUMNS: list[Column[BackgroundJob]] = [
    Column("Job", 19, lambda job: job.title, grows=1),
    Column("State", 9, lambda job: coloured(job.state)),
    Column("", 50, job_line, grows=3),
]
_NOTHING = key_hint("Nothing has run yet. On page `1`, `f` fetches a dataset and `v` verifies one.")


class JobsPage(Page):
    BINDINGS: ClassVar = [
        Binding("x", "stop", "Stop", tooltip="Stop the job, and keep what has arrived"),
        Binding("n", "step", "Next step", tooltip="Take the next step that the job offers"),
    ]
    _drawn: list[str] | None = None

    def body(self) -> ComposeResult:
        yield Records(_COLUMNS, lambda job: {"id": job.id}, lambda job: [job_view(job, self.size.width - 6)])

    def on_mount(self) -> None:
        self.set_interval(REDRAW_SECONDS, self.reload)

    def reload(self) -> None:
        states = [job.state for job in self.controller.jobs]
        if self.is_active and (self.controller.running or states != self._drawn):
            is_new = len(states) != len(self._drawn or ())
            self.query_one(Records).show(self.controller.jobs[::-1], _NOTHING, from_top=is_new)
            self._drawn = states

    def on_data_table_row_selected(self) -> None:
        self.action_to_list()
        if job := self.grid.current:
            self.controller.run_flow(partial(watch, self.controller, job))

    def action_stop(self) -> None:
        if job := self.grid.current:
            job.stop()

    def action_step(self) -> None:
        if (job := self.grid.current) and job.result and job.result.step:
            self.controller.run_flow(job.result.step.take)
