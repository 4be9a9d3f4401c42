"""Two tables joined on a column, as test questions are with answers that are published apart."""

from collections.abc import Iterable, Iterator

from datamgr.builders.cells import cell, find_column, need_column, text_of
from datamgr.builders.interface import BuildContext, Builder, Row
from datamgr.formats import read_rows


def rows_with(context: BuildContext, name: str, on: str) -> Iterator[Row]:
    source = context.inputs[name]
    for number, row in enumerate(read_rows(source.file, source.layout), 1):
        if number == 1:
            need_column(context, name, row, on)
        yield row


def joined(
    context: BuildContext, rows: Iterable[Row], name: str, on: str, *, with_the_rest: bool = True
) -> Iterator[Row]:
    """`rows` in their order, each with the fields of its match in the input `name`, which is held in memory.

    The rest of that input, which matched nothing, follows at the end.
    """
    others = list(rows_with(context, name, on))
    positions: dict[str, int] = {}
    for position, other in enumerate(others):
        if key := text_of(cell(other, on)):
            positions.setdefault(key, position)

    matched: set[int] = set()
    number = 0
    for number, row in enumerate(rows, 1):
        match = positions.get(text_of(cell(row, on)))
        if match is None:
            context.odd(f"no match in {name}", number)
            yield row
            continue
        if match in matched:
            context.odd(f"same match in {name} as an earlier row", number)
        matched.add(match)
        merged, agrees = _merge(row, others[match], name)
        if not agrees:
            context.odd(f"a field differs in {name}", number)
        yield merged

    for position, other in enumerate(others if with_the_rest else ()):
        if position not in matched:
            number += 1
            context.odd(f"only in {name}", number)
            yield other


def _merge(row: Row, other: Row, name: str) -> tuple[Row, bool]:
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


def _rows(context: BuildContext) -> Iterator[Row]:
    on = context.column("on", "id")
    return joined(context, rows_with(context, "left", on), "right", on)


BUILDER = Builder("join", version=1, needs=("left", "right"), rows=_rows, settings=("on",))
