"""A table less the rows that another names, as where only the test split is published."""

from collections.abc import Iterator

from datamgr.builders.cells import cell, text_of
from datamgr.builders.interface import BuildContext, Builder, Row
from datamgr.builders.join import rows_with
from datamgr.formats import FormatError


def _rows(context: BuildContext) -> Iterator[Row]:
    on = context.column("on", "id")
    unwanted = {text_of(cell(row, on)) for row in rows_with(context, "without", on)}
    unmet = set(unwanted)
    for row in rows_with(context, "rows", on):
        unmet.discard(key := text_of(cell(row, on)))
        if key not in unwanted:
            yield row
    # Ids that are spelt in two ways would leave the test rows in a table that says it has none.
    if unwanted and unmet == unwanted:
        raise FormatError(
            f"no {on} of {context.inputs['without'].name} is in {context.inputs['rows'].name}, so nothing "
            "would be left out. Check the build's `settings.on`."
        )


BUILDER = Builder("exclude", version=1, needs=("rows", "without"), rows=_rows, settings=("on",))
