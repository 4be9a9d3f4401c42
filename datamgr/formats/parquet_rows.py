"""Parquet, a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from datamgr.formats import archives, limits
from datamgr.formats.errors import cut_short, damaged, past_limit
from datamgr.formats.rows import Row, Shape, respell, unique
from datamgr.formats.source import Source

_BATCH_BYTES, _BATCH_ROWS = 16 * limits.MIB, 1024
_SUSPICIOUS_GROWTH = 20


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    with open_parquet(source) as file:
        names = unique(file.schema_arrow.names)
        columns += names
        for index in range(file.num_row_groups):
            size = _batch_size(file.metadata.row_group(index))
            for batch in file.iter_batches(size, row_groups=[index], use_threads=False):
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield dict(zip(names, cells, strict=True))


def shape_from_footer(source: Source) -> Shape | None:
    """No row is blank if some column of integers has no gap, and the footer can say so."""
    with open_parquet(source) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        integers = {field.name for field in file.schema_arrow if pa.types.is_integer(field.type)}

        def is_full(chunk: Any) -> bool:
            known = chunk.path_in_schema in integers and chunk.is_stats_set
            return bool(known and chunk.statistics.has_null_count and chunk.statistics.null_count == 0)

        if not all(any(map(is_full, _chunks(group))) for group in groups):
            return None
        names = respell(unique(file.schema_arrow.names), source.layout.columns)
        return Shape(sum(group.num_rows for group in groups), 0, names)


@contextmanager
def open_parquet(source: Source) -> Iterator[Any]:
    with source.open_seekable() as stream:
        size = stream.seek(0, 2)
        stream.seek(max(size - 4, 0))
        if size < 12 or stream.read() not in (b"PAR1", b"PARE"):
            raise cut_short(source.name, "the footer that ends a Parquet file is missing")
        try:
            with parquet.ParquetFile(stream, buffer_size=limits.MIB, pre_buffer=False) as file:
                _check_sizes(file.metadata, size, source.name)
                yield file
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise damaged(source.name, "Parquet") from None


def _chunks(group: Any) -> list[Any]:
    return [group.column(index) for index in range(group.num_columns)]


def _check_sizes(metadata: Any, size: int, name: str) -> None:
    unpacked = 0
    for index in range(metadata.num_row_groups):
        # A run of one value takes no room, so each value counts as at least a byte.
        chunks = _chunks(metadata.row_group(index))
        group_size = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
        if group_size > limits.LARGEST_ROW_GROUP:
            raise past_limit(name, f"a row group is over {limits.LARGEST_ROW_GROUP // limits.MIB} MiB")
        unpacked += group_size
    if limits.is_bomb(unpacked, size):
        raise archives.bomb(name)


def _batch_size(group: Any) -> int:
    row_size = 1
    for chunk in _chunks(group):
        unpacked = chunk.total_uncompressed_size
        # In a column packed that well, every row may repeat one long value from its dictionary.
        repeats = chunk.has_dictionary_page and unpacked > _SUSPICIOUS_GROWTH * chunk.total_compressed_size
        row_size += unpacked if repeats else unpacked // max(group.num_rows, 1)
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES // row_size))
