"""The record of guarded runs, put together from the log."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from datamgr.catalog.base import Result
from datamgr.catalog.terms import Use
from datamgr.store import events
from datamgr.store.events import PASSAGES, Entry, How, Passage
from datamgr.store.log import Log


class TableRead(Result):
    name: str | None  # None where it could be a patient's
    rows: int | None
    sha256: str
    builder: str | None


class Read(Result):
    dataset: str  # NAME@VERSION
    how: list[How]
    listing_sha256: str  # of all that was held of it
    sha256: list[str]  # of the first few files that are known to have been read
    ancestors: list[str]
    tables: list[TableRead]
    only_tables: bool  # whether all that it was seen to read is in `tables`
    guarded: bool | None = None  # at that time. Earlier releases did not record it


class Sent(Result):
    at: datetime
    dataset: str
    host: str
    passage: Passage
    ancestors: list[str]


class Host(Result):
    host: str
    passed: int = 0
    refused: int = 0
    internal: bool = False


class Run(Result):
    id: str
    by: str
    started_at: datetime
    ended_at: datetime | None
    finished: bool  # False while it runs, and for good if the guard was killed
    program: str
    script: str | None
    commit: str | None
    job: str | None
    use: Use | None
    strict: bool
    label: str | None
    watched: bool
    statements: list[str]  # the flags by which the user stated what datamgr cannot know
    exit_status: int | None  # the program's own
    refused: int  # for a run that is unfinished, at least this many
    hosts: list[Host]
    policies: list[str]  # the digests of the rules that it started under
    unchecked: dict[str, int]  # of the requests that passed, by host
    datasets: list[str]
    reads: list[Read]
    sent: list[Sent]  # what was found in its requests
    base_models: list[str]
    outputs: list[str]
    made_data: bool  # its output is known to hold no weights
    made_from: list[str]  # every ancestor of its outputs

    @property
    def lineage(self) -> set[str]:
        """All that it read, sent or made, with their ancestors."""
        parts: list[Read | Sent] = [*self.reads, *self.sent]
        return {*self.outputs, *self.made_from, *(r for one in parts for r in [one.dataset, *one.ancestors])}

    @property
    def command(self) -> str:
        return " ".join(filter(None, [self.program, self.script]))

    @property
    def status(self) -> str:
        if not self.finished:
            return "unfinished"
        return "failed" if self.exit_status else "refused" if self.refused else "ok"


_FROM_THE_START = ("program", "script", "commit", "job", "use", "strict", "label", "watched", "policies")
Fate = Literal["sent", "not checked", "stopped", "checked"]


class Contact(NamedTuple):
    """What became of a dataset at one host, in one run."""

    host: str
    fate: Fate
    sentence: str
    sent: Sent | None = None
    internal: bool = False


def contacts(run: Run, refs: set[str]) -> Iterator[Contact]:
    """With no `refs`, those of a run that was not seen to read anything."""
    sent = [one for one in run.sent if not refs.isdisjoint([one.dataset, *one.ancestors])]
    reads = [one for one in run.reads if not refs.isdisjoint([one.dataset, *one.ancestors])]
    for one in sent:
        yield Contact(one.host, "stopped" if one.passage == "refused" else "sent", PASSAGES[one.passage], one)
    told = {(one.host, one.passage == "refused") for one in sent}
    for host in run.hosts if reads or not refs else ():
        if host.refused and (host.host, True) not in told:
            yield Contact(host.host, "stopped", "stopped by the guard, as unreadable or for other data")
        if host.passed and (host.host, False) not in told:
            if why := _why_unchecked(run, host, reads):
                yield Contact(host.host, "not checked", f"not checked: {why}", internal=host.internal)
            else:
                found = "none of it was recognised in what passed, nor would a summary or numbers be"
                yield Contact(host.host, "checked", f"checked: {found}")


def _why_unchecked(run: Run, host: Host, reads: list[Read]) -> str | None:
    if host.internal:
        return "the holder's command or config declared it internal, so data may have gone there"
    if host.host in run.unchecked:
        return "requests passed that could not be read in full, as an image cannot"
    if any(read.guarded is False for read in reads):
        return "the data was public, or its terms allowed an online service, so any request may have held it"
    if any(read.guarded is None for read in reads):
        return "the record does not say whether the data was looked for"
    return None


class Service(Result):
    host: str
    passage: Passage | None  # None if a run read the data and called this host, but none of it was found
    internal: bool = False
    sentence: str
    runs: list[str]


class Reach(Result):
    models: list[str]  # whatever a run made from it, at any remove
    data: list[str]  # those of them that are known to hold no weights
    services: list[Service]


def reach(runs: Iterable[Run], refs: Collection[str]) -> Reach:
    """The models made from these datasets, and the services that they were or may have been sent to."""
    wanted = set(refs)
    models, data = [], []
    calls: defaultdict[tuple[str, Passage | None, bool], list[tuple[str, str]]] = defaultdict(list)
    for run in runs if wanted else ():
        if wanted.intersection(run.made_from):
            models += run.outputs
            data += run.outputs if run.made_data else []
        for one in contacts(run, wanted):
            passage = "refused" if one.fate == "stopped" else one.sent.passage if one.sent else None
            calls[one.host, passage, one.internal].append((run.id, one.sentence))
    services = []
    for (host, passage, internal), same in calls.items():
        ids, sentences = (list(dict.fromkeys(column)) for column in zip(*same, strict=True))
        sentence = "; in other runs, ".join(sentences)
        services.append(Service(host=host, passage=passage, internal=internal, sentence=sentence, runs=ids))
    return Reach(models=models, data=data, services=sorted(services, key=lambda service: service.host))


def recorded_runs(log: Log) -> list[Run]:
    """Oldest first."""
    actions = [kind.action for kind in (events.RunStarted, events.RunRead, events.RunSent, events.RunMade)]
    by_run: dict[str, list[Entry]] = {}
    for entry in log.events(actions=actions):
        if "run" in entry.detail and "exit_status" not in entry.detail:
            by_run.setdefault(entry.detail["run"], []).append(entry)
    return list(filter(None, map(_run, by_run.values())))


def _run(entries: list[Entry]) -> Run | None:
    start = end = weights = None
    reads: dict[str, list[events.RunRead]] = {}
    sent, outputs, made_from = [], [], []
    for entry in entries:
        event = entry.event()
        if isinstance(event, events.RunStarted):
            first, start = entry, event
        elif isinstance(event, events.RunEnded):
            last, end = entry, event
        elif isinstance(event, events.RunRead):
            reads.setdefault(str(entry.dataset), []).append(event)
        elif isinstance(event, events.RunSent):
            sent.append(Sent(at=datetime.fromisoformat(entry.at), dataset=str(entry.dataset), **entry.detail))
        elif isinstance(event, events.RunMade):
            outputs.append(str(entry.dataset))
            made_from, weights = list(event.ancestors), event.weights
    if start is None:
        return None
    hosts = end.hosts if end and end.hosts else {}
    return Run(
        id=start.run,
        by=first.actor,
        started_at=datetime.fromisoformat(first.at),
        ended_at=datetime.fromisoformat(last.at) if end else None,
        finished=end is not None,
        **{name: getattr(start, name) for name in _FROM_THE_START},
        statements=start.statements,
        exit_status=end.status if end else None,
        refused=end.refused if end else len({one.host for one in sent if one.passage == "refused"}),
        hosts=[Host.model_validate({"host": host, **counts}) for host, counts in hosts.items()],
        unchecked=dict(end.unchecked or {}) if end else {},
        datasets=list(reads),
        reads=[
            Read(
                dataset=ref,
                how=list(dict.fromkeys(one.how for one in seen)),
                listing_sha256=seen[0].listing_sha256,
                sha256=list(dict.fromkeys(one.sha256 for one in seen if one.sha256)),
                ancestors=list(seen[0].ancestors),
                guarded=seen[0].guarded,
                tables=[TableRead.model_validate(table) for one in seen for table in one.tables or ()],
                # To ask for the folder is to read nothing yet.
                only_tables=all(one.tables is not None or one.how == "api" for one in seen),
            )
            for ref, seen in reads.items()
        ],
        sent=sent,
        base_models=list(end.base_models) if end else [],
        outputs=outputs,
        made_data=weights is False,
        made_from=made_from,
    )
