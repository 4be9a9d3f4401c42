"""Progress bars: the counts that workers keep, and how they are drawn."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
from rich import progress
from rich.console import RenderableType
from rich.progress import Task
from rich.table import Column, Table
from rich.text import Text

from datamgr.display.blocks import console, line, stack, styled
from datamgr.progress import Progress, Unit
from datamgr.words import size

MOST_TASKS = 12
_LONGEST_LABEL = 28


class TaskProgress(Progress):
    """Workers only count here. The screen reads it a few times a second, however fast they count."""

    def __init__(self, counter: rich.progress.Progress, note: Callable[[str], None]) -> None:
        super().__init__()
        self._counter, self._note = counter, note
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

    def read(self) -> list[rich.progress.Task]:
        with self._mutex:
            for task in self._ids:
                self.advance(task, 0)  # so that the speed of a stalled download falls
            return self._counter.tasks


def amount(task: rich.progress.Task) -> str:
    done, total = _spelt(task, task.completed), task.total and _spelt(task, task.total)
    return f"{done} of {total}" if total else done if task.completed else ""


def speed(task: rich.progress.Task) -> str:
    return f"{_spelt(task, task.speed)}/s" if task.speed and task.speed >= 1 else ""


def label(task: rich.progress.Task, room: int) -> str:
    """The end of a path tells files apart."""
    return task.description if len(task.description) <= room else f"…{task.description[1 - room :]}"


def _spelt(task: rich.progress.Task, count: float) -> str:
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


def tasks_view(tasks: list[Task], width: int) -> RenderableType:
    if not tasks:
        return styled("Working…", "dim")
    grid = Table.grid(padding=(0, 1), expand=True)
    length = max(6, (width - 44) // 3)
    grid.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
    for fixed in (length, 20, 10, 11):
        grid.add_column(width=fixed, no_wrap=True, justify="right")
    room = max(8, width - length - 45)
    for task in tasks[:MOST_TASKS]:
        name = styled(label(task, room))
        grid.add_row(name, bar(task, length), amount(task), speed(task), styled(time_left(task), "dim"))
    rest = len(tasks) - MOST_TASKS
    return stack(grid, styled(f"and {rest:,} more", "dim") if rest > 0 else None)


class _Label(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        return styled(label(task, _LONGEST_LABEL))


class _Amount(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        return Text(f"{amount(task)}  {speed(task)}".rstrip())


class _Bars(progress.Progress):
    def refresh(self) -> None:
        """Adding a task redraws at once, which would throttle a run of small files to the screen."""


@contextmanager
def bars() -> Iterator[TaskProgress]:
    columns = [
        _Label(Column(no_wrap=True)),
        progress.BarColumn(None),
        _Amount(),
        progress.TimeRemainingColumn(),
    ]
    out = console(stderr=True)
    with _Bars(*columns, console=out, transient=True, redirect_stdout=False, redirect_stderr=False) as drawn:
        yield TaskProgress(drawn, lambda text: out.print(styled(text), soft_wrap=True))
