"""A line for each job that is running, at the foot of every page."""

from rich.text import Text
from textual.widgets import Static

from datamgr.display.blocks import coloured, line, styled
from datamgr.display.progress import amount, bar, speed, time_left

from ..controller import Controller
from ..jobs import BackgroundJob

REDRAW_SECONDS = 0.25
_MOST = 3


def job_line(job: BackgroundJob) -> Text:
    if job.ending:
        return styled(job.ending.headline)
    if not (tasks := job.progress.read()):
        return styled(job.notes[-1] if job.notes else "Working…", "dim")
    figures = "  ".join(filter(None, (spell(tasks[0]) for spell in (amount, speed, time_left))))
    return line(bar(tasks[0], 10), " ", figures)


class JobStrip(Static):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller
        self.display = False

    def on_mount(self) -> None:
        self.set_interval(REDRAW_SECONDS, self._draw)

    async def on_click(self) -> None:
        await self.run_action("app.page('jobs')")

    def _draw(self) -> None:
        running = self.controller.running
        self.display = bool(running)
        if running and self.screen.name == self.app.current_mode:
            lines = [line(coloured(job.state, job.title), "  ", job_line(job)) for job in running[:_MOST]]
            lines += [styled(f"and {len(running) - _MOST} more", "dim")] * (len(running) > _MOST)
            self.update(Text("\n").join(lines))
