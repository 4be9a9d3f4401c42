"""What a bundle of 0.1.0 or 0.2.0 lacks. A signed bundle cannot be rewritten, so a merge makes up for it."""

from collections.abc import Iterator

from datamgr.audit import wording
from datamgr.audit.custody import Custody, Fact, Kind
from datamgr.audit.custody_rows import HOLDER, Step, custody_of, on_permission, tallied
from datamgr.audit.document import AuditState
from datamgr.audit.finding_kinds import finding
from datamgr.audit.model import AuditFinding, DatasetEntry

_PASSAGES: dict[str | None, tuple[Kind, str | None]] = {
    "basis": ("sent", None),  # its words name the grantor
    "public": ("sent", "Sent, as public data whose terms are unclear."),
    "refused": ("stopped", "Stopped by the guard."),
    None: ("not checked", "Called by a run that read it. The audit does not say what was checked."),
}


def with_files_left(dataset: DatasetEntry) -> DatasetEntry:
    """It did not look on disk, so whatever a removal left is taken to be there still."""
    if dataset.files_left is not None or dataset.holding:
        return dataset
    left = any(gone.left_in_place or gone.files_left for gone in dataset.deletions)
    return dataset.model_copy(update={"files_left": left})


def custody(dataset: DatasetEntry, audit: AuditState) -> Custody:
    """As much as its entry and its runs tell."""
    steps = []
    for gone in dataset.deletions:
        steps += [Step(None, [HOLDER]), Step(gone.at.date(), (), (), "The copy was removed")]
    started, calls = {run.id: run.started_at.date() for run in audit.runs}, []
    for service in dataset.services:
        for on in map(started.get, service.runs):
            kind, detail = _PASSAGES[service.passage]
            calls.append((kind, service.host, detail or on_permission(dataset.bases, service.host, on), on))
    facts, entries = tallied(calls), {one.ref: one for one in audit.datasets}
    for ref in dataset.models:
        made = entries.get(ref)
        gone_now = made and (made.superseded_by or not (made.holding or made.files_left))
        detail = f"Made from it. Its files {'are gone' if gone_now else 'may remain'}."
        facts.append(Fact(kind="model", subject=ref, detail=detail, open=not gone_now))
    found = custody_of(dataset, audit.terms, audit.account, steps, facts, audit.generated_at.date())
    gap = (
        f"The audit is by {audit.generator}, which watched no run. It does not tell here of copies, exports, "
        "incidents, checks, unrecorded models, or when others were given access."
    )
    return found.model_copy(update={"not_checked": [*found.not_checked, gap]})


def may_omit_open_leaks(audit: AuditState) -> bool:
    """It left out a leak that was found outside its period."""
    return audit.scope.has_period and audit.outside is None


def uncounted_scope_findings(name: str, audit: AuditState) -> Iterator[AuditFinding]:
    """It did not count what its scope left out."""
    if audit.scope.is_limited and audit.outside is None:
        covers = wording.covers(audit.scope, audit.generated_at.date())
        detail = f"{name} covers {covers}. It does not count what it leaves out, which may be an open leak."
        yield finding("outside-scope", None, detail, severity="medium")


def verification(dataset: DatasetEntry, audit: AuditState) -> str | None:
    """It kept what it saw on disk only as a finding, and took a new date for a change."""
    if not (copy := dataset.holding):
        return None
    if not copy.look and any((f.kind, f.dataset) == ("changed-since", dataset.ref) for f in audit.findings):
        return "Sizes or dates differ from the record"
    return wording.integrity(copy)
