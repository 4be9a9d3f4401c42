"""One JSON value as a row."""

from typing import Any

from datamgr.formats.rows import Row
from datamgr.formats.source import Source


def as_row(value: Any, source: Source) -> Row:
    if isinstance(value, dict):
        return value
    names = source.layout.columns
    if not source.layout.header and names:
        cells = value if isinstance(value, list) else [value]
        if len(cells) == len(names):
            return dict(zip(names, cells, strict=True))
    return {} if value is None else {"value": value}


def keyed(key: str, row: Row) -> Row:
    name = "id"
    while name in row and str(row[name]) != key:
        name = f"_{name}"
    return {name: key, **row}
