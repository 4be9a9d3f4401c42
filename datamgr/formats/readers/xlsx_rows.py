"""Excel workbooks, a sheet at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from posixpath import basename
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from datamgr.formats import limits
from datamgr.formats.archives.zips import Zip
from datamgr.formats.errors import damaged, past_limit
from datamgr.formats.readers import workbooks, xml_rows
from datamgr.formats.rows import Row
from datamgr.formats.source import Source

_CELL = re.compile(r"([A-Za-z]{1,7})(\d{1,10})")


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    with _open(source) as workbook:
        get = partial(workbook.get_sheet_by_name, load_merged_cells=True)
        sheet = get(workbooks.choose_sheet(_worksheets(workbook), lambda name: _records(get(name)), source))
    return workbooks.rows(lambda: _records(sheet), source, columns)


def sheet_names(source: Source) -> list[str]:
    with _open(source, to_read_cells=False) as workbook:
        return _worksheets(workbook)


def sheets(source: Source) -> Iterator[list[list[Any]]]:
    """Every cell in its place."""
    with _open(source) as workbook:
        for number in range(len(workbook.sheet_names)):
            sheet = workbook.get_sheet_by_index(number, load_merged_cells=False)
            yield sheet.to_python(skip_empty_area=False)


def _records(sheet: CalamineSheet) -> Iterator[list[Any]]:
    if sheet.start is None:
        return iter(())
    records = (
        [workbooks.int_if_whole(cell) if type(cell) is float else cell for cell in cells]
        for cells in sheet.iter_rows()
    )
    # Its rows begin at the sheet's first row, and at the first column that has a value.
    merged = [
        (top, bottom, left - sheet.start[1])
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ()
        if left == right
    ]
    return workbooks.fill_merged(records, merged)


def _worksheets(workbook: CalamineWorkbook) -> list[str]:
    return [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]


@contextmanager
def _open(source: Source, *, to_read_cells: bool = True) -> Iterator[CalamineWorkbook]:
    with source.open_seekable() as stream:
        _check_parts(Zip(stream, source.name), source, to_read_cells)
        stream.seek(0)
        try:
            with CalamineWorkbook.from_filelike(stream) as workbook:
                yield workbook
        except BaseException as error:
            # A panic in the library's Rust is no Exception, and its class cannot be imported.
            if isinstance(error, CalamineError) or type(error).__name__ == "PanicException":
                raise damaged(source.name, "an xlsx workbook") from None
            raise


def _check_parts(archive: Zip, source: Source, to_read_cells: bool) -> None:
    """calamine fills in a sheet's whole rectangle and copies shared text into each cell that uses it.

    A few bytes can so ask for more memory than there is, and that aborts the process.
    """
    # calamine would also open the parts of an ods or xlsb file, which are not checked here.
    parts = {basename(path.lower()) for path in archive.members}
    if archive.skipped or "workbook.xml" not in parts or parts & {"content.xml", "workbook.bin"}:
        raise damaged(archive.name, "an xlsx workbook")
    if sum(archive.sizes.values()) > 2 * limits.MOST_SHEET_TEXT:
        raise past_limit(archive.name, f"it unpacks to over {limits.in_mib(2 * limits.MOST_SHEET_TEXT)}")
    lengths: list[int] = []  # of each shared string
    for path in archive.members:
        if path.lower().endswith("sharedstrings.xml"):
            with archive.open(path) as part:
                lengths = list(
                    map(max, zip_longest(lengths, _measure_strings(part, archive.name), fillvalue=0))
                )
    if not to_read_cells:
        return
    for path in _sheet_paths(archive):
        with archive.open(path) as part:
            _check_sheet(part, source, lengths)


def _sheet_paths(archive: Zip) -> list[str]:
    targets = set()
    for path in archive.members:
        if path.lower().endswith("workbook.xml.rels"):
            with archive.open(path) as part:
                for link in xml_rows.parse(part, archive.name):
                    if "sheet" in (link.get("Type", "") + link.get("Target", "")).lower():
                        targets.add(basename(link.get("Target", "").replace("\\", "/").lower()))
    return [path for path in archive.members if basename(path.lower()) in targets]


def _measure_strings(part: IO[bytes], name: str) -> list[int]:
    def is_string(element: xml_rows.Element, depth: int) -> bool:
        if depth == 1 and _number(element.get("uniqueCount")) > limits.MOST_CELLS:
            raise past_limit(name, f"it claims over {limits.MOST_CELLS:,} strings")
        return depth == 2

    return [sum(map(len, string.itertext())) for string in xml_rows.iter_elements(part, name, is_string)]


def _check_sheet(part: IO[bytes], source: Source, lengths: list[int]) -> None:
    name = source.name
    row = height = width = text = 0
    for element in xml_rows.iter_elements(
        part, name, lambda found, _: xml_rows.local_name(str(found.tag)) == "row"
    ):
        row, column = _number(element.get("r")) or row + 1, 0
        for cell in element:
            place = _CELL.fullmatch(cell.get("r", ""))
            column = _column_number(place[1]) if place else column + 1
            if not len(cell):
                continue  # formatting alone, which often runs to the sheet's edge
            height, width = max(height, int(place[2]) if place else row), max(width, column)
            if cell.get("t") == "s" and (index := _number(cell[-1].text)) < len(lengths):
                text += lengths[index]
        for formula in element.iter("{*}f"):
            owner: Any = formula.getparent()
            if owner.get("t") != "str" and not owner.findtext("{*}v"):
                source.add_note("some formulas of its workbook have no result until it is saved from Excel")
        if height * width > limits.MOST_CELLS:
            corner = f"row {height:,} and column {width:,} (is a stray cell there?)"
            raise past_limit(name, f"a sheet's values reach {corner}, over {limits.MOST_CELLS:,} cells")
        if text > limits.MOST_SHEET_TEXT:
            raise past_limit(name, f"a sheet holds over {limits.in_mib(limits.MOST_SHEET_TEXT)} of text")


def _number(text: str | None) -> int:
    return int(text[:30]) if text and text.isdecimal() else 0


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + (ord(letter) & 31)
    return number
