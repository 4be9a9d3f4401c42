"""CSV and TSV, a record at a time. This reader defines the result; csv_blocks only gets there sooner."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, NamedTuple

from datamgr.formats import grid, limits
from datamgr.formats.errors import FormatError, TruncatedError, past_limit
from datamgr.formats.known import ZIP, by_magic
from datamgr.formats.rows import has_value
from datamgr.formats.source import Source

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;"}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]', re.IGNORECASE)
_SAMPLE = 256 << 10


class Dialect(NamedTuple):
    delimiter: str
    spaced: bool  # as typed by hand: `id, name`
    hint_lines: int  # Excel's `sep=;`
    header: grid.Header

    @property
    def skipped(self) -> int:
        return self.hint_lines + self.header.skipped


def read_cells(source: Source, dialect: Dialect) -> Iterator[list[str]]:
    with source.open_text() as text:
        yield from islice(
            _records(text, dialect.delimiter, source.name, dialect.spaced), dialect.skipped, None
        )


def find_dialect(source: Source) -> Dialect:
    _allow_long_fields()
    with source.open_text() as text:
        start = text.read(_SAMPLE)
    if by_magic(start[:4].encode()) is ZIP:
        raise FormatError(f"{source.name} is a zip or a workbook, not text. Give it the right ending.")
    if "\0" in start[:4]:
        raise source.wrong_encoding()
    hint = _EXCEL_HINT.match(start)
    delimiter = source.layout.delimiter or (hint[1] if hint else _choose_delimiter(start, source))
    if delimiter in '"\r\n':
        raise FormatError(f"{source.name}: a quote or a line end cannot be the `delimiter`. Name another.")

    sample = _sample(source, delimiter, bool(hint), spaced=False)
    header = grid.find_header(sample, source.layout)
    names = dict(sample).get(header.skipped, [])[1:]
    spaced = bool(names) and all(name.startswith(" ") for name in names)
    if spaced:
        # A quote after the space opens a quoted name only now.
        header = grid.find_header(_sample(source, delimiter, bool(hint), spaced), source.layout)
    return Dialect(delimiter, spaced, int(bool(hint)), header)


def _sample(source: Source, delimiter: str, hint_lines: int, spaced: bool) -> list[tuple[int, grid.Cells]]:
    sample, held = [], 0
    with source.open_text() as text:
        records = islice(_records(text, delimiter, source.name, spaced), hint_lines, None)
        for number, cells in grid.look_ahead(records):
            if len(cells) > limits.MOST_COLUMNS:
                raise past_limit(source.name, f"it has over {limits.MOST_COLUMNS:,} columns")
            sample.append((number, cells))
            held += sum(map(len, cells)) + len(cells)
            if held > limits.MIB:
                break
    return sample


def _allow_long_fields() -> None:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_ROW + 1))


def _choose_delimiter(start: str, source: Source) -> str:
    def fit(delimiter: str) -> tuple[int, float, int]:
        records = []
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter)
            records = [cells for _, cells in grid.look_ahead(reader)]
        if len(start) == _SAMPLE and 1 < len(records) < grid.LOOKAHEAD:
            records.pop()  # it was cut
        expected = max((grid.count_expected(cells, source.layout) for cells in records), default=0)
        return expected, *_regularity([len(cells) for cells in records])

    candidates = _DELIMITERS[source.format]
    fits = {delimiter: fit(delimiter) for delimiter in candidates}
    usual = candidates[0]
    best = max(candidates, key=fits.__getitem__)
    # Every record splits alike by the format's own separator: more of another inside cells means nothing.
    return usual if fits[usual][:2] == fits[best][:2] else best


def _regularity(widths: list[int]) -> tuple[float, int]:
    """The share of records that a separator splits alike, and into how many cells."""
    titles = next((index for index, width in enumerate(widths) if width > 1), len(widths))
    split = [width for width in widths if width > 1]
    below = len(widths) - titles
    if not split or titles > grid.LONGEST_TITLE or len(split) < 0.7 * below or (titles and below < 2):
        return 0, 0
    width, count = Counter(split).most_common(1)[0]
    return count / len(widths), width


def _records(text: IO[str], delimiter: str, name: str, spaced: bool) -> Iterator[list[str]]:
    room, separators, ended = limits.LONGEST_ROW, 0, False
    short = limits.LONGEST_ROW - limits.MIB

    def lines() -> Iterator[str]:
        nonlocal room, separators, ended
        while line := text.readline(room + 1):
            room -= len(line)
            if room < short:
                separators += _count_separators(line, delimiter, room + len(line) < limits.LONGEST_ROW)
                if room < 0:
                    excess = f"is over {limits.LONGEST_ROW // limits.MIB} MiB long (is a quote left open?)"
                    raise past_limit(name, f"the row at line {line_number} {excess}")
                if separators > limits.MOST_VALUES:
                    excess = f"has over {limits.MOST_VALUES:,} separators"
                    raise past_limit(name, f"the row at line {line_number} {excess}")
            yield line
        ended = True

    line_number = 1
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=spaced)
    for cells in reader:
        if ended:
            raise TruncatedError(
                f"{name} ends inside a quoted cell of the row at line {line_number}: "
                "it is cut short, or a quote there is never closed. Get a complete copy, or close the quote."
            )
        yield cells
        room, separators, line_number = limits.LONGEST_ROW, 0, reader.line_num + 1


def _count_separators(line: str, delimiter: str, starts_in_quotes: bool) -> int:
    if '"' not in line:
        return 0 if starts_in_quotes else line.count(delimiter)
    quoted = rf'(?<![^{re.escape(delimiter)}])"[^"]*+(?:""[^"]*+)*+"?'
    return re.sub(quoted, "", '"' * starts_in_quotes + line, count=limits.MOST_VALUES).count(delimiter)


def is_filled(cells: list[str]) -> bool:
    return any(map(has_value, cells))
