"""Every job since the app was opened, with the progress or the report of the one under the cursor."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable

from datamgr.display.blocks import coloured, key_hint, styled

from ..controller import BackgroundJob
from ..dialogs.job import REDRAW_SECONDS, job_line, job_view, watch
from ..widgets import Column, Grid, Reader
from .page import Page

_COLUMNS: list[Column[BackgroundJob]] = [
    Column("Job", 19, lambda job: job.title, grows=1),
    Column("State", 9, lambda job: coloured(job.state)),
    Column("", 50, job_line, grows=3),
]


class JobsPage(Page):
    AUTO_FOCUS = "Grid"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("x", "stop", "Stop", tooltip="Stop the job, and keep what has arrived"),
        Binding("n", "step", "Next step", tooltip="Take the next step that the job offers"),
    ]
    _drawn: list[str] | None = None

    def body(self) -> ComposeResult:
        self.grid: Grid[BackgroundJob] = Grid(lambda _: _COLUMNS, id)
        yield self.grid
        yield Reader().add_class("pane")

    def on_mount(self) -> None:
        self.set_interval(REDRAW_SECONDS, self._follow)

    def on_screen_resume(self) -> None:
        self._follow()

    def on_data_table_row_highlighted(self) -> None:
        self._describe()

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        self.controller.run_flow(partial(watch, self.controller, self.grid.items[event.cursor_row]))

    def action_stop(self) -> None:
        if self.grid.current:
            self.grid.current.stop()

    def action_step(self) -> None:
        job = self.grid.current
        if job and job.result and job.result.step:
            self.controller.run_flow(job.result.step.take)

    def _follow(self) -> None:
        states = [job.state for job in self.controller.jobs]
        if self.is_active and (self.controller.running or states != self._drawn):
            self.grid.show(self.controller.jobs[::-1], from_top=len(states) != len(self._drawn or ()))
            self._drawn = states
            self._describe()

    def _describe(self) -> None:
        job, reader = self.grid.current, self.query_one(Reader)
        reader.border_title = styled(job.title) if job else None
        nothing = key_hint("Nothing has run yet. On page `1`, `f` fetches a dataset and `v` verifies one.")
        reader.show(job_view(job, reader.size.width or 74) if job else nothing, from_top=False)
