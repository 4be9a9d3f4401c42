"""What an audit sees on disk now, without reading any data. It counts files, and never names one."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from datamgr.operations.audit.rules import problems
from datamgr.reports.audit.concerns import finding
from datamgr.reports.audit.model import AuditFinding
from datamgr.store.folders import exposure
from datamgr.store.private_files import is_open_to_others
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.findings import by_kind
from datamgr.workspace.integrity import compare_size_and_time, extra_files
from datamgr.workspace.staleness import stale_builds

_OPEN = "open to other accounts on the computer."


def store_findings(workspace: Workspace) -> Iterator[AuditFinding]:
    home = workspace.home
    files = [("The encrypted record", home.database), ("The list of the record's keys", home.keys)]
    if home.keys.exists():
        slots = workspace.vault.read_keys().slots
        files += [
            ("A key file that unlocks the record", Path(slot.path))
            for slot in slots
            if slot.path and slot.kind == "key-file"
        ]
    for what, file in files:
        if _is_open(file):
            yield finding("loose-permissions", None, f"{what} is {_OPEN}")
    if broken := len(workspace.catalog.problems):
        yield finding("catalog-problem", None, f"{counted(broken, 'file')} of the catalog had a mistake.")


def folder_findings(workspace: Workspace, dataset: Dataset, *, each_file: bool) -> Iterator[AuditFinding]:
    ref, holding = dataset.ref, dataset.holding
    if stale := stale_builds(workspace, dataset):
        yield finding("stale", ref, f"{counted(len(stale), 'table')} should be built again.")
    files = list(workspace.store.files.of(ref)) if each_file else []
    if files and not (holding and holding.checked and holding.checked.problems):
        found = [*compare_size_and_time(dataset, files).damaged.values()]
        found += extra_files(workspace, dataset, files) if holding and holding.complete else []
        if found:
            yield finding(
                "changed-since", ref, f"A look at sizes and dates found {problems(by_kind(found))}."
            )
    if not dataset.restricted:
        return
    if exposed := exposure(dataset.folder):
        yield finding("exposed-folder", ref, f"It is in {exposed.partition(' (')[0]}.")
    if _is_open(dataset.folder):
        yield finding("loose-permissions", ref, f"Its folder is {_OPEN}")
    # In a user's own closed folder, files commonly keep their default modes. datamgr's own never do.
    elif loose := sum(_is_open(Path(dataset.locate(file))) for file in files if file.location is None):
        detail = f"Only the closed folder around them keeps {loose:,} of its files from being {_OPEN}"
        yield finding("loose-permissions", ref, detail)


def _is_open(path: Path) -> bool:
    with suppress(OSError):  # a missing file is another finding
        return is_open_to_others(path)
    return False
