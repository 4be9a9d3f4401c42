"""Progress bars: the counts that workers keep, and how they are drawn."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import RenderableType
from rich.live import Live
from rich.progress import Task
from rich.table import Table
from rich.text import Text

from datamgr.display.blocks import line, stack, styled
from datamgr.display.view import console
from datamgr.progress import Progress, Unit
from datamgr.words import and_more, size

_MOST_TASKS = 12


class TaskProgress(Progress):
    """Workers only count here. The screen reads it a few times a second, however fast they count."""

    def __init__(self, note: Callable[[str], None]) -> None:
        super().__init__()
        self._note = note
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
        self._note(text)

    def read(self) -> list[Task]:
        with self._mutex:
            for task in self._ids:
                self.advance(task, 0)  # so that the speed of a stalled download falls
            return self._counter.tasks


def amount(task: Task) -> str:
    done, total = _in_units(task, task.completed), task.total and _in_units(task, task.total)
    return f"{done} of {total}" if total else done if task.completed else ""


def speed(task: Task) -> str:
    return f"{_in_units(task, task.speed)}/s" if task.speed and task.speed >= 1 else ""


def _in_units(task: Task, count: float) -> str:
    return size(count) if task.fields["unit"] == "bytes" else f"{count:,.0f}"


def bar(task: Task, width: int) -> Text:
    done = round(width * task.percentage / 100)
    return line(styled("━" * done, "blue"), styled("─" * (width - done), "dim"))


def time_left(task: Task) -> str:
    if not task.time_remaining:
        return ""
    minutes, seconds = divmod(int(task.time_remaining), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m left"
    return f"{minutes}:{seconds:02} left"


def tasks_view(tasks: list[Task], width: int) -> RenderableType | None:
    grid = Table.grid(padding=(0, 1), expand=True)
    bar_width = max(6, (width - 44) // 3)
    grid.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
    for fixed in (bar_width, 20, 10, 11):
        grid.add_column(width=fixed, no_wrap=True, justify="right")
    room = max(8, width - bar_width - 45)
    for task in tasks[:_MOST_TASKS]:
        # Keep the end of a long path, which tells files apart.
        name = task.description if len(task.description) <= room else f"…{task.description[1 - room :]}"
        grid.add_row(styled(name), bar(task, bar_width), amount(task), speed(task), time_left(task))
    return stack(grid, *and_more(len(tasks) - _MOST_TASKS)) if tasks else None


@contextmanager
def progress_bars() -> Iterator[TaskProgress]:
    """Draw the tasks on standard error while the block runs."""
    out = console(stderr=True)
    progress = TaskProgress(lambda text: out.print(styled(text), soft_wrap=True))

    def draw() -> RenderableType:
        return stack(tasks_view(progress.read(), out.width))

    with Live(get_renderable=draw, console=out, transient=True, redirect_stdout=False, redirect_stderr=False):
        yield progress
