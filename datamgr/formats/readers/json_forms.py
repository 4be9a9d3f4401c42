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

_SURVEYED = 1000  # an object with more members than this is keyed by id
_MOST_BESIDE_ROWS = 20
_MOST_FIELDS = 50
# Any other key may be a person's name or number, and is never put in a message.
_FIELD = re.compile(r"[A-Za-z][a-z]*(?:[_-][a-z]+|[A-Z][a-z]+){0,5}")
_WRAPPERS = {
    *("data", "rows", "records", "items", "results", "entries", "entry", "questions", "examples"),
    *("instances", "samples", "documents", "cases", "value"),
}
_OF_A_RECORD = re.compile(r"(.*[_-])?u?id|question|answer|text|label|prompt|input", re.IGNORECASE)
_OF_A_FILE = re.compile(
    r".*(version|name|title|description|licen[cs]e|date|created|count|total|source|url|split|language)",
    re.IGNORECASE,
)
_OF_AN_ERROR = {"error", "errors", "message", "detail", "status", "statuscode", "code", "msg", "reason"}
_INSIDE_A_ROW = ("answers", "options", "choices", "plausible_answers")
_ONE_RECORD = ('format = "json-object"', "if the whole file is one row")
_COLUMNS = ('format = "json-columns"', "if each key is a column's name")
_KEYED = ('format = "json-keyed"', "if each key is a row's id")

Form = tuple[str, str | None]  # and the key of the array that holds the rows, if there is one


class Member(NamedTuple):
    key: str
    opening: str
    length: int = 0
    numbered: bool = False  # an object whose keys are all row numbers
    of_objects: bool = False
    nested: Sequence[str] = ()  # see `_outline`, of its first value
    labels: Sequence[str] = ()  # an object's first keys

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
    if form := _by_columns(found, source):
        return form, None
    return _weigh(found, source)


def find_splits(source: Source) -> dict[str, str]:
    """The `rows_at` of each split, where one object holds several."""
    with open_cursor(source) as cursor:
        if cursor.peek() != "{":
            return {}
    found = _survey(source)
    return {} if isinstance(found, str) else _splits(found)


def _survey(source: Source) -> str | list[Member]:
    """The form, or else the members of the one object that the file is."""
    with open_cursor(source) as cursor:
        if cursor.peek() == "[":
            return "json-array" if source.format == "json-array" else _survey_array(cursor, source)
        if source.format == "jsonl":
            return "jsonl"
        if cursor.peek() != "{":
            raise cursor.fault()
        members = [_summarise(key, cursor) for key in islice(cursor.keys(), _SURVEYED)]
        if len(members) == _SURVEYED:
            return "json-keyed"
        return "jsonl" if cursor.peek() else members


def _survey_array(cursor: Cursor, source: Source) -> str:
    """The array is the table, unless it is the first of many, one to a line."""
    of_objects = False
    for _ in cursor.items():
        of_objects = isinstance(cursor.value(), dict)
        if source.format == "json" and cursor.position > limits.MIB:
            return "json-array"
    return "jsonl" if cursor.peek() or (source.format == "jsonl" and not of_objects) else "json-array"


def _summarise(key: str, cursor: Cursor) -> Member:
    opening, length, numbered, of_objects, first = cursor.peek(), 0, True, True, list[str]()
    if opening not in ("[", "{"):
        cursor.value()
        return Member(key, "")
    labels = []
    for label in cursor.items() if opening == "[" else cursor.keys():
        value = cursor.value()
        if label is not None and length < _MOST_FIELDS:
            labels.append(label)
        first = first if length else _outline(value)
        length += 1
        numbered = numbered and label is not None and label.isdecimal()
        of_objects = isinstance(value, dict) and of_objects
    return Member(key, opening, length, numbered and opening == "{", of_objects and length > 0, first, labels)


def _outline(value: Any, levels: int = 3) -> list[str]:
    """The longest way down from an object through arrays of objects."""
    inner = value.items() if isinstance(value, dict) and levels else ()
    ways = (
        [key, *_outline(items[0], levels - 1)]
        for key, items in inner
        if isinstance(items, list) and items and isinstance(items[0], dict) and key not in _INSIDE_A_ROW
    )
    return max(ways, key=len, default=[])


def _are_alike(members: list[Member]) -> bool:
    return {m.opening for m in members} in ({"["}, {"{"}) and len({m.length for m in members}) == 1


def _by_columns(members: list[Member], source: Source) -> str | None:
    expected = set(map(fold, source.layout.columns))
    if not expected or not expected <= {fold(member.key) for member in members}:
        return None
    return "json-columns" if _are_alike(members) or all(member.numbered for member in members) else "jsonl"


def _by_shape(members: list[Member]) -> Form:
    # Ids nearly always have a digit; the names of columns seldom all do.
    if all(map(_has_digit, members)):
        return "json-keyed", None
    tables, alike = [member.key for member in members if member.is_table], _are_alike(members)
    if len(tables) == 1 and len(members) <= _MOST_BESIDE_ROWS and (len(members) == 1 or not alike):
        return "json-array", tables[0]
    if all(member.numbered for member in members) or (alike and members[0].opening == "["):
        return "json-columns", None
    return "json-keyed", None


def _weigh(members: list[Member], source: Source) -> Form:
    """The shape's reading, unless the keys speak for another."""
    if splits := _splits(members):
        lines = ", ".join(f'rows_at = "{path}"' for path in splits.values())
        raise FormatError(f"{source.name} holds several splits. Give the recipe a table for each: {lines}.")
    form, wrapper = shaped = _by_shape(members)
    keys, tables = [member.key for member in members], [member for member in members if member.is_table]
    # A few lists of records may be folds or years, and not the records of a few ids.
    is_few_lists = 0 < len(tables) == len(members) <= _MOST_BESIDE_ROWS
    if sum(map(_has_digit, members)) >= 0.8 * len(members) and not is_few_lists:
        return shaped
    if (
        len(keys) <= 6
        and 2 * len(_OF_AN_ERROR.intersection(map(fold, keys))) >= len(keys)
        and not (wrapper in _WRAPPERS or (len(keys) > 1 and _are_alike(members)))
    ):
        source.doubt("it looks like a server's error reply, and not like data", _ONE_RECORD, _KEYED)
        return "json-object", None
    is_record = any(_OF_A_RECORD.fullmatch(m.key) for m in members if not m.opening)
    if wrapper in _WRAPPERS or (wrapper and not is_record and not source.among_many):
        if len(tables[0].nested) > 1:
            deep = ".".join([tables[0].key, *tables[0].nested])
            source.doubt("its records are nested", *_rows_at([deep, tables[0].key]))
        elif (
            wrapper not in _WRAPPERS
            and sum(not _OF_A_FILE.fullmatch(key) for key in keys if key != wrapper) > 1
        ):
            source.remark(
                "the one list in its JSON object is taken as the rows", *_rows_at([wrapper]), _ONE_RECORD
            )
        return shaped
    if form == "json-columns" and len(tables) < len(members):
        return shaped
    if not tables and len({m.opening for m in members}) == 1:
        if members[0].opening == "{" and _could_be_columns(members):
            source.doubt("its ids lie inside its names, as in an object of columns", _COLUMNS, _KEYED)
            return shaped
        if len(keys) > _MOST_FIELDS or (members[0].opening == "{" and _share_fields(members)):
            return shaped
    holders = sorted((m for m in members if m.of_objects), key=lambda member: -member.length)
    paths = [".".join([m.key, *["*"] * (m.opening == "{"), *m.nested]) for m in holders]
    choices = _rows_at(["*"] * (len(tables) == len(members)) + paths)
    if source.among_many or (is_record and not holders):
        if holders:
            source.remark("each file is taken as one row", _ONE_RECORD, *choices[:1])
        return "json-object", None
    source.doubt("it is one JSON object, whose rows could be several things", *choices, _ONE_RECORD, _KEYED)
    # Lists of records that are as long as each other by chance must not be zipped into rows.
    return ("json-keyed", None) if form == "json-columns" else shaped


def _could_be_columns(members: list[Member]) -> bool:
    """As pandas writes a frame whose index is of ids such as `p1`."""
    labels = members[0].labels
    return (
        len(labels) > 1
        and all(any(map(str.isdigit, label)) for label in labels)
        and all(member.labels == labels for member in members)
    )


def _share_fields(members: list[Member]) -> bool:
    """Records do, and the sections of one record do not."""
    shared = Counter(label for member in members for label in member.labels)
    return len(members) == 1 or 2 * max(shared.values(), default=0) > len(members)


def _has_digit(member: Member) -> bool:
    return any(map(str.isdigit, member.key))


def _splits(members: list[Member]) -> dict[str, str]:
    holders = [member for member in members if member.opening == "[" or member.of_objects]
    named = [m for m in holders if SPLIT.search(m.key) and re.fullmatch(r"[\w-]{1,30}", m.key, re.ASCII)]
    others = [m for m in holders if m not in named and (m.is_table or _are_alike(members))]
    if len(named) < 2 or others or len(members) > _MOST_BESIDE_ROWS:
        return {}
    return {member.key: member.key + ".*" * (member.opening == "{") for member in named}


def _rows_at(paths: list[str]) -> list[tuple[str, str]]:
    safe = [path for path in paths if all(step == "*" or _is_field(step) for step in path.split("."))]
    lines = [(f'rows_at = "{path}"', "if the rows are there") for path in safe[:4]]
    return lines or ([('rows_at = "KEY"', "with the key of the list that holds the rows")] if paths else [])


def _is_field(key: str) -> bool:
    return bool(_FIELD.fullmatch(key)) and (key[0].islower() or key.lower() in _WRAPPERS)
