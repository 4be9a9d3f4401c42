"""JSON: an array (bare or wrapped), an object keyed by id or by column, one record, or a run of values."""

from collections.abc import Iterator, Sequence
from typing import Any

from datamgr.formats import limits
from datamgr.formats.errors import AbsentError, FormatError, cut_short, damaged, past_limit
from datamgr.formats.readers import json_forms
from datamgr.formats.readers.json_cursor import Cursor
from datamgr.formats.rows import Row, fold, has_value, unique
from datamgr.formats.source import Source


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    if source.layout.rows_at:
        return _read_nested(source)
    form, wrapper = source.format, None
    if form in ("json", "jsonl") and _is_dataset_json(source):
        return _read_split(source, "rows", columns, is_cdisc=True)
    if form in ("json", "json-array", "jsonl"):
        form, wrapper = json_forms.find_form(source)
    if form == "json-split":
        return _read_split(source, str(wrapper), columns)
    return _read_form(source, form, wrapper, columns)


def _read_form(source: Source, form: str, wrapper: str | None, columns: list[str]) -> Iterator[Row]:
    with json_forms.open_cursor(source) as cursor:
        if form == "jsonl":
            while cursor.peek():
                yield _as_row(cursor.value(), source)
            return
        if cursor.peek() != ("[" if form == "json-array" and wrapper is None else "{"):
            raise FormatError(
                f"{source.name} is not laid out as {form}. Set the right `format` in the recipe's table."
            )
        if form == "json-object":
            yield cursor.value()
        elif form == "json-keyed":
            yield from (_with_id(key, _as_row(cursor.value(), source)) for key in cursor.entries())
        elif form == "json-columns":
            yield from _transpose(cursor, source, columns)
        elif wrapper is None:
            yield from _array_rows(cursor, source)
        else:
            for key in cursor.entries():
                if key == wrapper:
                    yield from _array_rows(cursor, source)
                else:
                    cursor.skip()
        if cursor.peek():
            raise cursor.syntax_error()


def _array_rows(cursor: Cursor, source: Source) -> Iterator[Row]:
    return (_as_row(cursor.value(), source) for _ in cursor.items())


def _is_dataset_json(source: Source) -> bool:
    with source.open() as stream:
        head = stream.peek()
    return b'"datasetJSONVersion"' in head and b'"itemGroupData"' not in head  # which version 1.0 has


def _read_split(source: Source, rows_key: str, columns: list[str], is_cdisc: bool = False) -> Iterator[Row]:
    """Column names, and rows as lists: pandas' orient="split", and CDISC's Dataset-JSON 1.1."""
    about: Row = {}

    def records() -> Iterator[Any]:
        with json_forms.open_cursor(source) as cursor:
            for key in cursor.entries():
                if key == rows_key and cursor.peek() == "[":
                    yield from (cursor.value() for _ in cursor.items())
                elif key in ("columns", "records"):
                    about[key] = cursor.value()
                else:
                    cursor.skip()
            while cursor.peek():  # CDISC's other form has a row to a line
                yield cursor.value()

    count = sum(1 for _ in records())  # `columns` may come last
    try:
        described = [one if isinstance(one, dict) else {"name": one} for one in about["columns"]]
        columns += unique([str(one.get("name")) for one in described])
        decimals = [n for n, one in enumerate(described) if is_cdisc and one.get("dataType") == "decimal"]
        if is_cdisc and count < about.get("records", 0):
            raise cut_short(source.name, "it has fewer rows than its `records` states")
        for number, cells in enumerate(records(), 1):
            if len(cells) != len(columns):
                raise FormatError(
                    f"{source.name}: row {number:,} does not have a value for each of its `columns`. To read "
                    f'it as it is, set rows_at = "{rows_key}" in the recipe\'s table.'
                )
            for position in decimals:  # which are written as text
                cells[position] = None if cells[position] in ("", None) else float(cells[position])
            yield dict(zip(columns, cells, strict=True))
    except (LookupError, TypeError, ValueError):
        raise damaged(source.name, "Dataset-JSON") from None


def _transpose(cursor: Cursor, source: Source, columns: list[str]) -> Iterator[Row]:
    row_numbers: dict[str, int] = {}
    table: dict[str, list[Any]] = {}
    for name in cursor.entries():
        if cursor.peek() not in ("[", "{"):
            raise FormatError(
                f"{source.name} is not an object of columns. Set the right `format` in the recipe's table."
            )
        cells = table[name] = []
        for index, label in enumerate(cursor.items() if cursor.peek() == "[" else cursor.entries()):
            number = row_numbers.setdefault(str(index) if label is None else label, len(row_numbers))
            if number >= len(cells):
                cells += [None] * (number + 1 - len(cells))
            cells[number] = cursor.value()
            if (
                cursor.position > limits.LARGEST_IN_MEMORY
                or len(row_numbers) * (len(table) + 8) > limits.MOST_CELLS
            ):
                most = f"{limits.in_mib(limits.LARGEST_IN_MEMORY)} or {limits.MOST_CELLS:,} cells"
                raise past_limit(source.name, f"an object of columns is held whole, and this is over {most}")
    columns += table
    for number in range(len(row_numbers)):
        yield {name: cells[number] if number < len(cells) else None for name, cells in table.items()}


def _read_nested(source: Source) -> Iterator[Row]:
    """The rows at `rows_at`. Each comes with the fields of the objects that it lies in."""
    path = source.layout.rows_at or ""
    with json_forms.open_cursor(source) as cursor:
        walk, is_record = _Walk(cursor, source), source.format == "jsonl"
        while cursor.peek():
            yield from walk.rows(path.split("."), is_record)
    if not walk.found_rows:
        raise AbsentError(f"{source.name} has nothing at {path}. Mend `rows_at` in the recipe's table.")


class _Walk:
    def __init__(self, cursor: Cursor, source: Source) -> None:
        self._cursor, self._source = cursor, source
        self.found_rows = False

    def rows(self, steps: Sequence[str], is_record: bool) -> Iterator[Row]:
        """`is_record` is false of the objects that only wrap the data, whose fields describe the file."""
        cursor = self._cursor
        opening = cursor.peek()
        if not steps:
            self.found_rows = True
            if opening == "[":
                yield from _array_rows(cursor, self._source)
            else:
                yield _as_row(cursor.value(), self._source)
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
            for key in cursor.entries():
                if fold(key) == fold(steps[0]):
                    yield from self.rows(steps[1:], False)
                else:
                    cursor.skip()

    def _values(self, steps: Sequence[str]) -> Iterator[Row]:
        for key in self._cursor.entries():
            is_row = not steps and self._cursor.peek() != "["
            for row in self.rows(steps, True):
                yield _with_id(key, row) if is_row else _with_parent_fields(row, {"key": key}, "_")

    def _record(self, steps: Sequence[str]) -> Iterator[Row]:
        """Its rows wait for its end, since SQuAD puts `context` after the questions."""
        cursor, start = self._cursor, self._cursor.position
        rows: list[Row] = []
        fields: Row = {}
        for key in cursor.entries():
            if fold(key) != fold(steps[0]):
                if not _is_other_table(value := cursor.value()):
                    fields[key] = value
                continue
            for row in self.rows(steps[1:], True):
                rows.append(row)
                if cursor.position - start > limits.LARGEST_IN_MEMORY or len(rows) > limits.MOST_VALUES:
                    most = f"{limits.in_mib(limits.LARGEST_IN_MEMORY)} or {limits.MOST_VALUES:,} rows"
                    raise past_limit(self._source.name, f"one record on the way to its rows is over {most}")
        return (_with_parent_fields(row, fields, "parent_") for row in rows)


def _is_other_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _with_parent_fields(row: Row, fields: Row, prefix: str) -> Row:
    if not any(map(has_value, row.values())):
        return row
    for name, value in fields.items():
        while name in row:
            name = prefix + name
        row[name] = value
    return row


def _as_row(value: Any, source: Source) -> Row:
    if isinstance(value, dict):
        return value
    names = source.layout.columns
    if not source.layout.header and names:
        cells = value if isinstance(value, list) else [value]
        if len(cells) == len(names):
            return dict(zip(names, cells, strict=True))
    return {} if value is None else {"value": value}


def _with_id(key: str, row: Row) -> Row:
    name = "id"
    while name in row and str(row[name]) != key:
        name = f"_{name}"
    return {name: key, **row}
