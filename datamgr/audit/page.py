"""report.html: an audit arranged for reading. However long the log, the page stays printable."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from datamgr.audit.model import Audit, DatasetEntry, EventEntry, LinkEntry
from datamgr.audit.rendering import grouped, render
from datamgr.audit.wording import label, unaccepted

MOST_ENTRIES = 150  # in each table of the history; events.csv has them all
_SCANS = ("scan", "scan-allow", "scan-revoke")


class Branch(NamedTuple):
    link: LinkEntry
    ancestors: list["Branch"]


@dataclass
class Run:
    """Entries that say the same thing on the same day."""

    event: EventEntry  # the latest
    times: int = 1


class Listing(NamedTuple):
    runs: list[Run]
    left_out: int


def audit_page(audit: Audit) -> bytes:
    # Datasets with the same answers for the same reasons are explained once.
    reasons: defaultdict[str, list[DatasetEntry]] = defaultdict(list)
    for dataset in audit.datasets:
        if dataset.permissions:
            reasons[dataset.model_dump_json(include={"permissions"})].append(dataset)
    by_action: defaultdict[str, list[EventEntry]] = defaultdict(list)
    for event in audit.events:
        # A scan is logged once, and again under each dataset that it found.
        if not (event.action == "scan" and event.dataset):
            by_action[event.action].append(event)
    return render(
        "report.html.j2",
        audit=audit,
        held=[dataset for dataset in audit.datasets if dataset.holding],
        terms={terms.key: terms for terms in audit.terms},
        groups=grouped(audit.findings),
        reasons=list(reasons.values()),
        reason_of={d.ref: number for number, same in enumerate(reasons.values(), 1) for d in same},
        trees=[tree for d in audit.datasets if d.lineage and (tree := _tree(d)).ancestors],
        reaching=[d for d in audit.datasets if d.models or d.services],
        latest_runs=audit.runs[-MOST_ENTRIES:],
        accepting=[d for d in audit.datasets if d.acceptances or unaccepted(d)],
        shared=[d for d in audit.datasets if d.access and d.access.is_shared],
        bases=[(label(d.ref), basis) for d in audit.datasets for basis in d.bases],
        tally={action: Counter(event.outcome for event in events) for action, events in by_action.items()},
        exports=_listing(by_action["export"]),
        scans=_listing(event for event in audit.events if event.action in _SCANS),
        diffs=_listing(by_action["diff"]),
        rest=_listing(event for event in audit.events if event.action not in ("export", "diff", *_SCANS)),
    )


def _tree(dataset: DatasetEntry) -> Branch:
    own, *others = dataset.lineage
    known = {link.dataset for link in dataset.lineage}
    waiting: defaultdict[str, list[LinkEntry]] = defaultdict(list)
    for link in others:
        waiting[link.child if link.child and link.child in known else own.dataset].append(link)

    def branch(link: LinkEntry) -> Branch:
        return Branch(link, [branch(ancestor) for ancestor in waiting.pop(link.dataset, ())])

    return branch(own)


def _listing(events: Iterable[EventEntry]) -> Listing:
    """The latest entries, with those that were not plainly done kept in preference to the rest."""
    runs: dict[tuple[object, ...], Run] = {}
    for e in events:
        key = (e.at[:10], e.actor, e.action, e.dataset, e.outcome, e.summary, repr(e.detail))
        if run := runs.get(key):
            run.event, run.times = e, run.times + 1
        else:
            runs[key] = Run(e)
    ranked = sorted(runs.values(), key=lambda run: (run.event.outcome == "ok", -run.event.seq))
    shown = sorted(ranked[:MOST_ENTRIES], key=lambda run: run.event.seq)
    return Listing(shown, sum(run.times for run in ranked[MOST_ENTRIES:]))
