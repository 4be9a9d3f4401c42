"""JSON: an array (bare or wrapped), an object keyed by id or by column, or one value after another."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from datamgr.formats import limits
from datamgr.formats.errors import FormatError, cut_short, past_limit
from datamgr.formats.json_cursor import Cursor
from datamgr.formats.rows import Row, fold
from datamgr.formats.source import Source

_SURVEYED = 1000  # an object with more members than this is keyed by id
_MOST_BESIDE_ROWS = 20


class _Member(NamedTuple):
    key: str
    opening: str
    length: int = 0
    numbered: bool = False  # an object whose keys are all row numbers
    of_objects: bool = False


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    form, wrapper = source.format, None
    if form in ("json", "json-array", "jsonl"):
        form, wrapper = _survey(source)
    with _cursor(source) as cursor:
        if form == "jsonl":
            while cursor.peek():
                yield _as_row(cursor.value(), source)
            return
        if cursor.peek() != ("[" if form == "json-array" and wrapper is None else "{"):
            raise FormatError(
                f"{source.name} is not laid out as {form}. Set the right `format` in the recipe's table."
            )
        if form == "json-keyed":
            yield from (_keyed(key, _as_row(cursor.value(), source)) for key in cursor.keys())  # noqa: SIM118
        elif form == "json-columns":
            yield from _transpose(cursor, source, columns)
        elif wrapper is None:
            yield from (_as_row(cursor.value(), source) for _ in cursor.items())
        else:
            for key in cursor.keys():  # noqa: SIM118
                if key == wrapper:
                    yield from (_as_row(cursor.value(), source) for _ in cursor.items())
                else:
                    _summarise(key, cursor)
        if cursor.peek():
            raise cursor.fault()


@contextmanager
def _cursor(source: Source) -> Iterator[Cursor]:
    with source.open_text() as text:
        cursor = Cursor(text, source.name)
        if not cursor.peek() and source.format != "jsonl":
            raise cut_short(source.name, "it is empty")
        yield cursor


def _as_row(value: Any, source: Source) -> Row:
    if isinstance(value, dict):
        return value
    names = source.layout.columns
    if not source.layout.header and names:
        cells = value if isinstance(value, list) else [value]
        if len(cells) == len(names):
            return dict(zip(names, cells, strict=True))
    return {} if value is None else {"value": value}


def _keyed(key: str, row: Row) -> Row:
    name = "id"
    while name in row and str(row[name]) != key:
        name = f"_{name}"
    return {name: key, **row}


def _survey(source: Source) -> tuple[str, str | None]:
    """The file's form, and the key of the array that holds its rows if there is one."""
    with _cursor(source) as cursor:
        if cursor.peek() == "[":
            if source.format == "json-array":
                return "json-array", None
            return _survey_array(cursor, source), None
        if source.format == "jsonl":
            return "jsonl", None
        if cursor.peek() != "{":
            raise cursor.fault()
        members = [_summarise(key, cursor) for key in islice(cursor.keys(), _SURVEYED)]
        if len(members) == _SURVEYED:
            return "json-keyed", None
        if cursor.peek():
            return "jsonl", None
    return _form_of_object(members, source)


def _survey_array(cursor: Cursor, source: Source) -> str:
    """The array is the table, unless it is the first of many, one to a line."""
    of_objects = False
    for _ in cursor.items():
        of_objects = isinstance(cursor.value(), dict)
        if source.format == "json" and cursor.position > limits.MIB:
            return "json-array"
    return "jsonl" if cursor.peek() or (source.format == "jsonl" and not of_objects) else "json-array"


def _summarise(key: str, cursor: Cursor) -> _Member:
    opening, length, numbered, of_objects = cursor.peek(), 0, True, True
    if opening not in ("[", "{"):
        cursor.value()
        return _Member(key, "")
    for label in cursor.items() if opening == "[" else cursor.keys():
        length += 1
        numbered = numbered and label is not None and label.isdecimal()
        of_objects = isinstance(cursor.value(), dict) and of_objects
    return _Member(key, opening, length, numbered and opening == "{", of_objects and length > 0)


def _form_of_object(members: list[_Member], source: Source) -> tuple[str, str | None]:
    openings = {member.opening for member in members}
    alike = openings in ({"["}, {"{"}) and len({member.length for member in members}) == 1
    expected = set(map(fold, source.layout.columns))
    if expected and expected <= {fold(member.key) for member in members}:
        return "json-columns" if alike or all(member.numbered for member in members) else "jsonl", None
    # Ids nearly always have a digit; the names of columns seldom all do.
    if all(any(map(str.isdigit, member.key)) for member in members):
        return "json-keyed", None
    tables = [member.key for member in members if member.opening == "[" and member.of_objects]
    if len(tables) == 1 and len(members) <= _MOST_BESIDE_ROWS and (len(members) == 1 or not alike):
        return "json-array", tables[0]
    if all(member.numbered for member in members) or (alike and openings == {"["}):
        return "json-columns", None
    return "json-keyed", None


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
