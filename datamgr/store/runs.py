"""The record of guarded runs, put together from the log."""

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
    passage: Passage | None  # None where none of the data was found in what a run that had read it sent there
    internal: bool = False
    runs: list[str]

    @property
    def sentence(self) -> str:
        unfound = "internal, and not checked" if self.internal else "no guarded data was found in what passed"
        return PASSAGES[self.passage] if self.passage else f"called by a run that read it; {unfound}"


class Reach(Result):
    models: list[str]  # whatever a run made from it, at any remove
    services: list[Service]


def reach(runs: Iterable[Run], refs: Collection[str]) -> Reach:
    models, wanted = [], set(refs)
    services: dict[tuple[str, Passage | None, bool], dict[str, None]] = {}
    for run in runs:
        models += run.outputs if wanted.intersection(run.made_from) else []
        found = [one for one in run.sent if wanted.intersection([one.dataset, *one.ancestors])]
        for one in found:
            services.setdefault((one.host, one.passage, False), {})[run.id] = None
        if any(wanted.intersection([read.dataset, *read.ancestors]) for read in run.reads):
            for host in run.hosts:
                if host.passed and all(one.host != host.host or one.passage == "refused" for one in found):
                    services.setdefault((host.host, None, host.internal), {})[run.id] = None
    return Reach(
        models=models,
        services=[
            Service(host=host, passage=passage, internal=internal, runs=list(ids))
            for (host, passage, internal), ids in sorted(services.items(), key=lambda pair: pair[0][0])
        ],
    )


def recorded_runs(log: Log) -> list[Run]:
    """Oldest first."""
    actions = [kind.action for kind in (events.RunStarted, events.RunRead, events.RunSent, events.RunMade)]
    by_run: dict[str, list[Entry]] = {}
    for entry in log.events(actions=actions):
        if "run" in entry.detail and "exit_status" not in entry.detail:
            by_run.setdefault(entry.detail["run"], []).append(entry)
    return list(filter(None, map(_run, by_run.values())))


def _run(entries: list[Entry]) -> Run | None:
    told = [(entry, entry.event()) for entry in entries]
    first, start = next(((e, one) for e, one in told if isinstance(one, events.RunStarted)), (None, None))
    last, end = next(((e, one) for e, one in told if isinstance(one, events.RunEnded)), (None, None))
    if not (first and start):
        return None
    reads: dict[str, list[events.RunRead]] = {}
    sent, outputs, made_from = [], [], []
    for entry, event in told:
        if isinstance(event, events.RunRead):
            reads.setdefault(str(entry.dataset), []).append(event)
        elif isinstance(event, events.RunSent):
            sent.append(Sent(dataset=str(entry.dataset), **entry.detail))
        elif isinstance(event, events.RunMade):
            outputs.append(str(entry.dataset))
            made_from = list(event.ancestors)
    return Run(
        id=start.run,
        by=first.actor,
        started_at=datetime.fromisoformat(first.at),
        ended_at=datetime.fromisoformat(last.at) if last else None,
        finished=end is not None,
        program=start.program,
        commit=start.commit,
        job=start.job,
        use=start.use,
        strict=start.strict,
        exit_status=end.status if end else None,
        refused=end.refused if end else len({one.host for one in sent if one.passage == "refused"}),
        hosts=[
            Host.model_validate({"host": host, **counts})
            for host, counts in ((end and end.hosts) or {}).items()
        ],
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
