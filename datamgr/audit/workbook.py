"""Tables as CSV and as a workbook. A person's text stays text: no cell is ever a formula or a link."""

import csv
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import count
from typing import Any, NamedTuple

Cell = str | int | date | datetime | None
ROWS_PER_SHEET = 1_048_575  # Excel's limit, less the header
# Where Excel's separator is a semicolon, it starts a cell at one whatever the quotes say.
_FORMULA = re.compile(r"^(?=\s*[=+\-@＝＋－＠])|(?<=[;\t\n])(?=[=+\-@])")


class Sheet(NamedTuple):
    name: str
    columns: Sequence[tuple[str, int]]  # each heading, with its width in characters
    rows: Iterable[Sequence[Cell]]


def as_csv(sheet: Sheet) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(heading for heading, _ in sheet.columns)
    writer.writerows(map(_csv_cell, row) for row in sheet.rows)
    # Without the byte order mark, Excel reads Chinese as a local code page.
    return text.getvalue().encode("utf-8-sig")


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return _FORMULA.sub("'", cell)
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:%Y-%m-%dT%H:%M:%SZ}" if isinstance(cell, datetime) else cell


def as_workbook(sheets: Iterable[Sheet], title: str) -> bytes:
    import xlsxwriter

    output = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch, "use_zip64": True}
        with xlsxwriter.Workbook(output, options) as book:
            book.set_properties({"title": title})
            writer = _Writer(book)
            for sheet in sheets:
                writer.add(sheet)
    return output.getvalue()


class _Writer:
    def __init__(self, book: Any) -> None:
        self.book = book
        top = {"valign": "top", "align": "left"}
        self.heading = book.add_format(top | {"bold": True, "bg_color": "#E8ECF1", "text_wrap": True})
        self.text = book.add_format(top | {"text_wrap": True})
        # The prefix keeps it text even after somebody edits the cell.
        self.quoted = book.add_format(top | {"text_wrap": True, "quote_prefix": True})
        self.number = book.add_format({"valign": "top", "num_format": "#,##0"})
        self.day = book.add_format(top | {"num_format": "yyyy-mm-dd"})
        self.moment = book.add_format(top | {"num_format": "yyyy-mm-dd hh:mm:ss"})

    def add(self, sheet: Sheet) -> None:
        pages = self._pages(sheet)
        page, line = next(pages), 0
        for row in sheet.rows:
            if line == ROWS_PER_SHEET:
                page.autofilter(0, 0, line, len(sheet.columns) - 1)
                page, line = next(pages), 0
            line += 1
            for column, cell in enumerate(row):
                self._write(page, line, column, cell)
        page.autofilter(0, 0, line, len(sheet.columns) - 1)

    def _pages(self, sheet: Sheet) -> Iterator[Any]:
        for number in count(1):
            page = self.book.add_worksheet(sheet.name if number == 1 else f"{sheet.name} {number}")
            page.freeze_panes(1, 0)
            for column, (heading, width) in enumerate(sheet.columns):
                page.set_column(column, column, width)
                page.write_string(0, column, heading, self.heading)
            yield page

    def _write(self, page: Any, line: int, column: int, cell: Cell) -> None:
        if isinstance(cell, bool):
            cell = "yes" if cell else "no"
        if isinstance(cell, int):
            page.write_number(line, column, cell, self.number)
        elif isinstance(cell, date):
            page.write_datetime(line, column, cell, self.moment if isinstance(cell, datetime) else self.day)
        elif cell:
            # XlsxWriter takes <r>...</r> for rich text of its own, and would write it unescaped.
            text = f" {cell}" if cell.startswith("<r>") else cell
            page.write_string(line, column, text, self.quoted if text[0] in "=+-@" else self.text)
