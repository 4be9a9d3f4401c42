"""What a quote means in a CSV or TSV file. Many are never quoted, and one stray quote then swallows rows."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from datamgr.catalog.tables import Quoting
from datamgr.formats import limits
from datamgr.formats.source import Source

_WINDOW = 256 << 10
_CONTEXT = 16 << 10
_ENOUGH_CELLS = 50
_SELDOM_QUOTED = "\t|"
_LINE_END = re.compile(r"\r\n?|\n")
_CHOICES = (
    ('quoting = "none"', "if every quote is plain text"),
    ('quoting = "double"', "if quotes enclose cells"),
    ('quoting = "backslash"', 'if they do, and one inside a cell is written \\"'),
)


class _Cell(NamedTuple):
    """A cell that opens with a quote, as standard CSV would read it."""

    start: int
    end: int
    body: str
    closed: bool
    well_formed: bool  # the closing quote ends the cell


def detect_quoting(source: Source, delimiter: str) -> Quoting:
    """From the first part of the file in which the choice would make a difference."""
    if source.layout.quoting:
        return source.layout.quoting
    carried, plain = "", 0
    with source.open_text() as text:
        while window := carried + text.read(_WINDOW) + text.readline(limits.MIB):
            cells = list(_cells(window, delimiter))
            is_last, carried = len(window) - len(carried) < _WINDOW, ""
            if cells and not cells[-1].closed and not is_last and len(cells[-1].body) < _WINDOW:
                start = cells.pop().start
                # With some lines before it, which show how wide a row is.
                cut = _line_start(window, start if cells else max(0, start - _CONTEXT))
                window, carried = window[:cut], window[cut:]
            decisive = [cell for cell in cells if not cell.well_formed or _needs_quotes(cell, delimiter)]
            plain += len(cells) - len(decisive)
            if decisive:
                return _choose_quoting(source, window, delimiter, cells, decisive, plain)
            if plain >= _ENOUGH_CELLS:
                break
    return "double"


def _choose_quoting(
    source: Source, window: str, delimiter: str, cells: list[_Cell], decisive: list[_Cell], plain: int
) -> Quoting:
    """`decisive` cells are malformed or need their quotes. `plain` counts the others, here and earlier."""
    malformed = [cell for cell in decisive if not cell.well_formed]
    if '\\"' in window and _fits_backslashes(window, delimiter, malformed):
        return "backslash"
    separators = _usual_separators(window, delimiter, cells)

    def rows_in(cell: _Cell) -> int:
        """How many lines it touches, if each of them is a whole row with no regard to quotes."""
        end = _LINE_END.search(window, cell.end)
        lines = _LINE_END.split(window[_line_start(window, cell.start) : end.start() if end else None])
        counts = [line.count(delimiter) for line in lines if line.strip()]
        return len(counts) if set(counts) == {separators} else 0

    seldom_quoted = delimiter in _SELDOM_QUOTED
    well_formed = [cell for cell in decisive if cell.well_formed][: 10 * _ENOUGH_CELLS]
    swallowing = [
        c for c in well_formed if (delimiter in c.body or _spans_lines(c)) and separators and rows_in(c)
    ]
    quoted = len(well_formed) - len(swallowing)  # the others may be two stray quotes with whole rows between
    if malformed and not malformed[-1].closed:
        # A file that was cut inside a quoted cell looks the same, unless whole rows follow the quote.
        rows = rows_in(malformed[-1]) if separators else 0
        if not (rows and _spans_lines(malformed[-1]) if seldom_quoted else rows > 10):
            malformed.pop()
    if malformed and seldom_quoted:
        return "none" if len(malformed) + len(swallowing) > quoted else "double"
    if malformed:
        is_plain = not quoted and plain <= len(malformed) and all(map(rows_in, malformed[:100]))
        return "none" if is_plain else "double"
    if quoted or not swallowing:
        return "double"
    lone = any(cell.body[0] == delimiter and cell.body[-1] in f"{delimiter}\r\n" for cell in swallowing)
    many = lone or separators > 1 or max(map(rows_in, swallowing)) > 2
    if seldom_quoted and many and plain <= len(swallowing):
        return "none"
    if seldom_quoted or many:
        source.add_doubt("a pair of quotes encloses what look like whole rows", *_CHOICES[:2])
    return "double"


def _pattern(delimiter: str, backslash: bool = False) -> str:
    ends = rf"{re.escape(delimiter)}\r\n"
    body = r'[^"\\]*+(?:(?:""|\\.)[^"\\]*+)*+' if backslash else r'[^"]*+(?:""[^"]*+)*+'
    return rf'(?s)"(?<![^{ends}]")({body})("?)([^{ends}]*)'


def _cells(text: str, delimiter: str, backslash: bool = False) -> Iterator[_Cell]:
    for found in re.finditer(_pattern(delimiter, backslash), text):
        body, closing, after = found.groups()
        yield _Cell(found.start(), found.end(), body, bool(closing), bool(closing) and not after.strip())


def _fits_backslashes(window: str, delimiter: str, malformed: list[_Cell]) -> bool:
    escaped = [cell for cell in malformed if '\\"' in window[cell.start : cell.end]]
    cells = list(_cells(window, delimiter, backslash=True))
    if len(window) >= _WINDOW // 2 and cells and not cells[-1].closed:
        cells.pop()  # the window ends there
    return bool(escaped) and all(cell.well_formed for cell in cells)


def _needs_quotes(cell: _Cell, delimiter: str) -> bool:
    return delimiter in cell.body or '"' in cell.body or _spans_lines(cell)


def _spans_lines(cell: _Cell) -> bool:
    return "\n" in cell.body or "\r" in cell.body


def _line_start(text: str, position: int) -> int:
    start = text.rfind("\n", 0, position) + 1
    return max(start, text.rfind("\r", start, position) + 1)


def _usual_separators(window: str, delimiter: str, cells: list[_Cell]) -> int:
    gaps = zip([0, *(cell.end for cell in cells)], [*(cell.start for cell in cells), None], strict=True)
    lines = _LINE_END.split("".join(window[start:end] for start, end in gaps))
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return counts.most_common(1)[0][0] if counts else 0


def spelt_cells(text: str, delimiter: str) -> Iterator[tuple[str, ...]]:
    """Each cell with any quotes that it has, and the separator or line end after it."""
    ends = re.escape(delimiter) + r"\r\n"
    return map(re.Match.groups, re.finditer(rf'((?:"[^"]*+")*+[^{ends}]*+)(\r\n|[{ends}]|\Z)', text))


def keep_other_backslashes(line: str, delimiter: str) -> str:
    r"""The csv module would drop the backslash of `\n` or `C:\data` too."""
    special = f'"\\\r\n{delimiter}'
    return re.sub(
        r"(?s)\\(.?)", lambda found: found[0] if found[1] and found[1] in special else f"\\{found[0]}", line
    )


def note_escaped_separators(source: Source, start: str, delimiter: str, width: int) -> None:
    """MySQL quotes nothing, and puts a backslash before a separator that is part of a value."""
    escaped = f"\\{delimiter}"
    if escaped in start and not source.layout.quoting:
        lines = [line for line in _LINE_END.split(start) if escaped in line and '"' not in line]
        if any(line.count(delimiter) - line.count(escaped) == width - 1 for line in lines):
            source.add_note(
                "a row has too many cells, and a backslash before a separator, so its values may be shifted",
                ('quoting = "backslash"', "if such a separator is part of the value"),
                ('quoting = "double"', "if it is not"),
            )


def note_bad_quote(source: Source, *, spans_lines: bool) -> None:
    """For a file that was taken to be quoted, though its recipe does not say so, and has a malformed cell."""
    if source.layout.quoting:
        return
    if spans_lines:
        source.add_doubt("a quote opens a cell and closes in the middle of a later line", *_CHOICES)
    else:
        text = "a cell goes on after its closing quote, and is read without its quotes"
        source.add_note(text, _CHOICES[1], *_CHOICES[::2])


def check_block(source: Source, data: bytes, end: int, delimiter: str, records: int) -> None:
    """Find the malformed cells that pyarrow passes over, in the whole records before `end`."""
    import numpy as np

    block = np.frombuffer(data, np.uint8, end)
    if np.count_nonzero(block == ord("\n")) == records and b"\\" not in data:
        return  # no cell spans lines, so none has swallowed a row
    quotes = np.flatnonzero(block == ord('"'))
    borders = np.zeros(256, bool)
    borders[list(f'"\r\n{delimiter}'.encode())] = True
    if borders[block[quotes[::2] - 1]].all() and borders[block.take(quotes[1::2] + 1, mode="clip")].all():
        return
    for body, _, after in re.findall(_pattern(delimiter).encode(), memoryview(data)[:end]):
        if after:
            note_bad_quote(source, spans_lines=b"\n" in body)
