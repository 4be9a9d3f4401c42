"""Printing for people. Every string is shown as it is: none is read as markup or as a terminal's controls."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from datamgr.words import visible

Cell = str | Text
_UNWRAPPED = 10_000  # a pipe has no width, and a hash or a path must not be broken in a log
COLOURS = {
    "allowed": "green",
    "verified": "green",
    "ok": "green",
    "conditional": "cyan",
    "unclear": "yellow",
    "partial": "yellow",
    "stale": "yellow",
    "finding": "red",
    "refused": "yellow",
    "forbidden": "red",
    "changed": "red",
    "failed": "red",
    "not held": "dim",
}


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        stderr=stderr,
        highlight=False,
        markup=False,
        emoji=False,
        width=None if stream.isatty() else _UNWRAPPED,
    )


def text(cell: Cell, style: str = "") -> Text:
    return cell if isinstance(cell, Text) else Text(visible(cell), style)


def coloured(word: str, shown: str | None = None) -> Text:
    """A state or verdict in its colour. The word always says the same."""
    return text(shown or word, COLOURS.get(word, ""))


def say(*parts: Cell, stderr: bool = False) -> None:
    """One line, left for the terminal to wrap so that it can be copied whole."""
    console(stderr=stderr).print(Text.assemble(*map(text, parts)), soft_wrap=True)


def heading(title: str, *, stderr: bool = False) -> None:
    say("\n", text(title, "bold"), stderr=stderr)


def paragraph(*parts: Cell, indent: int = 2, stderr: bool = False) -> None:
    show(Text.assemble(*map(text, parts)), indent=indent, stderr=stderr)


def show(renderable: RenderableType, *, indent: int = 0, stderr: bool = False) -> None:
    out = console(stderr=stderr)
    with out.capture() as captured:
        out.print(Padding(renderable, (0, 0, 0, indent), expand=False))
    out.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    out.file.flush()  # a closed pipe is met here, where click ends quietly, and not at exit


def table(
    columns: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    right: Sequence[str] = (),
    wrap: Sequence[str] = (),
) -> Table:
    """Columns in `wrap` give way on a narrow screen."""
    grid = Table(box=None, pad_edge=False, header_style="bold", padding=(0, 1))
    for name in columns:
        grid.add_column(
            name, justify="right" if name in right else "left", no_wrap=name not in wrap, overflow="fold"
        )
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def fields(rows: Iterable[tuple[Cell, Cell | None]]) -> Table:
    """Labels with their values, leaving out those that have none."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in rows:
        if value:
            grid.add_row(text(label), text(value))
    return grid


def number(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def moment(when: datetime | None) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC" if when else ""
