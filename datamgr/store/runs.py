"""The record of guarded runs, put together from the log."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from datamgr.catalog.base import Result
from datamgr.catalog.terms import Use
from datamgr.store import events
from datamgr.store.events import PASSAGES, Entry, How, Passage
from datamgr.store.log import Log


class Read(Result):
    dataset: str  # NAME@VERSION
    how: list[How]
    listing_sha256: str  # of all that was held of it
    sha256: list[str]  # of the first few files that are known to have been read
    ancestors: list[str]


class Sent(Result):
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
    datasets: list[str]
    reads: list[Read]
    sent: list[Sent]  # what was found in its requests
    outputs: list[str]
    made_from: list[str]  # every ancestor of its outputs

    @property
    def lineage(self) -> set[str]:
        """All that it read, sent or made, with their ancestors."""
        parts: list[Read | Sent] = [*self.reads, *self.sent]
        return {*self.outputs, *self.made_from, *(r for one in parts for r in [one.dataset, *one.ancestors])}

    @property
    def status(self) -> str:
        if not self.finished:
            return "unfinished"
        return "failed" if self.exit_status else "refused" if self.refused else "ok"


class Service(Result):
    host: str
    passage: Passage | None  # None if a run read the data and called this host, but none of it was found
    internal: bool = False
    runs: list[str]

    @property
    def sentence(self) -> str:
        reason = "internal, and not checked" if self.internal else "no guarded data was found in what passed"
        return PASSAGES[self.passage] if self.passage else f"called by a run that read it; {reason}"


class Reach(Result):
    models: list[str]  # whatever a run made from it, at any remove
    services: list[Service]


def reach(runs: Iterable[Run], refs: Collection[str]) -> Reach:
    """The models made from these datasets, and the services that they were or may have been sent to."""
    wanted = set(refs)
    models = []
    run_ids: defaultdict[tuple[str, Passage | None, bool], list[str]] = defaultdict(list)
    for run in runs:
        if wanted.intersection(run.made_from):
            models += run.outputs
        sent = [one for one in run.sent if wanted.intersection([one.dataset, *one.ancestors])]
        for one in sent:
            run_ids[one.host, one.passage, False].append(run.id)
        if any(wanted.intersection([read.dataset, *read.ancestors]) for read in run.reads):
            received_it = {one.host for one in sent if one.passage != "refused"}
            for host in run.hosts:
                if host.passed and host.host not in received_it:
                    run_ids[host.host, None, host.internal].append(run.id)
    services = [
        Service(host=host, passage=passage, internal=internal, runs=list(dict.fromkeys(ids)))
        for (host, passage, internal), ids in run_ids.items()
    ]
    return Reach(models=models, services=sorted(services, key=lambda service: service.host))


def recorded_runs(log: Log) -> list[Run]:
    """Oldest first."""
    actions = [kind.action for kind in (events.RunStarted, events.RunRead, events.RunSent, events.RunMade)]
    by_run: dict[str, list[Entry]] = {}
    for entry in log.events(actions=actions):
        if "run" in entry.detail and "exit_status" not in entry.detail:
            by_run.setdefault(entry.detail["run"], []).append(entry)
    return list(filter(None, map(_run, by_run.values())))


def _run(entries: list[Entry]) -> Run | None:
    start = end = None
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
            sent.append(Sent(dataset=str(entry.dataset), **entry.detail))
        elif isinstance(event, events.RunMade):
            outputs.append(str(entry.dataset))
            made_from = list(event.ancestors)
    if start is None:
        return None
    hosts = end.hosts if end and end.hosts else {}
    return Run(
        id=start.run,
        by=first.actor,
        started_at=datetime.fromisoformat(first.at),
        ended_at=datetime.fromisoformat(last.at) if end else None,
        finished=end is not None,
        program=start.program,
        commit=start.commit,
        job=start.job,
        use=start.use,
        strict=start.strict,
        label=start.label,
        watched=start.watched,
        statements=start.statements,
        exit_status=end.status if end else None,
        refused=end.refused if end else len({one.host for one in sent if one.passage == "refused"}),
        hosts=[Host.model_validate({"host": host, **counts}) for host, counts in hosts.items()],
        datasets=list(reads),
        reads=[
            Read(
                dataset=ref,
                how=list(dict.fromkeys(one.how for one in seen)),
                listing_sha256=seen[0].listing_sha256,
                sha256=list(dict.fromkeys(one.sha256 for one in seen if one.sha256)),
                ancestors=list(seen[0].ancestors),
            )
            for ref, seen in reads.items()
        ],
        sent=sent,
        outputs=outputs,
        made_from=made_from,
    )
