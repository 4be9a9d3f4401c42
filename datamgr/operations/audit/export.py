"""`audit export`: everything on record, as one signed bundle for a compliance officer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from datamgr.audit import disk as audit_disk
from datamgr.audit import rules as audit_rules
from datamgr.audit.concerns import finding, gravest_first
from datamgr.audit.datasets import Describer
from datamgr.audit.events import audit_events
from datamgr.audit.history import OPEN_LEAK_KINDS, event_findings, leak_findings
from datamgr.audit.model import Audit, AuditFinding, DatasetEntry, LogEntry, Outside, Scope, Severity
from datamgr.audit.wording import NOT_OBSERVED, left_out
from datamgr.catalog.attestations import stated
from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching
from datamgr.errors import UsageError
from datamgr.progress import Progress
from datamgr.reports.bag import require_vacant
from datamgr.store.events import Audited
from datamgr.store.log import account, now
from datamgr.version import VERSION
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free

_EVERYTHING = Scope(datasets=None, since=None, until=None)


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


def audit_findings(workspace: Workspace) -> list[AuditFinding]:
    """As an export finds them, but for those that need a walk of every file or of the log's chain."""
    describer = Describer(workspace, with_files=False)
    datasets = [describer.entry(ref) for ref in describer.on_record()]
    return gravest_first(_findings(describer, datasets, _EVERYTHING))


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
    from datamgr.audit.seal import key_id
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
        audit = _audit(describer, scope, prepared_by, key_id(key.public_key()), progress)
        write_bundle(dest, audit, describer.texts, key, progress)
        event.covered, event.findings = len(audit.datasets), len(audit.findings)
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


def _audit(
    describer: Describer, scope: Scope, prepared_by: str | None, signer: str, progress: Progress
) -> Audit:
    workspace = describer.workspace
    workspace.store.db.require_sound()
    chain = workspace.store.log.check()
    refs = scope.datasets or describer.on_record()
    datasets = []
    progress.start("Reading the record", len(refs), unit="items")
    for ref in refs:
        progress.raise_if_cancelled()
        datasets.append(describer.entry(ref))
        progress.advance("Reading the record", 1)
    findings = list(_findings(describer, datasets, scope))
    if chain.broken_at is not None:
        detail = f"Entry {chain.broken_at:,} does not follow from the one before: it was edited, or cut out."
        findings.append(finding("log-broken", None, detail))
    if not datasets:
        findings.append(finding("nothing-recorded", None, "No dataset was ever obtained or accepted here."))
    events = list(audit_events(workspace.store.log, scope, last=chain.length))
    outside = (
        _outside(workspace, scope, {event.seq for event in events}, chain.length)
        if scope.is_limited
        else None
    )
    if outside and (outside.datasets or outside.events):
        found = finding("outside-scope", None, left_out(outside))
        # As grave as the gravest that it stands for, or a narrow scope would make a clean report.
        findings.append(found.model_copy(update={"severity": next(iter(outside.findings), "low")}))
    progress.finish("Reading the record")
    rules, internal = workspace.config.policy, workspace.config.guard.internal
    in_force = {
        "No dataset may be passed on.": not rules.allow_exports,
        "Every use counts as commercial.": rules.commercial,
        "The record's key may not be kept in a plain file.": not rules.allow_key_file,
        "datamgr hands over guarded data only to a program under its guard.": rules.require_guard,
        f"These hosts count as internal: {', '.join(internal)}.": bool(internal),
    }
    return Audit(
        generated_at=now(),
        generator=f"datamgr {VERSION}",
        account=account(),
        prepared_by=prepared_by,
        signer=signer,
        scope=scope,
        outside=outside,
        log=LogEntry(**dict(chain)),
        rules=[rule for rule, applies in in_force.items() if applies],
        findings=gravest_first(findings),
        datasets=datasets,
        terms=list(describer.terms.values()),
        runs=describer.run_entries(scope),
        not_observed=NOT_OBSERVED,
        events=events,
    )


def _findings(describer: Describer, datasets: list[DatasetEntry], scope: Scope) -> Iterator[AuditFinding]:
    workspace = describer.workspace
    yield from audit_disk.store_findings(workspace)
    for entry in datasets:
        yield from audit_rules.dataset_findings(entry, describer.terms, workspace.today)
        if (held := describer.held.get(entry.ref)) and not held.superseded:
            yield from audit_disk.folder_findings(
                workspace, held, entry.access, each_file=describer.with_files
            )
    log = workspace.store.log
    yield from leak_findings(log, [entry.ref for entry in datasets], scope)
    failing = {d.ref for d in datasets if d.holding and d.holding.failed}
    for action, outcome in ((None, "refused"), (None, "finding"), ("export", "ok")):
        for found in event_findings(audit_events(log, scope, action=action, outcome=outcome)):
            if found.kind != "earlier-problem" or found.dataset not in failing:
                yield found


def _outside(workspace: Workspace, scope: Scope, shown: set[int], last: int) -> Outside:
    describer = Describer(workspace, with_files=False)  # another, so that no terms of theirs get in
    everything = [describer.entry(ref) for ref in describer.on_record()]
    inside = [one for one in everything if scope.datasets is None or one.ref in scope.datasets]
    refs = {one.ref for one in inside}
    others = [one for one in everything if one.ref not in refs]
    told = set(map(_identity, _findings(describer, inside, scope)))
    untold = (f for f in _findings(describer, everything, _EVERYTHING) if _identity(f) not in told)
    hidden = Counter(
        # A scan is logged once, and again under each dataset that it found.
        "" if entry.action == "scan" and entry.dataset else entry.action
        for entry in workspace.store.log.events()
        if entry.seq <= last and entry.seq not in shown
    )
    return Outside(
        datasets=len(others),
        held=sum(bool(one.holding) for one in others),
        restricted=sum(bool(one.holding) and one.restricted for one in others),
        events=hidden.total(),
        scans=hidden["scan"],
        exports=hidden["export"],
        comparisons=hidden["diff"],
        findings=Counter(found.severity for found in gravest_first(untold)),
    )


def _identity(found: AuditFinding) -> tuple[str | None, ...]:
    """A period changes how an open leak is worded, and nothing of what is told."""
    return found.kind, found.dataset, None if found.kind in OPEN_LEAK_KINDS else found.detail
