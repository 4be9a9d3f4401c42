"""`audit export`: everything on record, as one signed bundle for a compliance officer."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from datamgr.audit.assemble import audit_findings as audit_findings
from datamgr.audit.assemble import make_audit
from datamgr.audit.datasets import Describer
from datamgr.audit.model import AuditFinding, Outside, Scope, Severity
from datamgr.catalog.attestations import stated
from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching
from datamgr.errors import UsageError
from datamgr.progress import Progress
from datamgr.reports.bag import require_vacant
from datamgr.store.events import Audited
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free


class AuditExported(Result):
    path: str
    report: str
    signer: str
    datasets: int
    events: int
    made_on: date
    scope: Scope
    outside: Outside | None
    severities: dict[Severity, int]
    findings: list[AuditFinding]


def export_audit(
    workspace: Workspace,
    dest: Path,
    names: Sequence[str] = (),
    since: date | None = None,
    until: date | None = None,
    *,
    by: str | None = None,
    progress: Progress | None = None,
) -> AuditExported:
    from datamgr.audit.bundle import write_bundle
    from datamgr.audit.signature import key_id
    from datamgr.operations.keys import signing_key

    progress = progress or Progress()
    if since and until and since > until:
        raise UsageError(f"--since {since} is after --until {until}. Nothing was written.")
    today = workspace.today
    if since and since > today:
        raise UsageError(f"--since {since} is in the future: today is {today} in UTC. Nothing was written.")
    until = until and min(until, today)  # nothing is known of days to come
    prepared_by = None if by is None else stated(by, "--by")
    if dest.suffix.lower() == ".zip":  # `export` takes this to mean a zip
        raise UsageError(
            f"An audit bundle is a folder, so name one without {dest.suffix}. Nothing was written."
        )
    workspace.home.require_writable()  # or it would lack the entries that wait in the spool
    require_vacant(dest)
    require_free(workspace, dest)
    describer = Describer(workspace, with_files=True, progress=progress)
    scope = Scope(datasets=_chosen(describer, names) if names else None, since=since, until=until)

    with workspace.logged(Audited(**scope.model_dump(mode="json", exclude_none=True))) as event:
        key = signing_key(workspace)
        audit = make_audit(describer, scope, prepared_by, key_id(key.public_key()))
        write_bundle(dest, audit, describer.texts, key, progress)
        covered, found = counted(len(audit.datasets), "dataset"), counted(len(audit.findings), "finding")
        event.summary = f"Made an audit of {covered}, with {found}."
        event.log_length = audit.log.length
    return AuditExported(
        path=str(dest.absolute()),
        report=str(dest.absolute() / "data" / "report.html"),
        signer=audit.signer,
        datasets=len(audit.datasets),
        events=len(audit.events),
        made_on=audit.generated_at.date(),
        scope=scope,
        outside=audit.outside,
        severities=Counter(found.severity for found in audit.findings),
        findings=audit.findings,
    )


def _chosen(describer: Describer, names: Sequence[str]) -> list[str]:
    """A bare name means every version on record, and a dataset's record outlives its recipe."""
    known = describer.on_record()
    refs = (ref for name in names for ref in matching(name, known) or [describer.workspace.dataset(name).ref])
    return list(dict.fromkeys(refs))
