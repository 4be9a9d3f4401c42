"""Find table rows: an id with another cell of its own row near it, whatever the format or column order."""

from typing import NamedTuple

import numpy as np

from datamgr.leaks.decode.folding import Flags, Positions, distinct, first_of_each, spread
from datamgr.leaks.index.file import COMMON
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
MANY_ROWS = 10


class Spans(NamedTuple):
    first: Positions  # word numbers
    after: Positions
    lengths: Positions
    fingerprints: Fingerprints

    def at(self, which: Positions | Flags) -> "Spans":
        return Spans(self.first[which], self.after[which], self.lengths[which], self.fingerprints[which])


def find_rows(probe: Probe, target: Target) -> list[Match]:
    if not target.index.has_ids:
        return []
    ids = _ids(probe, target)
    if not len(ids.first):
        return []
    values = _spans_near(probe, ids)
    which, records = target.index.find(values.fingerprints)
    values, rare = values.at(which), records != COMMON

    # Rare cells are tried separately, or every "a" and "1" in a long text would crowd them out.
    tried = [_neighbours(ids, values, np.flatnonzero(group)) for group in (rare, ~rare)]
    id_of, value_of = (np.concatenate(side) for side in zip(*tried, strict=True))
    pairs = probe.fingerprinter.pairs(ids.fingerprints[id_of], values.fingerprints[value_of])
    which, records = target.index.find(pairs)
    counts = target.wants(records) & ~probe.search.is_open(pairs[which])
    which, records = which[counts], records[counts]
    once = first_of_each(which)
    id_of, value_of, records = id_of[which[once]], value_of[which[once]], records[once]
    if not len(records):
        return []

    id_, value = ids.at(id_of), values.at(value_of)
    words = probe.text.words
    piece = probe.piece_at(words[id_.first])
    apart = (piece == probe.piece_at(words[value.first])) & (
        (value.after <= id_.first) | (value.first >= id_.after)
    )
    in_row = _same_row(probe, id_, value)
    distinctive = (value.lengths >= DISTINCTIVE_VALUE) & (value.lengths + id_.lengths >= DISTINCTIVE_PAIR)
    found = apart & rare[value_of] & ((in_row & distinctive) | (value.lengths >= DISTINCTIVE_ANYWHERE))
    id_pieces = probe.piece_at(words[ids.first])
    for number in distinct(piece[apart & in_row & ~found]).tolist():
        here = np.flatnonzero(apart & in_row & (piece == number))
        present = len(distinct(ids.fingerprints[id_pieces == number].view(np.int64)))
        found[here[_in_a_column(id_.at(here), value.at(here), present)]] = True

    rows = np.flatnonzero(found)
    rows = rows[np.unique(id_of[rows], return_index=True)[1]]
    columns = (words[id_.first[rows]], words[id_.after[rows]], records[rows])
    return [Match("rows", *row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _ids(probe: Probe, target: Target) -> Spans:
    words, first = probe.text.words, _words_like_ids(probe, target)
    heads = probe.fingerprinter.heads(Kind.ID_HEAD, probe.text, words[first], words[first + 1] - words[first])
    likely, shapes = target.index.shapes(heads)
    if not len(likely):
        return Spans(likely, likely, likely, heads[likely])
    which, extra = np.nonzero(shapes[:, None] >> np.arange(ID_WORDS, dtype=np.uint32) & 1)
    first = first[likely[which]]
    after = np.minimum(first + extra + 1, len(words) - 1)
    lengths = np.minimum(words[after] - words[first], LONGEST_CELL + 1)
    fingerprints = probe.fingerprinter.spans(Kind.ID, probe.text, words[first], lengths)
    return Spans(first, after, lengths, fingerprints).at(target.index.has(fingerprints))


def _words_like_ids(probe: Probe, target: Target) -> Positions:
    """Those that start as one of the ids does."""
    initials, shapes = target.index.shapes(probe.fingerprinter.initials(np.arange(256, dtype=np.uint8)))
    starts_an_id = np.zeros(256, bool)
    starts_an_id[initials] = shapes & INITIAL
    return np.flatnonzero(np.frombuffer(probe.word_initials.translate(starts_an_id.tobytes()), bool))


def _spans_near(probe: Probe, ids: Spans) -> Spans:
    """Whatever could be a cell: any few words close to an id, and further off, the starts of clauses."""
    words, clauses = probe.text.words, probe.text.clause_starts[:-1]
    clause = np.searchsorted(clauses, ids.first)
    close = _around(ids.first, NEAR_WORDS, len(words) - 1)
    first = distinct(np.append(close, clauses[_around(clause, NEAR_CLAUSES, len(clauses))]))

    longest = np.minimum(np.searchsorted(words, words[first] + VALUE), len(words) - 1)
    after, source = spread(first + 1, np.minimum(longest, first + VALUE_WORDS + 1))
    first, after = np.append(first[source], first), np.append(after, longest)
    order = np.argsort(first, kind="stable")
    first, after = first[order], after[order]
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


def _same_row(probe: Probe, id_: Spans, value: Spans) -> Flags:
    breaks = np.concatenate([[0], probe.text.line_starts, [len(probe.text.words)]])
    line, other = np.searchsorted(breaks, id_.first, "right"), np.searchsorted(breaks, value.first, "right")
    others_on_line = breaks[line] - breaks[line - 1] - (id_.after - id_.first)
    same: Flags = (line == other) | (
        (others_on_line < LABEL_LINE_WORDS) & (np.abs(line - other) <= NEAR_LINES)
    )
    return same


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
