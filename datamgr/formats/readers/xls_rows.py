"""Excel 97-2003 workbooks. Not by calamine, which aborts if a damaged one claims a vast sheet."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import xlrd

from datamgr.formats import archives
from datamgr.formats.errors import FormatError
from datamgr.formats.known import XLS, by_magic
from datamgr.formats.readers import workbooks
from datamgr.formats.rows import Row
from datamgr.formats.source import Source


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    with _open(source) as book:
        name = workbooks.choose_sheet(book.sheet_names(), lambda name: _records(book, name), source)
        records = list(_records(book, name))
    return workbooks.rows(lambda: iter(records), source, columns)


def sheet_names(source: Source) -> list[str]:
    with _open(source) as book:
        return list(book.sheet_names())


def sheets(source: Source) -> Iterator[list[list[Any]]]:
    """Every cell in its place."""
    with _open(source) as book:
        for name in book.sheet_names():
            yield list(_records(book, name))


def _records(book: Any, name: str) -> Iterator[list[Any]]:
    sheet = book.sheet_by_name(name)
    records = (
        [_value(cell, book.datemode) for cell in cells] + [""] * (sheet.ncols - len(cells))
        for cells in sheet.get_rows()
    )
    merged = [(top, below - 1, left) for top, below, left, right in sheet.merged_cells if right == left + 1]
    yield from workbooks.fill_merged(records, merged)
    book.unload_sheet(name)


def _value(cell: Any, datemode: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_957_000:  # to the year 9999
        moment = xlrd.xldate_as_datetime(cell.value, datemode)
        return moment.time() if cell.value < 1 else moment if cell.value % 1 else moment.date()
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    return "" if cell.ctype == xlrd.XL_CELL_ERROR else workbooks.int_if_whole(cell.value)


@contextmanager
def _open(source: Source) -> Iterator[Any]:
    with source.open() as stream:
        content = archives.in_memory(stream, source.name).getvalue()
    if by_magic(content[:8]) is not XLS:
        raise FormatError(
            f"{source.name} is no Excel 97-2003 workbook, whatever its name says. "
            'Set `format` in the recipe\'s table, such as format = "tsv" or format = "xlsx".'
        )
    try:
        yield xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            on_demand=True,
            ragged_rows=True,
            formatting_info=True,
        )
    except FormatError:
        raise
    except Exception:  # xlrd raises whatever a damaged record leads to
        raise FormatError(
            f"{source.name} cannot be read as an xls workbook: it is damaged, password-protected, "
            "or another kind of Office file."
        ) from None
