"""Excel workbooks, a sheet at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from datamgr.formats import archives, grid, limits, xml_rows
from datamgr.formats.errors import NotFoundError, damaged, past_limit
from datamgr.formats.rows import Row, fold
from datamgr.formats.source import Source

_CELL = re.compile(r"([A-Za-z]{1,7})(\d{1,10})")
_EXACT_INTEGERS = 2**53


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    with _open(source) as workbook:
        sheet = workbook.get_sheet_by_name(_choose(_worksheets(workbook), source))
    if sheet.start is None:
        return
    header = grid.find_header(list(grid.look_ahead(_records(sheet))), source.layout)
    columns += header.names
    yield from map(header.row, islice(_records(sheet), header.skipped, None))


def sheet_names(source: Source) -> list[str]:
    with _open(source, to_read_cells=False) as workbook:
        return _worksheets(workbook)


def _records(sheet: Any) -> Iterator[list[Any]]:
    # A workbook keeps every number as a float, and an id of 17 must not become "17.0".
    for cells in sheet.iter_rows():
        yield [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) <= _EXACT_INTEGERS else cell
            for cell in cells
        ]


def _worksheets(workbook: CalamineWorkbook) -> list[str]:
    return [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]


def _choose(names: list[str], source: Source) -> str:
    wanted = source.layout.sheet or 1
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


@contextmanager
def _open(source: Source, *, to_read_cells: bool = True) -> Iterator[CalamineWorkbook]:
    with source.open_seekable() as stream:
        _check_parts(archives.Zip(stream, source.name), to_read_cells)
        stream.seek(0)
        try:
            with CalamineWorkbook.from_filelike(stream) as workbook:
                yield workbook
        except BaseException as error:
            # A panic in the library's Rust is no Exception, and its class cannot be imported.
            if isinstance(error, CalamineError) or type(error).__name__ == "PanicException":
                raise damaged(source.name, "an xlsx workbook") from None
            raise


def _check_parts(archive: archives.Zip, to_read_cells: bool) -> None:
    """calamine fills in a sheet's whole rectangle and copies shared text into each cell that uses it.

    A few bytes can so ask for more memory than there is, and that aborts the process.
    """
    if not any(path.lower().endswith("workbook.xml") for path in archive.members):
        raise damaged(archive.name, "an xlsx workbook")
    if sum(member.file_size for member in archive.members.values()) > 2 * limits.MOST_SHEET_TEXT:
        raise past_limit(archive.name, f"it unpacks to over {2 * limits.MOST_SHEET_TEXT // limits.MIB} MiB")
    lengths: list[int] = []
    for path in sorted(archive.members, key=lambda path: "sharedstrings" not in path.lower()):
        with archive.open(path) as part:
            if path.lower().endswith("sharedstrings.xml"):
                lengths = _measure_strings(part, archive.name)
            elif to_read_cells and _may_be_sheet(path.lower()):
                _check_sheet(part, archive.name, lengths)


def _may_be_sheet(path: str) -> bool:
    return "worksheets/" in path or (path.startswith("xl/") and path.endswith(".xml"))


def _measure_strings(part: IO[bytes], name: str) -> list[int]:
    def is_string(element: xml_rows.Element, depth: int) -> bool:
        if depth == 1 and _number(element.get("uniqueCount")) > limits.MOST_CELLS:
            raise past_limit(name, f"it claims over {limits.MOST_CELLS:,} strings")
        return depth == 2

    return [sum(map(len, string.itertext())) for string in xml_rows.iter_elements(part, name, is_string)]


def _check_sheet(part: IO[bytes], name: str, lengths: list[int]) -> None:
    row = height = width = text = 0
    for element in xml_rows.iter_elements(part, name, lambda found, _: xml_rows.local_name(found) == "row"):
        row, column = _number(element.get("r")) or row + 1, 0
        for cell in element:
            place = _CELL.fullmatch(cell.get("r", ""))
            column = _column_number(place[1]) if place else column + 1
            if not len(cell):
                continue  # formatting alone, which often runs to the sheet's edge
            height, width = max(height, int(place[2]) if place else row), max(width, column)
            if cell.get("t") == "s" and (index := _number(cell[-1].text)) < len(lengths):
                text += lengths[index]
        if height * width > limits.MOST_CELLS:
            raise past_limit(name, f"a sheet's values span over {limits.MOST_CELLS:,} cells")
        if text > limits.MOST_SHEET_TEXT:
            raise past_limit(name, f"a sheet holds over {limits.MOST_SHEET_TEXT // limits.MIB} MiB of text")


def _number(text: str | None) -> int:
    return int(text[:30]) if text and text.isdecimal() else 0


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + (ord(letter) & 31)
    return number
