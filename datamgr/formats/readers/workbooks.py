"""What the readers of xlsx and xls share: which sheet is meant, and its rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from datamgr.formats.errors import NotFoundError
from datamgr.formats.readers import grid, headers
from datamgr.formats.rows import Row, fold, has_value
from datamgr.formats.source import Source

_EXACT_INTEGERS = 2**53


def choose_sheet(names: list[str], records: Callable[[str], Iterator[grid.Cells]], source: Source) -> str:
    layout = source.layout
    if layout.sheet is None and layout.header and layout.columns and len(names) > 1:
        # The first sheet is often a cover page.
        for name in names:
            if set(layout.columns) <= set(
                grid.find_header(list(grid.look_ahead(records(name))), layout).names
            ):
                return name
    wanted = layout.sheet or 1
    if isinstance(wanted, int):
        found = names[wanted - 1 : wanted]
    else:
        found = [wanted] if wanted in names else [name for name in names if fold(name) == fold(wanted)]
    if not found:
        raise NotFoundError(
            f"{source.name} has no sheet {wanted!r} among its {len(names)}. "
            "Set `sheet` in the recipe's table to a name, or to a position from 1."
        )
    return found[0]


def rows(records: Callable[[], Iterator[grid.Cells]], source: Source, columns: list[str]) -> Iterator[Row]:
    header = headers.choose_header(list(grid.look_ahead(records())), source)
    columns += header.names
    return map(header.row, islice(records(), header.skipped, None))


def fill_merged(records: Iterable[list[Any]], merged: Iterable[tuple[int, int, int]]) -> Iterator[list[Any]]:
    """A cell that is merged down a column is each row's. `merged` has the first row, last row and column."""
    starting = defaultdict(list)
    for first, last, column in merged:
        starting[first].append((last, column))
    running: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(records):
        if running and any(map(has_value, cells)):
            running = {column: run for column, run in running.items() if run[0] >= number}
            for column, (_, value) in running.items():
                cells[column] = cells[column] if has_value(cells[column]) else value
        for last, column in starting.get(number, ()):
            if 0 <= column < len(cells):
                running[column] = last, cells[column]
        yield cells


def int_if_whole(cell: Any) -> Any:
    """A workbook keeps every number as a float, and an id of 17 must not become "17.0"."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) <= _EXACT_INTEGERS else cell
