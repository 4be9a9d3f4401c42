"""Progress bars on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.table import Column
from rich.text import Text

from datamgr.display.gauge import Gauge, amount, label, speed
from datamgr.display.kit import console, plain

_LONGEST_LABEL = 28


class _Label(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        return plain(label(task, _LONGEST_LABEL))


class _Amount(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        return Text(f"{amount(task)}  {speed(task)}".rstrip())


class _Bars(progress.Progress):
    def refresh(self) -> None:
        """Adding a task redraws at once, which would throttle a run of small files to the screen."""


@contextmanager
def bars() -> Iterator[Gauge]:
    columns = [
        _Label(Column(no_wrap=True)),
        progress.BarColumn(None),
        _Amount(),
        progress.TimeRemainingColumn(),
    ]
    out = console(stderr=True)
    with _Bars(*columns, console=out, transient=True, redirect_stdout=False, redirect_stderr=False) as drawn:
        yield Gauge(drawn, lambda text: out.print(plain(text), soft_wrap=True))
