"""`audit merge`: check several people's bundles, and write one report. It needs no store."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from datamgr.audit.bundle_check import BundleReport, check_bundle
from datamgr.audit.merge import Bundle, Lab, merge
from datamgr.audit.page import lab_page
from datamgr.audit.sheets import holdings, lab_sheets
from datamgr.audit.signature import trusted_keys
from datamgr.audit.workbook import as_csv, as_workbook
from datamgr.catalog.base import Result
from datamgr.errors import UsageError
from datamgr.reports.bag import require_vacant, staging
from datamgr.reports.text import scrubbed
from datamgr.store.log import now
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free

MOST_BUNDLES = 1_000


class MergeReport(Result):
    ok: bool
    path: str | None  # the page; None where a bundle failed, and so nothing was written
    bundles: list[BundleReport]
    lab: Lab | None

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


def merge_audits(
    bundles: Sequence[Path],
    keys: Sequence[Path] = (),
    output: Path | None = None,
    workspace: Workspace | None = None,
) -> MergeReport:
    """An `output` ending in .html is the page alone. Any other is a folder, with spreadsheets beside it."""
    folders = {bundle.resolve(): bundle for bundle in bundles}
    if not 0 < len(folders) <= MOST_BUNDLES:
        raise UsageError(f"Name between 1 and {MOST_BUNDLES:,} bundles. Nothing was written.")
    output = output or _unused_name()
    require_vacant(output)
    require_free(workspace or Workspace(), output, needs_store=False)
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

    lab = merge(verified)
    page_only = output.suffix.lower() in (".html", ".htm")
    with staging(output) as built:
        if page_only:
            built.write_bytes(lab_page(lab))
        else:
            built.mkdir()
            (built / "report.html").write_bytes(lab_page(lab))
            (built / "lab.json").write_bytes(lab.model_dump_json(indent=1).encode())
            (built / "holdings.csv").write_bytes(as_csv(holdings(lab)))
            (built / "lab.xlsx").write_bytes(as_workbook(lab_sheets(lab), "Lab dataset audit"))
    page = output if page_only else output / "report.html"
    return MergeReport(ok=True, path=str(page.absolute()), bundles=reports, lab=lab)


def _unused_name() -> Path:
    names = (Path(f"lab-audit-{now().date()}{f'-{n}' if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not name.exists())


def _printable(name: str) -> str:
    return scrubbed(name.encode(errors="replace").decode())
