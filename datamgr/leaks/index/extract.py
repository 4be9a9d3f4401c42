"""Turn a batch of rows into the fingerprints that an index keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from datamgr.leaks.decode.folding import WIDE_END, Folded, Positions
from datamgr.leaks.decode.pieces import leaves
from datamgr.leaks.index.cell_runs import CellWords, choose_runs, outer, views
from datamgr.leaks.index.columns import Columns, cell_text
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
RowFingerprints = tuple[Fingerprints, Positions]  # fingerprints, and the row that each is from

_VALUE_CHARACTERS = 160  # ample to hold the first VALUE letters of a cell
_RUN_CHARACTERS = 400  # more than the longest run of cells
_FEWEST_WORDS = 3
_FEWEST_UNSPACED = 24  # six Chinese characters


@dataclass
class Batch:
    """Rows of one table."""

    first_row: int
    columns: Columns
    table_rows: int
    size: int = 0
    texts: list[str] = field(default_factory=list)
    text_counts: list[int] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    value_counts: list[int] = field(default_factory=list)
    patients: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)

    def add(self, row: Mapping[str, object]) -> None:
        columns = self.columns
        texts = _cells([row.get(column) for column in columns.texts] if columns.texts else list(row.values()))
        self.texts += texts
        self.text_counts.append(len(texts))
        self.size += sum(map(len, texts)) + 16 * len(texts) + 16
        self.patients.append(cell_text(row.get(columns.patient)) if columns.patient else "")
        self.cells += [cell_text(row.get(name))[:_RUN_CHARACTERS] for name in outer(columns.in_order)]
        for id_column in columns.ids:
            beside = columns.ids if columns.ids_alone else row
            values = _cells([row.get(column) for column in beside if column != id_column])
            self.ids.append(cell_text(row.get(id_column)))
            self.values += [value[:_VALUE_CHARACTERS] for value in values]
            self.value_counts.append(len(values))
            self.size += 16 * len(values)


def _cells(values: list[object]) -> list[str]:
    cells = [value for value in values if type(value) is str]
    return cells if len(cells) == len(values) else list(leaves(values))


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
    fingerprinter = Fingerprinter(key)
    text = Folded(batch.texts)
    row_starts = text.part_starts[np.cumsum([0, *batch.text_counts])]
    row_of_cell = np.repeat(np.arange(len(batch.text_counts)), batch.text_counts)

    starts = winnow(text)
    rows = np.repeat(np.arange(len(row_starts) - 1), np.diff(np.searchsorted(starts, row_starts)))
    keep = (starts + RUN <= row_starts[rows + 1]) & has_words(text, starts)
    made = [(fingerprinter.runs(text, starts[keep]), rows[keep])]

    cells = _short_cells(text)
    starts, lengths = text.part_starts[cells], np.diff(text.part_starts)[cells]
    made.append((fingerprinter.spans(Kind.SHORT, text, starts, lengths), row_of_cell[cells]))
    heads, shapes = fingerprinter.heads(Kind.SHORT_HEAD, text, starts), 1 << (lengths // 4)

    stream, bounds = memoryview(text.stream), row_starts.tolist()
    checks = [isal_zlib.crc32(stream[start:end]) for start, end in pairwise(bounds)]
    identities = np.array(checks, np.uint64) << np.uint64(32) | np.diff(row_starts).astype(np.uint64)

    if batch.ids:
        ids, id_heads, id_shapes, id_entries = _id_fingerprints(fingerprinter, batch)
        made += id_entries
        heads, shapes = np.append(heads, id_heads), np.append(shapes, id_shapes)
        # One long text under two ids is a copy. Two patients can share a short one.
        identities += ids[:: len(batch.columns.ids)] * (np.diff(row_starts) <= LONGEST_CELL)

    for view in views(batch.cells, len(batch.columns.in_order), bool(batch.ids)):
        words = CellWords(text := Folded(view))
        first, after, rows = choose_runs(
            words, text, view, len(batch.text_counts), len(batch.columns.in_order), batch.table_rows
        )
        run_heads = words.heads(fingerprinter, first)
        made += [(words.runs(fingerprinter, first, after), rows), (run_heads, rows)]
        heads, shapes = np.append(heads, run_heads), np.append(shapes, 1 << (after - first))

    patients = [isal_zlib.crc32(patient.encode(errors="replace")) for patient in batch.patients]
    joined = entries(*made)
    joined["row"] += batch.first_row
    return Extract(joined, identities, np.array(patients, np.uint32), heads, shapes.astype(np.uint32))


def _short_cells(text: Folded) -> Positions:
    """The cells that are too short to be sure of as passages, yet more than a name or a label."""
    starts, lengths = text.part_starts[:-1], np.diff(text.part_starts)
    cells = np.flatnonzero((lengths >= SHORTEST_CELL) & (lengths <= LONGEST_CELL))
    starts, lengths = starts[cells], lengths[cells]
    words = np.searchsorted(text.words, starts + lengths) - np.searchsorted(text.words, starts)
    stream = np.frombuffer(text.stream, np.uint8)
    unspaced = (stream[starts + 3] == WIDE_END) | (stream[starts + lengths - 1] == WIDE_END)
    phrase = np.where(unspaced, lengths >= _FEWEST_UNSPACED, words >= _FEWEST_WORDS)
    return cells[phrase & has_words(text, starts, lengths)]


def _id_fingerprints(
    fingerprinter: Fingerprinter, batch: Batch
) -> tuple[Fingerprints, Fingerprints, Positions, list[RowFingerprints]]:
    text = Folded(batch.ids)
    starts, lengths = text.part_starts[:-1], np.minimum(np.diff(text.part_starts), LONGEST_CELL + 1)
    ids = fingerprinter.spans(Kind.ID, text, starts, lengths)
    first_words = np.searchsorted(text.words, text.part_starts)
    words = np.diff(first_words)
    usable = (lengths >= SHORTEST_ID) & (lengths <= LONGEST_CELL) & (words <= ID_WORDS)
    rows = np.flatnonzero(usable)
    first_lengths = text.words[first_words[rows] + 1] - starts[rows]
    heads = fingerprinter.heads(Kind.ID_HEAD, text, starts[rows], first_lengths)
    initials = fingerprinter.initials(
        np.frombuffer(bytes({text.stream[start] for start in starts[rows].tolist()}), np.uint8)
    )
    shapes = np.append(1 << (words[rows] - 1), np.full(len(initials), INITIAL))

    text = Folded(batch.values)
    owners = np.repeat(np.arange(len(ids)), batch.value_counts)
    lengths = np.minimum(np.diff(text.part_starts), VALUE)
    cells = np.flatnonzero(usable[owners] & (lengths > 0))
    values = fingerprinter.spans(Kind.VALUE, text, text.part_starts[cells], lengths[cells])
    owners, per_row = owners[cells], len(batch.columns.ids)
    made = [
        (ids[rows], rows // per_row),
        (values, owners // per_row),
        (fingerprinter.pairs(ids[owners], values), owners // per_row),
    ]
    if batch.columns.ids_alone:  # an id that is paired with itself needs no other cell
        made.append((fingerprinter.pairs(ids[rows], ids[rows]), rows // per_row))
    return ids, np.append(heads, initials), shapes, made
