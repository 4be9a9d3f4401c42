"""Putting an audit together from the store: its datasets, history and findings."""

from collections import Counter
from collections.abc import Iterator

from datamgr.audit import disk, wording
from datamgr.audit.custody import Custody
from datamgr.audit.datasets import Describer
from datamgr.audit.document import Audit
from datamgr.audit.finding_kinds import finding, report_order
from datamgr.audit.findings import custody_findings, dataset_findings
from datamgr.audit.history import OPEN_LEAK_KINDS, audit_events, event_findings, leak_findings
from datamgr.audit.model import AuditFinding, DatasetEntry, LogEntry, Outside, Scope, Severity
from datamgr.reports.text import scrubbed
from datamgr.store.log import account, now
from datamgr.version import VERSION
from datamgr.workspace import Workspace

_EVERYTHING = Scope(datasets=None, since=None, until=None)


def make_audit(describer: Describer, scope: Scope, prepared_by: str | None, signer: str) -> Audit:
    workspace, progress = describer.workspace, describer.progress
    workspace.store.db.require_sound()
    refs = scope.datasets or describer.on_record()
    datasets = []
    progress.start("Reading the record", len(refs), unit="items")
    for ref in refs:
        progress.raise_if_cancelled()
        datasets.append(describer.entry(ref))
        progress.advance("Reading the record", 1)
    chain = workspace.store.log.check()  # only now, since looking at who can read may add to it
    custody = describer.custody_of_all(datasets)
    findings = list(_findings(describer, datasets, custody, scope))
    if chain.broken_at is not None:
        detail = f"Entry {chain.broken_at:,} does not follow from the one before: it was edited, or cut out."
        findings.append(finding("log-broken", None, detail))
    if not datasets:
        findings.append(finding("nothing-recorded", None, "No dataset was ever obtained or accepted here."))
    audit = Audit(
        generated_at=now(),
        generator=f"datamgr {VERSION}",
        account=account(),
        prepared_by=prepared_by,
        signer=signer,
        scope=scope,
        log=LogEntry.from_record(chain),
        rules=_organisation_rules(workspace),
        findings=findings,
        datasets=datasets,
        terms=list(describer.terms.values()),
        runs=list(describer.run_entries(scope)),
        custody=custody,
        policies=policy_digests(workspace),
        not_observed=wording.NOT_OBSERVED,
        events=list(audit_events(workspace.store.log, scope, last=chain.length)),
    )
    outside = _outside(describer, audit) if scope.is_limited else None
    if outside and (outside.datasets or outside.events):
        # As severe as the worst finding left out. Otherwise a narrow scope would make a clean report.
        worst: Severity = next(iter(outside.findings), "low")
        findings.append(finding("outside-scope", None, wording.left_out(outside), severity=worst))
    progress.finish("Reading the record")
    return audit.model_copy(update={"outside": outside, "findings": sorted(findings, key=report_order)})


def audit_findings(workspace: Workspace) -> list[AuditFinding]:
    """An audit's findings, without those that need a look at every file or a check of the log's chain."""
    describer = Describer(workspace, with_files=False)
    datasets = [describer.entry(ref) for ref in describer.on_record()]
    return _all_findings(describer, datasets)


def _all_findings(describer: Describer, datasets: list[DatasetEntry]) -> list[AuditFinding]:
    found = _findings(describer, datasets, describer.custody_of_all(datasets), _EVERYTHING)
    return sorted(found, key=report_order)


def policy_digests(workspace: Workspace) -> list[str]:
    """Not the user's config, which is theirs to loosen again."""
    return [digest for file, digest in workspace.policy.digests.items() if file != workspace.home.config]


def _organisation_rules(workspace: Workspace) -> list[str]:
    config, is_set = workspace.config, workspace.policy.tightened_in
    internal, metrics = config.guard.internal, config.guard.metrics
    rules = {
        "No dataset may be passed on.": is_set("allow_exports"),
        "Every use counts as commercial.": is_set("commercial"),
        "The record's key may not be kept in a plain file.": is_set("allow_key_file"),
        "datamgr hands over guarded data only to a program under its guard.": is_set("require_guard"),
        f"These hosts count as internal: {', '.join(internal)}.": bool(internal),
        f"These hosts are stated to get only numbers: {', '.join(metrics)}.": bool(metrics),
        "A cloud-synced folder is approved for restricted data.": bool(config.storage.approved_sync),
    }
    for one in workspace.policy.files.values():
        for how, hosts in (("opened", one.online_hosts), ("called internal", one.internal_hosts)):
            if hosts is not None:
                rules[f"Hosts that may be {how}: {', '.join(hosts) or 'none'}."] = True
    return [rule for rule, applies in rules.items() if applies]


def _findings(
    describer: Describer, datasets: list[DatasetEntry], custody: list[Custody], scope: Scope
) -> Iterator[AuditFinding]:
    workspace = describer.workspace
    yield from disk.store_findings(workspace)
    for one in custody:
        yield from custody_findings(one.during(scope))
    for entry in datasets:
        yield from dataset_findings(entry, describer.terms, workspace.today)
        for trace in workspace.store.traces.all(entry.ref):
            if alarm := workspace.store.false_alarms.get("", f"redistribute:{trace.id}"):
                link = trace.lineage[0]
                sign = f"It {wording.VIA[link.via]} {wording.label(link.dataset)} ({link.terms.title})."
                yield finding("terms-set-aside", entry.ref, f"{sign} The reason: “{scrubbed(alarm.reason)}”")
        if (held := describer.held.get(entry.ref)) and not held.superseded:
            yield from disk.folder_findings(workspace, held, entry.access, each_file=describer.with_files)
    log = workspace.store.log
    yield from leak_findings(log, [entry.ref for entry in datasets], scope)
    failing = {d.ref for d in datasets if d.holding and d.holding.failed}
    for action, outcome in ((None, "refused"), (None, "finding"), ("export", "ok")):
        for found in event_findings(audit_events(log, scope, action=action, outcome=outcome)):
            if found.kind != "earlier-problem" or found.dataset not in failing:
                yield found


def _outside(describer: Describer, audit: Audit) -> Outside:
    texts = describer.texts.copy()
    others = [describer.entry(ref) for ref in describer.on_record() if not audit.scope.includes(ref)]
    describer.texts = texts  # the bundle must not get the others' licences
    reported, shown = set(map(_identity, audit.findings)), {event.seq for event in audit.events}
    whole = _all_findings(describer, [*audit.datasets, *others])
    hidden = Counter(
        # A scan is logged once, and again under each dataset that it found.
        "" if entry.action == "scan" and entry.dataset else entry.action
        for entry in describer.store.log.events()
        if entry.seq <= audit.log.length and entry.seq not in shown
    )
    return Outside(
        datasets=len(others),
        held=sum(bool(one.holding) for one in others),
        restricted=sum(bool(one.holding) and one.restricted for one in others),
        events=hidden.total(),
        scans=hidden["scan"],
        exports=hidden["export"],
        comparisons=hidden["diff"],
        runs=len(describer.runs) - len(audit.runs),
        findings=Counter(found.severity for found in whole if _identity(found) not in reported),
    )


def _identity(found: AuditFinding) -> tuple[str | None, ...]:
    """An open leak is the same finding whatever the period, though its wording differs."""
    return found.kind, found.dataset, None if found.kind in OPEN_LEAK_KINDS else found.detail
