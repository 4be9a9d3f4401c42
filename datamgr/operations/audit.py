"""`audit export`, `audit verify` and `audit merge`. The last two need no store."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from itertools import count
from pathlib import Path

from datamgr.audit.assemble import audit_findings as audit_findings
from datamgr.audit.assemble import make_audit, policy_digests
from datamgr.audit.bundle_check import BundleReport as BundleReport
from datamgr.audit.bundle_check import check_bundle
from datamgr.audit.custody import Custody
from datamgr.audit.datasets import Describer
from datamgr.audit.lab import Lab
from datamgr.audit.merge import Bundle, merge
from datamgr.audit.model import AuditFinding, LogEntry, Outside, Scope, Severity
from datamgr.audit.signature import key_id, trusted_keys
from datamgr.catalog.attestations import stated
from datamgr.catalog.base import PassOrFail, Result
from datamgr.catalog.catalog import matching
from datamgr.errors import UsageError
from datamgr.operations.keys import signing_key
from datamgr.operations.tracing import trace
from datamgr.progress import Progress
from datamgr.reports.bag import require_vacant
from datamgr.reports.text import scrubbed
from datamgr.store.events import Audited
from datamgr.store.log import now
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free
from datamgr.workspace.findings import Finding

MOST_BUNDLES = 1_000


class AuditExported(Result):
    path: str
    report: str
    close_out: str | None  # where a dataset has been removed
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

    progress = progress or Progress()
    if since and until and since > until:
        raise UsageError(f"--since {since} is after --until {until}. Nothing was written.")
    today = workspace.today
    if since and since > today:
        raise UsageError(f"--since {since} is in the future: today is {today} in UTC. Nothing was written.")
    until = until and min(until, today)  # nothing is known of days to come
    prepared_by = None if by is None else stated(by, "--by")
    if dest.suffix.lower() == ".zip":  # `export` takes this to mean a zip
        raise UsageError(f"A bundle is a folder, so name one without {dest.suffix}. Nothing was written.")
    workspace.home.require_writable()  # or it would lack the entries that wait in the spool
    require_vacant(dest)
    require_free(workspace, dest)
    trace(workspace, None, progress)
    describer = Describer(workspace, with_files=True, progress=progress)
    scope = Scope(datasets=_chosen(describer, names) if names else None, since=since, until=until)

    with workspace.logged(Audited(**scope.model_dump(mode="json", exclude_none=True))) as event:
        key = signing_key(workspace)
        audit = make_audit(describer, scope, prepared_by, key_id(key.public_key()))
        write_bundle(dest, audit, describer.texts, key, progress)
        covered, found = counted(len(audit.datasets), "dataset"), counted(len(audit.findings), "finding")
        event.summary = f"Made an audit of {covered}, with {found}."
        event.log_length = audit.log.length
    statement = dest.absolute() / "data" / "close-out.html"
    return AuditExported(
        path=str(dest.absolute()),
        report=str(dest.absolute() / "data" / "report.html"),
        close_out=str(statement) if statement.exists() else None,
        signer=audit.signer,
        datasets=len(audit.datasets),
        events=len(audit.events),
        made_on=audit.generated_at.date(),
        scope=scope,
        outside=audit.outside,
        severities=Counter(found.severity for found in audit.findings),
        findings=audit.findings,
    )


def custody_of(workspace: Workspace, name: str) -> list[Custody]:
    """Who had it and where it went, for each version on record. No file of it is read."""
    describer = Describer(workspace, with_files=False)
    return [describer.custody(describer.entry(ref)) for ref in _chosen(describer, [name])]


def _chosen(describer: Describer, names: Sequence[str]) -> list[str]:
    """A bare name means every version on record, and a dataset's record outlives its recipe."""
    known = describer.on_record()
    refs = (ref for name in names for ref in matching(name, known) or [describer.workspace.dataset(name).ref])
    return list(dict.fromkeys(refs))


def verify_bundle(bundle: Path, keys: Sequence[Path] = ()) -> BundleReport:
    return check_bundle(bundle, trusted_keys(keys))[0]


def growth_since(workspace: Workspace, bundle: Path) -> tuple[LogEntry | None, list[Finding]]:
    """The end of the bundle's log, if today's log continues it. The caller must check the chain too."""

    def failed(kind: str, message: str) -> tuple[None, list[Finding]]:
        return None, [Finding(dataset=None, kind=kind, message=message)]

    report, store = verify_bundle(bundle), workspace.store
    if report.log is None:
        fault = report.findings[0]
        return failed("bundle-damaged", f"{bundle} proves nothing, as {fault.path} {fault.message}")
    # Asking for a key that is not there would make one.
    our_key_id = key_id(signing_key(workspace).public_key()) if store.secret("key:signing") else None
    if report.signer != our_key_id:
        return failed(
            "bundle-foreign",
            f"{bundle} was not signed by this manifest DB: it is another's, or the DB has been replaced or "
            "rolled back to before its first audit.",
        )
    length, _ = store.log.head()
    if length < report.log.length:
        message = f"The log has {length:,} entries, and had {report.log.length:,} when {bundle} was made."
        return failed("log-rolled-back", f"{message} The manifest DB has been rolled back.")
    if store.log.hash_at(report.log.length) != report.log.head:
        message = f"The log's first {report.log.length:,} entries are not those that {bundle} was made from."
        return failed("log-rolled-back", f"{message} The manifest DB has been rolled back or rewritten.")
    return report.log, []


class MergeReport(PassOrFail):
    path: str | None  # the page; None where a bundle failed, and so nothing was written
    bundles: list[BundleReport]
    lab: Lab | None


def merge_audits(
    bundles: Sequence[Path],
    keys: Sequence[Path] = (),
    output: Path | None = None,
    workspace: Workspace | None = None,
) -> MergeReport:
    from datamgr.audit.bundle import write_lab

    folders = {bundle.resolve(): bundle for bundle in bundles}
    if not 0 < len(folders) <= MOST_BUNDLES:
        raise UsageError(f"Name between 1 and {MOST_BUNDLES:,} bundles. Nothing was written.")
    output = output or _unused_name()
    require_vacant(output)
    workspace = workspace or Workspace()
    require_free(workspace, output, needs_store=False)
    if any(output.resolve().is_relative_to(folder) for folder in folders):
        raise UsageError(f"{output} is inside a bundle, and would break its signature. Nothing was written.")

    trusted = trusted_keys(keys)
    reports, verified = [], []
    for folder, given in folders.items():
        report, audit = check_bundle(given, trusted)
        reports.append(report)
        if audit:
            key_file = report.key_file and _printable(Path(report.key_file).name)
            verified.append(Bundle(_printable(folder.name), key_file, audit))
    if not all(report.ok for report in reports):
        return MergeReport(ok=False, path=None, bundles=reports, lab=None)

    lab = merge(verified, policy_digests(workspace))
    return MergeReport(ok=True, path=str(write_lab(output, lab).absolute()), bundles=reports, lab=lab)


def _unused_name() -> Path:
    names = (Path(f"lab-audit-{now().date()}{f'-{n}' if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not name.exists())


def _printable(name: str) -> str:
    return scrubbed(name.encode(errors="replace").decode())
