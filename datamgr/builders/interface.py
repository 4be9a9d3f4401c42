"""What a builder is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datamgr.catalog.tables import Layout, Setting
from datamgr.errors import UsageError
from datamgr.formats import Location, read_rows
from datamgr.formats.rows import fold, has_value
from datamgr.progress import Progress

Row = dict[str, Any]


@dataclass(frozen=True)
class Input:
    file: Location
    layout: Layout

    @property
    def name(self) -> str:
        """For a message."""
        return self.file.name if isinstance(self.file, Path) else self.file[0].name


@dataclass
class BuildContext:
    """One run of a builder: its inputs and settings, and the rows that it has flagged."""

    inputs: Mapping[str, Input]
    settings: Mapping[str, Setting]
    progress: Progress = field(default_factory=Progress)
    oddities: dict[str, list[int]] = field(default_factory=dict)
    trims_xml: bool = False

    def flag(self, kind: str, row: int) -> None:
        """Record a row, numbered from 1, as odd. It is still written."""
        self.oddities.setdefault(kind, []).append(row)

    def column(self, setting: str, default: str) -> str:
        value = self.settings.get(setting, default)
        if not isinstance(value, str):
            raise UsageError(f"`settings.{setting}` must name one column, not a list or a number.")
        return value


@dataclass(frozen=True)
class Builder:
    name: str
    version: int  # raise it whenever the same inputs would give other bytes
    needs: tuple[str, ...]  # inputs that it cannot do without
    rows: Callable[[BuildContext], Iterator[Row]]
    takes: tuple[str, ...] = ()  # optional inputs
    settings: tuple[str, ...] = ()  # the names that it knows


def text_of(cell: object) -> str:
    """One spelling for an id or a label, which CSV gives as text, JSON as a number and Excel as a float."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else str(cell).strip()


def find_column(row: Row, *names: str) -> str | None:
    """The row's own spelling of the first of `names` that it has, in any letter case or spacing."""
    for name in names:
        if name in row:
            return name
        for column in row:
            if fold(column) == fold(name):
                return column
    return None


def require_column(context: BuildContext, source: str, row: Row, name: str) -> str:
    if column := find_column(row, name):
        return column
    # No hint from the row's own columns: in a file that lacks its header, they are content.
    raise UsageError(
        f"{context.inputs[source].name} has no column {name!r}, so nothing was built from it. "
        "Check the file's header, and the build's `inputs` and `settings`."
    )


def cell(row: Row, name: str) -> object:
    column = find_column(row, name)
    return None if column is None else row[column]


def input_rows(context: BuildContext, name: str, required_column: str | None = None) -> Iterator[Row]:
    source = context.inputs[name]
    rows = filter(has_value, read_rows(source.file, source.layout, trim=context.trims_xml))
    for number, row in enumerate(rows, 1):
        if number == 1 and required_column:
            require_column(context, name, row, required_column)
        yield row
