"""The lab's report, and which of its members' holdings are one and the same copy."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Literal

from more_itertools import map_reduce
from pydantic import Field

from datamgr.audit import model, wording
from datamgr.audit.custody import AccessPeriod, Custody
from datamgr.audit.model import AccessEntry, AuditFinding, DatasetEntry
from datamgr.catalog.base import Result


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

    @property
    def limits(self) -> str:
        return wording.limits(self.scope, self.generated_at.date(), self.outside)


class LabDataset(Result):
    holder: str
    as_of: datetime
    covers: str = Field(exclude=True)  # the limits of the audit that it comes from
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
        periods = self.kept_by.custody.access if self.kept_by else ()
        return [one for one in periods if one.account == self.account]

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
        deletions = self.dataset.deletions
        in_place = [one.left_in_place for one in deletions] + ([copy.in_place] if copy else [])
        periods = [one for one in other.custody.access if one.account == self.account != other.account]
        if not (in_place and all(in_place) and periods) or (kept and not kept.kept_here):
            return False
        ended = max(one.until or date.max for one in periods)
        if self.copy_id and access:
            is_theirs = not access.kept_here and access.keeper == other.account
            can_read = any(one.own and one.can_read for one in access.accounts)
            reads_another = can_read and ended < self.as_of.date()
            return (self.copy_id == other.copy_id or is_theirs) and not reads_another
        return not self.dataset.files_left or all(one.keeper == other.account for one in deletions)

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
    bundles: list[Contribution] = Field(default_factory=list)
    findings: list[LabFinding] = Field(default_factory=list)
    datasets: list[LabDataset] = Field(default_factory=list)  # by dataset, then holder
    shared: list[SharedCopy] = Field(default_factory=list)
    custody: list[Custody] = Field(default_factory=list)
    no_audit: dict[str, list[str]] = Field(default_factory=dict)  # accounts, by dataset

    @property
    def today(self) -> date:
        return self.generated_at.date()

    @property
    def limited(self) -> list[Contribution]:
        return [one for one in self.bundles if one.scope.is_limited and not one.superseded]

    @property
    def outside_policy(self) -> list[str]:
        return [one.holder for one in self.findings if one.kind == "no-policy"]

    def add_findings(self, holder: str, found: Iterable[AuditFinding]) -> None:
        self.findings.extend(LabFinding.from_record(one, holder=holder) for one in found)


def shared_copies(rows: Iterable[LabDataset]) -> list[SharedCopy]:
    newest_first = sorted(rows, key=lambda row: row.as_of, reverse=True)
    seeing = (row for row in newest_first if not (row.kept_by and (row.is_shut_out or not row.copy_id)))
    seen = ((row, row.dataset.access) for row in seeing if row.dataset.access)
    copies = map_reduce(seen, lambda view: view[0].copy_key)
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
