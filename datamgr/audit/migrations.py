"""What a bundle made by 0.1.0 lacks. A signed bundle cannot be rewritten, so a merge makes up for it."""

from collections.abc import Iterator

from datamgr.audit import wording
from datamgr.audit.finding_kinds import finding
from datamgr.audit.model import AuditFinding, AuditState, DatasetEntry


def with_files_left(dataset: DatasetEntry) -> DatasetEntry:
    """It did not look on disk, so whatever a removal left is taken to be there still."""
    if dataset.files_left is not None or dataset.holding:
        return dataset
    left = any(gone.left_in_place or gone.files_left for gone in dataset.deletions)
    return dataset.model_copy(update={"files_left": left})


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
