"""A build's input rows, and their columns and cells however a file spells them."""

from collections.abc import Iterator

from datamgr.builders.interface import BuildContext, Row
from datamgr.errors import UsageError
from datamgr.formats import read_rows
from datamgr.formats.rows import fold


def text_of(cell: object) -> str:
    """One spelling for an id or a label, which CSV gives as text, JSON as a number and Excel as a float."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else str(cell).strip()


def find_column(row: Row, *names: str) -> str | None:
    """The row's own spelling of the first of `names` that it has, in any letter case or spacing."""
    for name in names:
        if name in row:
            return name
        for column in row:
            if fold(column) == fold(name):
                return column
    return None


def require_column(context: BuildContext, source: str, row: Row, name: str) -> str:
    if column := find_column(row, name):
        return column
    # No hint from the row's own columns: in a file that lacks its header, they are content.
    raise UsageError(
        f"{context.inputs[source].name} has no column {name!r}, so nothing was built from it. "
        "Check the file's header, and the build's `inputs` and `settings`."
    )


def cell(row: Row, name: str) -> object:
    column = find_column(row, name)
    return None if column is None else row[column]


def input_rows(context: BuildContext, name: str, required_column: str | None = None) -> Iterator[Row]:
    source = context.inputs[name]
    for number, row in enumerate(read_rows(source.file, source.layout), 1):
        if number == 1 and required_column:
            require_column(context, name, row, required_column)
        yield row
