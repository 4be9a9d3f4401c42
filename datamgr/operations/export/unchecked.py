"""What an export's search for restricted content left out, or let pass."""

from collections.abc import Mapping

from datamgr.catalog.base import Result
from datamgr.dataset import Dataset
from datamgr.scanning.report import ScanReport
from datamgr.store.holdings import Deletion
from datamgr.words import counted, first_lines
from datamgr.workspace import Workspace
from datamgr.workspace.listing import listing_digest

_MOST_NAMED = 10


class Unread(Result):
    path: str  # within the dataset
    member: str | None
    reason: str


class Allowance(Result):
    path: str
    sha256: str
    datasets: list[str]  # NAME@VERSION of each that matched
    records: int
    reason: str


class NotChecked(Result):
    unread: list[Unread]
    not_indexed: list[str]  # NAME@VERSION of held datasets that were looked for only in part
    removed: list[str]  # NAME@VERSION of restricted datasets that can no longer be looked for
    allowances: list[Allowance]

    @property
    def unread_files(self) -> list[str]:
        return list(dict.fromkeys(one.path for one in self.unread))

    def warnings(self) -> list[str]:
        lines = []
        if self.unread:
            files = counted(len(self.unread_files), "file")
            lines.append(
                f"{files} could be checked for restricted content by hash only, or read only in part."
            )
        unread = [f"{' > '.join(filter(None, [one.path, one.member]))}: {one.reason}" for one in self.unread]
        for line in first_lines(unread, _MOST_NAMED, "provenance.json"):
            lines.append(f"not read in full: {line}.")
        if self.not_indexed:
            lines.append(
                f"it was checked for only part of {', '.join(self.not_indexed)}. `datamgr index` says why."
            )
        if self.removed:
            lines.append(
                f"it was not checked for the text of {', '.join(self.removed)}: "
                "restricted data that was removed can no longer be looked for."
            )
        lines += [
            f"{one.path} matches {counted(one.records, 'record')} of {', '.join(one.datasets)}, and passed "
            f"by an allowance for a false alarm: {one.reason}"
            for one in self.allowances
        ]
        return lines


NOTHING = NotChecked(unread=[], not_indexed=[], removed=[], allowances=[])


def not_checked(
    workspace: Workspace, dataset: Dataset, report: ScanReport, exported: Mapping[str, str]
) -> NotChecked:
    """`exported` gives each file's path in the dataset, by the path that the scan reports."""
    allowances = []
    for place in dict.fromkeys(leak.path for leak in report.allowed if leak.path in exported):
        leaks = [leak for leak in report.allowed if leak.path == place]
        allowances.append(
            Allowance(
                path=exported[place],
                sha256=leaks[0].sha256 or "",
                datasets=sorted({f"{leak.dataset}@{leak.version}" for leak in leaks}),
                records=sum(leak.records for leak in leaks),
                reason=leaks[0].allowance or "",
            )
        )
    removed = {
        gone.dataset
        for gone in workspace.deletions()
        if gone.restricted and not _is_accounted_for(workspace, dataset, report, gone)
    }
    return NotChecked(
        unread=[
            Unread(path=exported[one.path], member=one.member, reason=one.reason)
            for one in report.skipped
            if one.path in exported
        ],
        not_indexed=sorted({*report.not_indexed, *report.whole_only, *report.repinned}),
        removed=sorted(removed),
        allowances=allowances,
    )


def _is_accounted_for(workspace: Workspace, dataset: Dataset, report: ScanReport, gone: Deletion) -> bool:
    """The export's own permission covers it, or the same files are held again and were looked for."""
    covered = any(link.dataset == gone.dataset for link in dataset.binding)
    if not workspace.store.holdings.get(gone.dataset):
        return covered
    files = workspace.store.files.of(gone.dataset)
    listing = listing_digest((file.path, file.sha256) for file in files if file.role == "data")
    return (covered or gone.dataset in report.datasets) and gone.listing_sha256 in (None, listing)
