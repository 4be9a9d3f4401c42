"""Cell runs: a few neighbouring cells that together tell a row from any other. They need no id.

In a table of 2,000 rows, `63,M,145,233` is one: its cells are so rare in their columns that another table of
the same kind would seldom have it. `0,1,0,1` is not.
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from datamgr.cached import cached_property
from datamgr.leaks.decode.folding import Folded, Positions, first_of_each
from datamgr.leaks.index.fingerprints import Fingerprinter, Fingerprints, Kind, bytes_at, mix, sorted_order

T = TypeVar("T")

FEWEST_WORDS, MOST_WORDS = 3, 31  # of a run. A head's shape has a bit for each length
_MOST_AT_EACH_END = 32  # columns
_PRINTED_AT_EACH_END = (2, 3, 4, 5)
CELL_WORDS = 6  # a printed table cuts a long cell short
_RARITY = 16  # a row of another such table has one of the runs about once in so many times, at worst

_MISSING = [int.from_bytes(word, "little") for word in (b"nan", b"null", b"none", b"na", b"nat")]
_BASE = 0x9E3779B97F4A7C15


def cell_codes(text: Folded) -> tuple[Positions, Fingerprints]:
    """The words that formats agree on, and a number for each.

    They disagree on keys, on missing values, and on decimals past the third.
    """
    lengths = np.minimum(np.diff(text.words), 8)
    codes = bytes_at(text, text.words[1:] - lengths, lengths)
    decimals = np.flatnonzero(text.is_decimals)
    # As digits' values, so that 1.5 is 1.50, and 63.0 is 63.
    codes[decimals] = bytes_at(text, text.words[decimals], lengths[decimals]) & np.uint64(0x0F0F0F)
    codes[text.key_words()] = 0
    kept = np.flatnonzero(~np.isin(codes, np.array([0, *_MISSING], np.uint64)))
    return kept, codes.take(kept)


class CellWords:
    """Hashes any stretch of those numbers."""

    def __init__(self, codes: Fingerprints) -> None:
        self._codes = codes

    @cached_property
    def _prefixes(self) -> tuple[Fingerprints, Fingerprints]:
        powers = np.cumprod(np.full(len(self._codes), _BASE, np.uint64))
        sums = np.append(np.uint64(0), np.cumsum(mix(self._codes) * powers))
        return sums, np.cumprod(np.full(len(sums), pow(_BASE, -1, 1 << 64), np.uint64), dtype=np.uint64)

    def hashes(self, first: Positions, after: Positions) -> Fingerprints:
        sums, inverses = self._prefixes
        return (sums[after] - sums[first]) * inverses[first]

    def heads(self, fingerprinter: Fingerprinter, first: Positions | slice = slice(None)) -> Fingerprints:
        """A scan takes one at every word, so they do without `hashes`."""
        one, two, three = self._codes[:-2][first], self._codes[1:-1][first], self._codes[2:][first]
        return fingerprinter.keyed(Kind.CELLS_HEAD, one * np.uint64(_BASE) + two, three)

    def runs(self, fingerprinter: Fingerprinter, first: Positions, after: Positions) -> Fingerprints:
        return fingerprinter.keyed(Kind.CELLS, self.hashes(first, after), np.uint64(0))


def outer(columns: Sequence[T], each_end: int = _MOST_AT_EACH_END) -> list[T]:
    return [*columns] if len(columns) <= 2 * each_end else [*columns[:each_end], *columns[-each_end:]]


def views(columns: Sequence[T], has_ids: bool) -> Iterator[list[T]]:
    """The columns. With no id to go by, also as a wide table is printed, with its middle left out."""
    if columns:
        yield outer(columns)
    if not has_ids:
        yield from (outer(columns, each) for each in _PRINTED_AT_EACH_END if len(columns) > 2 * each)


def choose_runs(
    words: CellWords, edges: Positions, is_sorted: list[bool], columns: int, table_rows: int
) -> tuple[Positions, ...]:
    """Cut each row into runs. Gives the first word of each, the word after it, and its row.

    `edges` has each cell's first word, row by row, and `is_sorted` tells of each column in it.
    """
    width = len(is_sorted)
    order = sorted_order(whole := words.hashes(edges[:-1:width], edges[width::width]))
    rows = np.sort(order[first_of_each(whole[order])])  # the distinct ones
    scale = max(table_rows / (len(edges) // width), 1)
    needed = np.log2(len(rows) * scale * columns * _RARITY)
    first, bits, runs, has_counter = edges[rows * width], np.zeros(len(rows)), [], False
    for column in range(width):
        start, end = edges[rows * width + column], edges[rows * width + column + 1]
        after = np.minimum(end, start + CELL_WORDS)
        too_long = after - first > MOST_WORDS
        first[too_long], bits[too_long] = start[too_long], 0
        values = words.hashes(start, after)
        counts, kinds = _counts(values)
        is_counter = kinds > len(rows) // 2 and is_sorted[column]
        if not (is_counter and has_counter):  # a second one follows from the first
            is_grouped = 8 <= kinds == first_of_each(values).sum()  # so other batches have other values
            others = np.maximum(counts - 1, 1)  # a row's own cell says nothing of how common it is
            bits += np.log2(len(rows) / others * (scale if is_grouped else 1))
        has_counter |= is_counter
        done = np.flatnonzero((bits >= needed) & (after - first >= FEWEST_WORDS))
        # Columns that go together, as a code and its label do, are less rare than their bits say.
        new = first_of_each(np.sort(words.hashes(first[done], after[done])))
        repeated = len(done) - np.count_nonzero(new[:-1] & new[1:]) - new[-1:].sum()
        if repeated * scale * _RARITY <= len(done):
            runs.append((first[done], after[done], rows[done]))
            first[done], bits[done] = end[done], 0
    return tuple(map(np.concatenate, zip((rows[:0],) * 3, *runs, strict=True)))


def _counts(values: Fingerprints) -> tuple[Positions, int]:
    """How often each occurs, and how many kinds there are."""
    order = sorted_order(values)
    counts = np.diff(np.flatnonzero(first_of_each(values.take(order))), append=len(values))
    each = np.empty_like(order)
    each[order] = counts.repeat(counts)
    return each, len(counts)
