"""Decoders for workbooks and Parquet, which keep every cell in its place so that a finding can name it."""

import io
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from datamgr.formats import FormatError, archives
from datamgr.leaks.pieces import PIECE_SIZE, Piece, Unreadable, table_pieces
from datamgr.leaks.texts import cell_text

_CELLS = re.compile(r"xl/(worksheets/[^/]*|sharedStrings)\.xml")
_NO_TEXT = re.compile(
    r"\w+/((styles\w*|calcChain|fontTable|numbering|(webS|s)ettings)\.xml|(theme|printerSettings)/.*)"
    r"|ppt/slide(Layout|Master)s/.*|docProps/(app\.xml|thumbnail.*)|\[Content_Types\]\.xml|.*\.rels"
)
_ROWS_AT_ONCE = 512
_LARGEST_UNPACKED = 128 << 20


def is_office_file(archive: zipfile.ZipFile) -> bool:
    return "[Content_Types].xml" in archive.namelist()


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def holds_cells(member: str) -> bool:
    return bool(_CELLS.fullmatch(member))


def may_hold_text(member: str) -> bool:
    """Such as comments, text boxes, pivot caches and embedded files."""
    return not _NO_TEXT.fullmatch(member)


def read_workbook(source: Path | io.BytesIO) -> Iterator[Piece]:
    from python_calamine import CalamineError, CalamineWorkbook

    from datamgr.formats import xlsx_rows

    try:
        data = _unpacked(source.read_bytes() if isinstance(source, Path) else source.getvalue())
        xlsx_rows.check_parts(archives.Zip(io.BytesIO(data), "workbook"), to_read_cells=True)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for number in range(len(workbook.sheet_names)):
            rows = workbook.get_sheet_by_index(number).to_python(skip_empty_area=False)
            like = Piece("", "sheet", f"sheet {number + 1}")
            yield from table_pieces((list(map(cell_text, row)) for row in rows), like)
    except BaseException as error:
        if isinstance(error, CalamineError | FormatError) or type(error).__name__ == "PanicException":
            raise Unreadable("a vast or damaged workbook, so its parts were read only as XML") from None
        raise


def _unpacked(data: bytes) -> bytes:
    """The same zip without compression, if it is small: the check and calamine would each inflate it."""
    archive, stored = archives.Zip(io.BytesIO(data), "workbook"), io.BytesIO()
    size = sum(member.file_size for member in archive.members.values())
    if size > _LARGEST_UNPACKED or not all(map(archive.can_read, archive.members)):
        return data
    with zipfile.ZipFile(stored, "w") as out:
        for path in archive.members:
            with archive.open(path) as part, out.open(path, "w") as copy:
                shutil.copyfileobj(part, copy, PIECE_SIZE)
    return stored.getvalue()


def read_parquet(source: Path | io.BytesIO) -> Iterator[Piece]:
    import pyarrow
    from pyarrow import parquet

    binary = False

    def rows() -> Iterator[list[str]]:
        nonlocal binary
        with parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False) as file:
            binary = any("binary" in str(field.type) for field in file.schema_arrow)
            for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                columns = [list(map(cell_text, _values(column))) for column in batch.columns]
                yield from map(list, zip(*columns, strict=True))

    try:
        yield from table_pieces(rows(), Piece("", "columns"))
    except (pyarrow.ArrowException, OverflowError):
        raise Unreadable("a damaged or encrypted Parquet file, so not all of it was read") from None
    if binary:
        raise Unreadable("its binary cells were read only where they are text")


def _values(column: object) -> list[object]:
    import pyarrow

    assert isinstance(column, pyarrow.Array)
    # Python's dates hold neither nanoseconds nor every year.
    values: list[object] = (
        column.cast("string") if pyarrow.types.is_timestamp(column.type) else column
    ).to_pylist()
    return values
