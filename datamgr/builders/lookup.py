"""A list of ids filled in from a larger table, as where a split is published as ids alone."""

from collections.abc import Iterator

from datamgr.builders.interface import Builder, Job, Row
from datamgr.builders.join import joined, rows_with


def _rows(job: Job) -> Iterator[Row]:
    on = job.column("on", "id")
    return joined(job, rows_with(job, "ids", on), "records", on, with_the_rest=False)


BUILDER = Builder("lookup", version=1, needs=("ids", "records"), rows=_rows, settings=("on",))
