"""Text from the formats that need a reader, with every cell in its place so that a finding can name it."""

import re
from collections.abc import Iterator
from typing import Any

from datamgr.formats.source import Source
from datamgr.leaks.decode.pieces import Piece, Unreadable, table_pieces
from datamgr.leaks.decode.texts import cell_text

CELL_PARTS = re.compile(r"xl/(worksheets/[^/]*|sharedStrings)\.xml")
# Any other part of an Office file may have some: comments, text boxes, pivot caches, embedded files.
PARTS_WITHOUT_TEXT = re.compile(
    r"\w+/((styles\w*|calcChain|fontTable|numbering|(webS|s)ettings)\.xml|(theme|printerSettings)/.*)"
    r"|ppt/slide(Layout|Master)s/.*|docProps/(app\.xml|thumbnail.*)|\[Content_Types\]\.xml|.*\.rels"
)


def read_cells(reader: Any, source: Source) -> Iterator[Piece]:
    binary = False

    def texts(row: Any) -> list[str]:
        nonlocal binary
        binary = binary or any(map(_has_bytes, row))
        return list(map(cell_text, row))

    if hasattr(reader, "sheets"):
        for number, rows in enumerate(reader.sheets(source), 1):
            yield from table_pieces(map(texts, rows), Piece("", "sheet", f"sheet {number}"))
    else:
        yield from table_pieces(
            (texts(row.values()) for row in reader.read(source, [])), Piece("", "columns")
        )
    if binary:
        raise Unreadable("its binary cells were read only where they are text")


def _has_bytes(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_bytes, value.values() if isinstance(value, dict) else value))
    return type(value) is bytes
