"""Cell runs: a few neighbouring cells that together tell a row from any other. They need no id.

In a table of 2,000 rows, `63,M,145,233` is one: its cells are so rare in their columns that another table of
the same kind would seldom have it. `0,1,0,1` is not.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from datamgr.leaks.decode.folding import Folded, Positions, first_of_each
from datamgr.leaks.index.fingerprints import Fingerprinter, Fingerprints, Kind, bytes_at, mix

FEWEST_WORDS, MOST_WORDS = 3, 31  # of a run. A head's shape has a bit for each length
_MOST_AT_EACH_END = 32  # columns
_PRINTED_AT_EACH_END = (2, 3, 4, 5)
CELL_WORDS = 6  # a printed table cuts a long cell short
_RARITY = 16  # a row of another such table has one of the runs about once in so many times, at worst

_MISSING = [int.from_bytes(word, "little") for word in (b"nan", b"null", b"none", b"na", b"nat")]
_BASE = 0x9E3779B97F4A7C15


class CellWords:
    """A text's words, less what formats disagree on: keys, missing values, decimals past the third."""

    def __init__(self, text: Folded) -> None:
        starts, ends = text.words[:-1], text.words[1:]
        lengths = np.minimum(ends - starts, 8)
        codes = bytes_at(text, ends - lengths, lengths)
        decimals = np.flatnonzero(text.is_decimals(np.arange(len(starts))))
        # As digits' values, so that 1.5 is 1.50, and 63.0 is 63.
        codes[decimals] = bytes_at(text, starts[decimals], lengths[decimals]) & np.uint64(0x0F0F0F)
        codes[text.key_words()] = 0
        kept = np.flatnonzero(~np.isin(codes, np.array([0, *_MISSING], np.uint64)))
        self.starts, self.ends = starts[kept], ends[kept]
        powers = np.cumprod(np.full(len(kept), _BASE, np.uint64))
        self._sums = np.append(np.uint64(0), np.cumsum(mix(codes[kept]) * powers))
        self._inverses = np.cumprod(np.full(len(kept) + 1, pow(_BASE, -1, 1 << 64), np.uint64))

    def hashes(self, first: Positions, after: Positions) -> Fingerprints:
        return (self._sums[after] - self._sums[first]) * self._inverses[first]

    def heads(self, fingerprinter: Fingerprinter, first: Positions) -> Fingerprints:
        return fingerprinter.keyed(Kind.CELLS_HEAD, self.hashes(first, first + FEWEST_WORDS))

    def runs(self, fingerprinter: Fingerprinter, first: Positions, after: Positions) -> Fingerprints:
        return fingerprinter.keyed(Kind.CELLS, self.hashes(first, after))


def outer(columns: Sequence[str], each_end: int = _MOST_AT_EACH_END) -> Sequence[str]:
    return columns if len(columns) <= 2 * each_end else [*columns[:each_end], *columns[-each_end:]]


def views(cells: list[str], columns: int, has_ids: bool) -> Iterator[list[str]]:
    """The rows whole. With no id to go by, also as a wide table is printed, with its middle left out."""
    if cells:
        yield cells
    width = min(columns, 2 * _MOST_AT_EACH_END)
    for each_end in _PRINTED_AT_EACH_END:
        if width > 2 * each_end and not has_ids:
            rows = (outer(cells[at : at + width], each_end) for at in range(0, len(cells), width))
            yield list(chain.from_iterable(rows))


def choose_runs(
    words: CellWords, text: Folded, cells: Sequence[str], batch_rows: int, columns: int, table_rows: int
) -> tuple[Positions, ...]:
    """Cut each row into runs. Gives the first word of each, the word after it, and its row."""
    width = len(cells) // batch_rows
    edges = np.searchsorted(words.starts, text.part_starts)
    rows = np.sort(np.unique(words.hashes(edges[:-1:width], edges[width::width]), return_index=True)[1])
    scale = max(table_rows / batch_rows, 1)
    needed = np.log2(len(rows) * scale * columns * _RARITY)
    first, bits, runs, has_counter = edges[rows * width], np.zeros(len(rows)), [], False
    for column in range(width):
        start, end = edges[rows * width + column], edges[rows * width + column + 1]
        after = np.minimum(end, start + CELL_WORDS)
        too_long = after - first > MOST_WORDS
        first[too_long], bits[too_long] = start[too_long], 0
        values = words.hashes(start, after)
        counts, kinds = _counts(values)
        is_counter = kinds > len(rows) // 2 and _is_sorted(cells[column::width])
        if not (is_counter and has_counter):  # a second one follows from the first
            is_grouped = 8 <= kinds == first_of_each(values).sum()  # so other batches have other values
            bits += np.log2(len(rows) / counts * (scale if is_grouped else 1))
        has_counter |= is_counter
        done = (bits >= needed) & (after - first >= FEWEST_WORDS)
        # Columns that go together, as a code and its label do, are less rare than their bits say.
        repeated = _counts(words.hashes(first[done], after[done]))[0] > 1
        if repeated.sum() * scale * _RARITY <= done.sum():
            runs.append((first[done], after[done], rows[done]))
            first[done], bits[done] = end[done], 0
    return tuple(map(np.concatenate, zip((rows[:0],) * 3, *runs, strict=True)))


def _counts(values: Fingerprints) -> tuple[Positions, int]:
    """How often each occurs, and how many kinds there are."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[which], len(counts)


def _is_sorted(cells: Sequence[str]) -> bool:
    return all((len(one), one) <= (len(other), other) for one, other in pairwise(cells))
