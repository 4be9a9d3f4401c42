"""Headers and rows of the formats that are a grid of cells: CSV and workbooks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from datamgr.catalog.tables import Layout
from datamgr.formats.rows import Row, fold, has_value, respell, unique

Cells = Sequence[Any]
Sample = list[tuple[int, Cells]]  # records that have a value, each with its number

LOOKAHEAD = 30  # records with a value, among which the header is sought
LONGEST_TITLE = 10

_NUMBER = re.compile(r"[-+]?[\d.,:/ -]+")
_LONGEST_NAME = 200
_MOST_COMMENTS = 10_000


class Header(NamedTuple):
    names: list[str]
    skipped: int  # records before the first row: titles, blank ones and the header itself
    width: int = 0  # the cells that a row is likely to have

    def row(self, cells: Cells) -> Row:
        """A short row is padded, and a value beyond the header is named by its position."""
        row = dict(zip(self.names, cells, strict=False))
        width = len(self.names)
        if len(cells) < width:
            row.update(dict.fromkeys(self.names[len(cells) :], ""))
        elif len(cells) > width:
            for position, cell in enumerate(cells[width:], width + 1):
                if has_value(cell):
                    name = f"column_{position}"
                    while name in row:
                        name += "_"
                    row[name] = cell
        return row


def look_ahead(records: Iterable[Cells], comment: str | None = None) -> Iterator[tuple[int, Cells]]:
    """The first records that have a value, each with its number, and any comments above them."""
    left = LOOKAHEAD
    for number, cells in enumerate(records, 1):
        if any(map(has_value, cells)):
            yield number, cells
            if left == LOOKAHEAD and number < _MOST_COMMENTS and str(cells[0]).startswith(comment or "#"):
                continue
            if not (left := left - 1):
                return


def find_header(sample: Sample, layout: Layout) -> Header:
    """By the layout and the shape of the first lines. `headers.choose_header` also looks at their values."""
    if not layout.header:
        width = max((used_width(cells) for _, cells in sample), default=0)
        width = max(width, min(len(layout.columns), max((len(cells) for _, cells in sample), default=0)))
        return Header(_name([*layout.columns, *[""] * width][:width]), 0, width)
    if not sample:
        return Header([], 0)
    index = find_expected(sample, layout)
    return header_of(*sample[count_titles(sample) if index is None else index], layout)


def find_expected(sample: Sample, layout: Layout) -> int | None:
    matches = [count_expected(cells, layout) for _, cells in sample]
    return matches.index(max(matches)) if max(matches) * 2 > len(layout.columns) else None


def header_of(number: int, cells: Cells, layout: Layout) -> Header:
    found = ["" if cell is None else str(cell).strip() for cell in cells[: used_width(cells)]]
    return Header(_name(respell(found, layout.columns)), number, len(cells))


def count_expected(cells: Cells, layout: Layout) -> int:
    if not layout.columns:
        return 0
    found = {fold(text) for text in map(str, cells) if len(text) <= _LONGEST_NAME}
    return len(found.intersection(map(fold, layout.columns)))


def _name(found: list[str]) -> list[str]:
    return unique([name or f"column_{position}" for position, name in enumerate(found, 1)])


def used_width(cells: Cells) -> int:
    return next((width for width in range(len(cells), 0, -1) if has_value(cells[width - 1])), 0)


def count_titles(sample: Sample) -> int:
    for index, (number, cells) in enumerate(sample[1 : LONGEST_TITLE + 1], 1):
        set_apart = number - sample[index - 1][0] > 1
        is_title = (_is_title(above, cells, set_apart) for _, above in sample[:index])
        if could_name(cells) and all(is_title) and _has_several_columns(sample[index + 1 :]):
            # A line of particulars, such as "Exported,Monday", may itself stand above the header.
            return index + count_titles(sample[index:])
    return 0


def _is_title(cells: Cells, header: Cells, set_apart: bool) -> bool:
    used, width = used_width(cells), used_width(header)
    if sum(map(has_value, cells)) == 1 and used < width:
        return True
    if _is_grouping(cells, header):
        return True
    if len(cells) < width:
        # R leaves the row names' column out of its header, so one cell fewer is not enough.
        return set_apart or used + 1 < width
    return set_apart and used < width


def _is_grouping(cells: Cells, header: Cells) -> bool:
    """Headings that each span several columns leave gaps, where the names below them have none."""
    filled, width = sum(map(has_value, cells)), used_width(header)
    has_gaps = has_value(cells[0]) and filled < used_width(cells)
    return has_gaps and 2 * filled <= width and all(map(has_value, header[:width]))


def _has_several_columns(rows: list[tuple[int, Cells]]) -> bool:
    return 2 * sum(used_width(cells) > 1 for _, cells in rows) >= len(rows)


def could_name(cells: Cells) -> bool:
    def is_word(cell: Any) -> bool:
        return isinstance(cell, str) and len(cell) <= _LONGEST_NAME and not _NUMBER.fullmatch(cell)

    return all(map(is_word, filter(has_value, cells))) and sum(map(has_value, cells)) > 1
