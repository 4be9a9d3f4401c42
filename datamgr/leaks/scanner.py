"""Scan inputs against indexes, and say what was found in each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby

from datamgr.leaks.decode.unpack import Hashed, Members, Skip
from datamgr.leaks.git import BlobReader
from datamgr.leaks.inputs import Input, read_input
from datamgr.leaks.match.examine import Examined, Outcome, Whole, batch_events, examine, examine_inputs
from datamgr.leaks.match.probe import Search
from datamgr.leaks.match.tally import Tally
from datamgr.leaks.workers import SMALL_JOB, count_jobs, run_all
from datamgr.progress import Progress

TASK_SIZE = 2 << 20
TASK = "Scanning"

Outcomes = list[tuple[int, Outcome]]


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
            yield partial(examine_inputs, search, small)
            on_read(sum(item.size for _, item in small))
            small, held = [], 0
        if large:
            events = read_input(item, blobs, on_read, texts=bool(search.targets))
            for batch in batch_events(((number, event) for event in events), TASK_SIZE):
                yield partial(examine, search, batch)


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
