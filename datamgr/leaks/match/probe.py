"""What the three ways of matching share: what is looked for, the text looked at, and what a match is."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from datamgr.cached import cached_property
from datamgr.leaks.decode.folding import Flags, Folded, Positions, first_of_each
from datamgr.leaks.index.cell_runs import CellWords, cell_codes
from datamgr.leaks.index.file import COMMON, Index, Prefilter
from datamgr.leaks.index.fingerprints import Fingerprinter, Fingerprints, Kind, winnow

Level = Literal["file", "passage", "short-records", "rows"]
HASH_PREFIX = 24  # hexadecimal digits


@dataclass(frozen=True)
class Target:
    dataset: str
    index: Index
    only_tables: tuple[int, ...] | None = None  # by position
    records_from: int = 0  # sets its records apart, where a dataset has a second index

    def wants(self, records: Positions) -> Flags:
        if self.only_tables is None:
            marked: Flags = records != COMMON
            return marked
        wanted = np.zeros(len(records), bool)
        for number in self.only_tables:
            wanted |= self.index.in_table(self.index.tables[number], records)
        return wanted


@dataclass(frozen=True)
class Search:
    key: bytes
    targets: list[Target]
    open_indexes: list[Index]  # of open datasets: text that is in one of them is not a leak
    known_files: Mapping[str, Collection[str]] = field(default_factory=dict)  # datasets, by a hash's start
    prefilter: Prefilter | None = None

    def __repr__(self) -> str:
        return f"Search({[target.dataset for target in self.targets]})"

    def worth_trying(self, match: Callable[[Target], object]) -> list[Target]:
        """`match` must look no further in an index once its look-ups there have found nothing."""
        if not self.prefilter:
            return self.targets
        match(Target("", trial := Prefilter(self.prefilter.indexes, self.prefilter.table)))
        ruled_out = set(trial.indexes) - trial.hit
        return [target for target in self.targets if target.index not in ruled_out]

    def is_open(self, fingerprints: Fingerprints) -> Flags:
        found = np.zeros(len(fingerprints), bool)
        for index in self.open_indexes:
            found |= index.has(fingerprints)
        return found


class Match(NamedTuple):
    level: Level
    start: int
    end: int
    record: int


class Cover:
    """Stretches of the folded text, merged where they overlap."""

    def __init__(self, starts: Positions, ends: Positions) -> None:
        order = np.argsort(starts, kind="stable")  # the quickest for what is mostly in order
        starts, reach = np.append(-2, starts[order]), np.maximum.accumulate(np.append(-1, ends[order]))
        opens = np.flatnonzero(np.append(True, starts[1:] > reach[:-1]))
        self.starts, self.ends = starts[opens], reach[np.append(opens[1:] - 1, -1)]
        self._before = np.cumsum(self.ends - self.starts) - (self.ends - self.starts)

    def covered_before(self, positions: Positions) -> Positions:
        last = np.searchsorted(self.starts, positions, "right") - 1
        covered: Positions = self._before[last] + np.minimum(positions, self.ends[last]) - self.starts[last]
        return covered - 1

    def without(self, positions: Positions) -> Positions:
        """Where each position would be with those parts cut out."""
        return positions - self.covered_before(positions)


class Probe:
    """A batch of text, with the fingerprints that serve every index."""

    def __init__(self, search: Search, parts: list[str], parts_per_piece: int = 1) -> None:
        self.search = search
        self.fingerprinter = Fingerprinter(search.key)
        self.text = Folded(parts)
        self.piece_starts = self.text.part_starts[::parts_per_piece]

    def piece_at(self, positions: Positions) -> Positions:
        return np.searchsorted(self.piece_starts, positions, "right") - 1

    def find(self, target: Target, fingerprints: Fingerprints) -> tuple[Positions, Positions]:
        """Which of these a wanted record has and no open dataset has, and for each the first such record."""
        which, records = target.index.find(fingerprints)
        counts = target.wants(records) & ~self.search.is_open(fingerprints[which])
        once = first_of_each(which[counts])
        return which[counts][once], records[counts][once]

    @cached_property
    def run_starts(self) -> Positions:
        return winnow(self.text)

    @cached_property
    def runs(self) -> Fingerprints:
        return self.fingerprinter.runs(self.text, self.run_starts)

    @cached_property
    def line_starts(self) -> Positions:
        """As word numbers. A piece starts a line, or a file would share one with the file before it."""
        return np.sort(np.append(self.text.line_starts, np.searchsorted(self.text.words, self.piece_starts)))

    @cached_property
    def open_run_starts(self) -> Positions:
        return self.run_starts[self.search.is_open(self.runs)]

    @cached_property
    def clause_starts(self) -> Positions:
        return self.text.words[self.text.clause_starts]

    @cached_property
    def clause_heads(self) -> Fingerprints:
        return self.fingerprinter.heads(Kind.SHORT_HEAD, self.text, self.clause_starts[:-1])

    @cached_property
    def cell_words(self) -> tuple[Positions, CellWords, Fingerprints]:
        """Their numbers among all the words, their hashes, and the head at each."""
        numbers, codes = cell_codes(self.text)
        return numbers, (words := CellWords(codes)), words.heads(self.fingerprinter)

    @cached_property
    def word_initials(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.text.stream, np.uint8).take(self.text.words[:-1])

    @cached_property
    def word_looks(self) -> Positions:
        """Equal for words of one length and initial, as a table's ids mostly are."""
        return np.diff(self.text.words) << 8 | self.word_initials
