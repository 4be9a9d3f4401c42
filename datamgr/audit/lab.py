"""Several people's audits as one report: who holds what, under which acceptance, expiring when."""

from datetime import date, datetime
from itertools import groupby
from typing import Literal

from pydantic import Field

from datamgr.audit import sheets as audit_sheets
from datamgr.audit import wording
from datamgr.audit.model import (
    AcceptanceEntry,
    AccessEntry,
    AuditFinding,
    DatasetEntry,
    LogEntry,
    Outside,
    Scope,
)
from datamgr.audit.page import grouped, render
from datamgr.audit.workbook import Sheet, as_csv, as_workbook
from datamgr.catalog.base import Result


class Contribution(Result):
    """One bundle that went into the report."""

    holder: str
    bundle: str  # its folder's name
    generated_at: datetime
    scope: Scope
    outside: Outside | None = None
    log: LogEntry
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
    def acceptance(self) -> AcceptanceEntry | None:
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
    shared: list[SharedCopy] = Field(default_factory=list)


def lab_page(lab: Lab) -> bytes:
    held = [row for row in lab.datasets if row.dataset.holding]
    given = [(row.acceptance, row.dataset.ref, row.holder) for row in held if row.acceptance]
    given += [
        (one.relied_on, copy.dataset, f"Reader {one.account}")
        for copy in lab.shared
        for one in copy.access.accounts
        if one.relied_on and one.can_read and not one.own
    ]
    return render(
        "lab.html.j2",
        lab=lab,
        groups=grouped(lab.findings),
        limited=[one for one in lab.bundles if one.scope.is_limited and not one.superseded],
        holders=len({bundle.signer for bundle in lab.bundles}),
        held=[list(rows) for _, rows in groupby(held, key=lambda row: row.dataset.ref)],
        not_held=[row for row in lab.datasets if not row.dataset.holding],
        separate=len({row.copy_key for row in held}),
        ending=sorted((one for one in given if one[0].expires), key=lambda one: one[0].expires or date.max),
        bases=[
            (f"{wording.label(row.dataset.ref)} ({row.holder})", basis)
            for row in lab.datasets
            for basis in row.dataset.bases
        ],
    )


def lab_files(lab: Lab) -> dict[str, bytes]:
    findings = ([found.holder, *audit_sheets.finding_row(found)] for found in lab.findings)
    sheets = [Sheet("Findings", [("holder", 24), *audit_sheets.FINDING], findings), _holdings(lab)]
    audits = ((one.holder, one.bundle, one.generated_at, _covers(one), one.superseded) for one in lab.bundles)
    columns = [("holder", 24), ("folder", 24), ("made", 20), ("covers", 70), ("replaced", 10)]
    sheets.append(Sheet("Audits", columns, audits))
    readers = (
        [copy.dataset, copy.access.keeper, *audit_sheets.reader_cells(one, lab.generated_at.date())]
        for copy in lab.shared
        for one in copy.access.accounts
    )
    columns = [("dataset", 26), ("kept by (measured)", 16), *audit_sheets.READER]
    sheets.append(Sheet("Readers", columns, readers))
    return {
        "report.html": lab_page(lab),
        "lab.json": lab.model_dump_json(indent=1).encode(),
        "holdings.csv": as_csv(_holdings(lab)),
        "lab.xlsx": as_workbook(sheets, "Lab dataset audit"),
    }


def _covers(one: Contribution) -> str:
    return audit_sheets.scope_cell(one.scope, one.outside, one.generated_at.date())


def _holdings(lab: Lab) -> Sheet:
    columns = [("holder", 24), *audit_sheets.DATASET, ("status (measured)", 14), ("terms (stated)", 40)]
    columns += [("restricted (stated)", 11), ("acceptance (measured)", 14), *audit_sheets.ACCEPTANCE]
    columns += [("written basis (attested)", 28), ("verification (measured)", 20), ("as of", 20)]
    columns += [("files left (measured)", 11), ("its audit covers", 50)]
    covers = {(one.holder, one.generated_at): _covers(one) for one in reversed(lab.bundles)}
    rows = (
        [
            *(row.holder, row.dataset.name, row.dataset.version, row.dataset.status, "; ".join(row.terms)),
            *(row.dataset.restricted, row.standing(lab.generated_at.date())),
            *audit_sheets.acceptance_cells(row.dataset),
            audit_sheets.bases_cell(row.dataset),
            *(row.verification, row.as_of, bool(row.dataset.files_left), covers[row.holder, row.as_of]),
        ]
        for row in lab.datasets
    )
    return Sheet("Holdings", columns, rows)
