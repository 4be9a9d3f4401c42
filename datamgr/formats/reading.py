"""Rows, and the rows that match, whatever the format."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from datamgr.catalog.tables import Layout
from datamgr.formats.errors import AbsentError, NotFoundError
from datamgr.formats.known import BY_NAME
from datamgr.formats.locating import Location, aligned_sources, files_at, sources_of
from datamgr.formats.readers import csv_blocks, csv_rows, line_rows
from datamgr.formats.rows import Row, fold, has_value, respell
from datamgr.formats.source import Source
from datamgr.progress import Progress

DELIMITED = ("csv", "tsv")
# Nobody types a blank line into these: a row of nulls is a record whose values are all missing.
_STATE_THEIR_ROWS = ("parquet", "arrow", "xpt", "sas7bdat", "dta", "sav", "rdata")


def reader_of(source: Source) -> Any:
    return BY_NAME[source.format.partition("-")[0]].load()


def read_rows(
    file: Location, layout: Layout, *, name: str | None = None, trim: bool = False
) -> Iterator[Row]:
    """`name` is the file's real name where its path lacks it, as with a download under way."""
    return filter(None, read_records(file, layout, name=name, trim=trim))


def read_records(
    place: Location, layout: Layout, *, name: str | None = None, trim: bool = False
) -> Iterator[Row | None]:
    """Every record below the header that `where` keeps. A blank one is None. `trim` is for XML's text."""
    if layout.aligned:
        with aligned_sources(files_at(place, name), layout) as sources:
            yield from apply_where(normalize_rows(line_rows.read_aligned(sources), layout), layout)
        return
    absent, found = None, False
    for source in sources_of(place, layout, name):
        source.trims_xml = trim
        try:
            yield from apply_where(source_records(source, []), layout)
            found = True
        except AbsentError as error:
            absent = absent or error
    if absent and not found:
        raise absent


def source_records(source: Source, columns: list[str]) -> Iterator[Row | None]:
    rows = reader_of(source).read(source, columns)
    yield from normalize_rows(rows, source.layout, source.path, keep_blank=source.format in _STATE_THEIR_ROWS)
    columns[:] = respell(columns, source.layout.columns)


def normalize_rows(
    rows: Iterable[Row], layout: Layout, path: str = "", *, keep_blank: bool = False
) -> Iterator[Row | None]:
    """With the recipe's spelling of each column, and None for a blank row."""
    expected, path_column = layout.columns, layout.path_column
    found: list[str] = []
    names: list[str] = []
    for row in rows:
        if not (keep_blank or any(map(has_value, row.values()))):
            yield None
            continue
        if expected and list(row) != found:
            found = list(row)
            names = respell(found, expected)
        row = row if names == found else dict(zip(names, row.values(), strict=True))
        if path_column and path:
            add_path(row, path_column, path)
        yield row


def add_path(row: Row, column: str, path: Any) -> None:
    if column in row:
        raise NotFoundError(f"The table has a column {column} already. Name another `path_column`.")
    row[column] = path


def apply_where(rows: Iterator[Row | None], layout: Layout) -> Iterator[Row | None]:
    if not layout.where:
        return rows
    keeps = where_test(layout)
    return (row for row in rows if row and keeps(row))


def where_test(layout: Layout) -> Callable[[Row], bool]:
    """Values are compared as text, since a CSV file has nothing else."""
    tests = [
        (column, set(map(_comparable, wanted if isinstance(wanted, list) else [wanted])))
        for column, wanted in layout.where.items()
    ]
    return lambda row: all(_comparable(_cell(row, column)) in values for column, values in tests)


def where_values(row: Row, layout: Layout) -> set[tuple[str, str]]:
    """What a row has in each column of `where`, as it is compared."""
    return {(column, _comparable(_cell(row, column))) for column in layout.where}


def unmatched_where_values(layout: Layout, met: Collection[tuple[str, str]]) -> list[str]:
    """The values in the lists of `where` that are not among the `where_values` of any row."""
    lists = ((column, wanted) for column, wanted in layout.where.items() if isinstance(wanted, list))
    return [repr(one) for column, wanted in lists for one in wanted if (column, _comparable(one)) not in met]


def _cell(row: Row, column: str) -> Any:
    return row[column] if column in row else next((row[k] for k in row if fold(k) == fold(column)), None)


def _comparable(value: object) -> str:
    text = _text(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    return text.lower() if text.lower() in ("true", "false") else text


def read_matching(
    file: Location,
    layout: Layout,
    *,
    column: str,
    values: Collection[str],
    columns: Sequence[str],
    progress: Progress | None = None,
) -> Iterator[dict[str, str]]:
    """The `columns`, as text, of each row whose `column` is exactly one of `values`."""
    progress = progress or Progress()
    needed = list(dict.fromkeys([column, *columns]))
    if layout.header:
        layout = layout.model_copy(update={"columns": needed})
    wanted = frozenset(values)
    if layout.aligned or layout.where or layout.path_column or layout.rows_at or layout.row_element:
        found = _match_rows(read_rows(file, layout), needed, wanted, progress)
    else:
        found = (row for one in sources_of(file, layout) for row in _match(one, needed, wanted, progress))
    for row in found:
        yield {name: _text(row.get(name)) for name in columns}


def _match(source: Source, needed: list[str], values: Collection[str], progress: Progress) -> Iterator[Row]:
    if source.format not in DELIMITED:
        yield from _match_rows(filter(None, source_records(source, [])), needed, values, progress)
        return

    def on_read(amount: int) -> None:
        progress.raise_if_cancelled()
        progress.advance(task, amount)

    with progress.task(task := f"Reading {source.name}", source.size):
        dialect = csv_rows.find_dialect(source)
        _require(needed, dialect.header.names, source.name)
        position = dialect.header.names.index(needed[0])
        for batch in csv_blocks.read_batches(source, dialect, on_read):
            yield from map(dialect.header.row, filter(csv_rows.is_filled, batch.matching(position, values)))


def _match_rows(
    rows: Iterable[Row], needed: list[str], values: Collection[str], progress: Progress
) -> Iterator[Row]:
    seen: set[str] = set()
    for row in rows:
        progress.raise_if_cancelled()
        seen.update(row.keys() & needed)
        if _text(row.get(needed[0])) in values:
            yield row
    _require(needed, seen, "The table")


def _require(needed: list[str], found: Collection[str], name: str) -> None:
    if absent := [column for column in needed if column not in found]:
        raise NotFoundError(
            f"{name} has no column named {', '.join(absent)}. Check that it is the right file."
        )


def _text(value: object) -> str:
    return "" if value is None else str(value)
