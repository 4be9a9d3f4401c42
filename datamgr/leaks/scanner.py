"""Scan inputs against indexes, and add up what was found in each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby

from datamgr.leaks.decode.pieces import Hashed, Location, Members, Skip
from datamgr.leaks.git import BlobReader
from datamgr.leaks.inputs import Input, read_input
from datamgr.leaks.match.examine import Examined, Outcome, Sighting, Whole, batch_events, examine
from datamgr.leaks.match.probe import Level, Probe, Search
from datamgr.leaks.match.rows import count_ids
from datamgr.leaks.workers import SMALL_JOB, count_jobs, run_all
from datamgr.progress import Progress

MOST_LOCATIONS = 20
# One short cell is a coincidence. They count once there are this many, this long in all, and this close.
FEWEST_SHORT_CELLS = 4
LEAST_SHORT_TEXT = 80
WIDEST_SHORT_GAP = 6000  # leaves room for a model's answer after each question

TASK_SIZE = 2 << 20
TASK = "Scanning"

Outcomes = list[tuple[int, Outcome]]


@dataclass
class Tally:
    """What matched of one dataset in one file. It holds no text."""

    levels: set[Level] = field(default_factory=set)
    records: set[int] = field(default_factory=set)
    characters: int = 0
    _first: list[Sighting] = field(default_factory=list)
    _waiting: list[Sighting] = field(default_factory=list)  # short records, until there are several
    _lengths: dict[int, int] = field(default_factory=dict)  # of those, by record
    _last_short: int = 0

    def add(self, seen: Sighting) -> None:
        """In the order of the file."""
        if seen.level != "short-records":
            self._count(seen)
            return
        if seen.position - self._last_short > WIDEST_SHORT_GAP:
            self._waiting, self._lengths = [], {}
        self._last_short = seen.position
        if self._has_enough_short_cells():
            self._count(seen)
        elif seen.length > self._lengths.get(seen.record, 0):
            self._lengths[seen.record] = seen.length
            self._waiting.append(seen)
            if self._has_enough_short_cells():
                for earlier in self._waiting:
                    self._count(earlier)

    def _has_enough_short_cells(self) -> bool:
        return len(self._lengths) >= FEWEST_SHORT_CELLS and sum(self._lengths.values()) >= LEAST_SHORT_TEXT

    def _count(self, seen: Sighting) -> None:
        self.levels.add(seen.level)
        self.records.add(seen.record)
        self.characters += seen.characters
        if len(self._first) < MOST_LOCATIONS and all(seen.location != s.location for s in self._first):
            self._first.append(seen)

    @property
    def locations(self) -> list[Location]:
        return [seen.location for seen in sorted(self._first, key=lambda seen: seen.position)]


@dataclass
class Scanned:
    input: Input
    sha256: str | None = None  # none if it could not be read to its end
    found: dict[tuple[Members, str], Tally] = field(default_factory=dict)  # by member and dataset
    skipped: list[Skip] = field(default_factory=list)


def scan_inputs(
    search: Search, inputs: Sequence[Input], jobs: int | None = None, progress: Progress | None = None
) -> Iterator[Scanned]:
    progress = progress or Progress()
    total = sum(item.size for item in inputs)
    jobs = count_jobs(jobs, total)
    if total >= SMALL_JOB:
        for target in search.targets:
            target.index.read_ahead()
    with progress.task(TASK, total), closing(BlobReader()) as blobs:
        tasks = _tasks(search, inputs, total // (2 * jobs), blobs, progress)
        with closing(run_all(tasks, jobs, progress)) as results:
            for number, outcomes in groupby(chain.from_iterable(results), lambda outcome: outcome[0]):
                yield _add_up(inputs[number], (outcome for _, outcome in outcomes))


def ids_in(search: Search, text: str) -> dict[str, tuple[int, int]]:
    """What `count_ids` gives, for each dataset that has an id in a short text."""
    if not re.search(r"\d{3}", text):
        return {}
    probe = Probe(search, [text])
    targets = search.worth_trying(lambda target: count_ids(probe, target))
    return {target.dataset: counts for target in targets if (counts := count_ids(probe, target))[0]}


def _tasks(
    search: Search, inputs: Sequence[Input], fair_share: int, blobs: BlobReader, progress: Progress
) -> Iterator[Callable[[], Outcomes]]:
    """A worker reads small files for itself. A large one is read here, and its text is shared out."""

    def on_read(amount: int) -> None:
        progress.raise_if_cancelled()
        progress.advance(TASK, amount)

    small: list[tuple[int, Input]] = []
    held = 0
    for number, item in enumerate(inputs):
        large = item.size > min(max(fair_share, TASK_SIZE // 2), 8 * TASK_SIZE)
        if not large:
            small.append((number, item))
            held += item.size + 1024
        if small and (large or held >= TASK_SIZE or number == len(inputs) - 1):
            yield partial(_examine_inputs, search, small)
            on_read(sum(item.size for _, item in small))
            small, held = [], 0
        if large:
            events = read_input(item, blobs, on_read, texts=bool(search.targets))
            for batch in batch_events(((number, event) for event in events), TASK_SIZE):
                yield partial(examine, search, batch)


def _examine_inputs(search: Search, inputs: list[tuple[int, Input]]) -> Outcomes:
    with closing(BlobReader()) as blobs:
        read = partial(read_input, blobs=blobs, texts=bool(search.targets))
        return examine(search, ((number, event) for number, item in inputs for event in read(item)))


def _add_up(item: Input, outcomes: Iterable[Outcome]) -> Scanned:
    scanned = Scanned(item)
    tallies: dict[tuple[Members, str], Tally] = defaultdict(Tally)
    passed: Counter[Members] = Counter()
    for outcome in outcomes:
        if isinstance(outcome, Examined):
            offset = passed[outcome.members]
            for dataset, sightings in outcome.sightings.items():
                tally = tallies[outcome.members, dataset]
                for seen in sightings:
                    tally.add(seen._replace(position=offset + seen.position))
            passed[outcome.members] += outcome.length
        elif isinstance(outcome, Whole):
            tallies[outcome.members, outcome.dataset].levels.add("file")
        elif isinstance(outcome, Hashed):
            scanned.sha256 = outcome.sha256
        else:
            scanned.skipped.append(outcome)
    scanned.found = {where: tally for where, tally in tallies.items() if tally.levels}
    return scanned
