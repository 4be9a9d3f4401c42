"""Several people's bundles as one report: who holds what, under which acceptance, expiring when."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import pairwise
from typing import Literal, NamedTuple

from datamgr.audit import findings, migrations, model, wording
from datamgr.audit.finding_kinds import finding, report_order
from datamgr.audit.history import OPEN_LEAK_KINDS, PERIOD_KINDS
from datamgr.audit.model import AccessEntry, AuditFinding, AuditState, DatasetEntry
from datamgr.catalog.base import Result
from datamgr.reports.text import day
from datamgr.store.log import now

# These are not copied from a bundle: the merge judges them itself, as of today.
_JUDGED_AGAIN = (*findings.EXPIRY_KINDS, *findings.READER_KINDS, "incomplete", "part-held", "outside-scope")


class Contribution(Result):
    """One bundle that went into the report."""

    holder: str
    bundle: str  # its folder's name
    generated_at: datetime
    scope: model.Scope
    outside: model.Outside | None = None
    log: model.LogEntry
    signer: str
    key_file: str | None  # the name of the key that confirmed the signer
    superseded: bool  # by later bundles of the same signer


class LabDataset(Result):
    holder: str
    as_of: datetime
    terms: list[str]  # their titles
    dataset: DatasetEntry
    verification: str | None = None

    @property
    def acceptance(self) -> model.AcceptanceEntry | None:
        return next(iter(self.dataset.in_force), None)

    @property
    def shares(self) -> bool:
        access = self.dataset.access
        return bool(access and access.is_shared and not access.kept_here)

    @property
    def copy_key(self) -> tuple[str, str]:
        """The same for holders who use the very same files."""
        access = self.dataset.access
        return self.dataset.ref, (access and access.copy_id) or self.holder

    def standing(self, today: date) -> str:
        """Expiry is judged on the day of the merge, not of the audit."""
        given = self.acceptance
        if given and given.expires and given.expires < today:
            return "revoked" if given.revoked else "expired"
        return self.dataset.acceptance or "not known"


class SharedCopy(Result):
    """One copy: the readers that its latest audit saw, beside the acceptances that its keeper recorded."""

    dataset: str
    holder: str  # whose record the acceptances come from
    holders: dict[str, str]  # all who sent an audit of it, by account
    access: AccessEntry


class LabFinding(AuditFinding):
    holder: str


class Lab(Result):
    format: Literal["datamgr-lab-audit"] = "datamgr-lab-audit"
    format_version: Literal[1] = 1
    generated_at: datetime
    bundles: list[Contribution]
    findings: list[LabFinding]
    datasets: list[LabDataset]  # by dataset, then holder
    shared: list[SharedCopy]


class Bundle(NamedTuple):
    name: str  # its folder's
    key_file: str | None  # the name of the key that confirmed its signer
    audit: AuditState


def merge(bundles: Iterable[Bundle]) -> Lab:
    by_signer: defaultdict[str, list[Bundle]] = defaultdict(list)
    for one in sorted(bundles, key=lambda one: (one.audit.generated_at, one.audit.log.length), reverse=True):
        by_signer[one.audit.signer].append(one)
    lab = Lab(generated_at=now(), bundles=[], findings=[], datasets=[], shared=[])
    people = list(by_signer.values())
    for holder, own in sorted(zip(_holder_names(people), people, strict=True), key=lambda pair: pair[0]):
        _add_holder(lab, holder, own)
    for copy in _shared_copies(lab.datasets):
        lab.shared.append(copy)
        for found in findings.reader_findings(copy.dataset, copy.access, lab.generated_at.date()):
            lab.findings.append(LabFinding(**dict(found), holder=copy.holder))
    lab.findings.sort(key=report_order)
    lab.datasets.sort(key=lambda row: row.dataset.ref)
    return lab


def _holder_names(people: list[list[Bundle]]) -> list[str]:
    """A name for each signer. Anyone can claim any name, so a shared one is followed by the key's id."""
    names = [
        next(filter(None, (one.audit.prepared_by for one in bundles)), None)
        or f"{bundles[0].name} (account {bundles[0].audit.account})"
        for bundles in people
    ]
    shared = Counter(names)
    return [
        f"{name}, key {bundles[0].audit.signer[:8]}" if shared[name] > 1 else name
        for name, bundles in zip(names, people, strict=True)
    ]


def _add_holder(lab: Lab, holder: str, newest_first: list[Bundle]) -> None:
    """Each dataset comes from the latest bundle whose scope includes it."""
    today = lab.generated_at.date()
    found = list(_signer_findings(newest_first))
    newer: list[AuditState] = []
    covered: set[str] = set()
    for name, key_file, audit in newest_first:
        datasets = [migrations.with_files_left(one) for one in audit.datasets if one.ref not in covered]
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
            if today - audit.generated_at.date() > findings.LONG_AGO:
                found.append(finding("old-audit", None, f"{name} was made on {day(audit.generated_at)}."))
        for dataset in datasets:
            found += findings.expiry_findings(dataset, today)
            if dataset.holding:
                found += findings.extent_findings(dataset.ref, dataset.holding)
            lab.datasets.append(_lab_dataset(holder, dataset, audit))
        superseded = not (subjects or carried)
        lab.bundles.append(
            Contribution(**dict(audit), holder=holder, bundle=name, key_file=key_file, superseded=superseded)
        )
        newer.append(audit)
        covered.update(dataset.ref for dataset in datasets)
    lab.findings.extend(LabFinding(**dict(one), holder=holder) for one in found)


def _lab_dataset(holder: str, dataset: DatasetEntry, audit: AuditState) -> LabDataset:
    titles = {terms.key: terms.title for terms in audit.terms}
    return LabDataset(
        holder=holder,
        as_of=audit.generated_at,
        terms=list(dict.fromkeys(titles.get(link.terms, link.terms) for link in dataset.lineage)),
        dataset=dataset,
        verification=migrations.verification(dataset, audit),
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


def _shared_copies(rows: Iterable[LabDataset]) -> list[SharedCopy]:
    copies: defaultdict[tuple[str, str], list[tuple[LabDataset, AccessEntry]]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.as_of, reverse=True):
        if row.dataset.access:
            copies[row.copy_key].append((row, row.dataset.access))
    combined = (_combine_views(views) for _, views in sorted(copies.items()))
    return [copy for copy in combined if copy.access.is_shared]


def _combine_views(newest_first: list[tuple[LabDataset, AccessEntry]]) -> SharedCopy:
    """The keeper's record decides who may read: a reader's own audit does not undo a revocation."""
    row, kept = next((view for view in newest_first if view[1].kept_here), newest_first[0])
    latest_row, latest = newest_first[0]
    if latest_row.as_of == row.as_of:
        latest = kept
    seen = {(one.account, one.uid): one for one in latest.accounts}
    readers = []
    for one in kept.accounts:
        now = seen.pop((one.account, one.uid), None)
        # A later audit may not list the account. Only one that says it cannot read takes a reader away.
        readers.append(one.model_copy(update={"can_read": now.can_read if now else one.can_read}))
    unknown = {"own": False, "acceptance": "missing", "relied_on": None}
    if kept.needs_acceptance:
        readers += (one.model_copy(update=unknown) for one in seen.values() if one.can_read and one.uid)
    update = {
        "accounts": readers,
        "everyone": kept.everyone or latest.everyone,
        "unlisted_groups": sorted({*kept.unlisted_groups, *latest.unlisted_groups}),
    }
    return SharedCopy(
        dataset=row.dataset.ref,
        holder=row.holder,
        holders={one.account: by.holder for by, view in newest_first for one in view.accounts if one.own},
        access=kept.model_copy(update=update),
    )
