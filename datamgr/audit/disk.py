"""What an audit sees on disk now. It counts files, and never names one."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

from datamgr.audit.finding_kinds import finding
from datamgr.audit.model import AccessEntry, AuditFinding, LookEntry
from datamgr.copies.remains import has_files
from datamgr.dataset import Dataset
from datamgr.progress import Progress
from datamgr.store.events import SpoolRefused
from datamgr.store.files import FileRecord
from datamgr.store.folders import exposure
from datamgr.store.permissions import accounts
from datamgr.store.private_files import is_open_to_others
from datamgr.tables.staleness import stale_builds
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time, extra_files, read_every_byte

MOST_READ = 2**30  # bytes of one dataset
_OPEN = "open to other accounts on the computer."


def store_findings(workspace: Workspace) -> Iterator[AuditFinding]:
    home = workspace.home
    files = [("The encrypted record", home.database), ("The list of the record's keys", home.keys)]
    if home.keys.exists():
        key_files = (slot.path for slot in workspace.vault.read_keys().slots if slot.kind == "key-file")
        files += (("A key file that unlocks the record", Path(path)) for path in key_files if path)
    for what, file in files:
        if _is_open(file):
            yield finding("loose-permissions", None, f"{what} is {_OPEN}")
    if refused := sum(1 for _ in workspace.store.log.events(action=SpoolRefused.action)):
        yield finding("spool-refused", None, f"Entries that could not be read when found: {refused:,}.")
    if broken := len(workspace.catalog.problems):
        yield finding("catalog-problem", None, f"{counted(broken, 'file')} of the catalog had a mistake.")


def look_at(workspace: Workspace, dataset: Dataset, files: list[FileRecord], progress: Progress) -> LookEntry:
    """Compares sizes and times, and reads the files of which only the time differs."""
    seen = compare_size_and_time(dataset, files)
    found, touched = seen.damaged, [file for file in files if file.path in seen.retimed]
    for file in touched:
        del found[file.path]
    unread = len(touched) if sum(file.bytes for file in touched) > MOST_READ else 0
    changed = {}
    if touched and not unread:
        changed = read_every_byte(dataset, touched, progress).damaged
    # While a fetch is unfinished, files that are not yet on record are to be expected.
    complete = dataset.holding and dataset.holding.complete
    extra = [one for one in extra_files(workspace, dataset, files) if complete or one.kind != "extra"]
    problems = Counter(one.kind for one in (*found.values(), *changed.values(), *extra))
    return LookEntry(problems=problems, touched=len(touched) - unread - len(changed), unread=unread)


def has_files_left(workspace: Workspace, ref: str, dataset: Dataset | None) -> bool:
    """Whether files of a dataset that is not held are on disk, as after a removal or a broken fetch."""
    home = workspace.home
    folders = [home.folder(area, ref) for area in ("data", "partial", "quarantine", "tables")]
    removals = workspace.deletions(ref)
    if any(gone.linked_away for gone in removals):  # the other links could be anywhere
        return True
    own = [gone.remains_in for gone in removals]
    named = dataset.recipe.official.local_folder if dataset else None
    folders += (Path(folder) for folder in (*own, named) if folder)
    return any(has_files(str(folder)) for folder in folders)


def owner_of(folder: str | None) -> str | None:
    with suppress(OSError):
        if folder and accounts.SUPPORTED:
            return accounts.numbered(os.stat(folder).st_uid).name
    return None


def copy_id(workspace: Workspace, dataset: Dataset) -> str | None:
    """Made from one file's inode, which is the same on every node of a cluster wherever it is mounted."""
    data = (file for file in workspace.store.files.of(dataset.ref) if file.role == "data")
    if file := min(data, key=lambda file: (file.sha256, file.path), default=None):
        with suppress(OSError):
            status = os.stat(dataset.locate(file))
            return hashlib.sha256(f"{file.sha256} {status.st_ino} {status.st_uid}".encode()).hexdigest()
    return None


def folder_findings(
    workspace: Workspace, dataset: Dataset, access: AccessEntry | None, *, each_file: bool
) -> Iterator[AuditFinding]:
    ref = dataset.ref
    if stale := stale_builds(workspace, dataset):
        yield finding("stale", ref, f"{counted(len(stale), 'table')} should be built again.")
    if not dataset.restricted:
        return
    files = workspace.store.files.of(ref) if each_file else ()
    if exposed := exposure(dataset.folder):
        yield finding("exposed-folder", ref, f"It is in {exposed.partition(' (')[0]}.")
    if access and _is_shared_on_purpose(access, workspace.today):
        return
    if _is_open(dataset.folder):
        yield finding("loose-permissions", ref, f"Its folder is {_OPEN}")
    # In a user's own closed folder, files commonly keep their default modes. datamgr's own never do.
    elif loose := sum(_is_open(Path(dataset.locate(file))) for file in files if file.location is None):
        detail = f"Only the closed folder around them keeps {loose:,} of its files from being {_OPEN}"
        yield finding("loose-permissions", ref, detail)


def _is_shared_on_purpose(access: AccessEntry, today: date) -> bool:
    """Shared only with accepted accounts, or by another account, whose readers are a separate finding."""
    if access.everyone or access.unlisted_groups:
        return False
    others = [one for one in access.accounts if one.can_read and not one.own]
    return bool(others) and not (access.kept_here and any(one.is_unaccepted(today) for one in others))


def _is_open(path: Path) -> bool:
    with suppress(OSError):  # a missing file is another finding
        return is_open_to_others(path)
    return False
