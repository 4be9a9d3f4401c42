"""Arrow's IPC file and stream, a batch at a time. Feather is the first by another name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from datamgr.formats import limits
from datamgr.formats.errors import bomb, damaged
from datamgr.formats.readers.parquet_rows import python_values
from datamgr.formats.rows import Row, unique
from datamgr.formats.source import Source

_BATCH_ROWS = 8192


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


@contextmanager
def open_batches(source: Source) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Its schema, and its batches."""
    with source.open_seekable() as stream:
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        try:
            reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
            batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
            yield reader.schema, _checked(batches, source)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise damaged(source.name, "Arrow") from None


def _checked(batches: Iterator[Any], source: Source) -> Iterator[Any]:
    unpacked = 0
    for batch in batches:
        batch.validate(full=True)  # pyarrow trusts a file's offsets, and a damaged one would crash it
        unpacked += max(batch.nbytes, batch.num_rows)
        if limits.is_bomb(unpacked, source.size):
            raise bomb(source.name)
        yield from (batch.slice(start, _BATCH_ROWS) for start in range(0, batch.num_rows, _BATCH_ROWS))
