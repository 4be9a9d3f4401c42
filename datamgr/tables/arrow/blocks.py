"""A table as blocks of columns: the rows that `read_rows` gives, without making them where Arrow has them."""

import pickle
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from datamgr.catalog.tables import Layout
from datamgr.formats import limits
from datamgr.formats.locating import Location, sources_of
from datamgr.formats.readers import csv_blocks, csv_quotes, csv_rows, grid
from datamgr.formats.readers.batch_rows import python_values
from datamgr.formats.reading import add_path, normalize_rows, read_rows, reader_of, where_test
from datamgr.formats.rows import NUMBER, Row, fold, respell, unique
from datamgr.formats.source import Source
from datamgr.tables.arrow.texts import without
from datamgr.tables.arrow.values import plain_type
from datamgr.tables.counting import measure

# What the cells are: text that may spell numbers, Arrow's own arrays, a sheet's values, or any of Python's.
Kind = Literal["text", "typed", "sheet", "values"]
_KINDS: dict[str, Kind] = {
    "csv": "text",
    "tsv": "text",
    "parquet": "typed",
    "arrow": "typed",
    "xlsx": "sheet",
    "xls": "sheet",
}
_MOST_ROWS, _MOST_TEXT = 16_384, 4 * limits.MIB


class Block(NamedTuple):
    kind: Kind
    rows: int
    columns: dict[str, Any]  # each an Arrow array or a list
    quoted: Collection[str] = ()  # the columns that the file marks as text
    features: bytes | None = None  # Hugging Face's, such as the names of labels

    def cells(self, name: str) -> Any:
        return self.columns[name] if name in self.columns else [None] * self.rows


def read_blocks(place: Location, layout: Layout) -> Iterator[Block]:
    """A table with no rows gives one empty block, which has its columns."""
    forms = {layout.format} if layout.format else {source.format for source in sources_of(place, layout)}
    kinds = {_KINDS.get(form, "values") for form in forms}
    kind: Kind = kinds.pop() if len(kinds) == 1 and not layout.aligned else "values"
    if reader := {"text": _delimited, "typed": _typed}.get(kind):
        blocks: Iterator[Block] = chain.from_iterable(map(reader, sources_of(place, layout)))
    else:
        blocks = _from_rows(read_rows(place, layout), kind)
    empty = True
    for block in blocks:
        if block.rows:
            empty = False
            yield block
    if empty:
        yield Block(kind, 0, {name: [] for name in measure(place, layout).columns})


def _delimited(source: Source) -> Iterator[Block]:
    dialect = csv_rows.find_dialect(source)
    names = respell(dialect.header.names, source.layout.columns)
    quoted, bare = _first_cells(dialect)
    # A writer marks text by quoting its numbers while it leaves others bare.
    comma = source.layout.decimal or "."
    as_text, as_numbers = (
        {n for n, cell in some if NUMBER.fullmatch(cell.replace(comma, "."))} for some in (quoted, bare)
    )
    can_mark = as_numbers and comma != dialect.delimiter  # or any decimal would need its quotes
    marked = {names[n] for n in as_text - as_numbers if can_mark and n < len(names)}
    # A "" is no text where every cell has quotes, or where one stands among numbers.
    quotes_gaps = (quoted and not bare) or any((n, "") in quoted for n in as_numbers)
    for batch in csv_blocks.read_batches(source, dialect._replace(nulls=True)):
        if arrays := batch.arrays(len(names)):
            blocks = [_block("text", names, arrays, len(batch), batch.blank_rows())]
        else:
            padded = ([*cells, *[None] * (len(names) - len(cells))] for cells in batch)
            rows = filter(None, normalize_rows(map(dialect.header.row, padded), source.layout))
            blocks = list(_from_rows(rows, "text"))
        for block in blocks:
            block = _selected(block, source)._replace(quoted=marked)
            if quotes_gaps:
                block.columns.update({name: without(cells, [""]) for name, cells in block.columns.items()})
            yield block


def _first_cells(dialect: csv_rows.Dialect) -> tuple[set[tuple[int, str]], set[tuple[int, str]]]:
    """Those with quotes and those without, each with its position. None, where the file has no quotes."""
    quoted, bare, record, position = set[tuple[int, str]](), set[tuple[int, str]](), 0, 0
    for cell, end in csv_quotes.spelt_cells(dialect.start if '"' in dialect.start else "", dialect.delimiter):
        is_last = end != dialect.delimiter
        if record >= dialect.skipped and (cell or position or not is_last):
            (quoted if cell[:1] == '"' else bare).add((position, cell.strip('"')))
        record, position = (record + 1, 0) if is_last else (record, position + 1)
        if record > dialect.skipped + grid.LOOKAHEAD:
            break
    return quoted, bare


def _typed(source: Source) -> Iterator[Block]:
    with reader_of(source).open_batches(source) as (schema, batches):
        names = respell(unique(schema.names), source.layout.columns)
        features = (schema.metadata or {}).get(b"huggingface")
        is_plain = all(kind == plain_type(kind) for kind in schema.types)
        for batch in batches:
            arrays = batch.columns if is_plain else list(map(_plain, batch.columns))
            block = _block("typed", names, arrays, len(batch), ())
            yield _selected(block, source)._replace(features=features)


def _selected(block: Block, source: Source) -> Block:
    """With `path_column`, and only the rows that `where` keeps."""
    layout = source.layout
    if layout.path_column:
        add_path(block.columns, layout.path_column, pa.repeat(source.path, block.rows))
    if not layout.where:
        return block
    keeps, wanted = where_test(layout), set(map(fold, layout.where))
    tested = {name: python_values(cells) for name, cells in block.columns.items() if fold(name) in wanted}
    rows = ({name: cells[n] for name, cells in tested.items()} for n in range(block.rows))
    dropped = [n for n, row in enumerate(rows) if not keeps(row)]
    return _block(block.kind, list(block.columns), list(block.columns.values()), block.rows, dropped)


def _plain(column: Any) -> Any:
    try:
        return column.cast(plain_type(column.type))
    except pa.ArrowNotImplementedError:  # Polars' categories, which are a dictionary of views
        return pa.array(python_values(column), plain_type(column.type))


def _block(kind: Kind, names: list[str], arrays: list[Any], rows: int, dropped: Sequence[int]) -> Block:
    if dropped:
        kept = np.delete(np.arange(rows), dropped)
        arrays = [array.take(kept) for array in arrays]
    return Block(kind, rows - len(dropped), dict(zip(names, arrays, strict=True)))


def _from_rows(rows: Iterator[Row], kind: Kind) -> Iterator[Block]:
    while taken := _take(rows):
        names = dict.fromkeys(chain.from_iterable(taken))
        columns = {name: [row.get(name) for row in taken] for name in names}
        if kind == "text":
            columns = {name: pa.array(cells, pa.string()) for name, cells in columns.items()}
        yield Block(kind, len(taken), columns)


def _take(rows: Iterator[Row]) -> list[Row]:
    taken, size = [], 0
    names: set[str] = set()
    for row in rows:
        taken.append(row)
        names.update(row)
        size += len(pickle.dumps(row))  # far quicker than going through its values
        # Rows that each have keys of their own would make a square of nulls.
        if len(taken) == _MOST_ROWS or size + len(names) * len(taken) > _MOST_TEXT:
            break
    return taken
