"""A table as blocks of columns: the rows that `read_rows` gives, without making them where Arrow has them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from datamgr.catalog.tables import Layout
from datamgr.formats import limits
from datamgr.formats.locating import Location, sources_of
from datamgr.formats.readers import arrow_rows, csv_blocks, csv_rows, parquet_rows
from datamgr.formats.reading import normalize_rows, read_rows
from datamgr.formats.rows import Row, respell, unique
from datamgr.formats.source import Source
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
_WIDE = 200  # columns, past which a block has so few rows that the work for each column outweighs theirs
_MOST_JOINED = 16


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
    blocks: Iterator[Block]
    if kind in ("text", "typed") and not (layout.where or layout.path_column):
        readers = {"parquet": _parquet, "arrow": _arrow}
        blocks = chain.from_iterable(
            readers.get(layout.format or source.format, _delimited)(source)
            for source in sources_of(place, layout)
        )
    else:
        kind = "values" if kind == "typed" else kind
        blocks = _from_rows(read_rows(place, layout), kind)
    empty = True
    for block in blocks:
        empty = False
        yield block
    if empty:
        yield Block(kind, 0, {name: [] for name in measure(place, layout).columns})


def _delimited(source: Source) -> Iterator[Block]:
    dialect = csv_rows.find_dialect(source)
    names = respell(dialect.header.names, source.layout.columns)
    quoted = {names[position] for position in csv_rows.quoted_columns(dialect) if position < len(names)}
    for batch in csv_blocks.read_batches(source, dialect):
        arrays = batch.arrays(len(names))
        if isinstance(batch, list) and len(names) > _WIDE and set(map(len, batch)) == {len(names)}:
            arrays = _transposed(batch)
        if arrays is None:
            rows = filter(None, normalize_rows(map(dialect.header.row, batch), source.layout))
            yield from (block._replace(quoted=quoted) for block in _from_rows(rows, "text"))
        else:
            block = _without_blanks("text", names, arrays, len(batch), batch.blank_rows())
            yield block._replace(quoted=quoted)


def _transposed(records: list[list[str]]) -> list[Any]:
    cells, rows = pa.array(list(chain.from_iterable(records)), pa.string()), len(records)
    by_column = cells.take(np.arange(len(cells)).reshape(rows, -1).T.ravel())
    return [by_column.slice(start, rows) for start in range(0, len(cells), rows)]


def join_wide(blocks: Iterator[Block]) -> Iterator[Block]:
    """The same rows, in fewer blocks where the table is wide."""
    for key, alike in groupby(blocks, _join_key):
        while some := list(islice(alike, _MOST_JOINED if key else 1)):
            if len(some) == 1:
                yield some[0]
            else:
                columns = {
                    name: pa.concat_arrays([one.columns[name] for one in some]) for name in some[0].columns
                }
                yield some[0]._replace(rows=sum(one.rows for one in some), columns=columns)


def _join_key(block: Block) -> object:
    if block.kind != "text" or len(block.columns) <= _WIDE or list in map(type, block.columns.values()):
        return None
    return list(block.columns), block.quoted


def _parquet(source: Source) -> Iterator[Block]:
    with parquet_rows.open_parquet(source) as file:
        names = respell(unique(file.schema_arrow.names), source.layout.columns)
        features = (file.schema_arrow.metadata or {}).get(b"huggingface")
        for batch in parquet_rows.batches(file, source.size):
            blank = parquet_rows.blank_rows(batch)
            yield _without_blanks("typed", names, batch.columns, batch.num_rows, blank)._replace(
                features=features
            )


def _arrow(source: Source) -> Iterator[Block]:
    with arrow_rows.open_arrow(source) as (schema, batches):
        names = respell(unique(schema.names), source.layout.columns)
        features = (schema.metadata or {}).get(b"huggingface")
        for whole in batches:
            for start in range(0, whole.num_rows, _MOST_ROWS):
                batch = whole.slice(start, _MOST_ROWS)
                arrays = [_plain(column) for column in batch.columns]
                block = _without_blanks("typed", names, arrays, len(batch), parquet_rows.blank_rows(batch))
                yield block._replace(features=features)


def _plain(column: Any) -> Any:
    try:
        return column.cast(plain_type(column.type))
    except pa.ArrowNotImplementedError:  # Polars' categories, which are a dictionary of views
        return pa.array(parquet_rows.python_values(column), plain_type(column.type))


def _without_blanks(
    kind: Kind, names: list[str], arrays: list[Any], rows: int, blank: Sequence[int]
) -> Block:
    if len(blank):
        kept = np.delete(np.arange(rows), blank)
        arrays = [array.take(kept) for array in arrays]
    return Block(kind, rows - len(blank), dict(zip(names, arrays, strict=True)))


def _from_rows(rows: Iterator[Row], kind: Kind) -> Iterator[Block]:
    while taken := _take(rows):
        names = dict.fromkeys(chain.from_iterable(taken))
        yield Block(kind, len(taken), {name: [row.get(name) for row in taken] for name in names})


def _take(rows: Iterator[Row]) -> list[Row]:
    taken, size = [], 0
    names: set[str] = set()
    for row in rows:
        taken.append(row)
        names.update(row)
        size += _size(row)
        # Rows that each have keys of their own would make a square of nulls.
        if len(taken) == _MOST_ROWS or size + len(names) * len(taken) > _MOST_TEXT:
            break
    return taken


def _size(value: object) -> int:
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, dict | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return 8
