"""The builders that match two tables on a column: `join`, `lookup` and `exclude`."""

from collections.abc import Iterable, Iterator

from datamgr.builders.interface import BuildContext, Builder, Row, cell, find_column, input_rows, text_of
from datamgr.formats import FormatError


def joined(
    context: BuildContext, rows: Iterable[Row], name: str, on: str, *, outer: bool = True
) -> Iterator[Row]:
    """`rows` in their order, each with the fields of its match in the input `name`, which is held in memory.

    With `outer`, the rows of that input which matched nothing follow at the end.
    """
    others = list(input_rows(context, name, on))
    positions: dict[str, int] = {}
    for position, other in enumerate(others):
        if key := text_of(cell(other, on)):
            positions.setdefault(key, position)

    matched: set[int] = set()
    number = 0
    for number, row in enumerate(rows, 1):
        match = positions.get(text_of(cell(row, on)))
        if match is None:
            context.flag(f"no match in {name}", number)
            yield row
            continue
        if match in matched:
            context.flag(f"same match in {name} as an earlier row", number)
        matched.add(match)
        merged, agrees = _merge(row, others[match], name)
        if not agrees:
            context.flag(f"a field differs in {name}", number)
        yield merged

    for position, other in enumerate(others):
        if outer and position not in matched:
            number += 1
            context.flag(f"only in {name}", number)
            yield other


def _merge(row: Row, other: Row, name: str) -> tuple[Row, bool]:
    """Also whether they agree. Where they do not, both values are kept."""
    merged, agrees = dict(row), True
    for field, value in other.items():
        column = find_column(row, field) or field
        if not text_of(row.get(column)):
            merged[column] = value
        elif text_of(value) not in ("", text_of(row[column])):
            while field in merged or field in other:
                field = f"{name}_{field}"
            merged[field], agrees = value, False
    return merged, agrees


def _join(context: BuildContext) -> Iterator[Row]:
    """As test questions are joined with answers that are published apart."""
    on = context.column("on", "id")
    return joined(context, input_rows(context, "left", on), "right", on)


def _lookup(context: BuildContext) -> Iterator[Row]:
    """A list of ids filled in from a larger table, as where a split is published as ids alone."""
    on = context.column("on", "id")
    return joined(context, input_rows(context, "ids", on), "records", on, outer=False)


def _exclude(context: BuildContext) -> Iterator[Row]:
    """A table less the rows that another names, as where only the test split is published."""
    on = context.column("on", "id")
    unwanted = {text_of(cell(row, on)) for row in input_rows(context, "without", on)}
    unseen = set(unwanted)
    for row in input_rows(context, "rows", on):
        unseen.discard(key := text_of(cell(row, on)))
        if key not in unwanted:
            yield row
    # Ids that are spelt in two ways would leave the test rows in a table that says it has none.
    if unwanted and unseen == unwanted:
        raise FormatError(
            f"no {on} of {context.inputs['without'].name} is in {context.inputs['rows'].name}, so nothing "
            "would be left out. Check the build's `settings.on`."
        )


JOIN = Builder("join", version=1, needs=("left", "right"), rows=_join, settings=("on",))
LOOKUP = Builder("lookup", version=1, needs=("ids", "records"), rows=_lookup, settings=("on",))
EXCLUDE = Builder("exclude", version=1, needs=("rows", "without"), rows=_exclude, settings=("on",))
