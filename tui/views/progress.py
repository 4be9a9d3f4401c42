"""Work under way: a line for each task, with its speed and the time left."""

from rich.console import RenderableType
from rich.progress import Task
from rich.table import Table
from rich.text import Text

from datamgr.display.gauge import amount, label, speed
from datamgr.display.kit import line, plain, stack

MOST_TASKS = 12


def bar(task: Task, width: int) -> Text:
    done = round(width * task.percentage / 100)
    return line(plain("━" * done, "blue"), plain("─" * (width - done), "dim"))


def time_left(task: Task) -> str:
    if not task.time_remaining:
        return ""
    minutes, seconds = divmod(int(task.time_remaining), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m left"
    return f"{minutes}:{seconds:02} left"


def tasks_view(tasks: list[Task], width: int) -> RenderableType:
    if not tasks:
        return plain("Working…", "dim")
    grid = Table.grid(padding=(0, 1), expand=True)
    length = max(6, (width - 44) // 3)
    grid.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
    for fixed in (length, 20, 10, 11):
        grid.add_column(width=fixed, no_wrap=True, justify="right")
    room = max(8, width - length - 45)
    for task in tasks[:MOST_TASKS]:
        name = plain(label(task, room))
        grid.add_row(name, bar(task, length), amount(task), speed(task), plain(time_left(task), "dim"))
    rest = len(tasks) - MOST_TASKS
    return stack(grid, plain(f"and {rest:,} more", "dim") if rest > 0 else None)
