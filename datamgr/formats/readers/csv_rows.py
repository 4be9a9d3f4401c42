"""CSV and TSV, a record at a time. This reader defines the result; csv_blocks is a faster way to the same."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from typing import IO, Any, Literal, NamedTuple

from datamgr.catalog.tables import Quoting
from datamgr.formats import limits
from datamgr.formats.errors import FormatError, TruncatedError, past_limit
from datamgr.formats.readers import csv_quotes, grid, headers
from datamgr.formats.rows import has_value
from datamgr.formats.source import Source

_DELIMITERS = {"csv": ",;\t|^", "tsv": "\t,;"}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]', re.IGNORECASE)
_SPACED_NAMES = re.compile(r'"[^"\r\n]+"( "[^"\r\n]+")+[\r\n]')  # R's write.table, by default
_SAMPLE = 256 << 10


class Dialect(NamedTuple):
    delimiter: str
    spaced: bool  # as typed by hand: `id, name`
    hint_lines: int  # Excel's `sep=;`
    header: grid.Header
    quoting: Callable[[], Quoting]  # may read far into the file, so ask only on meeting a quote
    start: str  # of the file
    nulls: bool = False  # whether an empty cell with no quotes is to be read as None

    @property
    def skipped(self) -> int:
        return self.hint_lines + self.header.skipped


def read_cells(source: Source, dialect: Dialect) -> Iterator[list[str]]:
    with source.open_text() as text:
        records = _records(text, source, dialect.delimiter, dialect.quoting(), dialect.spaced, dialect.nulls)
        yield from islice(records, dialect.skipped, None)


def with_nulls(cells: list[str], record: str, delimiter: str) -> list[Any]:
    """The csv module does not say which cells had quotes."""
    if '""' not in record:
        return [cell or None for cell in cells]
    spelt = (spelt for spelt, _ in csv_quotes.spelt_cells(record, delimiter))
    return [cell if next(spelt, "") == '""' else cell or None for cell in cells]


def find_dialect(source: Source) -> Dialect:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_ROW + 1))
    with source.open_text() as text:
        start = text.read(_SAMPLE)
    if "\0" in start[:4]:
        raise source.wrong_encoding()
    hint = _EXCEL_HINT.match(start)
    delimiter = source.layout.delimiter or (hint[1] if hint else _choose_delimiter(start, source))
    if delimiter in '"\r\n':
        raise FormatError(f"{source.name}: a quote or a line end cannot be the `delimiter`. Name another.")

    dialect = _dialect(source, start, delimiter, int(bool(hint)))
    usual = _DELIMITERS[source.format][0]
    is_given = source.layout.delimiter or hint
    if dialect.header.width == 1 and delimiter != usual and not is_given:
        # A separator that the header lacks is part of the values, as in a column of "fever;cough".
        if source.notes:
            source.notes.clear()  # they were about the other separator
        return _dialect(source, start, usual, 0)
    return dialect


def _dialect(source: Source, start: str, delimiter: str, hint_lines: int) -> Dialect:
    quoting = cache(partial(csv_quotes.detect_quoting, source, delimiter))
    unquoted = '"' not in start and (len(start) < _SAMPLE or start.count("\n") > 10 * grid.LOOKAHEAD)
    sample_of = partial(_sample, source, delimiter, hint_lines, "none" if unquoted else quoting())
    sample = sample_of(False)
    names = dict(sample).get(grid.find_header(sample, source.layout).skipped, [])[1:] if " " in start else []
    if spaced := bool(names) and all(name.startswith(" ") for name in names):
        sample = sample_of(True)  # a quote after the space opens a quoted name only now
    header = headers.choose_header(sample, source, as_r_writes=delimiter in "\t " or start.startswith('"'))
    csv_quotes.note_escaped_separators(source, start, delimiter, header.width)
    return Dialect(delimiter, spaced, hint_lines, header, quoting, start)


def _sample(source: Source, delimiter: str, hint_lines: int, quoting: Quoting, spaced: bool) -> grid.Sample:
    sample, held = [], 0
    with source.open_text() as text:
        records = islice(_records(text, source, delimiter, quoting, spaced), hint_lines, None)
        for number, cells in grid.look_ahead(records, source.layout.comment):
            if len(cells) > limits.MOST_COLUMNS:
                raise past_limit(source.name, f"it has over {limits.MOST_COLUMNS:,} columns")
            sample.append((number, cells))
            held += sum(map(len, cells)) + len(cells)
            if held > limits.MIB:
                break
    return sample


def _choose_delimiter(start: str, source: Source) -> str:
    comment = source.layout.comment or "#"

    def fit(delimiter: str, quoting: Quoting = "double") -> tuple[int, float, int]:
        """How many expected columns it finds, the share of records that it splits alike, and their width."""
        records = []
        with suppress(csv.Error):
            reader = csv.reader(
                io.StringIO(start, newline=""), delimiter=delimiter, quoting=csv_mode(quoting)
            )
            records = [cells for _, cells in grid.look_ahead(reader, comment)]
        records = [cells for cells in records if not cells[0].startswith(comment)] or records
        if len(start) == _SAMPLE and 1 < len(records) < grid.LOOKAHEAD:
            records.pop()  # it was cut
        expected = max((grid.count_expected(cells, source.layout) for cells in records), default=0)
        return expected, *_regularity([len(cells) for cells in records])

    if _SPACED_NAMES.match(start) and fit(" ")[1] >= 0.5:
        return " "
    known = _DELIMITERS[source.format]
    absent = [one for one in known if one not in start]  # they all read alike, so the first stands for them
    candidates = [one for one in known if one not in absent[1:]]
    fits = {delimiter: fit(delimiter, source.layout.quoting or "double") for delimiter in candidates}
    if '"' in start and not any(share for _, share, _ in fits.values()):
        # A stray quote can swallow every row.
        fits |= {one: found for one in "\t|" if one in candidates and (found := fit(one, "none"))[1] == 1}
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


def _records(
    text: IO[str], source: Source, delimiter: str, quoting: Quoting, spaced: bool, nulls: bool = False
) -> Iterator[list[str]]:
    name, room, separators, ended = source.name, limits.LONGEST_ROW, 0, False
    short = limits.LONGEST_ROW - limits.MIB
    line_number = 1
    taken: list[str] = []  # the lines of the record in hand

    def read_lines() -> Iterator[str]:
        nonlocal room, separators, ended
        comment, may_be_header = source.layout.comment, source.layout.header
        while line := text.readline(room + 1):
            if comment and not taken and len(line) <= room:
                if not line.startswith(comment):
                    may_be_header = may_be_header and line.isspace()
                elif not may_be_header:
                    line = "\n"  # so that the records keep their numbers
            room -= len(line)
            if room < short:
                in_quotes = room + len(line) < limits.LONGEST_ROW
                separators += _count_separators(
                    line.replace('"', "") if plain else line, delimiter, in_quotes
                )
                if room < 0:
                    excess = f"is over {limits.in_mib(limits.LONGEST_ROW)} long (is a quote left open?)"
                    raise past_limit(name, f"the row at line {line_number} {excess}")
                if separators > limits.MOST_VALUES:
                    excess = f"has over {limits.MOST_VALUES:,} separators"
                    raise past_limit(name, f"the row at line {line_number} {excess}")
            if escape and "\\" in line:
                line = csv_quotes.keep_other_backslashes(line, delimiter)
            taken.append(line)
            yield line
        ended = True

    plain, escape = quoting == "none", "\\" if quoting == "backslash" else None
    lines = read_lines()
    parse = partial(
        csv.reader, delimiter=delimiter, skipinitialspace=spaced, quoting=csv_mode(quoting), escapechar=escape
    )
    strict = parse(lines, strict=True)
    while True:
        try:
            cells = next(strict)
        except StopIteration:
            return
        except csv.Error:
            # Text follows a closing quote, or none comes. Most programs keep the text, and so do we.
            cells = [] if ended else next(parse(chain(taken.copy(), lines)))
            if ended:
                raise TruncatedError(
                    f"{name} ends inside a quoted cell of the row at line {line_number}: it is cut short, or "
                    "a quote there is never closed. Get a complete copy or, if its quotes are plain text, "
                    'set quoting = "none" in the recipe\'s table.'
                ) from None
            csv_quotes.note_bad_quote(source, spans_lines=len(taken) > 1)
        yield with_nulls(cells, "".join(taken), delimiter) if nulls and "" in cells else cells
        room, separators, line_number = limits.LONGEST_ROW, 0, line_number + len(taken)
        taken.clear()


def csv_mode(quoting: Quoting) -> Literal[0, 3]:
    return csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL


def _count_separators(line: str, delimiter: str, starts_in_quotes: bool) -> int:
    if '"' not in line:
        return 0 if starts_in_quotes else line.count(delimiter)
    quoted = rf'(?<![^{re.escape(delimiter)}])"[^"]*+(?:""[^"]*+)*+"?'
    bare = re.sub(quoted, "", f'"{line}' if starts_in_quotes else line, count=limits.MOST_VALUES)
    return bare.count(delimiter)


def is_filled(cells: list[str]) -> bool:
    return any(map(has_value, cells))
