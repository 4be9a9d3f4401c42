"""A list of ids filled in from a larger table, as where a split is published as ids alone."""

from collections.abc import Iterator

from datamgr.builders.interface import BuildContext, Builder, Row
from datamgr.builders.join import joined, rows_with


def _rows(context: BuildContext) -> Iterator[Row]:
    on = context.column("on", "id")
    return joined(context, rows_with(context, "ids", on), "records", on, with_the_rest=False)


BUILDER = Builder("lookup", version=1, needs=("ids", "records"), rows=_rows, settings=("on",))
