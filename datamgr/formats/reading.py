"""Rows, their count, and the rows that match, whatever the format."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from datamgr.catalog.tables import Layout
from datamgr.formats import csv_blocks, csv_rows, limits
from datamgr.formats.errors import NotFoundError, past_limit
from datamgr.formats.known import BY_NAME
from datamgr.formats.rows import Row, Shape, fold, has_value, respell
from datamgr.formats.source import Source, locate
from datamgr.progress import Progress

_DELIMITED = ("csv", "tsv")


def reader_of(source: Source) -> Any:
    """A module whose `read(source, columns)` gives every record, blank ones too.

    It adds to `columns` the names that the file declares, which a table with no rows still has.
    """
    return BY_NAME[source.format.partition("-")[0]].load()


def read_rows(file: Path, layout: Layout, *, name: str | None = None) -> Iterator[Row]:
    """`name` is the file's real name where its path lacks it, as with a download under way."""
    return (row for _, row in read_numbered(file, layout, name=name) if row is not None)


def read_numbered(file: Path, layout: Layout, *, name: str | None = None) -> Iterator[tuple[int, Row | None]]:
    """Every record below the header, numbered from 1. A blank one is None."""
    with locate(file, layout, name) as source:
        yield from enumerate(_records(source, []), 1)


def _records(source: Source, columns: list[str]) -> Iterator[Row | None]:
    expected = source.layout.columns
    found: list[str] = []
    names: list[str] = []
    for row in reader_of(source).read(source, columns):
        if not any(map(has_value, row.values())):
            yield None
            continue
        if expected and list(row) != found:
            found = list(row)
            names = respell(found, expected)
        yield row if names == found else dict(zip(names, row.values(), strict=True))
    columns[:] = respell(columns, expected)


def measure(
    file: Path, layout: Layout, *, name: str | None = None, progress: Progress | None = None
) -> Shape:
    """Count what `read_rows` gives. `progress` is only asked whether to stop."""
    progress = progress or Progress()
    with locate(file, layout, name) as source:
        if quicker := getattr(reader_of(source), "measure", None):
            return Shape(*quicker(source, progress))
        rows = blank = 0
        declared: list[str] = []
        seen: Row = {}
        for row in _records(source, declared):
            progress.raise_if_cancelled()
            if row is None:
                blank += 1
                continue
            rows += 1
            if not row.keys() <= seen.keys():
                seen.update(dict.fromkeys(row))
                if len(seen) > limits.MOST_COLUMNS:
                    raise past_limit(source.name, f"it has over {limits.MOST_COLUMNS:,} columns")
        return Shape(rows, blank, declared or list(seen))


def missing_columns(shape: Shape, layout: Layout) -> list[str]:
    found = set(map(fold, shape.columns))
    return [column for column in layout.columns if fold(column) not in found]


def read_matching(
    file: Path,
    layout: Layout,
    *,
    column: str,
    values: Collection[str],
    columns: Sequence[str],
    progress: Progress | None = None,
    name: str | None = None,
) -> Iterator[dict[str, str]]:
    """The `columns`, as text, of each row whose `column` is exactly one of `values`."""
    progress = progress or Progress()
    needed = list(dict.fromkeys([column, *columns]))
    if layout.header:
        layout = layout.model_copy(update={"columns": needed})
    with locate(file, layout, name) as source:
        task = f"Reading {source.name}"

        def on_read(amount: int) -> None:
            progress.raise_if_cancelled()
            progress.advance(task, amount)

        with progress.task(task, source.size if source.format in _DELIMITED else None):
            match = _match_delimited if source.format in _DELIMITED else _match_records
            for row in match(source, needed, frozenset(values), on_read):
                yield {name: _text(row.get(name)) for name in columns}


def _match_delimited(
    source: Source, needed: list[str], values: Collection[str], on_read: Callable[[int], None]
) -> Iterator[Row]:
    dialect = csv_rows.find_dialect(source)
    _require(needed, dialect.header.names, source)
    position = dialect.header.names.index(needed[0])
    for batch in csv_blocks.read_batches(source, dialect, on_read):
        yield from map(dialect.header.row, filter(csv_rows.is_filled, batch.matching(position, values)))


def _match_records(
    source: Source, needed: list[str], values: Collection[str], on_read: Callable[[int], None]
) -> Iterator[Row]:
    found: list[str] = []
    unseen = set(needed)
    for row in filter(None, _records(source, found)):
        on_read(0)
        unseen -= row.keys()
        if _text(row.get(needed[0])) in values:
            yield row
    _require([column for column in needed if column in unseen], found, source)


def _require(needed: list[str], found: list[str], source: Source) -> None:
    if absent := [column for column in needed if column not in found]:
        raise NotFoundError(
            f"{source.name} has no column named {', '.join(absent)}. Check that it is the right file."
        )


def _text(value: object) -> str:
    return "" if value is None else str(value)
