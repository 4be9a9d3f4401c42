"""The rows of nested JSON, by `rows_at`. Each comes with the fields of the objects that it lies in."""

from collections.abc import Iterator, Sequence
from typing import Any

from datamgr.formats import limits
from datamgr.formats.errors import AbsentError, past_limit
from datamgr.formats.readers.json_cursor import Cursor
from datamgr.formats.readers.json_forms import open_cursor
from datamgr.formats.readers.json_values import as_row, keyed
from datamgr.formats.rows import Row, fold, has_value
from datamgr.formats.source import Source


def read(source: Source) -> Iterator[Row]:
    path = source.layout.rows_at or ""
    with open_cursor(source) as cursor:
        walk, is_record = _Walk(cursor, source), source.format == "jsonl"
        while cursor.peek():
            yield from walk.rows(path.split("."), is_record)
    if not walk.arrived:
        raise AbsentError(f"{source.name} has nothing at {path}. Mend `rows_at` in the recipe's table.")


class _Walk:
    def __init__(self, cursor: Cursor, source: Source) -> None:
        self._cursor, self._source = cursor, source
        self.arrived = False

    def rows(self, steps: Sequence[str], is_record: bool) -> Iterator[Row]:
        """`is_record` is false of the objects that only wrap the data, whose fields describe the file."""
        cursor = self._cursor
        opening = cursor.peek()
        if not steps:
            self.arrived = True
            for _ in cursor.items() if opening == "[" else [None]:
                yield as_row(cursor.value(), self._source)
        elif opening == "[":
            for _ in cursor.items():
                yield from self.rows(steps, True)
        elif opening != "{":
            cursor.value()
        elif steps[0] == "*":
            yield from self._values(steps[1:])
        elif is_record:
            yield from self._record(steps)
        else:
            for key in cursor.keys():  # noqa: SIM118
                if fold(key) == fold(steps[0]):
                    yield from self.rows(steps[1:], False)
                else:
                    cursor.skip()

    def _values(self, steps: Sequence[str]) -> Iterator[Row]:
        for key in self._cursor.keys():  # noqa: SIM118
            is_row = not steps and self._cursor.peek() != "["
            for row in self.rows(steps, True):
                yield keyed(key, row) if is_row else _within(row, {"key": key}, "_")

    def _record(self, steps: Sequence[str]) -> Iterator[Row]:
        """Its rows wait for its end, since SQuAD puts `context` after the questions."""
        cursor, start = self._cursor, self._cursor.position
        rows: list[Row] = []
        fields: Row = {}
        for key in cursor.keys():  # noqa: SIM118
            if fold(key) != fold(steps[0]):
                if not _is_other_table(value := cursor.value()):
                    fields[key] = value
                continue
            for row in self.rows(steps[1:], True):
                rows.append(row)
                if cursor.position - start > limits.LARGEST_IN_MEMORY or len(rows) > limits.MOST_VALUES:
                    most = f"{limits.LARGEST_IN_MEMORY // limits.MIB} MiB or {limits.MOST_VALUES:,} rows"
                    raise past_limit(self._source.name, f"one record on the way to its rows is over {most}")
        return (_within(row, fields, "parent_") for row in rows)


def _is_other_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _within(row: Row, fields: Row, prefix: str) -> Row:
    if not any(map(has_value, row.values())):
        return row
    for name, value in fields.items():
        while name in row:
            name = prefix + name
        row[name] = value
    return row
