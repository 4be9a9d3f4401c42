"""What every format agrees on: a row, a blank one, and when two column names are the same."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

Row = dict[str, Any]

# The word for a split, within a key or a name.
SPLIT = re.compile(
    r"(?<![a-z])(train(ing)?|dev(el(opment)?)?|val(id(at(e|ion))?)?|test(ing)?|eval(uation)?)(?![a-z])",
    re.IGNORECASE,
)
NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# Null among numbers, as R, pandas, SQL and Excel write it. Among words, they are words.
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
_SPACING = re.compile(r"[\s_\ufeff]+")


class Shape(NamedTuple):
    rows: int
    blank_rows: int
    columns: list[str]


def has_value(value: object) -> bool:
    if isinstance(value, str):
        return value != "" and not value.isspace()
    if isinstance(value, dict):
        return any(map(has_value, value.values()))
    if isinstance(value, list):
        return any(map(has_value, value))
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def fold(column: str) -> str:
    return _SPACING.sub("", column).casefold()


def respell(found: Iterable[str], expected: Iterable[str]) -> list[str]:
    """Give the expected spelling to each name that differs from it in case or spacing alone."""
    names = list(found)
    present, wanted = set(names), dict.fromkeys(expected)
    absent = {fold(column): column for column in wanted if column not in present}
    if not absent:
        return names
    return [name if name in wanted else absent.pop(fold(name), name) for name in names]


def unique(names: list[str]) -> list[str]:
    """A repeated name gets its position, so that no cell hides another."""
    taken, seen = set(names), set()
    result = []
    for position, name in enumerate(names, 1):
        if name in seen:
            while name in taken:
                name = f"{name}_{position}"
            taken.add(name)
        seen.add(name)
        result.append(name)
    return result
