"""Parquet, a batch at a time.

The footer's entries for single columns are never asked for: on a damaged one, pyarrow aborts the process.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from datamgr.formats import limits
from datamgr.formats.errors import bomb, cut_short, damaged, past_limit
from datamgr.formats.rows import Row, Shape, has_value, respell, unique
from datamgr.formats.source import Source
from datamgr.progress import Progress

_BATCH_BYTES, _BATCH_ROWS = 16 * limits.MIB, 4096
_SUSPICIOUS_GROWTH = 20


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    with open_batches(source) as (schema, batches):
        names = unique(schema.names)
        columns += names
        for batch in batches:
            for cells in zip(*map(python_values, batch.columns), strict=True):
                yield dict(zip(names, cells, strict=True))


def check(source: Source) -> None:
    with open_batches(source):
        pass


def measure(source: Source, progress: Progress) -> Shape:
    records = blank = 0
    with open_batches(source) as (schema, batches):
        for batch in batches:
            progress.raise_if_cancelled()
            batch.validate(full=True)
            records += batch.num_rows
            blank += len(blank_rows(batch))
        return Shape(records - blank, blank, respell(unique(schema.names), source.layout.columns))


def python_values(column: Any) -> Any:
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):  # Python's dates hold neither nanoseconds nor every year
        return column.cast(_with_times_as_text(column.type)).to_pylist()


def _with_times_as_text(kind: Any) -> Any:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_times_as_text(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_with_times_as_text(kind.key_type), _with_times_as_text(kind.item_type))
    if hasattr(kind, "value_type"):
        inner = _with_times_as_text(kind.value_type)
        return inner if pa.types.is_dictionary(kind) else pa.large_list(inner)
    return pa.string() if pa.types.is_temporal(kind) else kind


def blank_rows(batch: Any) -> list[int]:
    if any(pa.types.is_integer(column.type) and not column.null_count for column in batch.columns):
        return []
    blank = list(range(batch.num_rows))
    for column in batch.columns:
        cells = python_values(column)
        if not (blank := [index for index in blank if not has_value(cells[index])]):
            break
    return blank


@contextmanager
def open_batches(source: Source) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Its schema, and its batches."""
    from pyarrow import parquet

    with source.open_seekable() as stream:
        size = stream.seek(0, 2)
        stream.seek(max(size - 4, 0))
        if size < 12 or stream.read() not in (b"PAR1", b"PARE"):
            raise cut_short(source.name, "the footer that ends a Parquet file is missing")
        try:
            # As nanoseconds, Spark's and Hive's year 9999 would wrap round to 1816.
            with parquet.ParquetFile(
                stream, buffer_size=limits.MIB, pre_buffer=False, coerce_int96_timestamp_unit="us"
            ) as file:
                groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
                _check_sizes(groups, size, source.name)
                yield file.schema_arrow, _batches(file, groups, source.size)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise damaged(source.name, "Parquet") from None


def _check_sizes(groups: list[Any], size: int, name: str) -> None:
    # A run of one value takes no room, so each row counts as at least a byte.
    sizes = [max(group.total_byte_size, group.num_rows) for group in groups]
    if max(sizes, default=0) > limits.LARGEST_ROW_GROUP:
        raise past_limit(name, f"a row group is over {limits.LARGEST_ROW_GROUP // limits.MIB} MiB")
    if limits.is_bomb(sum(sizes), size):
        raise bomb(name)


def _batches(file: Any, groups: list[Any], size: int) -> Iterator[Any]:
    # In a file packed that well, every row may repeat one long value from a dictionary.
    repeats = sum(group.total_byte_size for group in groups) > _SUSPICIOUS_GROWTH * size
    for index, group in enumerate(groups):
        row_size = max(1, group.total_byte_size // (1 if repeats else max(group.num_rows, 1)))
        rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES // row_size))
        yield from file.iter_batches(rows, row_groups=[index], use_threads=False)
