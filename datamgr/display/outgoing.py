"""How an export, a removal and an audit bundle look."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from datamgr.audit.model import Severity
from datamgr.audit.wording import SEVERITIES, covers, label, left_out
from datamgr.display.kit import View, heading, indented, line, plain, toned
from datamgr.display.terms import conditions
from datamgr.words import counted, size

if TYPE_CHECKING:
    from datamgr.audit.model import AuditFinding
    from datamgr.operations.audit.export import AuditExported
    from datamgr.operations.export.export import ExportReport
    from datamgr.operations.remove import Removal

_MOST_NAMED = 4


def export_view(report: "ExportReport") -> View:
    yield f"{report.name}: exported {counted(report.files, 'file')} ({size(report.bytes)}) to {report.path}"
    yield indented(*conditions(report.conditions))


def removal_view(removal: "Removal") -> View:
    if removal.done:
        yield f"Removed {removal.name} {removal.version}, and deleted:"
        yield from deletions(removal)
        yield "Its history stays, with a deletion record. Backups are beyond datamgr's reach."
    else:
        yield f"{removal.name} is not held, so there is nothing to remove."
        yield from _remains(removal)


def deletions(plan: "Removal") -> list[str]:
    items = [f"  {i.what}: {counted(i.files, 'file')}, {size(i.bytes)}, in {i.folder}" for i in plan.items]
    return [*(items or ["  its record only"]), *_remains(plan)]


def _remains(plan: "Removal") -> Iterator[str]:
    if plan.remains_in:
        yield f"Your own folder is not deleted, and the data remains in {plan.remains_in}"
    if plan.derived:
        yield f"Made from it, still under its terms, and not removed with it: {', '.join(plan.derived)}"
    if plan.files_left:
        yield f"Not deleted, as never recorded: {counted(plan.files_left, 'file')} in {plan.folder}"
    if plan.linked_away:
        where = f"in {', '.join(plan.linked_to[:5])}" if plan.linked_to else "under a hard link"
        yield f"Not destroyed, as linked elsewhere: {counted(plan.linked_away, 'file')}, remaining {where}"
    if plan.missing:
        yield f"Not there to delete: {counted(plan.missing, 'recorded file')}. A copy that was moved remains."
    if plan.scanned_for and plan.done:
        yield "`datamgr scan` can no longer find its text. If you ran no last scan, get it again and run one."
    elif plan.scanned_for:
        yield "First run a last `datamgr scan` of your projects: afterwards no scan can find its text."


def audit_view(made: "AuditExported") -> View:
    yield f"Wrote a signed audit of {counted(made.datasets, 'dataset')} and {counted(made.events, 'event')}."
    if made.outside:
        yield plain(f"It covers {covers(made.scope, made.made_on)}. {left_out(made.outside)}", "yellow")
    yield from findings_tally(made.findings)
    yield f"\nRead it: {made.report}"
    yield "Send the whole folder, and by another route your key: datamgr key public > signer.pem"
    yield f"They check it with: datamgr audit verify {shlex.quote(made.path)} --key signer.pem"


def findings_tally(findings: Sequence["AuditFinding"]) -> View:
    yield heading(counted(len(findings), "finding"))
    same: defaultdict[tuple[Severity, str], list[str]] = defaultdict(list)
    for found in findings:
        same[found.severity, found.title].append(label(found.dataset or ""))
    for (severity, title), about in same.items():
        names = list(dict.fromkeys(filter(None, about)))
        more = [f"and {len(names) - _MOST_NAMED:,} more"] * (len(names) > _MOST_NAMED)
        which = f": {', '.join(names[:_MOST_NAMED] + more)}" if names else ""
        yield line("  ", toned(severity, f"{SEVERITIES[severity]:8}"), f" {title} ({len(about):,}){which}")
