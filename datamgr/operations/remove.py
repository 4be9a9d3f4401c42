"""`remove`: delete a dataset and what was built from it, keep its history, and say what outlives it."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from datamgr.catalog.attestations import stated
from datamgr.catalog.base import DatasetResult, Result
from datamgr.catalog.catalog import matching
from datamgr.catalog.tables import Build
from datamgr.catalog.verdicts import evaluation_parts
from datamgr.copies.remains import Remains, drop_index, needs_index, remains_of
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError, UsageError
from datamgr.operations.tracing import trace
from datamgr.progress import Progress
from datamgr.sharing import past_readers, survey
from datamgr.store import arrivals, events, folders
from datamgr.store.files import listing_digest
from datamgr.store.holdings import Deletion, KeptIndex
from datamgr.store.home import Area
from datamgr.store.log import account, now
from datamgr.store.permissions import accounts
from datamgr.terms.twins import retire
from datamgr.workspace import Workspace

if TYPE_CHECKING:
    from datamgr.scanning.index_plan import IndexPlan

_WORKING_AREAS: dict[Area, str] = {
    "partial": "partial downloads",
    "quarantine": "quarantine",
    "index": "scan index",
    "tables": "Arrow copies",
}


class FilesToDelete(Result):
    what: str
    folder: str
    files: int
    bytes: int


class Removal(DatasetResult):
    held: bool  # before the removal
    items: list[FilesToDelete]
    remains_in: str | None  # a folder that was recorded in place
    files_left: int  # in datamgr's folder, never recorded
    folder: str
    done: bool = False
    linked_away: int = 0  # files whose bytes have another name, which is not deleted
    linked_to: list[str] = Field(default_factory=list)  # the folders of those names, where they are known
    missing: int = 0  # recorded, and not there to delete
    scanned_for: bool = False  # by `scan`, which cannot go on without the files
    derived: list[str] = Field(default_factory=list)  # made from it, and not deleted with it
    remains: Remains = Field(default_factory=Remains)
    readers: list[str] = Field(default_factory=list)  # other accounts, which may have copies of their own
    not_searched: list[str] = Field(default_factory=list)
    index_kept: bool = False

    @property
    def is_empty(self) -> bool:
        return not self.held and not self.items


class _BuiltTable(NamedTuple):
    dataset: Dataset
    build: Build

    @property
    def file(self) -> Path:
        return self.dataset.managed / self.build.path


class _DeletionCount:
    """Counts what deleting some paths will destroy, and what will survive through a link."""

    def __init__(self) -> None:
        self.items: list[FilesToDelete] = []
        self.missing = 0
        self._names_left: dict[tuple[int, int], int] = {}  # of each file that has hard links
        self.targets: list[str] = []  # of symbolic links

    def add(self, what: str, folder: Path, paths: Iterable[str]) -> None:
        files = total = 0
        for path in paths:
            try:
                status = os.lstat(f"{folder}{os.sep}{path}")
            except (FileNotFoundError, NotADirectoryError):
                self.missing += 1
                continue
            if stat.S_ISLNK(status.st_mode) and os.path.exists(folder / path):
                self.targets.append(os.path.realpath(folder / path))
            elif stat.S_ISREG(status.st_mode):
                files, total = files + 1, total + status.st_size
                if status.st_nlink > 1:
                    key = status.st_dev, status.st_ino
                    self._names_left[key] = self._names_left.get(key, status.st_nlink) - 1
            else:
                self.missing += 1
        if files:
            self.items.append(FilesToDelete(what=what, folder=str(folder), files=files, bytes=total))

    @property
    def linked_away(self) -> int:
        return len(self.targets) + sum(left > 0 for left in self._names_left.values())


def _find(workspace: Workspace, name: str) -> Dataset:
    """What is held can be closed out, even if its recipe is broken or its parent's is gone."""
    try:
        return workspace.dataset(name)
    except UsageError:
        held = {dataset.ref: dataset for dataset in (*workspace.removed(), *workspace.held())}
        if refs := matching(name, held):
            return held[refs[-1]]
        raise


def plan_removal(
    workspace: Workspace, name: str, progress: Progress | None = None, *, forget: bool = False
) -> Removal:
    """Looks for copies first, while the data is there to make an index of."""
    if len(versions := matching(name, workspace.store.holdings.datasets())) > 1:
        raise UsageError(f"Several versions are held. Nothing was deleted. Name one: {', '.join(versions)}.")
    dataset = _find(workspace, name)
    workspace.require_within_reach(dataset)
    not_searched = _look_for_copies(workspace, dataset, progress or Progress())
    return _plan(workspace, dataset, not_searched, forget)


def _index_plan(workspace: Workspace, ref: str) -> "IndexPlan | None":
    """None where a scan does not look for it."""
    from datamgr.scanning.index_plan import looked_for

    plans = looked_for(workspace, workspace.held() + workspace.removed(), "redistribute")
    return next((plan for plan in plans if plan.dataset.ref == ref), None)


def _look_for_copies(workspace: Workspace, dataset: Dataset, progress: Progress) -> list[str]:
    """Gives what was not searched."""
    from datamgr.copies.search import find_copies
    from datamgr.scanning.indexing import build

    if not (plan := _index_plan(workspace, dataset.ref)):
        return []
    if plan.dataset.holding:
        with suppress(DatamgrError):  # damaged data can be removed too, and the search says what it missed
            build(plan, None, progress)
    trace(workspace, None, progress)
    return find_copies(workspace, dataset.ref, [], progress).not_searched


def _plan(workspace: Workspace, dataset: Dataset, not_searched: list[str], forget: bool) -> Removal:
    holding, index = dataset.holding, _index_plan(workspace, dataset.ref)
    remains = remains_of(workspace, dataset.ref) if index or dataset.restricted else Remains()
    tables = os.path.join(os.path.realpath(workspace.home.folder("tables", dataset.ref)), "")  # which go too
    remains = remains.model_copy(update={"copies": [p for p in remains.copies if not p.startswith(tables)]})
    found = survey(workspace, dataset, 1000) if holding and accounts.SUPPORTED else None
    readers = past_readers(workspace, dataset)
    if found and index and not found.everyone:
        readers |= {one.account for one in found.accounts if one.can_read and not one.own}
    ours, count = _our_files(workspace, dataset), _DeletionCount()
    count.add("data", dataset.managed, ours)
    missing = count.missing
    for derived in _built_from(workspace, dataset):
        what = f"table {derived.build.name} of {derived.dataset.name}, built from it"
        count.add(what, derived.file.parent, [derived.file.name])
    files_left = sum(path not in ours for path in folders.walk(dataset.managed))
    outlives = (holding and holding.folder) or files_left or count.linked_away
    is_needed = outlives or needs_index(workspace, dataset.ref, remains)
    index_kept = bool(is_needed and not forget and index and index.current())
    for area, what in _WORKING_AREAS.items():
        folder = workspace.home.folder(area, dataset.ref)
        if area == "index" and index_kept:
            continue
        if folder.is_symlink():
            count.add(what, folder.parent, [folder.name])
        else:
            count.add(what, folder, folders.walk(folder))
    return Removal(
        **dataset.names,
        held=dataset.holding is not None,
        items=count.items,
        remains_in=dataset.holding.folder if dataset.holding else None,
        files_left=files_left,
        folder=str(dataset.managed),
        linked_away=count.linked_away,
        linked_to=sorted(set(map(os.path.dirname, count.targets))),
        missing=missing,
        derived=workspace.derived_from(dataset),
        scanned_for=bool(dataset.holding and (dataset.restricted or evaluation_parts(dataset.lineage))),
        remains=remains,
        readers=sorted(readers),
        not_searched=not_searched,
        index_kept=index_kept,
    )


def _our_files(workspace: Workspace, dataset: Dataset) -> set[str]:
    recorded = {file.path for file in workspace.store.files.of(dataset.ref) if file.location is None}
    return recorded | arrivals.among(workspace.home, dataset.ref, folders.walk(dataset.managed))


def remove(
    workspace: Workspace,
    name: str,
    reason: str | None = None,
    progress: Progress | None = None,
    *,
    forget: bool = False,
) -> Removal:
    reason = stated(reason, "--reason") if reason else None
    plan = plan_removal(workspace, name, progress, forget=forget)
    dataset = _find(workspace, f"{plan.name}@{plan.version}")
    if plan.is_empty:
        if forget and workspace.store.kept_indexes.get(dataset.ref):  # whose file is lost
            drop_index(workspace, dataset.ref)
        return plan
    touched = {d.ref: d for d in (dataset, *(derived.dataset for derived in _built_from(workspace, dataset)))}
    with ExitStack() as locks, workspace.logged_on_failure(events.Removed(), dataset):
        for _, one in sorted(touched.items()):
            locks.enter_context(workspace.exclusive(one, progress or Progress()))
        dataset = _find(workspace, dataset.ref)
        plan = _plan(workspace, dataset, plan.not_searched, forget)
        if not plan.held and [item.what for item in plan.items] == [_WORKING_AREAS["index"]]:
            drop_index(workspace, dataset.ref)
        else:
            derived = list(_built_from(workspace, dataset))
            _delete(workspace, dataset, derived, plan.index_kept)
            _close_record(workspace, dataset, plan, derived, reason)
    return plan.model_copy(update={"done": True})


def _delete(workspace: Workspace, dataset: Dataset, derived: list[_BuiltTable], keep_index: bool) -> None:
    """The record outlives the files, so that after a kill the same command finishes the job."""
    store, ours = workspace.store, _our_files(workspace, dataset)
    if dataset.holding:
        incomplete = dataset.holding.model_copy(update={"complete": False, "verified_at": None})
        store.holdings.put(dataset.ref, incomplete)
    for one in derived:
        _delete_derived(workspace, one)
    for path in ours:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.remove(f"{dataset.managed}{os.sep}{path}")
    for area in _WORKING_AREAS:
        if not (area == "index" and keep_index):
            _delete_folder(workspace.home.folder(area, dataset.ref))
    arrivals.forget(workspace.home, dataset.ref)
    left = folders.entries(dataset.managed, on_error=folders.ignore_error)
    emptied = [entry.path for _, entry in left if entry.is_dir(follow_symlinks=False)]
    for folder in [*reversed(emptied), str(dataset.managed), str(dataset.managed.parent)]:
        with suppress(OSError):  # not empty
            os.rmdir(folder)


def _delete_derived(workspace: Workspace, derived: _BuiltTable) -> None:
    store, ref, path = workspace.store, derived.dataset.ref, derived.build.path
    with store.db.transaction():
        file, holding = store.files.get(ref, path), store.holdings.get(ref)
        if file and holding:
            less = {"files": holding.files - 1, "bytes": holding.bytes - file.bytes}
            store.holdings.put(ref, holding.model_copy(update=less))
        store.files.delete(ref, path)
        store.tables.delete(ref, derived.build.name)
    _delete_folder(workspace.home.folder("index", ref))
    _delete_folder(workspace.home.folder("tables", ref))
    _delete_folder(workspace.home.folder("partial", ref) / "scratch")
    quarantine = workspace.home.folder("quarantine", ref)
    for name in list(folders.walk(quarantine)):
        if name == folders.quarantine_name(path, name):
            (quarantine / name).unlink()
    derived.file.unlink(missing_ok=True)


def _close_record(
    workspace: Workspace, dataset: Dataset, plan: Removal, derived: list[_BuiltTable], reason: str | None
) -> None:
    data = [(file.path, file.sha256) for file in workspace.store.files.of(dataset.ref) if file.role == "data"]
    content = [item for item in plan.items if item.what not in _WORKING_AREAS.values()]
    deletion = Deletion(
        dataset=dataset.ref,
        at=now(),
        by=account(),
        reason=reason,
        terms=list(dict.fromkeys(link.terms.id for link in dataset.lineage)),
        files=sum(item.files for item in content),
        bytes=sum(item.bytes for item in content),
        other_files=sum(item.files for item in plan.items if item not in content),
        linked_away=plan.linked_away,
        missing=plan.missing,
        restricted=dataset.restricted,
        lineage=dataset.binding,
        recipe=dataset.holding.recipe if dataset.holding else None,
        listing_sha256=listing_digest(data) if data else None,
        built_elsewhere=[f"{one.dataset.ref}: {one.build.name}" for one in derived],
        remains_in=plan.remains_in,
        files_left=plan.files_left,
        followed=plan.held and dataset.restricted,
    )
    kept = None
    if plan.index_kept and (index := _index_plan(workspace, dataset.ref)):
        digest, tables = workspace.store.files.digest(dataset.ref), [table.record for table in index.tables]
        new = KeptIndex(file=index.file.name, stamp=index.stamp, content=digest, tables=tables)
        kept = new if plan.held else workspace.store.kept_indexes.get(dataset.ref)
    with workspace.store.db.transaction():
        retire(workspace.store, dataset)
        workspace.store.forget(dataset.ref)
        if kept:
            workspace.store.kept_indexes.put(dataset.ref, kept)
        workspace.store.deletions.append(dataset.ref, deletion)
        counts = {"files", "bytes", "files_left", "other_files", "linked_away", "missing"}
        detail = deletion.model_dump(include={"reason", "built_elsewhere", *counts})
        detail |= {"copies": len(plan.remains.copies), "readers": len(plan.readers), "index_kept": bool(kept)}
        workspace.log(events.Removed(**detail, in_place=bool(plan.remains_in)), dataset)


def _built_from(workspace: Workspace, dataset: Dataset) -> Iterator[_BuiltTable]:
    """By the recipes rather than the record, which a killed removal may already have dropped."""
    affected: set[str] = set()  # as another dataset's build would name them
    for other in sorted(workspace.held(), key=lambda other: len(other.lineage)):
        if other.ref == dataset.ref or all(link.dataset != dataset.ref for link in other.lineage):
            continue
        for build in other.recipe.builds:
            inputs = [name if ":" in name else f"{other.name}:{name}" for name in build.inputs.values()]
            if any(name in affected or name.startswith(f"{dataset.name}:") for name in inputs):
                affected.add(f"{other.name}:{build.name}")
                derived = _BuiltTable(other, build)
                if derived.file.exists() or workspace.store.files.get(other.ref, build.path):
                    yield derived


def _delete_folder(folder: Path) -> None:
    if folder.is_symlink():  # what it leads to may not be ours, and the plan says that it stays
        folder.unlink()
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
    with suppress(OSError):
        folder.parent.rmdir()
