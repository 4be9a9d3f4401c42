"""Parquet, and Arrow's IPC file and stream (Feather is the file by another name), a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import pyarrow as pa

from datamgr.formats import limits
from datamgr.formats.errors import bomb, cut_short, damaged, past_limit
from datamgr.formats.readers import pandas_frames
from datamgr.formats.rows import Row, Shape, respell, unique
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
    rows = 0
    with open_batches(source) as (schema, batches):
        for batch in batches:
            progress.raise_if_cancelled()
            batch.validate(full=True)
            rows += batch.num_rows
        return Shape(rows, 0, respell(unique(schema.names), source.layout.columns))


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


@contextmanager
def open_batches(source: Source) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Its schema, and its batches."""
    with source.open_seekable() as stream:
        is_parquet = stream.read(3) == b"PAR"
        opener = partial(_open_parquet if is_parquet else _open_arrow, stream, source)
        try:
            yield pandas_frames.restored(opener, source.name)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise damaged(source.name, "Parquet" if is_parquet else "Arrow") from None


def _open_arrow(stream: IO[bytes], source: Source) -> tuple[Any, Iterator[Any]]:
    stream.seek(0)
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)

    def batches() -> Iterator[Any]:
        unpacked = 0
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)  # pyarrow trusts a file's offsets, and a damaged one would crash it
            unpacked += max(batch.nbytes, batch.num_rows)
            if limits.is_bomb(unpacked, source.size):
                raise bomb(source.name)
            yield from (batch.slice(start, _BATCH_ROWS) for start in range(0, batch.num_rows, _BATCH_ROWS))

    return reader.schema, batches()


def _open_parquet(stream: IO[bytes], source: Source) -> tuple[Any, Iterator[Any]]:
    """The footer's entries for single columns are never asked for: on a damaged one, pyarrow aborts."""
    from pyarrow import parquet

    size, name = stream.seek(0, 2), source.name
    stream.seek(max(size - 4, 0))
    if size < 12 or stream.read() not in (b"PAR1", b"PARE"):
        raise cut_short(name, "the footer that ends a Parquet file is missing")
    # As nanoseconds, Spark's and Hive's year 9999 would wrap round to 1816.
    file = parquet.ParquetFile(
        stream, buffer_size=limits.MIB, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    # A run of one value takes no room, so each row counts as at least a byte.
    sizes = [max(group.total_byte_size, group.num_rows) for group in groups]
    if max(sizes, default=0) > limits.LARGEST_ROW_GROUP:
        raise past_limit(name, f"a row group is over {limits.in_mib(limits.LARGEST_ROW_GROUP)}")
    if limits.is_bomb(sum(sizes), size):
        raise bomb(name)
    return file.schema_arrow, _batches(file, groups, source.size)


def _batches(file: Any, groups: list[Any], size: int) -> Iterator[Any]:
    # In a file packed that well, every row may repeat one long value from a dictionary.
    repeats = sum(group.total_byte_size for group in groups) > _SUSPICIOUS_GROWTH * size
    for index, group in enumerate(groups):
        row_size = max(1, group.total_byte_size // (1 if repeats else max(group.num_rows, 1)))
        rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES // row_size))
        yield from file.iter_batches(rows, row_groups=[index], use_threads=False)
