"""Rendering the templates: above all report.html, which stays printable however long the log is."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from datamgr.audit import wording
from datamgr.audit.model import Audit, AuditFinding, DatasetEntry, EventEntry, LinkEntry
from datamgr.catalog.terms import USES
from datamgr.reports.text import day, listed
from datamgr.words import counted, size

if TYPE_CHECKING:
    from jinja2 import Environment

MOST_ENTRIES = 150  # in each table of the history; events.csv has them all
_SCANS = ("scan", "scan-allow", "scan-revoke")


class Branch(NamedTuple):
    link: LinkEntry
    ancestors: list["Branch"]


class HistoryTable(NamedTuple):
    rows: list[list[EventEntry]]  # entries that say the same thing on the same day share a row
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
        accepting=[d for d in audit.datasets if d.acceptances or wording.why_no_acceptance(d)],
        shared=[d for d in audit.datasets if d.access and d.access.is_shared],
        bases=[(wording.label(d.ref), basis) for d in audit.datasets for basis in d.bases],
        tally={action: Counter(event.outcome for event in events) for action, events in by_action.items()},
        exports=_history_table(by_action["export"]),
        scans=_history_table(event for event in audit.events if event.action in _SCANS),
        diffs=_history_table(by_action["diff"]),
        rest=_history_table(
            event for event in audit.events if event.action not in ("export", "diff", *_SCANS)
        ),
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


def _history_table(events: Iterable[EventEntry]) -> HistoryTable:
    """If there are too many rows, refusals and problems are kept first, and then the latest."""
    same: defaultdict[tuple[object, ...], list[EventEntry]] = defaultdict(list)
    for e in events:
        same[e.at[:10], e.actor, e.action, e.dataset, e.outcome, e.summary, repr(e.detail)].append(e)
    ranked = sorted(same.values(), key=lambda row: (row[-1].outcome == "ok", -row[-1].seq))
    rows = sorted(ranked[:MOST_ENTRIES], key=lambda row: row[-1].seq)
    return HistoryTable(rows, left_out=sum(map(len, ranked[MOST_ENTRIES:])))


class Group(NamedTuple):
    """Findings of one kind, which share a title and advice."""

    first: AuditFinding
    findings: list[AuditFinding]

    def by_detail(self) -> dict[str, list[AuditFinding]]:
        same: dict[str, list[AuditFinding]] = {}
        for found in self.findings:
            same.setdefault(found.detail, []).append(found)
        return same


def grouped(findings: Iterable[AuditFinding]) -> list[Group]:
    groups: dict[tuple[str, ...], Group] = {}
    for found in findings:
        groups.setdefault((found.severity, found.kind, found.title), Group(found, [])).findings.append(found)
    return list(groups.values())


def render(template: str, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode()


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    environment = Environment(
        loader=PackageLoader("datamgr.audit"),
        autoescape=select_autoescape(["html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"words": wording, "USES": USES, "counted": counted}
    environment.filters |= {
        "day": lambda when: day(date.fromisoformat(when[:10]) if isinstance(when, str) else when),
        "label": wording.label,
        "listed": listed,
        "number": "{:,}".format,
        "size": size,
    }
    return environment
