"""Several people's bundles as one report: who had each dataset, and where it went."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import pairwise
from typing import Literal, NamedTuple

from pydantic import Field

from datamgr.audit import findings, migrations, model, wording
from datamgr.audit.custody import AccessPeriod, Custody, Fact, combined
from datamgr.audit.document import AuditState
from datamgr.audit.finding_kinds import finding, report_order
from datamgr.audit.history import OPEN_LEAK_KINDS, PERIOD_KINDS
from datamgr.audit.model import AccessEntry, AuditFinding, DatasetEntry
from datamgr.catalog.base import Result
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
    account: str
    generator: str
    rules: list[str]
    policies: list[str] | None


class LabDataset(Result):
    holder: str
    as_of: datetime
    terms: list[str]  # their titles
    dataset: DatasetEntry
    verification: str | None = None
    account: str  # the holder's
    personnel: list[str]
    custody: Custody = Field(exclude=True)
    kept_by: "LabDataset | None" = Field(default=None, exclude=True)  # whose copy it is, if another's

    @property
    def granted(self) -> list[AccessPeriod]:
        """The holder's access to another's copy, by that one's record."""
        return (
            [one for one in self.kept_by.custody.access if one.account == self.account]
            if self.kept_by
            else []
        )

    @property
    def is_shut_out(self) -> bool:
        return bool(self.granted) and all(one.until for one in self.granted)

    @property
    def is_held(self) -> bool:
        return bool(self.dataset.holding) and not (self.is_shut_out or self.dataset.superseded_by)

    @property
    def acceptance(self) -> model.AcceptanceEntry | None:
        """The first to end. A reader's own does not outlast the one that the keeper recorded."""
        given = [*self.dataset.in_force, *(one.soonest for one in self.granted[-1:])]
        return min(filter(None, given), key=lambda one: one.expires or date.max, default=None)

    @property
    def has_files_left(self) -> bool:
        return bool(self.dataset.files_left) and not self.kept_by

    @property
    def copy_id(self) -> str | None:
        return self.dataset.access.copy_id if self.dataset.access else None

    @property
    def copy_key(self) -> tuple[str, str]:
        """The same for holders who use the very same files."""
        keeper = self.kept_by or self
        return self.dataset.ref, keeper.copy_id or keeper.holder

    def uses_copy_of(self, other: "LabDataset") -> bool:
        """By its inode or its owner. One who was shut out can see neither, so the keeper's record decides."""
        copy, access, kept = self.dataset.holding, self.dataset.access, other.dataset.access
        in_place = [
            *([copy.in_place] if copy else []),
            *(one.left_in_place for one in self.dataset.deletions),
        ]
        periods = [one for one in other.custody.access if one.account == self.account != other.account]
        if not (in_place and all(in_place) and periods) or (kept and not kept.kept_here):
            return False
        ended = max(one.until or date.max for one in periods)
        if self.copy_id and access:
            is_same = self.copy_id == other.copy_id or (
                not access.kept_here and access.keeper == other.account
            )
            can_read = any(one.own and one.can_read for one in access.accounts)
            return is_same and not (can_read and ended < self.as_of.date())
        return not self.dataset.files_left or all(
            one.keeper == other.account for one in self.dataset.deletions
        )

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
    custody: list[Custody] = Field(default_factory=list)
    no_audit: dict[str, list[str]] = Field(default_factory=dict)  # accounts, by dataset

    @property
    def outside_policy(self) -> list[str]:
        return [one.holder for one in self.findings if one.kind == "no-policy"]


class Bundle(NamedTuple):
    name: str  # its folder's
    key_file: str | None  # the name of the key that confirmed its signer
    audit: AuditState


def merge(bundles: Iterable[Bundle], policies: list[str]) -> Lab:
    """`policies` are those of whoever merges."""
    by_signer: defaultdict[str, list[Bundle]] = defaultdict(list)
    for one in sorted(bundles, key=lambda one: (one.audit.generated_at, one.audit.log.length), reverse=True):
        by_signer[one.audit.signer].append(one)
    lab = Lab(generated_at=now(), bundles=[], findings=[], datasets=[], shared=[])
    people = list(by_signer.values())
    latest = {}
    for holder, own in sorted(zip(_holder_names(people), people, strict=True), key=lambda pair: pair[0]):
        _add_holder(lab, holder, own)
        latest[holder] = own[0].audit
    for holder, found in _policy_findings(latest, policies):
        _add_findings(lab, holder, [found])
    by_dataset = defaultdict(list)
    for row in sorted(lab.datasets, key=lambda row: row.dataset.ref):
        by_dataset[row.dataset.ref].append(row)
    lab.datasets.clear()
    for rows in by_dataset.values():
        _add_dataset(lab, rows)
    other_runs = [
        (who, one) for who, audit in latest.items() for one in audit.custody or () if not one.dataset
    ]
    for holder, custody in other_runs:
        _add_findings(lab, holder, findings.custody_findings(custody))
    lab.custody.extend([combined(other_runs)] if other_runs else [])
    for copy in _shared_copies(lab.datasets):
        lab.shared.append(copy)
        _add_findings(
            lab, copy.holder, findings.reader_findings(copy.dataset, copy.access, lab.generated_at.date())
        )
    lab.findings.sort(key=report_order)
    return lab


def _add_findings(lab: Lab, holder: str, found: Iterable[AuditFinding]) -> None:
    lab.findings.extend(LabFinding(**dict(one), holder=holder) for one in found)


def _add_dataset(lab: Lab, rows: list[LabDataset]) -> None:
    ref, parts = rows[0].dataset.ref, []
    for row in rows:
        row = row.model_copy(update={"kept_by": next(filter(row.uses_copy_of, rows), None)})
        lab.datasets.append(row)
        custody = row.custody
        if row.kept_by:
            facts = [fact for fact in custody.facts if fact.kind not in ("held", "deletion")]
            for gone in row.dataset.deletions:
                detail = f"Took the shared copy off their own record. {wording.reason(gone)}"
                facts.append(Fact(kind="deletion", detail=detail, days={gone.at.date(): 1}))
            if row.is_held:
                facts.append(
                    Fact(
                        kind="held", detail=f"Uses the copy that {row.kept_by.holder} looks after.", open=True
                    )
                )
            gaps = [gap for gap in custody.not_checked if "looks after this copy" not in gap]
            gaps = [gap for gap in gaps if gap != wording.FILES_REMAIN]  # the keeper's record tells
            custody = custody.model_copy(update={"facts": facts, "access": [], "not_checked": gaps})
        if row.holder in lab.outside_policy:
            custody = custody.model_copy(update={"facts": list(map(_outside_policy, custody.facts))})
        parts.append((row.holder, custody))
        _add_findings(lab, row.holder, findings.custody_findings(custody))
        if row.is_shut_out:
            lab.findings[:] = filter(None, (_once_shut_out(row, found) for found in lab.findings))
    lab.custody.append(whole := combined(parts))
    listed = {account for row in rows for account in row.personnel}
    had_it = {one.account for one in whole.access if one.how != "accepted"} - {EVERYONE}
    heard = {row.account for row in rows} | {one.account for one in lab.bundles if one.scope.includes(ref)}
    for account in sorted((listed | had_it) - heard):
        why = "is on the agreement's personnel list" if account in listed else "had access"
        lab.no_audit.setdefault(ref, []).append(account)
        _add_findings(
            lab, account, [finding("no-audit", ref, f"The account {why}, and no audit of theirs covers it.")]
        )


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
    _add_findings(lab, holder, found)


def _lab_dataset(holder: str, dataset: DatasetEntry, audit: AuditState) -> LabDataset:
    titles = {terms.key: terms.title for terms in audit.terms}
    binding = {
        link.terms for link in dataset.lineage if link.via != "parent"
    }  # a model is not its personnel's
    readers = dataset.access.accounts if dataset.access else ()
    custody = next((one for one in audit.custody or () if one.dataset == dataset.ref), None)
    return LabDataset(
        holder=holder,
        as_of=audit.generated_at,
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


def _shared_copies(rows: Iterable[LabDataset]) -> list[SharedCopy]:
    copies: defaultdict[tuple[str, str], list[tuple[LabDataset, AccessEntry]]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.as_of, reverse=True):
        if row.dataset.access and not (row.kept_by and (row.is_shut_out or not row.copy_id)):
            copies[row.copy_key].append((row, row.dataset.access))
    merged = (_combine_views(views) for _, views in sorted(copies.items()))
    return [copy for copy in merged if copy.access.is_shared]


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
