"""Tables as CSV and as a workbook. A person's text stays text: no cell is ever a formula or a link."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import chain, count, islice
from typing import Any

Cell = str | int | date | datetime | None
Rows = Iterator[Sequence[Cell]]  # the headings first. A row may stop short of the last
ROWS_PER_SHEET = 1_048_575  # Excel's limit, less the header
_ROWS_MEASURED = 200  # for the width of a column
_NARROWEST = 20  # characters: in fewer, Excel would show a time or a large number as ####
_WIDEST = 66  # fits a SHA-256
# Where Excel's separator is a semicolon, it starts a cell at one whatever the quotes say.
_FORMULA = re.compile(r"^(?=\s*[=+\-@＝＋－＠])|(?<=[;\t\n])(?=[=+\-@])")


def as_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(headings := next(rows))
    writer.writerows([*map(_csv_cell, row), *[None] * (len(headings) - len(row))] for row in rows)
    # Without the byte order mark, Excel reads Chinese as a local code page.
    return text.getvalue().encode("utf-8-sig")


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return _FORMULA.sub("'", cell)
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:%Y-%m-%dT%H:%M:%SZ}" if isinstance(cell, datetime) else cell


def as_workbook(sheets: Mapping[str, Rows], title: str) -> bytes:
    import xlsxwriter

    output = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch, "use_zip64": True}
        with xlsxwriter.Workbook(output, options) as book:
            book.set_properties({"title": title})
            writer = _Writer(book)
            for name, rows in sheets.items():
                writer.add(name, rows)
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

    def add(self, name: str, rows: Rows) -> None:
        headings = next(rows)
        for number in count(1):
            first = list(islice(rows, min(_ROWS_MEASURED, ROWS_PER_SHEET)))
            if number > 1 and not first:
                return
            page = self.book.add_worksheet(name if number == 1 else f"{name} {number}")
            page.freeze_panes(1, 0)
            for column, heading in enumerate(headings):
                longest = max((len(str(row[column])) for row in first if column < len(row)), default=0)
                page.set_column(column, column, min(max(longest + 2, _NARROWEST), _WIDEST))
                page.write_string(0, column, heading, self.heading)
            line = 0
            for line, row in enumerate(islice(chain(first, rows), ROWS_PER_SHEET), 1):
                for column, cell in enumerate(row):
                    self._write(page, line, column, cell)
            page.autofilter(0, 0, line, len(headings) - 1)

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
