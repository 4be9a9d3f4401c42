"""Comparing two copies of a table. As in the JSON, the first is called `official` and the second `mirror`."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Context, Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from datamgr import formats
from datamgr.builders.questions import read_options
from datamgr.catalog.tables import Layout, MirrorTable, Table
from datamgr.errors import CheckFailedError
from datamgr.formats.known import format_of
from datamgr.formats.rows import Row, fold, has_value
from datamgr.progress import Progress
from datamgr.tables.compare.result import MIRROR, Sides, TableDiff
from datamgr.tables.counting import measure
from datamgr.words import counted

# With no leading zero: 007 is a code, and a mirror that has 7 has damaged it.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,399})(\.[0-9]{1,400})?([eE][+-]?[0-9]{1,3})?")
_EXACT = Context(prec=1000)


def as_text(value: Any) -> str:
    """Text against text is compared as it stands: the code 250.10 is not 250.1."""
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value.strip())
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if not has_value(value):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | Decimal):
        return _number(str(value))
    if isinstance(value, dict):
        # Parquet gives every row every key, with nothing in those that it lacked.
        filled = {str(key): as_text(item) for key, item in value.items() if has_value(item)}
        return _joined("{", [text for pair in sorted(filled.items()) for text in pair])
    if isinstance(value, list | tuple):
        return _joined("[", [as_text(item) for item in value])
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else str(value)


def as_value(value: Any) -> str:
    """For a column that one copy keeps as numbers, booleans or lists, and the other may keep as text."""
    text = as_text(value)
    if not isinstance(value, str):
        return text
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return as_text(json.loads(text))
    return text.lower() if text.lower() in ("true", "false") else _number(text)


def as_options(value: Any) -> str:
    options = read_options(value)
    return as_text(value if options is None else options)


def _number(text: str) -> str:
    return f"{_EXACT.normalize(Decimal(text)):f}" if _NUMBER.fullmatch(text) else text


def _joined(kind: str, parts: list[str]) -> str:
    """Lengths in place of escapes, which would double at each level of nesting."""
    return kind + "".join(f"{len(part)}:{part}" for part in parts)


_STRIDE = 2000
_OF_BOTH = "The counts are of the columns that both have."


@dataclass
class TableCopy:
    """One table of one copy. It has several parts where it was cut into shards."""

    name: str
    stem: str  # its path with no ending or shard number, and its sheet or member
    files: Mapping[str, Path]
    parts: list[tuple[str, Layout]] = field(default_factory=list)
    declared: Table | None = None
    problem: str | None = None
    absent: bool = False  # declared, and not among the copy's files


class _Columns(NamedTuple):
    """By folded name. A column's name is shown only if a recipe has it: a first row may be no header."""

    spellings: dict[str, list[str]]
    typed: set[str]  # those that hold something other than text
    rows: int


class _Field(NamedTuple):
    official: str
    mirror: str
    normalize: Callable[[Any], str]


def compare(
    name: str, official: TableCopy | None, mirror: TableCopy | None, progress: Progress, sides: Sides = MIRROR
) -> TableDiff:
    for table, whose in zip((official, mirror), sides, strict=True):
        if table and table.problem:
            return TableDiff(name=name, compared=False, problem=f"In {whose}, {table.problem}")
    try:
        return _compare(name, official, mirror, progress, sides)
    except CheckFailedError as error:
        return TableDiff(name=name, compared=False, problem=str(error))
    finally:
        progress.finish(f"Comparing {name}")


def _compare(
    name: str, official: TableCopy | None, mirror: TableCopy | None, progress: Progress, sides: Sides
) -> TableDiff:
    from datamgr.tables.compare.matching import match

    nothing = TableCopy(name, name, {})
    first, second = official or nothing, mirror or nothing
    ours, theirs = _columns(first, progress, sides.first), _columns(second, progress, sides.second)
    progress.start(task := f"Comparing {name}", ours.rows + theirs.rows, unit="items")
    declared, mapping = first.declared, None
    # Where both came from a mirror, their columns need no mapping.
    if isinstance(second.declared, MirrorTable) and not isinstance(declared, MirrorTable):
        mapping = second.declared
    fields = _fields(mapping, ours, theirs)
    keys = [one.official for one in fields]
    our_cells = [(ours.spellings.get(one.official, []), one.normalize) for one in fields]
    their_cells = [(theirs.spellings.get(one.mirror, []), one.normalize) for one in fields]
    identifier = fold(declared.id_columns[0] if declared and declared.id_columns else "id")
    found = match(
        name,
        lambda: _records(first, our_cells, progress, task),
        lambda: _records(second, their_cells, progress, task),
        keys.index(identifier) if identifier in keys else None,
    )
    notes, problem = [], None
    if lacking := [key for key in ours.spellings if key not in keys]:
        which = counted(len(lacking), "official column" if sides == MIRROR else "column")
        if declared and (known := [column for column in declared.columns if fold(column) in lacking]):
            which += f" ({', '.join(known)})"
        if mapping and mapping.fields:
            notes.append(f"The recipe's mapping leaves out {which}.")
        else:
            problem = f"{_capitalized(sides.second)} lacks {which}. {_OF_BOTH}"
    if extra := theirs.spellings.keys() - {one.mirror for one in fields}:
        if sides == MIRROR or mapping:
            notes.append(f"Not compared: {counted(len(extra), 'column')} that only {sides.second} has.")
        else:
            adds = f"{_capitalized(sides.second)} adds {counted(len(extra), 'column')}."
            problem = f"{adds} {problem or _OF_BOTH}"
    if official is None or mirror is None:
        problem = f"Only {sides.first if official else sides.second} has this table."
    return found.model_copy(update={"problem": problem, "notes": notes})


def _capitalized(side: str) -> str:
    return side.replace("the ", "The ", 1)


def _columns(table: TableCopy, progress: Progress, whose: str) -> _Columns:
    names: dict[str, None] = {}
    typed, rows = set(), 0
    for path, layout in table.parts:
        file = table.files[path]
        try:
            # Counting first also refuses a table that is past a limit.
            shape = measure(file, layout, name=path, progress=progress)
            names |= dict.fromkeys(shape.columns)
            rows += shape.rows
            if (layout.format or format_of(layout.member or path)) in ("csv", "tsv"):
                typed |= _written_as_floats(formats.read_rows(file, layout, name=path), shape.columns)
            else:
                for row in formats.read_rows(file, layout, name=path):
                    progress.raise_if_cancelled()
                    typed.update([k for k, v in row.items() if v is not None and type(v) is not str])
        except formats.FormatError as error:
            raise error.amend(f"In {whose}, ") from None
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(fold(name), []).append(name)
    return _Columns(spellings, set(map(fold, typed)), rows)


def _written_as_floats(rows: Iterator[Row], columns: list[str]) -> set[str]:
    """The columns whose every value ends in .0, as pandas writes whole numbers that have a gap among them."""
    possible, seen = set(columns), set()
    for row in islice(rows, _STRIDE):
        filled = {name for name in possible if row.get(name)}
        possible -= {name for name in filled if not row[name].endswith(".0")}
        seen |= filled
    return possible & seen


def _fields(mapping: MirrorTable | None, ours: _Columns, theirs: _Columns) -> list[_Field]:
    if mapping and mapping.fields:
        sides = (("official copy", ours, mapping.fields), ("mirror", theirs, mapping.fields.values()))
        for whose, columns, wanted in sides:
            if columns.rows and (absent := [name for name in wanted if fold(name) not in columns.spellings]):
                raise CheckFailedError(
                    f"The {whose} has no column {', '.join(absent)}, which the recipe maps."
                )
        pairs = [(fold(one), fold(other)) for one, other in mapping.fields.items()]
    elif ours.rows and theirs.rows:
        pairs = [(key, key) for key in ours.spellings if key in theirs.spellings]
        if not pairs:
            raise CheckFailedError(
                "No column has the same name in both. Map them with `fields` in the recipe."
            )
    else:
        pairs = [(key, key) for key in {**ours.spellings, **theirs.spellings}]
    options = set(map(fold, mapping.option_fields)) if mapping else set()
    fields = []
    for one, other in pairs:
        normalize = as_value if one in ours.typed or other in theirs.typed else as_text
        fields.append(_Field(one, other, as_options if one in options else normalize))
    return fields


def _records(
    table: TableCopy, columns: Sequence[tuple[list[str], Callable[[Any], str]]], progress: Progress, task: str
) -> Iterator[tuple[int, list[str]]]:
    # Two columns whose names fold alike are compared as one cell, so that neither hides the other.
    readers = [
        (names[0], normalize) if len(names) == 1 else (None, _together(names, normalize))
        for names, normalize in columns
    ]
    number = 0
    for path, layout in table.parts:
        for row in formats.read_records(table.files[path], layout, name=path):
            number += 1
            if number % _STRIDE == 0:
                progress.raise_if_cancelled()
                progress.advance(task, _STRIDE)
            cells = [normalize(row if k is None else row.get(k)) for k, normalize in readers] if row else []
            yield number, cells


def _together(names: list[str], normalize: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda row: "\0".join(normalize(row[name]) for name in sorted(names) if name in row).rstrip("\0")
