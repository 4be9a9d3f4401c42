"""What pandas keeps of a frame in a schema's metadata, and not in its columns."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from datamgr.formats.errors import NotReadError

Batches = tuple[Any, Iterator[Any]]  # with their schema


def restored(open_batches: Callable[[], Batches], file: str) -> Batches:
    """An index of evenly spaced ids becomes a column, and a period, stored as a count, becomes text."""
    schema, batches = open_batches()
    try:
        about = schema.pandas_metadata
        spans = [one for one in about["index_columns"] if isinstance(one, dict) and one["name"] is not None]
        ids = {str(one["name"]): range(one["start"], one["stop"], one["step"]) for one in spans}
        kinds = {one["field_name"]: re.match(r"period\[(.+)]", one["numpy_type"]) for one in about["columns"]}
    except (TypeError, KeyError, ValueError):  # another program wrote it
        return schema, batches
    periods = {name: kind[1] for name, kind in kinds.items() if kind and name in schema.names}
    if ids:  # the metadata outlives a filter, and its ids are then those of other rows
        rows = sum(batch.num_rows for batch in batches)
        ids = {name: span for name, span in ids.items() if len(span) == rows and name not in schema.names}
        batches = open_batches()[1]

    def restore(batch: Any, start: int) -> Any:
        for name, span in ids.items():
            batch = batch.append_column(name, pa.array(span[start : start + len(batch)], pa.int64()))
        for name, frequency in periods.items():
            cells = _periods_as_text(batch[name], frequency, file)
            batch = batch.set_column(schema.get_field_index(name), name, cells)
        return batch

    def restore_each() -> Iterator[Any]:
        start = 0
        for batch in batches:
            yield restore(batch, start)
            start += len(batch)

    if not (ids or periods):
        return schema, batches
    return restore(pa.RecordBatch.from_pylist([], schema), 0).schema, restore_each()


def _periods_as_text(column: Any, frequency: str, file: str) -> Any:
    try:
        from pandas import Period
    except ImportError:
        raise NotReadError(f"reading the periods in {file} needs pandas. Run `pip install pandas`.") from None
    counts = getattr(column, "storage", column).to_pylist()
    return pa.array(
        [None if n is None else str(Period(ordinal=n, freq=frequency)) for n in counts], pa.string()
    )
