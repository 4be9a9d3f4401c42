"""CDISC's Dataset-JSON 1.1: `columns`, and then lists of cells, under `rows` or one to a line."""

from collections.abc import Iterator
from typing import Any

from datamgr.formats.errors import cut_short, damaged
from datamgr.formats.readers.json_cursor import Cursor
from datamgr.formats.readers.json_forms import open_cursor
from datamgr.formats.rows import Row, unique
from datamgr.formats.source import Source


def is_dataset_json(source: Source) -> bool:
    with source.open() as stream:
        head = stream.peek()
    return b'"datasetJSONVersion"' in head and b'"itemGroupData"' not in head  # which version 1.0 has


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    about: dict[str, Any] = {}
    with open_cursor(source) as cursor:
        count = sum(1 for _ in _records(cursor, about))  # `columns` may come last
    try:
        names = unique([column["name"] for column in about["columns"]])
        decimals = [n for n, column in enumerate(about["columns"]) if column.get("dataType") == "decimal"]
        if count < about.get("records", 0):
            raise cut_short(source.name, "it has fewer rows than its `records` states")
        columns += names
        with open_cursor(source) as cursor:
            for cells in _records(cursor, {}):
                for position in decimals:  # which are written as text
                    cells[position] = None if cells[position] in ("", None) else float(cells[position])
                yield dict(zip(names, cells, strict=True))
    except (LookupError, TypeError, ValueError):
        raise damaged(source.name, "Dataset-JSON") from None


def _records(cursor: Cursor, about: dict[str, Any]) -> Iterator[Any]:
    """The other keys go into `about`."""
    if cursor.peek() != "{":
        raise cursor.syntax_error()
    for key in cursor.entries():
        if key == "rows" and cursor.peek() == "[":
            yield from (cursor.value() for _ in cursor.items())
        else:
            about[key] = cursor.value()
    while cursor.peek():
        yield cursor.value()
