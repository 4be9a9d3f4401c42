"""Merging several people's bundles into the lab's report."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from more_itertools import map_reduce

from datamgr.audit import findings, migrations, wording
from datamgr.audit.custody import Custody, Fact, combined
from datamgr.audit.document import AuditState
from datamgr.audit.finding_kinds import finding, report_order
from datamgr.audit.history import OPEN_LEAK_KINDS, PERIOD_KINDS
from datamgr.audit.lab import Contribution, Lab, LabDataset, LabFinding, shared_copies
from datamgr.audit.model import AuditFinding, DatasetEntry
from datamgr.reports.text import day
from datamgr.sharing import EVERYONE
from datamgr.store.log import now
from datamgr.words import counted

# These are not copied from a bundle: the merge judges them itself, as of today.
_JUDGED_AGAIN = (
    *findings.EXPIRY_KINDS,
    *findings.READER_KINDS,
    *findings.CUSTODY_KINDS,
    "incomplete",
    "part-held",
    "outside-scope",
)
# A reader's record goes on saying these of a copy that the keeper has shut them out of.
_OF_A_COPY = (
    *("acceptance-expired", "acceptance-expiring", "acceptance-missing", "folder-unreadable"),
    *("verification-failed", "changed-since", "never-verified", "not-yet-verified", "left-in-place"),
)


class Bundle(NamedTuple):
    name: str  # its folder's
    key_file: str | None  # the name of the key that confirmed its signer
    audit: AuditState


def merge(bundles: Iterable[Bundle], policies: list[str]) -> Lab:
    """`policies` are those of whoever merges."""
    by_age = sorted(bundles, key=lambda one: (one.audit.generated_at, one.audit.log.length), reverse=True)
    people = list(map_reduce(by_age, lambda one: one.audit.signer).values())
    holders = sorted(zip(_holder_names(people), people, strict=True), key=lambda pair: pair[0])
    lab = Lab(generated_at=now())
    rows = [row for holder, own in holders for row in _add_holder(lab, holder, own)]
    latest = {holder: own[0].audit for holder, own in holders}
    for holder, found in _policy_findings(latest, policies):
        lab.add_findings(holder, [found])
    for _, same in sorted(map_reduce(rows, lambda row: row.dataset.ref).items()):
        _add_dataset(lab, same)
    other_runs = [(who, one) for who in latest for one in latest[who].custody or () if not one.dataset]
    for holder, custody in other_runs:
        lab.add_findings(holder, findings.custody_findings(custody))
    lab.custody.extend([combined(other_runs)] if other_runs else [])
    lab.shared.extend(shared_copies(lab.datasets))
    for copy in lab.shared:
        lab.add_findings(copy.holder, findings.reader_findings(copy.dataset, copy.access, lab.today))
    lab.findings.sort(key=report_order)
    return lab


def _add_dataset(lab: Lab, rows: list[LabDataset]) -> None:
    ref, parts = rows[0].dataset.ref, []
    for row in rows:
        row = row.model_copy(update={"kept_by": next(filter(row.uses_copy_of, rows), None)})
        lab.datasets.append(row)
        custody = _as_reader(row, row.kept_by) if row.kept_by else row.custody
        if row.holder in lab.outside_policy:
            custody = custody.model_copy(update={"facts": list(map(_outside_policy, custody.facts))})
        parts.append((row.holder, custody))
        lab.add_findings(row.holder, findings.custody_findings(custody))
        if row.is_shut_out:
            lab.findings[:] = filter(None, (_once_shut_out(row, found) for found in lab.findings))
    lab.custody.append(whole := combined(parts))
    listed = {account for row in rows for account in row.personnel}
    had_it = {one.account for one in whole.access if one.how != "accepted"} - {EVERYONE}
    heard = {row.account for row in rows} | {one.account for one in lab.bundles if one.scope.includes(ref)}
    for account in sorted((listed | had_it) - heard):
        why = "is on the agreement's personnel list" if account in listed else "had access"
        lab.no_audit.setdefault(ref, []).append(account)
        detail = f"The account {why}, and no audit of theirs covers it."
        lab.add_findings(account, [finding("no-audit", ref, detail)])


def _as_reader(row: LabDataset, keeper: LabDataset) -> Custody:
    """Without what the keeper's record tells of the copy."""
    facts = [fact for fact in row.custody.facts if fact.kind not in ("held", "deletion")]
    for gone in row.dataset.deletions:
        detail = f"Took the shared copy off their own record. {wording.reason(gone)}"
        facts.append(Fact(kind="deletion", detail=detail, days={gone.at.date(): 1}))
    if row.is_held:
        facts.append(Fact(kind="held", detail=f"Uses the copy that {keeper.holder} looks after.", open=True))
    gaps = [gap for gap in row.custody.not_checked if "looks after this copy" not in gap]
    gaps = [gap for gap in gaps if gap != wording.FILES_REMAIN]
    return row.custody.model_copy(update={"facts": facts, "access": [], "not_checked": gaps})


def _outside_policy(fact: Fact) -> Fact:
    detail = f"{fact.detail} This holder is not shown to be under the lab's policy, which may forbid that."
    return fact.model_copy(update={"detail": detail}) if fact.kind in ("sent", "not checked") else fact


def _once_shut_out(row: LabDataset, found: LabFinding) -> LabFinding | None:
    """A finding about the keeper's copy no longer holds. If it only seems to be that copy, a note stays."""
    if (found.holder, found.dataset) != (row.holder, row.dataset.ref) or found.kind not in _OF_A_COPY:
        return found
    if row.copy_id or not row.dataset.holding:
        return None
    detail = f"{found.detail} It seems to be the shared copy, to which their access has ended."
    return found.model_copy(update={"severity": "low", "detail": detail})


def _policy_findings(latest: dict[str, AuditState], own: list[str]) -> Iterator[tuple[str, AuditFinding]]:
    """The lab's policy is that of whoever merges or, if they have none, the one that most members have."""
    members = Counter(digest for audit in latest.values() for digest in audit.policies or ())
    if not (required := {*own} or {digest for digest, _ in members.most_common(1)}):
        return
    bound = [run.started_at for audit in latest.values() for run in audit.runs if required <= {*run.policies}]
    began = min(bound, default=now())
    for holder, audit in latest.items():
        if audit.policies is None:
            detail = f"Their audit is by {audit.generator}, which reads no policy.toml."
        elif not required <= {*audit.policies}:
            detail = f"Their audit was made under {'another' if audit.policies else 'no'} policy.toml."
        elif free := sum(run.started_at > began and not required <= {*run.policies} for run in audit.runs):
            detail = f"They started {counted(free, 'run')} without it, after its first use on {day(began)}."
        else:
            continue
        yield holder, finding("no-policy", None, detail)


def _holder_names(people: list[list[Bundle]]) -> list[str]:
    """A name for each signer. Anyone can claim any name, so a shared one is followed by the key's id."""
    names = [
        next(filter(None, (one.audit.prepared_by for one in bundles)), None)
        or f"{bundles[0].name} (account {bundles[0].audit.account})".strip()
        for bundles in people
    ]
    shared = Counter(names)
    return [
        f"{name}, key {bundles[0].audit.signer[:8]}" if shared[name] > 1 else name
        for name, bundles in zip(names, people, strict=True)
    ]


def _add_holder(lab: Lab, holder: str, newest_first: list[Bundle]) -> list[LabDataset]:
    """Each dataset comes from the latest bundle whose scope includes it."""
    found = list(_signer_findings(newest_first))
    newer: list[AuditState] = []
    rows: dict[str, LabDataset] = {}
    for name, key_file, audit in newest_first:
        datasets = [migrations.with_files_left(one) for one in audit.datasets if one.ref not in rows]
        if any(later.scope.datasets is None for later in newer):
            datasets = []
        # What this bundle has the last word on. None stands for the record as a whole.
        subjects: set[str | None] = {one.ref for one in datasets}
        if not newer:
            subjects.add(None)
        found += (f for f in audit.findings if f.dataset in subjects and f.kind not in _JUDGED_AGAIN)
        known = {(f.kind, f.dataset, f.detail) for f in found}
        omitted = (f for f in audit.findings if f.dataset not in subjects and _may_be_omitted(f, newer))
        carried = [f for f in omitted if (f.kind, f.dataset, f.detail) not in known]
        found += carried
        if audit.outside and not newer:
            detail = {"detail": wording.left_out(audit.outside, f"the latest audit, {name}")}
            found += (f.model_copy(update=detail) for f in audit.findings if f.kind == "outside-scope")
        if subjects:
            found += migrations.uncounted_scope_findings(name, audit)
            if lab.today - audit.generated_at.date() > findings.LONG_AGO:
                found.append(finding("old-audit", None, f"{name} was made on {day(audit.generated_at)}."))
        for dataset in datasets:
            found += findings.expiry_findings(dataset, lab.today)
            if dataset.holding:
                found += findings.extent_findings(dataset.ref, dataset.holding)
            rows[dataset.ref] = _lab_dataset(holder, dataset, audit)
        superseded = not (subjects or carried)
        lab.bundles.append(
            Contribution(**dict(audit), holder=holder, bundle=name, key_file=key_file, superseded=superseded)
        )
        newer.append(audit)
    lab.add_findings(holder, found)
    return list(rows.values())


def _lab_dataset(holder: str, dataset: DatasetEntry, audit: AuditState) -> LabDataset:
    titles = {terms.key: terms.title for terms in audit.terms}
    # A model is not for the personnel of its parents' agreement.
    binding = {link.terms for link in dataset.lineage if link.via != "parent"}
    readers = dataset.access.accounts if dataset.access else ()
    custody = next((one for one in audit.custody or () if one.dataset == dataset.ref), None)
    return LabDataset(
        holder=holder,
        as_of=audit.generated_at,
        covers=wording.limits(audit.scope, audit.generated_at.date(), audit.outside),
        terms=list(dict.fromkeys(titles.get(link.terms, link.terms) for link in dataset.lineage)),
        dataset=dataset,
        verification=migrations.verification(dataset, audit),
        account=next((one.account for one in readers if one.own), audit.account),
        personnel=[name for terms in audit.terms if terms.key in binding for name in terms.personnel or ()],
        custody=custody or migrations.custody(dataset, audit),
    )


def _may_be_omitted(found: AuditFinding, newer: list[AuditState]) -> bool:
    """Whether every later audit of its dataset could have left it out, for lying outside its period."""
    later = [audit for audit in newer if audit.scope.includes(found.dataset)]
    if found.kind in OPEN_LEAK_KINDS:
        return all(map(migrations.may_omit_open_leaks, later))
    return found.kind in PERIOD_KINDS and all(audit.scope.has_period for audit in later)


def _signer_findings(newest_first: list[Bundle]) -> Iterator[AuditFinding]:
    if not newest_first[0].key_file:
        yield finding("signer-unconfirmed", None, "No key was given to check the signature against.")
    for later, earlier in pairwise(newest_first):
        after, before = later.audit.log, earlier.audit.log
        if after.length <= before.length and after.head != before.head:
            detail = (
                f"The history in {later.name} ends at entry {after.length:,}, and does not continue that in "
                f"the earlier {earlier.name}, which ends at entry {before.length:,}."
            )
            yield finding("log-rolled-back", None, detail)
