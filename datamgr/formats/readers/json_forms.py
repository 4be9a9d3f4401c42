"""Which form a JSON file has, and so what its rows are."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from datamgr.formats import limits
from datamgr.formats.errors import FormatError, cut_short
from datamgr.formats.readers.json_cursor import Cursor
from datamgr.formats.rows import SPLIT, fold
from datamgr.formats.source import Source

_MOST_ENTRIES = 1000  # an object with more entries than this is keyed by id
_MOST_BESIDE_ROWS = 20
_MOST_FIELDS = 50
# Any other key may be a person's name or number, and is never put in a message.
_FIELD = re.compile(r"[A-Za-z][a-z]*(?:[_-][a-z]+|[A-Z][a-z]+){0,5}")
_WRAPPERS = {
    *("data", "rows", "records", "items", "results", "entries", "entry", "questions", "examples"),
    *("instances", "samples", "documents", "cases", "value"),
}
_RECORD_KEYS = re.compile(r"(.*[_-])?u?id|question|answer|text|label|prompt|input", re.IGNORECASE)
_METADATA_KEYS = re.compile(
    r".*(version|name|title|description|licen[cs]e|date|created|count|total|source|url|split|language)",
    re.IGNORECASE,
)
_ERROR_KEYS = {"error", "errors", "message", "detail", "status", "statuscode", "code", "msg", "reason"}
_INSIDE_A_ROW = ("answers", "options", "choices", "plausible_answers")
_ONE_RECORD = ('format = "json-object"', "if the whole file is one row")
_COLUMNS = ('format = "json-columns"', "if each key is a column's name")
_KEYED = ('format = "json-keyed"', "if each key is a row's id")

Form = tuple[str, str | None]  # and the key of the array that holds the rows, if there is one


class Entry(NamedTuple):
    """A key of the file's one object, and a summary of its value."""

    key: str
    opening: str  # [ or {, and empty for a plain value
    length: int = 0
    numbered: bool = False  # an object whose keys are all row numbers
    of_objects: bool = False
    nested: Sequence[str] = ()  # see `_nested_keys`, of its first value
    labels: Sequence[str] = ()  # an object's first keys
    size: int = 0  # in characters
    of_lists: bool = False

    @property
    def rows_at(self) -> str:
        return f"{self.key}.*" if self.opening == "{" else self.key

    @property
    def is_table(self) -> bool:
        return self.opening == "[" and self.of_objects


@contextmanager
def open_cursor(source: Source) -> Iterator[Cursor]:
    with source.open_text() as text:
        cursor = Cursor(text, source.name)
        if not cursor.peek() and source.format != "jsonl":
            raise cut_short(source.name, "it is empty")
        yield cursor


def find_form(source: Source) -> Form:
    found = _survey(source)
    if isinstance(found, str):
        return found, None
    lists = {entry.key: entry for entry in found if entry.opening == "[" and entry.length}
    rows = next((key for key in ("data", "rows") if key in lists and lists[key].of_lists), None)
    if rows and "columns" in lists:
        return "json-split", rows
    if form := _by_columns(found, source):
        return form, None
    return _by_keys(found, source)


def find_splits(source: Source) -> dict[str, str]:
    """The `rows_at` of each split, where one object holds several."""
    with open_cursor(source) as cursor:
        if cursor.peek() != "{":
            return {}
    found = _survey(source)
    return {} if isinstance(found, str) else _splits(found)


def _survey(source: Source) -> str | list[Entry]:
    """The form, or else the entries of the one object that the file is."""
    with open_cursor(source) as cursor:
        if cursor.peek() == "[":
            return "json-array" if source.format == "json-array" else _survey_array(cursor, source)
        if source.format == "jsonl":
            return "jsonl"
        if cursor.peek() != "{":
            raise cursor.syntax_error()
        entries = [_summarise(key, cursor) for key in islice(cursor.entries(), _MOST_ENTRIES)]
        if len(entries) == _MOST_ENTRIES:
            return "json-keyed"
        return "jsonl" if cursor.peek() else entries


def _survey_array(cursor: Cursor, source: Source) -> str:
    """The array is the table, unless it is the first of many, one to a line."""
    of_objects = False
    for _ in cursor.items():
        of_objects = isinstance(cursor.value(), dict)
        if source.format == "json" and cursor.position > limits.MIB:
            return "json-array"
    return "jsonl" if cursor.peek() or (source.format == "jsonl" and not of_objects) else "json-array"


def _summarise(key: str, cursor: Cursor) -> Entry:
    opening, length, numbered, of_objects, first = cursor.peek(), 0, True, True, list[str]()
    if opening not in ("[", "{"):
        cursor.value()
        return Entry(key, "")
    labels, start, of_lists = [], cursor.position, True
    for label in cursor.items() if opening == "[" else cursor.entries():
        value = cursor.value()
        if label is not None and length < _MOST_FIELDS:
            labels.append(label)
        first = first if length else _nested_keys(value)
        length += 1
        numbered = numbered and label is not None and label.isdecimal()
        of_objects = isinstance(value, dict) and of_objects
        of_lists = isinstance(value, list) and of_lists
    numbered, of_objects = numbered and opening == "{", of_objects and length > 0
    return Entry(key, opening, length, numbered, of_objects, first, labels, cursor.position - start, of_lists)


def _nested_keys(value: Any, levels: int = 3) -> list[str]:
    """The longest way down from an object through arrays of objects."""
    if not (isinstance(value, dict) and levels):
        return []
    ways = (
        [key, *_nested_keys(items[0], levels - 1)]
        for key, items in value.items()
        if isinstance(items, list) and items and isinstance(items[0], dict) and key not in _INSIDE_A_ROW
    )
    return max(ways, key=len, default=[])


def _have_one_shape(entries: list[Entry]) -> bool:
    return {e.opening for e in entries} in ({"["}, {"{"}) and len({e.length for e in entries}) == 1


def _by_columns(entries: list[Entry], source: Source) -> str | None:
    expected = set(map(fold, source.layout.columns))
    if not expected or not expected <= {fold(entry.key) for entry in entries}:
        return None
    return "json-columns" if _have_one_shape(entries) or all(entry.numbered for entry in entries) else "jsonl"


def _by_shape(entries: list[Entry]) -> Form:
    # Ids nearly always have a digit; the names of columns seldom all do.
    if all(map(_has_digit, entries)):
        return "json-keyed", None
    tables, alike = [entry.key for entry in entries if entry.is_table], _have_one_shape(entries)
    if len(tables) == 1 and len(entries) <= _MOST_BESIDE_ROWS and (len(entries) == 1 or not alike):
        return "json-array", tables[0]
    if all(entry.numbered for entry in entries) or (alike and entries[0].opening == "["):
        return "json-columns", None
    return "json-keyed", None


def _by_keys(entries: list[Entry], source: Source) -> Form:
    """The form that the shape suggests, unless the names of the keys suggest another."""
    if splits := _splits(entries):
        lines = ", ".join(f'rows_at = "{path}"' for path in splits.values())
        raise FormatError(f"{source.name} holds several splits. Give the recipe a table for each: {lines}.")
    form, wrapper = by_shape = _by_shape(entries)
    keys, tables = [entry.key for entry in entries], [entry for entry in entries if entry.is_table]
    # A few lists of records may be folds or years, and not the records of a few ids.
    is_few_lists = 0 < len(tables) == len(entries) <= _MOST_BESIDE_ROWS
    if sum(map(_has_digit, entries)) >= 0.8 * len(entries) and not is_few_lists:
        return by_shape
    if (
        len(keys) <= 6
        and 2 * len(_ERROR_KEYS.intersection(map(fold, keys))) >= len(keys)
        and not (wrapper in _WRAPPERS or (len(keys) > 1 and _have_one_shape(entries)))
    ):
        source.add_doubt("it looks like a server's error reply, and not like data", _ONE_RECORD, _KEYED)
        return "json-object", None
    is_record = any(_RECORD_KEYS.fullmatch(e.key) for e in entries if not e.opening)
    if wrapper in _WRAPPERS or (wrapper and not is_record and not source.is_one_of_many):
        if len(tables[0].nested) > 1:
            deep = ".".join([tables[0].key, *tables[0].nested])
            source.add_doubt("its records are nested", *_rows_at([deep, tables[0].key]))
        elif (
            wrapper not in _WRAPPERS
            and sum(not _METADATA_KEYS.fullmatch(key) for key in keys if key != wrapper) > 1
        ):
            source.add_note(
                "the one list in its JSON object is taken as the rows", *_rows_at([wrapper]), _ONE_RECORD
            )
        return by_shape
    if form == "json-columns" and len(tables) < len(entries):
        return by_shape
    if not tables and len({e.opening for e in entries}) == 1:
        if entries[0].opening == "{" and _could_be_columns(entries):
            source.add_doubt("its ids lie inside its names, as in an object of columns", _COLUMNS, _KEYED)
            return by_shape
        if len(keys) > _MOST_FIELDS or (entries[0].opening == "{" and _share_fields(entries)):
            return by_shape
    containers = sorted((e for e in entries if e.of_objects), key=lambda entry: -entry.length)
    paths = [".".join([e.rows_at, *e.nested]) for e in containers]
    choices = _rows_at(["*", *paths] if len(tables) == len(entries) else paths)
    if tables and (largest := max(tables, key=lambda entry: entry.size)).size > limits.LONGEST_ROW // 8:
        source.add_doubt("it is one JSON object, whose rows could be several things", *choices)
        return "json-array", largest.key  # any other reading may make a row that is past the limits
    if source.is_one_of_many or (is_record and not containers):
        if containers:
            source.add_note("each file is taken as one row", _ONE_RECORD, *choices[:1])
        return "json-object", None
    source.add_doubt(
        "it is one JSON object, whose rows could be several things", *choices, _ONE_RECORD, _KEYED
    )
    # Lists of records that are as long as each other by chance must not be zipped into rows.
    return ("json-keyed", None) if form == "json-columns" else by_shape


def _could_be_columns(entries: list[Entry]) -> bool:
    """As pandas writes a frame whose index is of ids such as `p1`."""
    labels = entries[0].labels
    return (
        len(labels) > 1
        and all(any(map(str.isdigit, label)) for label in labels)
        and all(entry.labels == labels for entry in entries)
    )


def _share_fields(entries: list[Entry]) -> bool:
    """Records do, and the sections of one record do not."""
    shared = Counter(label for entry in entries for label in entry.labels)
    return len(entries) == 1 or 2 * max(shared.values(), default=0) > len(entries)


def _has_digit(entry: Entry) -> bool:
    return any(map(str.isdigit, entry.key))


def _splits(entries: list[Entry]) -> dict[str, str]:
    containers = [entry for entry in entries if entry.opening == "[" or entry.of_objects]
    named = [e for e in containers if SPLIT.search(e.key) and re.fullmatch(r"[\w-]{1,30}", e.key, re.ASCII)]
    others = [e for e in containers if e not in named and (e.is_table or _have_one_shape(entries))]
    if len(named) < 2 or others or len(entries) > _MOST_BESIDE_ROWS:
        return {}
    return {entry.key: entry.rows_at for entry in named}


def _rows_at(paths: list[str]) -> list[tuple[str, str]]:
    safe = [path for path in paths if all(step == "*" or _is_field(step) for step in path.split("."))]
    lines = [(f'rows_at = "{path}"', "if the rows are there") for path in safe[:4]]
    return lines or ([('rows_at = "KEY"', "with the key of the list that holds the rows")] if paths else [])


def _is_field(key: str) -> bool:
    return bool(_FIELD.fullmatch(key)) and (key[0].islower() or key.lower() in _WRAPPERS)
