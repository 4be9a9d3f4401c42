"""Progress on standard error: bars at a terminal, and notes alone elsewhere."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from datamgr.progress import Progress, Unit
from datamgr.words import size, visible

if TYPE_CHECKING:
    import rich.progress
    from rich.text import Text

_LONGEST_LABEL = 28


class _Notes(Progress):
    def __init__(self, note: Callable[[str], None]) -> None:
        super().__init__()
        self._note = note

    def note(self, text: str) -> None:
        self._note(text)


class _Bars(Progress):
    def __init__(self, bars: "rich.progress.Progress") -> None:
        super().__init__()
        self._bars = bars
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._mutex = threading.Lock()

    def start(self, task: str, total: int | None, *, done: int = 0, unit: Unit = "bytes") -> None:
        self.finish(task)
        label = visible(task if len(task) <= _LONGEST_LABEL else f"…{task[1 - _LONGEST_LABEL :]}")
        with self._mutex:
            self._tasks[task] = self._bars.add_task(label, total=total, completed=done, unit=unit)

    def advance(self, task: str, amount: int) -> None:
        with self._mutex:
            if task in self._tasks:
                self._bars.advance(self._tasks[task], amount)

    def finish(self, task: str) -> None:
        with self._mutex:
            if task in self._tasks:
                self._bars.remove_task(self._tasks.pop(task))

    def note(self, text: str) -> None:
        self._bars.console.print(visible(text), soft_wrap=True)


@contextmanager
def progress_for_terminal(note: Callable[[str], None]) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Notes(note)
        return
    from rich import progress
    from rich.text import Text

    from datamgr.display.terminal import console

    class Amount(progress.ProgressColumn):
        def render(self, task: progress.Task) -> "Text":
            spell = size if task.fields["unit"] == "bytes" else "{:,.0f}".format
            amount = spell(task.completed) + (f" of {spell(task.total)}" if task.total else "")
            speed = f"  {spell(task.speed)}/s" if task.speed and task.speed >= 1 else ""
            return Text(amount + speed if task.total or task.completed else "")

    class Bars(progress.Progress):
        def refresh(self) -> None:
            """Adding a task redraws at once, which would throttle a run of small files to the screen."""

    columns = [progress.TextColumn("{task.description}", markup=False), progress.BarColumn(None), Amount()]
    bars = Bars(
        *columns,
        progress.TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    with bars:
        yield _Bars(bars)
