"""Which records of two tables are the same, and which are one record edited. Only digests are kept."""

from array import array
from collections.abc import Callable, Iterator
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from datamgr.tables.compare.result import RowNumbers, TableDiff

Records = Callable[[], Iterator[tuple[int, list[str]]]]  # each row's number and its compared cells
Indexes = NDArray[np.intp]
_SHORTEST_CLUE = 16  # characters; a shorter cell, such as an answer's letter, is shared by chance
_MOST_NUMBERED = 1000
_ENDS = 24
_MOST_CLUE_COLUMNS = 12


class _Side:
    def __init__(self, records: Records) -> None:
        digests, numbers, self.blank = bytearray(), array("q"), array("q")
        for number, cells in records():
            if any(cells):
                digests += _digest(f"{[*map(len, cells)]}{''.join(cells)}", 16)
                numbers.append(number)
            else:
                self.blank.append(number)
        self._records = records
        self.digests = np.frombuffer(digests, "S16")
        self.numbers = np.frombuffer(numbers, np.int64)
        self.partner = np.full(len(numbers), -1, np.intp)

    @property
    def unpaired(self) -> Indexes:
        return np.flatnonzero(self.partner < 0)

    def clues(self, id_at: int | None) -> NDArray[np.uint64]:
        """For each unpaired row, digests of parts that an edit elsewhere leaves as they were."""
        wanted, found = map(int, self.numbers[self.unpaired]), bytearray()
        following = next(wanted)
        for number, cells in self._records():
            if number == following:
                parts = _parts(cells) if id_at is None else [cells[id_at]]
                found += b"".join(_digest(part, 8) if part else bytes(8) for part in parts)
                following = next(wanted, 0)
                if not following:
                    break
        return np.frombuffer(found, np.uint64).reshape(len(self.unpaired), -1)


def match(name: str, official: Records, mirror: Records, id_at: int | None = None) -> TableDiff:
    """`id_at` is the index of a cell that names its record. Without one, likeness or position pairs them."""
    ours, theirs = _Side(official), _Side(mirror)
    _join(ours, theirs, *_pairs(ours.digests, theirs.digests))
    left, right = ours.unpaired, theirs.unpaired
    if len(left) and len(right):
        for our_clue, their_clue in zip(ours.clues(id_at).T, theirs.clues(id_at).T, strict=True):
            here = _usable(our_clue, ours.partner[left] < 0, repeats=id_at is not None)
            there = _usable(their_clue, theirs.partner[right] < 0, repeats=id_at is not None)
            one, other = _pairs(our_clue[here], their_clue[there])
            _join(ours, theirs, left[here[one]], right[there[other]])
        if id_at is None:
            _join_by_position(ours, theirs)
    changed = left[ours.partner[left] >= 0]
    only_ours, only_theirs = ours.numbers[ours.unpaired], theirs.numbers[theirs.unpaired]
    pairs = zip(_first(ours.numbers[changed]), _first(theirs.numbers[ours.partner[changed]]), strict=True)
    return TableDiff(
        name=name,
        same=len(ours.numbers) - len(left),
        changed=len(changed),
        only_official=len(only_ours),
        only_mirror=len(only_theirs),
        blank=max(len(ours.blank), len(theirs.blank)),
        rows=RowNumbers(
            changed=list(pairs),
            only_official=_first(only_ours),
            only_mirror=_first(only_theirs),
            blank_official=_first(ours.blank),
            blank_mirror=_first(theirs.blank),
        ),
    )


def _first(numbers: Any) -> list[int]:
    return list(map(int, numbers[:_MOST_NUMBERED]))


def _digest(text: str, size: int) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=size).digest()


def _parts(cells: list[str]) -> list[str]:
    enough = min(_SHORTEST_CLUE, sum(map(len, cells)) // 2)
    longest = max(cells, key=len)
    whole = [cell if len(cell) >= enough else "" for cell in cells[:_MOST_CLUE_COLUMNS]]
    return [*whole, longest[:_ENDS], longest[-_ENDS:]]


def _pairs(one: NDArray[Any], other: NDArray[Any]) -> tuple[Indexes, Indexes]:
    """The indexes of equal values. A value's nth repeat goes with its nth repeat, so duplicates count."""
    order, other_order = np.argsort(one, kind="stable"), np.argsort(other, kind="stable")
    one, other = one[order], other[other_order]
    index = np.searchsorted(other, one) + np.arange(len(one)) - np.searchsorted(one, one)
    found = index < np.searchsorted(other, one, side="right")
    return order[found], other_order[index[found]]


def _usable(clues: NDArray[np.uint64], unpaired: NDArray[np.bool_], *, repeats: bool) -> Indexes:
    indexes = np.flatnonzero(unpaired & (clues != 0))
    if repeats:
        return indexes
    _, first, counts = np.unique(clues[indexes], return_index=True, return_counts=True)
    unshared: Indexes = indexes[first[counts == 1]]
    return unshared


def _join(ours: _Side, theirs: _Side, here: Indexes, there: Indexes) -> None:
    ours.partner[here], theirs.partner[there] = there, here


def _join_by_position(ours: _Side, theirs: _Side) -> None:
    """Rows that follow the same record in both tables."""

    def last_paired(side: _Side) -> Indexes:
        paired = np.where(side.partner >= 0, np.arange(len(side.partner)), -1)
        return np.maximum.accumulate(paired)[side.unpaired]

    left, right, before = ours.unpaired, theirs.unpaired, last_paired(theirs)
    one, other = _pairs(last_paired(ours), np.where(before >= 0, theirs.partner[before], -1))
    _join(ours, theirs, left[one], right[other])
