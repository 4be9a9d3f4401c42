"""Large CSV files at pyarrow's speed, with exactly the records that csv_rows gives.

The bytes are cut into blocks at what looks like the end of a record. A block that pyarrow cannot take (ragged
rows, a stray quote) goes to the csv module, and anything stranger hands the rest of the file to csv_rows.
pyarrow's own streaming reader is not used: it calls a Python stream from its threads, fails on a long field,
and accepts a file that ends inside a quote.
"""

import codecs
import csv
import secrets
import string
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any

from datamgr.catalog.tables import Quoting
from datamgr.formats import limits
from datamgr.formats.readers import csv_checks, csv_quotes, csv_rows
from datamgr.formats.rows import Row, Shape
from datamgr.formats.source import Source
from datamgr.progress import Progress

BLOCK = 2 * limits.MIB
WORTH_IMPORTING = 2 * limits.MIB  # a smaller file is read before pyarrow has loaded
_WIDEST = 100_000
_WIDE = 200  # columns, past which the work for each outweighs that for its cells, unless blocks grow


class _Plain(list[list[str]]):
    def blank_rows(self) -> list[int]:
        return [index for index, cells in enumerate(self) if not csv_rows.is_filled(cells)]

    def arrays(self, width: int) -> None:
        return None

    def matching(self, position: int, values: Collection[str]) -> Iterator[list[str]]:
        return (cells for cells in self if (cells[position] if position < len(cells) else "") in values)


class _Arrow:
    def __init__(self, batch: Any) -> None:
        self._columns, self._length = batch.columns, batch.num_rows

    def __len__(self) -> int:
        return int(self._length)

    def __iter__(self) -> Iterator[list[str]]:
        return map(list, zip(*(column.to_pylist() for column in self._columns), strict=True))

    def first(self) -> Iterator[list[str]]:
        """Enough to judge it by, since its records have one width. Nothing is made until it is asked for."""
        for cells in zip(*(column[: csv_checks.SAMPLE].to_pylist() for column in self._columns), strict=True):
            yield list(cells)

    def _cells(self, index: int) -> list[str]:
        return [column[index].as_py() for column in self._columns]

    def arrays(self, width: int) -> list[Any] | None:
        """The first `width` columns, if those are all that has text."""
        beyond = (cell for column in self._columns[width:] for cell in column.unique().to_pylist())
        return None if len(self._columns) < width or any(beyond) else list(self._columns[:width])

    def blank_rows(self) -> list[int]:
        import numpy as np

        # A cell has a value if its first byte can start no white space, which decides nearly every row.
        starts_text = np.ones(256, bool)
        starts_text[:0x21] = starts_text[[0xC2, 0xE1, 0xE2, 0xE3]] = False
        undecided, has_text = np.ones(self._length, bool), np.zeros(self._length, bool)
        for column in self._columns:
            _, offsets, data = column.buffers()
            bounds = np.frombuffer(offsets, np.int32, self._length + 1, column.offset * 4)
            if (filled := bounds[1:] > bounds[:-1]).any():
                firsts = np.frombuffer(data, np.uint8).take(bounds[:-1], mode="clip")
                has_text |= filled
                undecided &= ~(filled & starts_text.take(firsts))
            if not undecided.any():
                return []
        rows = np.flatnonzero(undecided).tolist()
        return [i for i in rows if not (has_text[i] and csv_rows.is_filled(self._cells(i)))]

    def matching(self, position: int, values: Collection[str]) -> Iterator[list[str]]:
        # Not pyarrow.compute.is_in: making its value set imports pandas wherever that is installed.
        for index, key in enumerate(self._columns[position].to_pylist()):
            if key in values:
                yield self._cells(index)


Batch = _Plain | _Arrow
OnRead = Callable[[int], None] | None


class _NeedsPlainReader(Exception):
    pass


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    dialect = csv_rows.find_dialect(source)
    columns += dialect.header.names
    return map(dialect.header.row, chain.from_iterable(read_batches(source, dialect)))


def measure(source: Source, progress: Progress) -> Shape:
    dialect = csv_rows.find_dialect(source)
    records = blank = 0
    checks = csv_checks.RowChecks(source, dialect)
    # With thousands of columns, loading pyarrow pays only for a larger file.
    is_small = dialect.header.width > 10 * _WIDE and source.size < 8 * WORTH_IMPORTING
    for batch in _plain_batches(source, dialect) if is_small else read_batches(source, dialect):
        progress.raise_if_cancelled()
        checks.see(batch if isinstance(batch, _Plain) else batch.first(), len(batch))
        records += len(batch)
        blank += len(batch.blank_rows())
    checks.finish()
    return Shape(records - blank, blank, dialect.header.names)


def read_batches(source: Source, dialect: csv_rows.Dialect, on_read: OnRead = None) -> Iterator[Batch]:
    done = 0
    if _suits_blocks(source, dialect):
        try:
            for batch in _blocks(source, dialect, on_read):
                done += len(batch)
                yield batch
            return
        except (_NeedsPlainReader, UnicodeError):
            pass
    yield from _plain_batches(source, dialect, done, on_read)


def _plain_batches(
    source: Source, dialect: csv_rows.Dialect, skipped: int = 0, on_read: OnRead = None
) -> Iterator[Batch]:
    records = islice(csv_rows.read_cells(source, dialect), skipped, None)
    while batch := _Plain(_take(records)):
        if on_read:
            on_read(0)
        yield batch


def _suits_blocks(source: Source, dialect: csv_rows.Dialect) -> bool:
    if source.layout.quoting == "backslash" or source.layout.comment:
        return False
    if source.encoding != "utf-8-sig" or dialect.spaced or dialect.delimiter not in "\t" + string.punctuation:
        return False
    with source.open() as stream:
        return len(stream.read(WORTH_IMPORTING)) == WORTH_IMPORTING


def _take(records: Iterator[list[str]]) -> list[list[str]]:
    taken, size = [], 0
    for cells in records:
        taken.append(cells)
        size += sum(map(len, filter(None, cells))) + 16 * len(cells) + 16
        if size > BLOCK:
            break
    return taken


def _blocks(source: Source, dialect: csv_rows.Dialect, on_read: OnRead) -> Iterator[Batch]:
    # Unpacking and parsing both release the GIL, so one block unpacks while the last is parsed.
    with source.open(on_read) as stream, ThreadPoolExecutor(1) as unpacker:
        width = dialect.header.width
        size = BLOCK * min(1 + width // _WIDE, 8)
        start = stream.read(BLOCK).removeprefix(codecs.BOM_UTF8)
        above, used = _parse_plain(start, dialect, dialect.skipped)
        if len(above) < dialect.skipped:
            raise _NeedsPlainReader
        pending = start[used:]
        next_block = unpacker.submit(stream.read, size)
        while data := next_block.result():
            next_block = unpacker.submit(stream.read, size)
            pending += data
            if len(pending) > 4 * size:
                raise _NeedsPlainReader
            batches, used = _parse(pending, source, dialect, width)
            yield from batches
            pending = pending[used:]
        if pending:
            if not pending.endswith(b"\n"):
                pending += b"\n"
            batches, used = _parse(pending, source, dialect, width)
            if used < len(pending):
                batches, used = _parse(pending, source, dialect, 0)
            if used < len(pending):
                raise _NeedsPlainReader
            yield from batches


def _quoting(data: bytes, dialect: csv_rows.Dialect) -> Quoting:
    quoting = dialect.quoting() if b'"' in data else "none"
    if quoting == "backslash":
        raise _NeedsPlainReader
    return quoting


def _parse(data: bytes, source: Source, dialect: csv_rows.Dialect, width: int) -> tuple[list[Batch], int]:
    """Whole records from the start of `data`, and how many bytes they took."""
    delimiter, quoting = dialect.delimiter, _quoting(data, dialect)
    batches, end = None, 0
    # pyarrow would give each empty line a cell in every column, and drop a byte order mark that comes first.
    is_sparse = width > _WIDE and (data.count(b"\n") + data.count(b"\r")) * width > 8 * len(data)
    if 0 < width <= _WIDEST and not is_sparse and not data.startswith(codecs.BOM_UTF8):
        end = _guess_end(data) if quoting == "double" else data.rfind(b"\n") + 1
        batches = _parse_arrow(data, end, dialect, quoting, width) if end else None
    if batches is None:
        records, end = _parse_plain(data, dialect)
        batches = [_Plain(records)]
    if quoting == "double" and source.notes is not None:
        csv_quotes.check_block(source, data, end, delimiter, sum(map(len, batches)))
    return batches, end


def _guess_end(data: bytes) -> int:
    """Just past the last line end with an even number of quotes before it."""
    import numpy as np

    end = data.rfind(b"\n") + 1
    quotes = int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord('"')))
    while quotes % 2:
        earlier = data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1
        quotes -= data.count(b'"', earlier, end)
        end = earlier
    return end


def _parse_arrow(
    data: bytes, end: int, dialect: csv_rows.Dialect, quoting: Quoting, width: int
) -> list[Batch] | None:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    delimiter = dialect.delimiter
    # A bare quote, as in 5'10", spoils the guess. It was right if one more record comes out on its own.
    mark, quote = secrets.token_hex(16), '"' if quoting == "double" else ""
    last = f"{quote}{mark}{quote}{delimiter * (width - 1)}\n".encode()
    block = pa.allocate_buffer(end + len(last))
    view = memoryview(block).cast("B")
    view[:end], view[end:] = memoryview(data)[:end], last
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                quote_char=quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=not data.isascii(),
                null_values=[""],
                strings_can_be_null=dialect.nulls,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not table.num_rows or table.column(0)[-1].as_py() != mark:
        return None
    return [_Arrow(batch) for batch in table.slice(0, table.num_rows - 1).to_batches()]


def _parse_plain(
    data: bytes, dialect: csv_rows.Dialect, most: int | None = None
) -> tuple[list[list[str]], int]:
    delimiter, quoting = dialect.delimiter, _quoting(data, dialect)
    # A last CR may be half of a CRLF.
    lines = data[: max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1].splitlines(keepends=True)
    reader = csv.reader(
        chain(map(bytes.decode, lines), ["\n"]), delimiter=delimiter, quoting=csv_rows.csv_mode(quoting)
    )
    records, whole_lines = [], 0
    for cells in islice(reader, most):
        if reader.line_num > len(lines):
            break
        if dialect.nulls and "" in cells:
            record = b"".join(lines[whole_lines : reader.line_num]).decode()
            cells = csv_rows.with_nulls(cells, record, delimiter)
        records.append(cells)
        whole_lines = reader.line_num
    return records, sum(map(len, lines[:whole_lines]))
