"""Find table rows, whatever the format.

One row is found by an id with another of its cells near it, in any order. Several together are also found by
runs of cells, or, of a table too long to index, by their ids.
"""

import re
from itertools import compress
from typing import NamedTuple

import numpy as np

from datamgr.leaks.decode.folding import Flags, Positions, distinct, first_of_each, spread
from datamgr.leaks.index.cell_runs import CELL_WORDS, MOST_WORDS
from datamgr.leaks.index.columns import LONG_ID
from datamgr.leaks.index.file import COMMON, Index
from datamgr.leaks.index.fingerprints import ID_WORDS, INITIAL, LONGEST_CELL, VALUE, Fingerprints, Kind
from datamgr.leaks.match.probe import Cover, Match, Probe, Target

VALUE_WORDS = 7  # the most words that are tried as one cell
NEAR_WORDS = 16
NEAR_CLAUSES = 48
NEIGHBOURS = 16  # cells tried on each side of an id
LABEL_LINE_WORDS = 5  # a line of so few words is `name: value`, and its row is on the lines around it
NEAR_LINES = 12

DISTINCTIVE_VALUE, DISTINCTIVE_PAIR = 6, 12  # lengths at which one pair is no coincidence
DISTINCTIVE_ANYWHERE = 16
DISTINCTIVE_NUMBERS = 15  # two shorter numbers meet by chance in a long log
MANY_ROWS = 10
SEVERAL_ROWS = 7
_ID_COLUMN = re.compile(rb"(subject|patient|person|hadm|stay)id")
_LONGEST_NAME = 12  # letters


class Spans(NamedTuple):
    first: Positions  # word numbers
    after: Positions
    lengths: Positions
    fingerprints: Fingerprints

    def at(self, which: Positions | Flags) -> "Spans":
        return Spans(self.first[which], self.after[which], self.lengths[which], self.fingerprints[which])


def find_rows(probe: Probe, target: Target) -> list[Match]:
    matches = _by_cell_runs(probe, target) if Kind.CELLS in target.index.kinds else []
    if Kind.ID not in target.index.kinds or not len((ids := _ids(probe, target.index)).first):
        return matches
    long = _telling(probe, ids)
    by_id = _by_pairs(probe, target, ids) + _by_ids_alone(probe, target, long)
    by_id = list(dict.fromkeys(by_id + _by_listed_ids(probe, target, long)))
    if matches and by_id:
        # An id tells the patient, and a run of cells the very row.
        breaks = probe.text.words[probe.line_starts]
        taken, lines = (np.searchsorted(breaks, [m.start for m in ms], "right") for ms in (matches, by_id))
        by_id = list(compress(by_id, ~np.isin(lines, taken)))
    return matches + by_id


def count_ids(probe: Probe, target: Target) -> tuple[int, int]:
    """How many different ids of a table the text has, and how many different words that look like them."""
    text, index = probe.text, target.index
    if Kind.ID not in index.kinds:
        return 0, 0
    lengths, ids = np.diff(text.words), _telling(probe, _ids(probe, index))
    # Where a recipe names the note's id, the patient's is indexed as one more cell.
    numbers = np.flatnonzero((lengths >= LONG_ID) & (probe.word_initials <= ord("9")) & ~text.is_decimals)
    cells = probe.fingerprinter.spans(
        Kind.VALUE, text, text.words[numbers], np.minimum(lengths[numbers], VALUE)
    )
    found = np.append(ids.first, numbers[index.has(cells) & ~probe.search.is_open(cells)])
    alike = np.flatnonzero(np.isin(probe.word_looks, probe.word_looks[found]))
    known, all_alike = (
        {text.stream[text.words[n] : text.words[n + 1]] for n in some} for some in (found, alike)
    )
    return len(known), len(all_alike)


def _telling(probe: Probe, ids: Spans) -> Spans:
    """Those that can count without another cell."""
    return ids.at((ids.lengths >= LONG_ID - 1) & ~probe.search.is_open(ids.fingerprints))


def _rows(starts: Positions, ends: Positions, records: Positions) -> list[Match]:
    return [Match("rows", *row) for row in np.column_stack([starts, ends, records]).tolist()]


def _by_cell_runs(probe: Probe, target: Target) -> list[Match]:
    (numbers, words, heads), index = probe.cell_words, target.index
    first, shapes = index.shapes(heads)
    known = index.has(heads[first])
    first, shapes = first[known], shapes[known]
    if not len(first):
        return []
    bits = np.unpackbits(shapes.astype("<u4").view(np.uint8), bitorder="little")
    which, lengths = np.divmod(np.flatnonzero(bits), MOST_WORDS + 1)
    first, after = first[which], np.minimum(first[which] + lengths, len(numbers))
    which, records = probe.find(target, words.runs(probe.fingerprinter, first, after))
    first, after = first[which], after[which]
    if len(records) < SEVERAL_ROWS:
        return []
    word_starts = probe.text.words[numbers]
    starts, ends = word_starts[first], probe.text.words[numbers[after - 1] + 1]
    reach = CELL_WORDS * np.array([table.columns for table in index.tables])[index.table_of(records)]
    apart = first_of_each(probe.piece_at(starts)) | (np.diff(first, prepend=0) > reach)
    group = np.cumsum(apart)
    # An open sample of the table is cut into other runs, so its rows are told by their ids.
    counts = np.ones(len(records), bool)
    row_starts = np.maximum(
        first - reach, np.searchsorted(word_starts, probe.piece_starts[probe.piece_at(starts)])
    )
    for ids in (_ids(probe, one) for one in probe.search.open_indexes if Kind.ID in one.kinds):
        at = np.searchsorted(word_starts, probe.text.words[ids.first[ids.lengths >= LONG_ID]])
        counts &= np.searchsorted(at, row_starts) == np.searchsorted(at, after)
    sizes = np.bincount(distinct((group << 32 | records)[counts]) >> 32, minlength=group[-1] + 1)
    counts &= sizes[group] >= SEVERAL_ROWS
    return _rows(starts[counts], ends[counts], records[counts])


def _by_ids_alone(probe: Probe, target: Target, ids: Spans) -> list[Match]:
    """Where they are too many of the numbers like them for chance, and differ or stand under their name."""
    which, records = probe.find(target, probe.fingerprinter.pairs(ids.fingerprints, ids.fingerprints))
    ids, words = ids.at(which), probe.text.words
    if len(records) < SEVERAL_ROWS:
        return []
    looks = probe.word_looks
    pieces, found = probe.piece_at(words[ids.first]), np.zeros(len(records), bool)
    for piece in distinct(pieces).tolist():
        here = ids.at(pieces == piece)
        alike = np.isin(looks[here.first[0] : here.first[-1] + 1], looks[here.first]).sum()
        named = _ID_COLUMN.search(probe.text.stream, *probe.piece_starts[piece : piece + 2].tolist())
        different = distinct(here.fingerprints[here.lengths >= LONG_ID].view(np.int64))
        if len(here.first if named else different) >= SEVERAL_ROWS and 2 * len(here.first) >= alike:
            found |= pieces == piece
    return _rows(words[ids.first[found]], words[ids.after[found]], records[found])


def _by_listed_ids(probe: Probe, target: Target, ids: Spans) -> list[Match]:
    """A table that is written column by column lists its ids after their name, far from their other cells."""
    which, records = target.index.find(ids.fingerprints)
    once = first_of_each(which)
    ids, records, words = ids.at(which[once]), records[once], probe.text.words
    pieces, found = probe.piece_at(words[ids.first]), np.zeros(len(records), bool)
    opens = np.flatnonzero(first_of_each(pieces) | (ids.first != np.roll(ids.after, 1)))
    sizes = np.diff(opens, append=len(records))
    for first, size in np.column_stack([opens, sizes])[sizes >= MANY_ROWS].tolist():
        start = words[ids.first[first]]
        before = max(start - _LONGEST_NAME, probe.piece_starts[pieces[first]])
        found[first : first + size] = bool(_ID_COLUMN.search(probe.text.stream, before, start))
    found &= target.wants(records)
    return _rows(words[ids.first[found]], words[ids.after[found]], records[found])


def _by_pairs(probe: Probe, target: Target, ids: Spans) -> list[Match]:
    values = _spans_near(probe, ids)
    which, records = target.index.find(values.fingerprints)
    values, rare = values.at(which), records != COMMON

    # Rare cells are tried separately, or every "a" and "1" in a long text would crowd them out.
    tried = [_neighbours(ids, values, np.flatnonzero(group)) for group in (rare, ~rare)]
    id_of, value_of = (np.concatenate(side) for side in zip(*tried, strict=True))
    pairs = probe.fingerprinter.pairs(ids.fingerprints[id_of], values.fingerprints[value_of])
    which, records = probe.find(target, pairs)
    id_of, value_of = id_of[which], value_of[which]
    if not len(records):
        return []

    id_, value = ids.at(id_of), values.at(value_of)
    words = probe.text.words
    piece = probe.piece_at(words[id_.first])
    apart = (piece == probe.piece_at(words[value.first])) & (
        (value.after <= id_.first) | (value.first >= id_.after)
    )
    row_start, row_end = _row_words(probe, id_)
    in_row = (row_start <= value.first) & (value.first < row_end)
    distinctive = (value.lengths >= DISTINCTIVE_VALUE) & (value.lengths + id_.lengths >= DISTINCTIVE_PAIR)
    numbers = np.maximum(probe.word_initials[id_.first], probe.word_initials[value.first]) <= ord("9")
    distinctive &= ~numbers | (value.lengths + id_.lengths >= DISTINCTIVE_NUMBERS)
    found = apart & rare[value_of] & ((in_row & distinctive) | (value.lengths >= DISTINCTIVE_ANYWHERE))
    id_pieces = probe.piece_at(words[ids.first])
    for number in distinct(piece[apart & in_row & ~found]).tolist():
        here = np.flatnonzero(apart & in_row & (piece == number))
        present = len(distinct(ids.fingerprints[id_pieces == number].view(np.int64)))
        found[here[_in_a_column(id_.at(here), value.at(here), present)]] = True

    rows = np.flatnonzero(found)
    rows = rows[np.unique(id_of[rows], return_index=True)[1]]
    return _rows(words[id_.first[rows]], words[id_.after[rows]], records[rows])


def _ids(probe: Probe, index: Index) -> Spans:
    words, first = probe.text.words, _words_like_ids(probe, index)
    first = first[~probe.text.is_decimals[first]]
    heads = probe.fingerprinter.heads(Kind.ID_HEAD, probe.text, words[first], words[first + 1] - words[first])
    likely, shapes = index.shapes(heads)
    if not len(likely):
        return Spans(likely, likely, likely, heads[likely])
    which, extra = np.nonzero(shapes[:, None] >> np.arange(ID_WORDS, dtype=np.uint32) & 1)
    first = first[likely[which]]
    after = np.minimum(first + extra + 1, len(words) - 1)
    lengths = np.minimum(words[after] - words[first], LONGEST_CELL + 1)
    fingerprints = probe.fingerprinter.spans(Kind.ID, probe.text, words[first], lengths)
    return Spans(first, after, lengths, fingerprints).at(index.has(fingerprints))


def _words_like_ids(probe: Probe, index: Index) -> Positions:
    """Those that start as one of the ids does."""
    initials, shapes = index.shapes(probe.fingerprinter.initials(np.arange(256)))
    starts_an_id = np.zeros(256, bool)
    starts_an_id[initials] = shapes & INITIAL
    return np.flatnonzero(
        np.frombuffer(probe.word_initials.tobytes().translate(starts_an_id.tobytes()), bool)
    )


def _spans_near(probe: Probe, ids: Spans) -> Spans:
    """Whatever could be a cell: any few words close to an id, and further off, the starts of clauses."""
    words, clauses = probe.text.words, probe.text.clause_starts[:-1]
    clause = np.searchsorted(clauses, ids.first)
    close = _around(ids.first, NEAR_WORDS, len(words) - 1)
    first = distinct(np.append(close, clauses[_around(clause, NEAR_CLAUSES, len(clauses))]))

    longest = np.minimum(np.searchsorted(words, words[first] + VALUE), len(words) - 1)
    # Outside an id's row only a long cell counts, so the shorter ones need no look-up there.
    rows = Cover(*_row_words(probe, ids))
    in_row = first < rows.ends[np.searchsorted(rows.starts, first, "right") - 1]
    shortest = np.where(in_row, first + 1, np.searchsorted(words, words[first] + DISTINCTIVE_ANYWHERE))
    cut = np.minimum(longest, first + VALUE_WORDS + 1)
    after, source = spread(np.minimum(shortest, cut), cut + 1)
    first, after = first[source], np.where(after == cut[source], longest[source], after)
    lengths = np.minimum(words[after] - words[first], VALUE)
    fingerprints = probe.fingerprinter.spans(Kind.VALUE, probe.text, words[first], lengths)
    return Spans(first, after, lengths, fingerprints)


def _around(numbers: Positions, reach: int, end: int) -> Positions:
    near = Cover(np.maximum(numbers - reach, 0), np.minimum(numbers + reach + 1, end))
    return spread(near.starts[1:], near.ends[1:])[0]


def _neighbours(ids: Spans, values: Spans, group: Positions) -> tuple[Positions, Positions]:
    middle = np.searchsorted(values.first[group], ids.first)
    chosen, id_of = spread(np.maximum(middle - NEIGHBOURS, 0), np.minimum(middle + NEIGHBOURS, len(group)))
    return id_of, group[chosen]


def _row_words(probe: Probe, ids: Spans) -> tuple[Positions, Positions]:
    """The first word of each id's row, and the word after it."""
    breaks = np.append(probe.line_starts, len(probe.text.words))
    line = np.searchsorted(breaks, ids.first, "right")
    others_on_line = breaks[line] - breaks[line - 1] - (ids.after - ids.first)
    reach = np.where(others_on_line < LABEL_LINE_WORDS, NEAR_LINES, 0)
    return breaks.take(line - 1 - reach, mode="clip"), breaks.take(line + reach, mode="clip")


def _in_a_column(id_: Spans, value: Spans, present: int) -> Flags:
    """A cell as short as an answer's letter counts only if it is right for nearly every id, and varies."""
    if present >= MANY_ROWS:
        offsets = np.where(value.first > id_.first, value.first - id_.after, value.after - id_.first - 1)
        names, counts = np.unique(offsets, return_counts=True)
        for offset in names[counts >= 0.9 * present].tolist():
            column: Flags = offsets == offset
            _, once = np.unique(id_.fingerprints[column], return_index=True)
            commonest = np.unique(value.fingerprints[column][once], return_counts=True)[1].max()
            if len(once) >= 0.9 * present and commonest <= 0.8 * len(once):
                return column
    return np.zeros(len(id_.first), bool)
