"""The object that `datamgr.table` gives."""

import operator
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any, SupportsIndex, overload

import pyarrow as pa

from datamgr.cached import cached_property
from datamgr.errors import CheckFailedError, UsageError
from datamgr.formats.readers.batch_rows import python_values
from datamgr.formats.rows import Row, fold
from datamgr.tables.arrow.copies import ArrowCopy
from datamgr.tables.arrow.values import restorer

_ROWS_AT_ONCE = 4096
_BYTES_AT_ONCE = 64 * 2**20
_TICK = 0.011  # seconds
_MOST_APART = 100  # columns, past which pandas warns that a frame is fragmented


class Table:
    """Rows by number, from a memory-mapped copy. A pickle holds where that lies, and no rows."""

    def __init__(self, label: str, copy: ArrowCopy, columns: Sequence[str] | None = None) -> None:
        self._label, self._copy, self._index = label, copy, copy.index
        self._batches: dict[int, Any] = {}
        self._stored = pa.ipc.open_stream(self._map()).schema
        self._names = self._stored.names if columns is None else [self._find(name) for name in columns]
        self._names = list(dict.fromkeys(self._names))

    @property
    def columns(self) -> list[str]:
        return list(self._names)

    @cached_property
    def schema(self) -> Any:
        return pa.schema([self._stored.field(name) for name in self._names])

    def __repr__(self) -> str:
        return f"<datamgr table {self._label}: {len(self):,} rows, {len(self._names):,} columns>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self._label, self._copy, self._names)

    def __len__(self) -> int:
        return self._index.rows

    @overload
    def __getitem__(self, position: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, position: slice) -> list[Row]: ...
    def __getitem__(self, position: SupportsIndex | slice) -> Row | list[Row]:
        if isinstance(position, slice):
            return [self[one] for one in range(len(self))[position]]
        if isinstance(position, str):
            raise TypeError("A table is indexed by row number. For a column, use `to_pandas()[NAME]`.")
        if not -len(self) <= (row := operator.index(position)) < len(self):
            raise IndexError(f"{self._label} has {len(self):,} rows, so there is no row {row}.")
        row %= len(self)
        number = bisect_right(self._index.starts, row) - 1
        if number not in self._batches:
            self._batches[number] = self._batch(self._mapped, number)
        return next(self._rows(self._batches[number].slice(row - self._index.starts[number], 1)))

    def __iter__(self) -> Iterator[Row]:
        for batch in self.batches():
            for start in range(0, batch.num_rows, _ROWS_AT_ONCE):
                yield from self._rows(batch.slice(start, _ROWS_AT_ONCE))

    def batches(self) -> Iterator[Any]:
        """Arrow's record batches. Each is mapped apart, so that memory stays level however many there are."""
        return (self._batch(self._map(), number) for number in range(len(self._index.offsets)))

    def to_arrow(self) -> Any:
        mapped = self._map()
        batches = [self._batch(mapped, number) for number in range(len(self._index.offsets))]
        return pa.Table.from_batches(batches, self.schema)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        # Not from `batches`: a reader's own threads would then have to call back into Python.
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        # A few columns at a time, so that the copy's pages are not all in memory beside the frame.
        step = max(1, len(self._names) * _BYTES_AT_ONCE // max(1, self._map().size))
        groups = [self._names[start : start + step] for start in range(0, len(self._names), step)]
        if len(groups) == 1 and all(map(_is_numpy, (whole := self._read(self._names)).columns)):
            _optional("pandas", "to_pandas")
            return whole.to_pandas()  # with no step in Python for each of a matrix's columns
        with ThreadPoolExecutor(2) as copiers:
            gathered = copiers.map(self._gather, groups)
            pandas = _optional("pandas", "to_pandas")  # which loads while the numbers are copied
            columns = {name: self._series(pandas, name, one) for some in gathered for name, one in some}
        return pandas.DataFrame(columns, copy=len(columns) > _MOST_APART and len(groups) == 1)

    def to_hf(self) -> Any:
        """A `datasets.Dataset`, whose `map` and `filter` keep their caches beside the copy."""
        datasets = _optional("datasets", "to_hf")
        if self._copy.file is None:
            return datasets.Dataset(self.to_arrow().replace_schema_metadata(self._stored.metadata))
        self._map()
        whole = datasets.Dataset.from_file(str(self._copy.file))
        # As `load_dataset` does. The guard binds a map by what is opened from this tick of the file clock on.
        time.sleep(_TICK)
        with suppress(OSError):
            open(f"{self._copy.file.parent}_builder.lock", "w").close()
        return whole if self._names == self._stored.names else whole.select_columns(self._names)

    def _read(self, names: list[str]) -> Any:
        """With the stream's empty first batch. What is converted from two pieces is a copy, and writable."""
        return pa.ipc.open_stream(self._map()).read_all().select(names)

    def _gather(self, names: list[str]) -> list[tuple[str, Any]]:
        columns = (one.to_numpy() if _is_numpy(one) else one for one in self._read(names).columns)
        return list(zip(names, columns, strict=True))

    def _series(self, pandas: Any, name: str, column: Any) -> Any:
        if not isinstance(column, pa.ChunkedArray):
            return column
        if pa.types.is_nested(column.type) or restorer(self._stored.field(name)):
            return pandas.Series(list(self._values(name, column)), dtype=object)
        if pa.types.is_integer(column.type):  # with gaps, for which pandas would make it floats
            kind = pandas.api.types.pandas_dtype(str(column.type).replace("int", "Int").replace("u", "U"))
            return column.to_pandas(types_mapper=lambda _: kind)
        try:
            return column.to_pandas()
        except ValueError:  # a date or a time that Python cannot hold
            return column.cast(pa.string()).to_pandas()

    @cached_property
    def _restorers(self) -> dict[str, Any]:
        return {field.name: restorer(field) for field in self.schema}

    def _values(self, name: str, column: Any) -> Iterable[Any]:
        restore, values = self._restorers[name], python_values(column)
        return map(restore, values) if restore else values

    def _rows(self, batch: Any) -> Iterator[Row]:
        columns = map(self._values, self._names, batch.columns)
        return (dict(zip(self._names, cells, strict=True)) for cells in zip(*columns, strict=True))

    @cached_property
    def _mapped(self) -> Any:
        return self._map()

    def _map(self) -> Any:
        if (mapped := self._copy.map()) is not None:
            return mapped
        raise CheckFailedError(
            f"{self._label} has been removed or replaced since it was opened. Call `datamgr.table` again."
        )

    def _batch(self, mapped: Any, number: int) -> Any:
        batch = pa.ipc.read_record_batch(mapped.slice(self._index.offsets[number]), self._stored)
        return batch.select(self._names)

    def _find(self, name: str) -> str:
        if self._stored.get_field_index(name) >= 0:
            return name
        for column in self._stored.names:
            if fold(column) == fold(name):
                return str(column)
        # No hint from its own columns: in a file that lacks its header, they are content.
        raise UsageError(f"{self._label} has no column {name!r}. The whole table's `.columns` lists them.")


def _is_numpy(column: Any) -> bool:
    if pa.types.is_integer(kind := column.type):
        return not column.null_count
    return bool(pa.types.is_floating(kind) or (pa.types.is_timestamp(kind) and not kind.tz))


def _optional(package: str, method: str) -> Any:
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        raise MissingPackageError(
            f"`{method}` needs {package}, which is not installed. Run `pip install {package}`."
        ) from None


class MissingPackageError(UsageError, ImportError):
    """Either is what a caller would catch."""
