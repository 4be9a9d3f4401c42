"""Each column's type: the recipe's, the file's own, or else the narrowest that loses nothing."""

import json
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyarrow import compute

from datamgr.catalog.tables import Layout
from datamgr.errors import CheckFailedError, UsageError
from datamgr.formats.readers.batch_rows import python_values
from datamgr.formats.rows import MISSING, fold
from datamgr.tables.arrow.blocks import Block, Kind
from datamgr.tables.arrow.texts import TextColumn, take_texts, with_points, without
from datamgr.tables.arrow.values import Values, mixed_field, to_array
from datamgr.words import first_few

_TEXT = (pa.string(), pa.large_string())
_MOST_KEYS = 10_000
_NOT_OF_ANY_TYPE = (*MISSING, "None", ".", "")


def _without_markers(cells: Any, markers: Sequence[str]) -> Any:
    if isinstance(cells, list):
        return [
            None if isinstance(cell, str | int | float) and str(cell) in markers else cell for cell in cells
        ]
    return without(cells, markers) if cells.type in _TEXT or _is_number(cells.type) else cells


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


class _Python:
    def __init__(self, name: str, in_sheet: bool) -> None:
        self._name, self._in_sheet, self._values = name, in_sheet, Values()
        self._unmarked = Values()

    def take(self, cells: list[Any]) -> tuple[Any, Any]:
        # A sheet gives an empty cell as empty text, whatever its column holds.
        cells = [None if cell == "" else cell for cell in cells] if self._in_sheet else cells
        self._values.see(cells)
        if self._in_sheet:
            self._unmarked.see(present := [None if cell in MISSING else cell for cell in cells])
            if (field := self._unmarked.field(self._name)).type != pa.string():
                return field, to_array(present, field)
        field = self._values.field(self._name)
        return field, to_array(cells, field)


class _Typed:
    """The files of one table need not agree on a column's type."""

    def __init__(self, name: str) -> None:
        self._field = pa.field(name, pa.null())

    def take(self, cells: Any) -> tuple[Any, Any]:
        cells = pa.nulls(len(cells)) if isinstance(cells, list) else cells
        if not self._field.metadata:
            if cells.type == self._field.type:
                return self._field, cells
            both = [self._field, self._field.with_type(cells.type)]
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
            zoned = re.fullmatch(r"timestamp\[(\w+), *tz=(.+)]", type_name)
            self._field = pa.field(
                name, pa.timestamp(*zoned.groups()) if zoned else pa.type_for_alias(type_name)
            )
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
                cells = without(compute.utf8_trim_whitespace(cells), _NOT_OF_ANY_TYPE)
                if self._decimal == "," and _is_number(kind):
                    cells = with_points(cells)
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
        self._columns: dict[str, Any] = {}

    def batch(self, block: Block, rows_before: int) -> Any:
        for name in block.columns:
            if name not in self._columns:
                self._found.add(folded := fold(name))
                if self._wanted is None or folded in self._wanted:
                    self._columns[name] = self._column(name, block.kind)
        if block.kind == "values" and len(self._columns) > _MOST_KEYS:
            raise CheckFailedError(
                f"{self._label} has over {_MOST_KEYS:,} different keys, which is past the limit for columns. "
                "Name those that you need with `columns=`, or read it with `load`."
            )
        missing, taken, texts = self._layout.missing, {}, {}
        for name, column in self._columns.items():
            cells = _without_markers(block.cells(name), missing) if missing else block.cells(name)
            if isinstance(column, TextColumn):
                if name in block.quoted:
                    column.keep_as_text()
                texts[column] = pa.array(cells, pa.string()) if isinstance(cells, list) else cells
                continue
            try:
                taken[name] = column.take(cells)
            except _WrongType as wrong:
                raise CheckFailedError(
                    f"{self._label}: in row {rows_before + wrong.args[0] + 1:,}, {name} is not of the type "
                    f"{self._declared[fold(name)]}. Change it in the recipe's `types`, or leave it out there."
                ) from None
        taken |= take_texts(texts, rows_before)
        fields, arrays = ([taken[name][part] for name in self._columns] for part in (0, 1))
        if block.features:
            self._features.add(block.features)
        # Where files disagree on the names of labels, none is right for all.
        metadata = {b"huggingface": min(self._features)} if len(self._features) == 1 else None
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields, metadata))

    def warn_of_text(self) -> None:
        found = [(name, why) for name, one in self._columns.items() if (why := getattr(one, "why_text", ""))]
        if found:
            reasons = first_few([f"{name} ({why})" for name, why in found], 5)
            is_first = any(why.startswith("row 1 ") for _, why in found)
            units = " If row 1 gives units, set skip_rows = 1." if is_first else ""
            warnings.warn(
                f"{self._label}: mostly numbers, but kept as text: {reasons}. In the recipe's table, list in "
                f'`missing` what stands for no value, or set types = {{ "{found[0][0]}" = "string" }}.'
                + units,
                stacklevel=2,
            )

    def require_declared(self) -> None:
        if self._found and (absent := [name for name in self._types if fold(name) not in self._found]):
            raise UsageError(f"{self._label} has no column {absent[0]!r}, which the recipe's `types` names.")

    def _column(self, name: str, kind: Kind) -> Any:
        """Its `take` gives the field, widened for some cells if need be, and those cells as its type."""
        if declared := self._declared.get(fold(name)):
            return _Declared(name, declared, self._layout.decimal if kind == "text" else None)
        if kind == "text":
            return TextColumn(name, self._layout.decimal)
        return _Typed(name) if kind == "typed" else _Python(_storable(name), kind == "sheet")
