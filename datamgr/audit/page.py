"""Rendering the templates: above all report.html, which stays printable however long the log is."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from more_itertools import map_reduce

from datamgr.audit import wording
from datamgr.audit.custody import HOW, Custody, Fact
from datamgr.audit.document import Audit
from datamgr.audit.lab import Lab
from datamgr.audit.merge import Bundle, merge
from datamgr.audit.model import AuditFinding, DatasetEntry, EventEntry, LinkEntry
from datamgr.catalog.terms import USES
from datamgr.reports.text import day, listed
from datamgr.words import counted, size

MOST_ENTRIES = 150  # in each table of the history; events.csv has them all
_SCANS = ("scan", "scan-allow", "scan-revoke")
_APART = ("export", "diff", *_SCANS)  # each has a table of its own


class Branch(NamedTuple):
    link: LinkEntry
    ancestors: list["Branch"]


class HistoryTable(NamedTuple):
    rows: list[list[EventEntry]]  # entries that say the same thing on the same day share a row
    left_out: int


def audit_page(audit: Audit) -> bytes:
    # Datasets with the same answers for the same reasons are explained once.
    known = (dataset for dataset in audit.datasets if dataset.permissions)
    reasons = map_reduce(known, lambda dataset: dataset.model_dump_json(include={"permissions"}))
    # A scan is logged once, and again under each dataset that it found.
    once = (event for event in audit.events if not (event.action == "scan" and event.dataset))
    by_action = map_reduce(once, lambda event: event.action)
    return render(
        "report.html.j2",
        audit=audit,
        made=audit.generated_at,
        findings=audit.findings,
        held=[dataset for dataset in audit.datasets if dataset.holding],
        terms={terms.key: terms for terms in audit.terms},
        groups=_by_kind(audit.findings),
        reasons=list(reasons.values()),
        reason_of={d.ref: number for number, same in enumerate(reasons.values(), 1) for d in same},
        trees=[tree for d in audit.datasets if d.lineage and (tree := _tree(d)).ancestors],
        custody=_worth_showing(one.during(audit.scope) for one in audit.custody or ()),
        latest_runs=audit.runs[-MOST_ENTRIES:],
        accepting=[d for d in audit.datasets if d.acceptances or wording.why_no_acceptance(d)],
        bases=[(wording.label(d.ref), basis) for d in audit.datasets for basis in d.bases],
        tally={action: Counter(event.outcome for event in events) for action, events in by_action.items()},
        exports=_history_table(by_action.get("export", ())),
        scans=_history_table(event for event in audit.events if event.action in _SCANS),
        diffs=_history_table(by_action.get("diff", ())),
        rest=_history_table(event for event in audit.events_besides_runs if event.action not in _APART),
    )


def lab_page(lab: Lab) -> bytes:
    held = [row for row in lab.datasets if row.is_held]
    refs = {row.dataset.ref for row in held}
    had = [(period, one.dataset) for one in lab.custody for period in one.access if period.is_open]
    ending = [(given, ref, period) for period, ref in had if (given := period.soonest) and given.expires]
    return render(
        "lab.html.j2",
        lab=lab,
        made=lab.generated_at,
        findings=lab.findings,
        groups=_by_kind(lab.findings),
        custody=_worth_showing(lab.custody),
        limited=lab.limited,
        held=len(refs),
        removed=sorted({row.dataset.ref for row in lab.datasets if row.dataset.deletions} - refs),
        separate=len({row.copy_key for row in held}),
        ending=sorted(ending, key=lambda one: one[0].expires or date.max),
    )


def close_out_page(report: Audit | Lab) -> bytes | None:
    """A statement for each dataset that somebody has removed. One person is a lab of one."""
    lab = report if isinstance(report, Lab) else merge([Bundle("", None, report)], [])
    members = map_reduce(lab.datasets, lambda row: row.dataset.ref)
    removed = {ref for ref, rows in members.items() if any(row.dataset.status == "removed" for row in rows)}
    closing = [(one, members[one.dataset]) for one in lab.custody if one.dataset and one.dataset in removed]
    values = {"lab": lab, "made": report.generated_at, "closing": closing}
    return render("close-out.html.j2", **values) if closing else None


def _worth_showing(custody: Iterable[Custody]) -> list[Custody]:
    """Restricted data first, and the most eventful first."""
    shown = (one for one in custody if one.access or one.facts or one.left_out)
    return sorted(shown, key=lambda one: (not one.dataset, not one.restricted, -len(one.facts)))


def _alike(facts: Iterable[Fact]) -> list[list[Fact]]:
    """What several holders say in the same words shares a row."""
    return list(map_reduce(facts, lambda fact: (fact.kind, fact.sentence)).values())


def _tree(dataset: DatasetEntry) -> Branch:
    own, *others = dataset.lineage
    known = {link.dataset for link in dataset.lineage}
    waiting = map_reduce(others, lambda link: link.child if link.child in known else own.dataset)

    def branch(link: LinkEntry) -> Branch:
        return Branch(link, [branch(ancestor) for ancestor in waiting.pop(link.dataset, ())])

    return branch(own)


def _history_table(events: Iterable[EventEntry]) -> HistoryTable:
    """If there are too many rows, refusals and problems are kept first, and then the latest."""
    same = map_reduce(
        events, lambda e: (e.at[:10], e.actor, e.action, e.dataset, e.outcome, e.summary, repr(e.detail))
    )
    ranked = sorted(same.values(), key=lambda row: (row[-1].outcome == "ok", -row[-1].seq))
    rows = sorted(ranked[:MOST_ENTRIES], key=lambda row: row[-1].seq)
    return HistoryTable(rows, left_out=sum(map(len, ranked[MOST_ENTRIES:])))


def _by_kind(findings: Iterable[AuditFinding]) -> list[list[AuditFinding]]:
    """Each list shares a title and advice."""
    return list(map_reduce(findings, lambda found: (found.severity, found.kind, found.title)).values())


_TEMPLATES = Environment(
    loader=PackageLoader("datamgr.audit"),
    autoescape=select_autoescape(["html.j2"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals |= {"words": wording, "HOW": HOW, "USES": USES, "counted": counted}
_TEMPLATES.filters |= {
    "day": day,
    "by_detail": lambda findings: map_reduce(findings, lambda found: found.detail),
    "alike": _alike,
    "label": wording.label,
    "listed": listed,
    "number": "{:,}".format,
    "size": size,
}


def render(template: str, **values: object) -> bytes:
    return _TEMPLATES.get_template(template).render(values).encode()
