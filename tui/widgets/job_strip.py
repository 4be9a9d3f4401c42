"""A line for each job that is running, at the foot of every page."""

from rich.text import Text
from textual.widgets import Static

from datamgr.display.gauge import amount, speed
from datamgr.display.kit import line, plain, toned

from ..desk import Desk
from ..jobs import Job
from ..views.progress import bar, time_left

REDRAW_SECONDS = 0.25
_MOST = 3


def job_line(job: Job) -> Text:
    if job.ending:
        return plain(job.ending.headline)
    if not (tasks := job.gauge.read()):
        return plain(job.notes[-1] if job.notes else "Working…", "dim")
    figures = "  ".join(filter(None, (spell(tasks[0]) for spell in (amount, speed, time_left))))
    return line(bar(tasks[0], 10), " ", figures)


class JobStrip(Static):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk = desk
        self.display = False

    def on_mount(self) -> None:
        self.set_interval(REDRAW_SECONDS, self._draw)

    async def on_click(self) -> None:
        await self.run_action("app.page('jobs')")

    def _draw(self) -> None:
        running = self.desk.running
        self.display = bool(running)
        if running and self.screen.name == self.app.current_mode:
            lines = [line(toned(job.state, job.title), "  ", job_line(job)) for job in running[:_MOST]]
            lines += [plain(f"and {len(running) - _MOST} more", "dim")] * (len(running) > _MOST)
            self.update(Text("\n").join(lines))
