"""Turn a batch of rows into the fingerprints that an index keeps."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from datamgr.leaks.decode.folding import WIDE_END, Folded, Positions, spread
from datamgr.leaks.decode.pieces import leaves
from datamgr.leaks.index.cell_runs import CellWords, cell_codes, choose_runs, outer, views
from datamgr.leaks.index.columns import Columns
from datamgr.leaks.index.fingerprints import (
    ID_WORDS,
    INITIAL,
    LONGEST_CELL,
    RUN,
    SHORTEST_CELL,
    SHORTEST_ID,
    VALUE,
    Fingerprinter,
    Fingerprints,
    Kind,
    has_words,
    winnow,
)

ENTRY = np.dtype([("fingerprint", "<u8"), ("row", "<u4")])
Entries = NDArray[np.void]
Row = Mapping[str, Any]
RowFingerprints = tuple[Fingerprints, Positions]  # fingerprints, and the row that each is from

_ROWS_COMPARED = 100  # to tell whether a column is sorted
_FEWEST_WORDS = 3
_FEWEST_UNSPACED = 24  # six Chinese characters


class Grid(NamedTuple):
    """Rows that have a text under each name."""

    names: tuple[str, ...]
    records: list[list[str]]
    size: int


class Batch:
    """Rows of one table, as one list of texts, so that each is folded once whatever is made of it.

    A row has a cell for each of `names`, and a last one for any other columns. A nested cell has many texts.
    """

    def __init__(self, first_row: int, columns: Columns, table_rows: int, like: Iterable[str]) -> None:
        self.first_row, self.columns, self.table_rows = first_row, columns, table_rows
        self._has_all = bool(columns.ids or not columns.texts)
        named = [*columns.ids, *outer(columns.in_order), *filter(None, [columns.patient])]
        self.names = tuple(dict.fromkeys([*columns.texts, *(like if self._has_all else ()), *named]))
        self._named = set(self.names)
        self.texts: list[str] = []
        self.counts = array("I")  # of each cell's texts
        self.rows = self.size = 0
        self._plain = array("I", [1] * len(self.names) + [0])
        self._cost = 16 * (1 + len(self.names) * (1 + len(columns.ids)) - len(columns.ids))

    def add(self, row: Row | Grid) -> None:
        if not isinstance(row, Grid):
            self._add_row(row)
        elif row.names == self.names:
            self._add_plain(chain.from_iterable(row.records), len(row.records), row.size)
        else:
            for cells in row.records:
                self._add_row(dict(zip(row.names, cells, strict=True)))

    def _add_plain(self, texts: Iterable[str], rows: int, size: int) -> None:
        self.texts += texts
        self.counts += self._plain * rows
        self.rows += rows
        self.size += size + self._cost * rows

    def _add_row(self, row: Row) -> None:
        others = None
        if tuple(row) == self.names:
            try:
                self._add_plain(row.values(), 1, len("".join(row.values())))
                return
            except TypeError:  # not all are text
                pass
        elif self._has_all:
            others = [row[name] for name in row if name not in self._named]
        for cell in [*map(row.get, self.names), others]:
            texts = [cell] if type(cell) is str else [] if cell is None else list(leaves(cell))
            self.texts += texts
            self.counts.append(len(texts))
            self.size += sum(map(len, texts)) + 16 * len(texts) * (1 + len(self.columns.ids))
        self.rows += 1
        self.size += 16


class _Cells:
    """A batch, folded."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.text = batch, Folded(batch.texts)
        counts = np.asarray(batch.counts, np.int64).reshape(batch.rows, -1)
        self.after = np.cumsum(counts).reshape(counts.shape)  # the numbers of texts, by row and column
        self.first = self.after - counts
        self.row_of = np.arange(batch.rows).repeat(counts.sum(axis=1))  # for each text

    def of(self, names: Sequence[str]) -> tuple[Positions, Positions]:
        """For these columns, row by row: each cell's first text, and the one after its last."""
        columns = [self.batch.names.index(name) for name in names]
        return self.first[:, columns].ravel(), self.after[:, columns].ravel()

    def spans(self, first: Positions, after: Positions, longest: int) -> tuple[Positions, Positions]:
        starts = self.text.part_starts[first]
        return starts, np.minimum(self.text.part_starts[after] - starts, longest)

    def is_sorted(self, name: str) -> bool:
        first, after = (ends[:: self.batch.rows // _ROWS_COMPARED + 1].tolist() for ends in self.of([name]))
        cells = [" ".join(self.batch.texts[start:end]) for start, end in zip(first, after, strict=True)]
        return cells == sorted(cells, key=lambda cell: (len(cell), cell))


@dataclass
class Extract:
    entries: Entries
    identities: Fingerprints  # equal for rows that are copies of each other
    patients: NDArray[np.uint32]  # equal for the rows of one patient, and 0 where that is not known
    heads: Fingerprints
    shapes: NDArray[np.uint32]


def entries(*groups: RowFingerprints) -> Entries:
    """In the order of their first 16 bits, ready to be dealt into files."""
    fingerprints, rows = (np.concatenate(column) for column in zip(*groups, strict=True))
    order = np.argsort((fingerprints >> np.uint64(48)).astype(np.uint16), kind="stable")
    made = np.empty(len(fingerprints), ENTRY)
    made["fingerprint"], made["row"] = fingerprints.take(order), rows.take(order)
    return made


def extract(key: bytes, batch: Batch) -> Extract:
    fingerprinter, cells, columns = Fingerprinter(key), _Cells(batch), batch.columns
    text = cells.text
    after = cells.after[:, len(set(columns.texts)) - 1]  # the last column, where none is named
    row_starts, row_ends = text.part_starts[cells.first[:, 0]], text.part_starts[after]

    starts = winnow(text)
    rows = np.arange(batch.rows).repeat(np.diff(np.searchsorted(starts, row_starts), append=len(starts)))
    keep = (starts + RUN <= row_ends[rows]) & has_words(text, starts)
    made = [(fingerprinter.runs(text, starts[keep]), rows[keep])]

    parts = _short_cells(text)
    parts = parts[parts < after[cells.row_of[parts]]]
    starts, lengths = cells.spans(parts, parts + 1, LONGEST_CELL)
    made.append((fingerprinter.spans(Kind.SHORT, text, starts, lengths), cells.row_of[parts]))
    heads = [(fingerprinter.heads(Kind.SHORT_HEAD, text, starts), 1 << (lengths // 4))]

    bounds = map(slice, row_starts.tolist(), row_ends.tolist())
    checks = np.fromiter(map(isal_zlib.crc32, map(text.stream.__getitem__, bounds)), np.uint64)
    identities = checks << np.uint64(32) | (row_ends - row_starts).astype(np.uint64)

    if columns.ids:
        ids, id_heads, id_entries = _id_fingerprints(fingerprinter, cells)
        made += id_entries
        heads += id_heads
        # One long text under two ids is a copy. Two patients can share a short one.
        identities += ids[:: len(columns.ids)] * (row_ends - row_starts <= LONGEST_CELL)

    for words, (first, after, rows) in _cell_runs(cells):
        run_heads = words.heads(fingerprinter, first)
        made += [(words.runs(fingerprinter, first, after), rows), (run_heads, rows)]
        heads.append((run_heads, 1 << (after - first)))

    patients = np.zeros(batch.rows, np.uint32)
    if columns.patient:
        starts, lengths = cells.spans(*cells.of([columns.patient]), LONGEST_CELL)
        patients[:] = (fingerprinter.spans(Kind.ID, text, starts, lengths) >> np.uint64(32)) * (lengths > 0)
    joined = entries(*made)
    joined["row"] += batch.first_row
    all_heads, shapes = map(np.concatenate, zip(*heads, strict=True))
    return Extract(joined, identities, patients, all_heads, shapes.astype(np.uint32))


def _short_cells(text: Folded) -> Positions:
    """The cells that are too short to be sure of as passages, yet more than a name or a label."""
    starts, lengths = text.part_starts[:-1], np.diff(text.part_starts)
    cells = np.flatnonzero((lengths >= SHORTEST_CELL) & (lengths <= LONGEST_CELL))
    starts, lengths, words = starts[cells], lengths[cells], np.diff(text.part_words)[cells]
    stream = np.frombuffer(text.stream, np.uint8)
    unspaced = (stream[starts + 3] == WIDE_END) | (stream[starts + lengths - 1] == WIDE_END)
    phrase = np.where(unspaced, lengths >= _FEWEST_UNSPACED, words >= _FEWEST_WORDS)
    return cells[phrase & has_words(text, starts, lengths)]


def _cell_runs(cells: _Cells) -> Iterator[tuple[CellWords, tuple[Positions, ...]]]:
    """The words of each view, and its runs."""
    columns, text = cells.batch.columns, cells.text
    if not columns.in_order:
        return
    kept, codes = cell_codes(text)
    first_codes = np.cumsum(np.bincount(kept + 1, minlength=len(text.words)))[text.part_words]
    is_sorted = {name: cells.is_sorted(name) for name in outer(columns.in_order)}
    for view in views(columns.in_order, bool(columns.ids)):
        first, after = (first_codes[parts] for parts in cells.of(view))
        words, edges = CellWords(codes[spread(first, after)[0]]), np.append(0, np.cumsum(after - first))
        order = [is_sorted[name] for name in view]
        yield words, choose_runs(words, edges, order, len(columns.in_order), cells.batch.table_rows)


def _id_fingerprints(
    fingerprinter: Fingerprinter, cells: _Cells
) -> tuple[Fingerprints, list[tuple[Fingerprints, Positions]], list[RowFingerprints]]:
    """Each row's ids; their heads and shapes; and the entries of ids, of other cells, and of the pairs."""
    text, columns = cells.text, cells.batch.columns
    first, after = cells.of(columns.ids)
    starts, lengths = cells.spans(first, after, LONGEST_CELL + 1)
    ids = fingerprinter.spans(Kind.ID, text, starts, lengths)
    words = text.part_words[after] - text.part_words[first]
    usable = np.flatnonzero((lengths >= SHORTEST_ID) & (lengths <= LONGEST_CELL) & (words <= ID_WORDS))
    first, after, starts, rows = first[usable], after[usable], starts[usable], usable // len(columns.ids)
    first_lengths = text.words[text.part_words[first] + 1] - starts
    initials = np.flatnonzero(np.bincount(np.frombuffer(text.stream, np.uint8)[starts]))
    heads = [
        (fingerprinter.heads(Kind.ID_HEAD, text, starts, first_lengths), 1 << (words[usable] - 1)),
        (fingerprinter.initials(initials), np.full(len(initials), INITIAL)),
    ]

    lengths = np.minimum(np.diff(text.part_starts), VALUE)
    values = fingerprinter.spans(Kind.VALUE, text, text.part_starts[:-1], lengths)
    wanted = lengths > 0
    if columns.ids_alone:
        wanted &= np.bincount(spread(*cells.of(columns.ids))[0], minlength=len(wanted)) > 0
    parts, owners = spread(cells.first[rows, 0], cells.after[rows, -1])
    beside = np.flatnonzero(wanted[parts] & ((parts < first[owners]) | (parts >= after[owners])))
    parts, owners = parts[beside], owners[beside]
    paired = np.flatnonzero(np.bincount(parts))
    made = [
        (ids[usable], rows),
        (values[paired], cells.row_of[paired]),
        (fingerprinter.pairs(ids[usable][owners], values[parts]), rows[owners]),
    ]
    if columns.ids_alone:  # an id that is paired with itself needs no other cell
        made.append((fingerprinter.pairs(ids[usable], ids[usable]), rows))
    return ids, heads, made
