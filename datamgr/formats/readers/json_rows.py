"""JSON: an array (bare or wrapped), an object keyed by id or by column, one record, or a run of values."""

from collections.abc import Iterator
from typing import Any

from datamgr.formats import limits
from datamgr.formats.errors import FormatError, past_limit
from datamgr.formats.readers import json_forms, json_paths
from datamgr.formats.readers.json_cursor import Cursor
from datamgr.formats.readers.json_values import as_row, keyed
from datamgr.formats.rows import Row
from datamgr.formats.source import Source


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    if source.layout.rows_at:
        yield from json_paths.read(source)
        return
    form, wrapper = source.format, None
    if form in ("json", "json-array", "jsonl"):
        form, wrapper = json_forms.find_form(source)
    with json_forms.open_cursor(source) as cursor:
        if form == "jsonl":
            while cursor.peek():
                yield as_row(cursor.value(), source)
            return
        if cursor.peek() != ("[" if form == "json-array" and wrapper is None else "{"):
            raise FormatError(
                f"{source.name} is not laid out as {form}. Set the right `format` in the recipe's table."
            )
        if form == "json-object":
            yield cursor.value()
        elif form == "json-keyed":
            yield from (keyed(key, as_row(cursor.value(), source)) for key in cursor.keys())  # noqa: SIM118
        elif form == "json-columns":
            yield from _transpose(cursor, source, columns)
        elif wrapper is None:
            yield from (as_row(cursor.value(), source) for _ in cursor.items())
        else:
            for key in cursor.keys():  # noqa: SIM118
                if key == wrapper:
                    yield from (as_row(cursor.value(), source) for _ in cursor.items())
                else:
                    cursor.skip()
        if cursor.peek():
            raise cursor.fault()


def _transpose(cursor: Cursor, source: Source, columns: list[str]) -> Iterator[Row]:
    places: dict[str, int] = {}
    table: dict[str, list[Any]] = {}
    for name in cursor.keys():  # noqa: SIM118
        if cursor.peek() not in ("[", "{"):
            raise FormatError(
                f"{source.name} is not an object of columns. Set the right `format` in the recipe's table."
            )
        cells = table[name] = []
        for index, label in enumerate(cursor.items() if cursor.peek() == "[" else cursor.keys()):
            place = places.setdefault(str(index) if label is None else label, len(places))
            if place >= len(cells):
                cells += [None] * (place + 1 - len(cells))
            cells[place] = cursor.value()
            if (
                cursor.position > limits.LARGEST_IN_MEMORY
                or len(places) * (len(table) + 8) > limits.MOST_CELLS
            ):
                most = f"{limits.LARGEST_IN_MEMORY // limits.MIB} MiB or {limits.MOST_CELLS:,} cells"
                raise past_limit(source.name, f"an object of columns is held whole, and this is over {most}")
    columns += table
    for place in range(len(places)):
        yield {name: cells[place] if place < len(cells) else None for name, cells in table.items()}
