"""The type of a CSV column: numbers or truth values where nothing is lost, or else text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyarrow import compute

from datamgr.formats.rows import MISSING, NUMBER
from datamgr.tables.arrow import numbers

_TEXT, _NO_VALUE = pa.string(), (*MISSING, "")
_TRUTHS = ("True", "False", "TRUE", "FALSE", "true", "false")
_LIKE_NUMBER = re.compile(r"-?([0-9.]|[Ii]nf)")
_SPELT_NUMBER = re.compile(r"-?[0-9]+([., '\xa0\u202f][0-9]{3})*([.,][0-9]+)?")  # as in any country
# Of a name in lower case, with _ between its words. A code is text even where this table's are all digits.
_CODE = re.compile(
    r"(^|_)(icd_?(9|10|11)_?(cm|pcs)?|(icd\d*|zip|post|etc)?code|(hcpcs|cpt|drug|drg|dgns|prcdr)_cd"
    r"|cpt4?|hcpcs|ndc|gsn|drg|zip)(_\d+)?$"
)
_DIAGNOSIS = re.compile(r"icd|dsm|dx|diag|cause|condition|disease|problem|morbid")
_MEASURE = re.compile(
    r"cost|price|charge|amount|pa(id|ym)|total|weight|dos(e|age)|volume|count|score|level"
    r"|(^|_)(fees?|usd|eur|gbp|[mk]?g|[md]?l|lbs?|[cm]m|ms|mmhg|[mu]mol)(_|$)"
)
_DOTTED_CODE = r"^[0-9]{3}(\.[0-9]{1,2})?$"


def without(cells: Any, markers: Sequence[str]) -> Any:
    """With a null for each cell that is spelt as one of the markers."""
    return compute.if_else(compute.is_in(cells.cast(_TEXT), pa.array(markers, _TEXT)), None, cells)


def with_points(text: Any) -> Any:
    """Swapped, so that the point of 1.234, which is then no decimal, spells no number."""
    return compute.replace_substring(compute.replace_substring(text, ".", "_"), ",", ".")


class TextColumn:
    """Its first value says what it may be. It only ever widens from there, in the end to text."""

    def __init__(self, name: str, decimal: str | None) -> None:
        self.name, self._has_commas = name, decimal == ","
        self._words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower()
        self._may_be_dotted = bool(_DIAGNOSIS.search(self._words))
        self._facts: int | None = None if _CODE.search(self._words) else 0  # while it may be numbers
        self._may_be_truths = False
        self._is_new = self._facts is not None
        self.why_text = ""  # where it is mostly numbers

    def keep_as_text(self) -> None:
        self._facts, self._may_be_truths, self._is_new = None, False, False

    def as_numbers(self, text: Any, rows_before: int) -> Any:
        """The cells with decimal points, or None once they cannot be numbers."""
        if self._is_new:
            self._begin(text, rows_before)
        if self._facts is not None and self._may_be_dotted:  # as ICD-9's 428.0, which is not 428
            fits = compute.match_substring_regex(without(text, _NO_VALUE), _DOTTED_CODE)
            self._may_be_dotted = not fits.false_count
            if self._may_be_dotted and compute.match_substring(text, ".").true_count:
                self.keep_as_text()
        if self._facts is None:
            return None
        return with_points(text) if self._has_commas else text

    def take_numbers(self, text: Any, facts: int, rows_before: int) -> Any:
        """None where they turn out to be text."""
        before = self._facts or 0
        self._facts = before | facts
        cells = without(text, _NO_VALUE) if facts & (numbers.MARKED | numbers.EMPTY) else text
        if not self._facts & numbers.FILLED and not facts & numbers.TEXT:
            return cells.cast(pa.float64()) if self._facts & numbers.ONLY_GAPS == numbers.MARKED else None
        if (found := numbers.cast(cells, self._facts)) is None:
            self._explain(text, rows_before, had_numbers=bool(before & numbers.FILLED))
            self.keep_as_text()
        return found

    def take_others(self, text: Any) -> Any:
        if self._may_be_truths:
            cells = without(text, _NO_VALUE)
            if without(cells, _TRUTHS).null_count == len(cells):  # Arrow would take 0 and 1 too
                return cells.cast(pa.bool_())
        self._may_be_truths = False
        return text

    def _begin(self, text: Any, rows_before: int) -> None:
        values = text if len(text) and text[0].as_py() not in (None, *_NO_VALUE) else _values_of(text)
        if not len(values):
            return
        first = values[0].as_py()
        self._is_new = False
        if first in _TRUTHS:
            self._may_be_truths = True
        elif (
            first[3:4] == "."
            and not _MEASURE.search(self._words)
            and _look_like_codes(set(_values_of(values)[:1000].to_pylist()))
        ):
            self.why_text = "it looks like ICD-9 codes, unless `types` says float64"
        elif self._has_commas or _LIKE_NUMBER.match(first):
            return
        else:
            self._explain(text, rows_before, had_numbers=False)
        self._facts = None

    def _explain(self, text: Any, rows_before: int, had_numbers: bool) -> None:
        first = [cell for cell in text[:100].to_pylist() if cell and cell not in MISSING]
        if had_numbers or 2 * sum(bool(_SPELT_NUMBER.fullmatch(cell)) for cell in first) > len(first):
            plain = compute.match_substring_regex(without(text, _NO_VALUE), f"^{NUMBER.pattern}$")
            if plain.false_count:
                row = rows_before + compute.index(plain, False).as_py() + 1
                self.why_text = f"row {row:,} has no plain number"
            elif (self._facts or 0) & numbers.PADDED and not (self._facts or 0) & numbers.TEXT:
                self.why_text = "a float would drop its last zeros, unless `types` says float64"


def take_texts(columns: Mapping[TextColumn, Any], rows_before: int) -> dict[str, tuple[Any, Any]]:
    """Each one's field, and its cells as that type."""
    spelt = {
        one: cells
        for one, text in columns.items()
        if (cells := one.as_numbers(text, rows_before)) is not None
    }
    facts = dict(zip(spelt, numbers.facts_of(list(spelt.values())), strict=True))
    taken = {}
    for column, text in columns.items():
        cells = column.take_numbers(spelt[column], facts[column], rows_before) if column in spelt else None
        cells = column.take_others(text) if cells is None else cells
        taken[column.name] = pa.field(column.name, cells.type), cells
    return taken


def _values_of(text: Any) -> Any:
    return without(text, _NO_VALUE).drop_null()


def _look_like_codes(values: set[str]) -> bool:
    """Whether a float would spoil what are likely ICD-9 codes, such as 296.20, whatever the column's name.

    They all have three digits before the point, and span chapters. Their fifth digit is mostly 0 to 3, where
    a measurement's last digit is any alike, or always 0 if it was padded.
    """
    if not all(re.match(_DOTTED_CODE, value) for value in values):
        return False
    fifths = [value[5] for value in values if len(value) == 6]
    is_spread = float(max(values)) - float(min(values)) > 100
    is_skewed = 4 * sum(digit <= "3" for digit in fifths) >= 3 * len(fifths)
    return is_spread and is_skewed and "0" in fifths and len(set(fifths)) > 1
