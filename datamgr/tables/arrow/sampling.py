"""A table's columns, from its first rows. A name that could be the data's content is left out."""

import re
from typing import Any

import pyarrow as pa

from datamgr.formats import Location
from datamgr.formats.readers.grid import count_expected
from datamgr.formats.readers.headers import is_surely_header
from datamgr.store.holdings import Schema, TableRecord
from datamgr.tables.arrow.blocks import Block, read_blocks
from datamgr.tables.arrow.columns import Columns

_MOST_COLUMNS = 200
# An id, a date, prose or an email address.
_LIKE_CONTENT = re.compile(r"(?!column_\d+$)(\D*\d){3}|(\S*\s){4}|.{65}|.*\S@")
_PLAIN_KEY = re.compile(r"[a-z_]+\d?")


def sample_schema(place: Location, table: TableRecord) -> Schema:
    block = next(read_blocks(place, table.layout))
    names = _safe_names(block, table)
    fields = Columns(table.name, {}, names[:_MOST_COLUMNS], table.layout).batch(block, 0).schema
    is_whole = block.rows == table.rows or (block.kind == "typed" and not table.spans)
    return Schema(
        types={field.name: _type_name(field.type) for field in fields if field.name in names},
        omitted=len(block.columns) - len(names[:_MOST_COLUMNS]),
        first_rows=None if is_whole else block.rows,
    )


def _safe_names(block: Block, table: TableRecord) -> list[str]:
    layout, names = table.layout, list(block.columns)
    is_stated = (
        layout.header_row or not layout.header or count_expected(names, layout) * 2 > len(layout.columns)
    )
    if block.kind in ("text", "sheet") and not is_stated:
        rows = zip(*(_first_cells(cells) for cells in block.columns.values()), strict=True)
        if not is_surely_header(names, list(rows)):
            return []
    safe = [
        name
        for name in names
        if name in layout.columns
        or (not _LIKE_CONTENT.match(name) and (block.kind != "values" or _is_field(name, block.cells(name))))
    ]
    # Where most are ids, so may the others be.
    return safe if 2 * len(safe) >= len(names) else []


def _first_cells(cells: Any) -> Any:
    return cells[:30] if isinstance(cells, list) else cells[:30].to_pylist()


def _is_field(key: str, cells: list[Any]) -> bool:
    """A field recurs from row to row, where a key that is data seldom does."""
    filled = sum(cell is not None for cell in cells)
    if _PLAIN_KEY.fullmatch(key):
        return filled != 1 or len(cells) <= 2
    return filled > 1 and 2 * filled > len(cells)


def _type_name(kind: Any) -> str:
    """Without the keys of an object, which may be ids."""
    if pa.types.is_struct(kind) or pa.types.is_map(kind):
        return "struct" if pa.types.is_struct(kind) else "map"
    if hasattr(kind, "value_type"):
        return f"list<{_type_name(kind.value_type)}>"
    return {"double": "float64", "float": "float32"}.get(str(kind), str(kind))
