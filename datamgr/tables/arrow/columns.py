"""Each column's type: the recipe's, the file's own, or else the narrowest that loses nothing."""

import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from pyarrow import compute

from datamgr.catalog.tables import Layout
from datamgr.errors import CheckFailedError, UsageError
from datamgr.formats.readers.parquet_rows import python_values
from datamgr.formats.rows import MISSING, NUMBER, fold
from datamgr.tables.arrow.blocks import Block, Kind
from datamgr.tables.arrow.values import Values, mixed_field, plain_type, to_array
from datamgr.words import first_few

_SURE_DIGITS = 15  # a float gives back any number of no more digits than this
# An exponent needs a sign or a point before it: 1E5 is as likely to be a code.
_SCIENTIFIC = r"^-?[0-9](\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,3}$"
_MISSING = f"^({'|'.join(map(re.escape, MISSING))})$"
_TEXT = (pa.string(), pa.large_string())
_ZERO, _NINE, _MINUS, _POINT = b"09-."


class _Cells:
    """The cells that are not empty, as bytes. A regular expression for each would be slower than parsing."""

    def __init__(self, text: Any) -> None:
        _, offsets, data = text.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
        self.data = np.frombuffer(data or b"", np.uint8)
        self.used = self.data[bounds[0] : bounds[-1]]
        self.starts, self.ends = bounds[:-1], bounds[1:]
        filled = self.ends > self.starts
        self.or_null = text
        if not filled.all():
            self.starts, self.ends = self.starts[filled], self.ends[filled]
            present = pa.py_buffer(np.packbits(filled, bitorder="little"))
            self.or_null = pa.Array.from_buffers(
                pa.string(), len(text), [present, pa.py_buffer(bounds), data]
            )

    def decimals(self) -> Any:
        """How many digits follow each cell's point, or -1 where it has none."""
        points = np.flatnonzero(self.used == _POINT) + self.starts[0]
        if len(points) == len(self.starts):
            return self.ends - points - 1
        found = np.full(len(self.starts), -1)
        owners = np.searchsorted(self.ends, points, side="right")
        found[owners] = self.ends[owners] - points - 1
        return found


@dataclass
class Numbers:
    """What the cells so far allow. It only ever widens: from whole numbers, to floats, to text."""

    whole: bool = True
    text: bool = False
    filled: bool = False
    marked: bool = False  # some cell says that it is missing
    long_whole: bool = False  # a float could not hold it
    padded: bool = False  # as 1.10, which is not 1.1 unless every cell has as many decimals
    decimals: set[int] = field(default_factory=set)

    @property
    def type(self) -> Any:
        lossy = not self.whole and (self.long_whole or (self.padded and len(self.decimals) > 1))
        if self.text or lossy or not (self.filled or self.marked):
            return pa.string()
        return pa.int64() if self.whole and self.filled else pa.float64()

    def see(self, text: Any) -> Any:
        """Gives the cells as `type`, which they may have changed."""
        if self.text:
            return text
        cells = _Cells(text.fill_null("") if text.null_count else text)  # a null may keep its bytes
        if (filled := len(cells.starts)) and cells.used.max() > _NINE:
            cells = _Cells(compute.replace_substring_regex(cells.or_null, _MISSING, ""))
            self.marked |= len(cells.starts) < filled
        try:
            numbers = self._read(cells) if len(cells.starts) else cells.or_null
        except pa.ArrowInvalid:
            numbers = None
        self.text = numbers is None or (self.filled and self.type == pa.string())
        return text if self.type == pa.string() else numbers.cast(self.type)

    def _read(self, cells: _Cells) -> Any:
        self.filled = True
        if cells.used.max() <= _NINE:
            return self._read_plain(cells)
        # Refusing the first cell spares a column of prose the rest.
        cells.or_null.drop_null()[:1].cast(pa.float64())
        scientific = compute.match_substring_regex(cells.or_null, _SCIENTIFIC)
        plain = _Cells(cells.or_null.filter(compute.invert(scientific)))
        self.whole = False
        if len(plain.starts) and (plain.used.max() > _NINE or self._read_plain(plain) is None):
            return None
        return cells.or_null.cast(pa.float64()) if _exact(cells.or_null.filter(scientific)) else None

    def _read_plain(self, cells: _Cells) -> Any:
        data, ends = cells.data, cells.ends
        if cells.used.min() < _MINUS:
            return None
        negative = data.take(cells.starts) == _MINUS
        firsts = cells.starts + negative
        lengths = ends - firsts
        if not lengths.all():
            return None
        from_zero = firsts[(data.take(firsts) == _ZERO) & (lengths > 1)]
        if (data.take(from_zero + 1) != _POINT).any():
            return None
        long = lengths > _SURE_DIGITS
        if _POINT not in cells.used:
            self.decimals.add(-1)
            self.long_whole |= bool(long.any())
            self.whole &= not (data.take(firsts[negative]) == _ZERO).any()
            return cells.or_null.cast(pa.int64() if self.whole else pa.float64())

        self.whole = False
        numbers, decimals = cells.or_null.cast(pa.float64()), cells.decimals()
        self.decimals |= {int(decimals.min()), int(decimals.max())}
        self.padded |= bool(((data.take(ends - 1) == _ZERO) & (decimals > 1)).any())
        self.long_whole |= bool((long & (decimals < 0)).any())
        if not decimals.all() or (long.any() and not _exact(cells.or_null.drop_null().filter(long))):
            return None
        return numbers


def _without(cells: Any, markers: Sequence[str]) -> Any:
    if isinstance(cells, list):
        return [
            None if isinstance(cell, str | int | float) and str(cell) in markers else cell for cell in cells
        ]
    text = cells.cast(pa.string()) if _is_number(cells.type) else cells
    if text.type not in _TEXT:
        return cells
    return compute.if_else(compute.is_in(text, pa.array(markers, text.type)), None, cells)


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _with_points(text: Any) -> Any:
    """Swapped, so that the point of 1.234, which is then no decimal, spells no number."""
    return compute.replace_substring(compute.replace_substring(text, ".", "_"), ",", ".")


def _exact(text: Any) -> bool:
    """Whether each cell is the number that its float prints as."""
    printed = text.cast(pa.float64()).cast(pa.string())
    respelt = compute.not_equal(text, printed)
    pairs = zip(text.filter(respelt).to_pylist(), printed.filter(respelt).to_pylist(), strict=True)
    return all(Decimal(cell) == Decimal(number) for cell, number in pairs)


_MOST_KEYS = 10_000
_NOT_OF_ANY_TYPE = (*MISSING, "None", ".", "")
# Of a name in lower case, with _ between its words. A code is text even where this table's are all digits.
_CODE = re.compile(
    r"(^|_)(icd_?(9|10|11)_?(cm|pcs)?|(icd\d*|zip|post|etc)?code|(hcpcs|cpt|drug|drg|dgns|prcdr)_cd"
    r"|cpt4?|hcpcs|ndc|gsn|drg|zip)(_\d+)?$"
)
_DIAGNOSIS = re.compile(r"icd|dx|diag|cause|condition|disease|problem|morbid")
_DOTTED_CODE = r"^([0-9]{3}(\.[0-9]{1,2})?)?$"


class Column(Protocol):
    def take(self, cells: Any) -> tuple[Any, Any]:
        """The field, widened for these cells if need be, and the cells as its type."""


class _Text:
    def __init__(self, name: str, decimal: str | None) -> None:
        self._name, self._decimal, self._rows = name, decimal, 0
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower()
        self.numbers = Numbers(text=bool(_CODE.search(words)))
        self._may_be_dotted = bool(_DIAGNOSIS.search(words))
        self._had_numbers = False
        self.why_text = ""  # where it is mostly numbers

    def take(self, cells: Any) -> tuple[Any, Any]:
        array = pa.array(cells, pa.string()) if isinstance(cells, list) else cells
        if not self.numbers.text and not self._has_dotted_codes(array):
            spelt = _with_points(array) if self._decimal == "," else array
            numbers = self.numbers.see(spelt)
            if numbers.type != pa.string():
                array, self._had_numbers = numbers, self.numbers.filled
            elif self.numbers.text:
                self._explain(spelt)
            self._rows += len(array)
        return pa.field(self._name, array.type), array

    def _has_dotted_codes(self, text: Any) -> bool:
        """As ICD-9's 428.0, which is not 428."""
        if self._may_be_dotted:
            fits = compute.match_substring_regex(_without(text, MISSING), _DOTTED_CODE)
            self._may_be_dotted = not fits.false_count
            self.numbers.text = self._may_be_dotted and bool(compute.match_substring(text, ".").true_count)
        return self.numbers.text

    def _explain(self, text: Any) -> None:
        first = [cell for cell in text[:100].to_pylist() if cell and cell not in MISSING]
        if self._had_numbers or 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in first) > len(first):
            plain = compute.match_substring_regex(_without(text, (*MISSING, "")), f"^{NUMBER.pattern}$")
            if plain.false_count:
                row = self._rows + compute.index(plain, False).as_py() + 1
                self.why_text = f"row {row:,} has no plain number"
            elif self.numbers.padded:
                self.why_text = "a float would drop its last zeros, unless `types` says float64"


class _Python:
    def __init__(self, name: str, in_sheet: bool) -> None:
        self._name, self._in_sheet, self._values = name, in_sheet, Values()
        self._unmarked = Values()

    def take(self, cells: list[Any]) -> tuple[Any, Any]:
        # A sheet gives an empty cell as empty text, whatever its column holds.
        filled = [None if cell == "" else cell for cell in cells] if self._in_sheet else cells
        self._values.see(filled)
        if self._in_sheet:
            self._unmarked.see(present := [None if cell in MISSING else cell for cell in filled])
            if _is_number((field := self._unmarked.field(self._name)).type):
                return field, to_array(present, field)
        field = self._values.field(self._name)
        return field, to_array(cells if field.type == pa.string() else filled, field)


class _Typed:
    """The files of one table need not agree on a column's type."""

    def __init__(self, name: str) -> None:
        self._field = pa.field(name, pa.null())

    def take(self, cells: Any) -> tuple[Any, Any]:
        cells = pa.nulls(len(cells)) if isinstance(cells, list) else cells
        if not self._field.metadata:
            both = [self._field, self._field.with_type(plain_type(cells.type))]
            try:
                schemas = [pa.schema([field]) for field in both]
                self._field = pa.unify_schemas(schemas, promote_options="permissive")[0]
                return self._field, cells.cast(self._field.type)
            except pa.ArrowException:
                self._field = mixed_field(self._field.name)
        return self._field, to_array(python_values(cells), self._field)


class _WrongType(Exception):
    """Its argument is the cell's position. Arrow's own message would quote the cell."""


class _Declared:
    def __init__(self, name: str, type_name: str, decimal: str | None) -> None:
        self._decimal = decimal
        try:
            self._field = pa.field(name, pa.type_for_alias(type_name))
        except ValueError:
            raise UsageError(
                f"`types` gives the column {name} the type {type_name!r}, which Arrow does not have. "
                "Use a name such as string, int64, float64, bool, date32 or timestamp[s]."
            ) from None

    def take(self, cells: Any) -> tuple[Any, Any]:
        if isinstance(cells, list):
            cells = pa.array(list(map(_as_text, cells)), pa.string())
        if (array := self._cast(cells)) is not None:
            return self._field, array
        low, high = 0, len(cells)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self._cast(cells[low:middle]) is None else (middle, high)
        raise _WrongType(low)

    def _cast(self, cells: Any) -> Any:
        kind = self._field.type
        try:
            if cells.type in _TEXT and kind not in (*_TEXT, pa.binary()):
                cells = _without(compute.utf8_trim_whitespace(cells), _NOT_OF_ANY_TYPE)
                if self._decimal == "," and _is_number(kind):
                    cells = _with_points(cells)
                if pa.types.is_integer(kind):  # pandas writes 7.0 in a column that has gaps
                    cells = compute.replace_substring_regex(cells, r"\.0+$", "")
            return cells.cast(kind)
        except pa.ArrowException:
            return None


def _as_text(value: Any) -> str | None:
    if isinstance(value, dict | list | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else _storable(str(value))


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


class Columns:
    """Turns blocks into batches. A later one may have wider types than an earlier, or more columns."""

    def __init__(
        self, label: str, types: Mapping[str, str], wanted: Sequence[str] | None, layout: Layout
    ) -> None:
        self._label, self._types, self._layout = label, types, layout
        self._features: set[bytes] = set()
        self._declared = {fold(name): kind for name, kind in types.items()}
        self._wanted = None if wanted is None else set(map(fold, wanted))
        self._found: set[str] = set()
        self._columns: dict[str, Column] = {}

    def batch(self, block: Block, rows_before: int) -> Any:
        for name in block.columns:
            self._found.add(fold(name))
            if name not in self._columns and (self._wanted is None or fold(name) in self._wanted):
                self._columns[name] = self._column(name, block.kind)
        if block.kind == "values" and len(self._columns) > _MOST_KEYS:
            raise CheckFailedError(
                f"{self._label} has over {_MOST_KEYS:,} different keys, which is past the limit for columns. "
                "Name those that you need with `columns=`, or read it with `load`."
            )
        fields, arrays = [], []
        for name, column in self._columns.items():
            try:
                cells, missing = block.cells(name), self._layout.missing
                if name in block.quoted and isinstance(column, _Text) and not self._layout.decimal:
                    column.numbers.text = True
                field, array = column.take(_without(cells, missing) if missing else cells)
            except _WrongType as wrong:
                raise CheckFailedError(
                    f"{self._label}: in row {rows_before + wrong.args[0] + 1:,}, {name} is not of the type "
                    f"{self._declared[fold(name)]}. Change it in the recipe's `types`, or leave it out there."
                ) from None
            fields.append(field)
            arrays.append(array)
        if block.features:
            self._features.add(block.features)
        # Where files disagree on the names of labels, none is right for all.
        metadata = {b"huggingface": min(self._features)} if len(self._features) == 1 else None
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields, metadata))

    def warn_of_text(self) -> None:
        found = [
            (n, one.why_text) for n, one in self._columns.items() if isinstance(one, _Text) and one.why_text
        ]
        if found:
            reasons = first_few([f"{name} ({why})" for name, why in found], 5)
            warnings.warn(
                f"{self._label}: mostly numbers, but kept as text: {reasons}. In the recipe's table, list in "
                f'`missing` what stands for no value, or set types = {{ "{found[0][0]}" = "string" }}.',
                stacklevel=2,
            )

    def require_declared(self) -> None:
        if self._found and (absent := [name for name in self._types if fold(name) not in self._found]):
            raise UsageError(f"{self._label} has no column {absent[0]!r}, which the recipe's `types` names.")

    def _column(self, name: str, kind: Kind) -> Column:
        if declared := self._declared.get(fold(name)):
            return _Declared(name, declared, self._layout.decimal if kind == "text" else None)
        if kind == "text":
            return _Text(name, self._layout.decimal)
        return _Typed(name) if kind == "typed" else _Python(_storable(name), kind == "sheet")
