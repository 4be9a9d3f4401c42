"""Work under way, counted for a face to draw."""

import threading
from collections.abc import Callable

import rich.progress

from datamgr.progress import Progress, Unit
from datamgr.words import size


class Gauge(Progress):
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
