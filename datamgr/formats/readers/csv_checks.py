"""What a count of a CSV file can tell on the way: rows of the wrong width, and numbers that stay text."""

import json
import re
from collections.abc import Iterable
from itertools import islice

from datamgr.formats.readers.csv_rows import Dialect, is_filled
from datamgr.formats.rows import MISSING, NUMBER
from datamgr.formats.source import Source

SAMPLE = 100  # rows
_WIDEST = 200
_PLAIN = re.compile(rf"{NUMBER.pattern}([eE][-+][0-9]+)?|-?[Ii]nf")
_WITH_COMMA = re.compile(r"-?[0-9]+,[0-9]+([eE][-+][0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
# Only these are quoted in a note: any other cell may be somebody's data.
_MARKER = re.compile(r"[-?.*_]{1,3}|n\.?[ad]\.?|none|missing|unknown|#(NULL|DIV/0|VALUE)!", re.IGNORECASE)


class RowChecks:
    def __init__(self, source: Source, dialect: Dialect) -> None:
        self._source, self._dialect = source, dialect
        self._records = self._last = dialect.skipped
        self._ends_empty, self._last_label = False, ""
        self._first_of_width: dict[int, int] = {}  # the number of the first row that has so many cells

    def see(self, records: Iterable[list[str]], count: int) -> None:
        """Unless they are a list, they are only the first of `count`, which are all as wide as the header."""
        before, width = self._records, self._dialect.header.width
        self._records += count
        if before == self._dialect.skipped and not self._source.is_one_of_many:
            self._note_numbers(list(islice(records, SAMPLE)))
        if not isinstance(records, list):
            self._first_of_width.setdefault(width, before + 1)
            self._last, self._last_label = self._records, ""
            return
        finds_comments = self._source.layout.comment is None
        for number, cells in enumerate(records, before + 1):
            if not cells:
                continue
            if finds_comments and cells[0][:1] == "#" and (len(cells) != width or cells[0][:2] == "# "):
                choices = ('comment = "#"', "if they are comments"), ('comment = ""', "if they are rows")
                self._source.add_doubt("some lines below its header begin with #", *choices)
            elif len(cells) in self._first_of_width or is_filled(cells):
                self._first_of_width.setdefault(len(cells), number)
                self._last, self._last_label = number, cells[0]
                self._ends_empty = self._ends_empty or not cells[-1]

    def finish(self) -> None:
        if self._source.layout.comment is None and _TOTAL.fullmatch(label := self._last_label):
            start = f'"{label}"' if f'\n"{label}"' in self._dialect.start else label
            start += self._dialect.delimiter  # so that "Total cholesterol" stays
            choices = (
                (f"comment = {json.dumps(start)}", "to leave it out"),
                ('comment = ""', "if it is a row"),
            )
            self._source.add_note("its last row looks like a total", *choices)
        header, widths = self._dialect.header, self._first_of_width
        is_settled = self._source.layout.row_names is not None or self._source.notes
        if not widths or (len(widths) == 1 and is_settled):
            return
        # Where every row ends with a separator, the header is the odd one.
        usual = max(header.width, min(widths)) if self._ends_empty else header.width
        odd = [(number, width) for width, number in widths.items() if not len(header.names) <= width <= usual]
        if odd:
            number, width = min(odd)
            if width < usual and number == self._last:
                text = "its last row is short, so the file may have been cut"
            else:
                text = "its rows differ in width, so values may be in the wrong columns"
            self._source.add_note(f"{text}: row {number:,} of the file is {width:,} wide, not {usual:,}")

    def _note_numbers(self, rows: list[list[str]]) -> None:
        layout, markers = self._source.layout, set[str]()
        rows = [cells[:_WIDEST] for cells in rows if len(cells) >= len(self._dialect.header.names)]
        for column in zip(*rows, strict=False):
            cells = set(column).difference(MISSING, layout.missing or (), [""])
            others = {cell for cell in cells if not _PLAIN.fullmatch(cell)}
            marks, commas = set(filter(_MARKER.fullmatch, others)), set(filter(_WITH_COMMA.fullmatch, others))
            if others != marks | commas:
                continue
            if not layout.decimal and not all(map(_THOUSANDS.fullmatch, commas)):
                choices = ('decimal = ","', "if those are decimal commas"), ('decimal = "."', "if not")
                self._source.add_note("its numbers with a comma are text in `datamgr.table`", *choices)
            if marks != cells:
                markers |= marks
        if markers and layout.missing is None:
            self._source.add_note(
                "a marker among its numbers keeps a column as text in `datamgr.table`",
                (f"missing = {json.dumps(sorted(markers))}", "if that stands for no value"),
                ("missing = []", "if it is a value"),
            )
