"""`remove`: delete a dataset and what was built from it, and keep its history."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching
from datamgr.catalog.tables import Build
from datamgr.errors import UsageError
from datamgr.operations.accept import stated
from datamgr.progress import Progress
from datamgr.store import events, folders
from datamgr.store.home import Area
from datamgr.store.log import account, now
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.deletions import Deletion, deletions
from datamgr.workspace.listing import listing_digest
from datamgr.workspace.twins import retire

_WORKING_AREAS: dict[Area, str] = {
    "partial": "partial downloads",
    "quarantine": "quarantine",
    "index": "scan index",
}


class Doomed(Result):
    what: str
    folder: str
    files: int
    bytes: int


class Removal(Result):
    name: str
    version: str
    held: bool  # before the removal
    items: list[Doomed]
    remains_in: str | None  # a folder that was recorded in place
    files_left: int  # in datamgr's folder, never recorded
    folder: str
    done: bool = False

    @property
    def is_empty(self) -> bool:
        return not self.held and not self.items


class _Derived(NamedTuple):
    dataset: Dataset
    build: Build

    @property
    def file(self) -> Path:
        return self.dataset.managed / self.build.path


def plan_removal(workspace: Workspace, name: str) -> Removal:
    if len(versions := matching(name, workspace.store.holdings.datasets())) > 1:
        raise UsageError(f"Several versions are held. Nothing was deleted. Name one: {', '.join(versions)}.")
    dataset = workspace.dataset(name)
    ours = {file.path: file.bytes for file in workspace.store.files.of(dataset.ref) if file.location is None}
    items = [Doomed(what="data", folder=str(dataset.managed), files=len(ours), bytes=sum(ours.values()))]
    for derived in _built_from(workspace, dataset):
        what = f"table {derived.build.name} of {derived.dataset.name}, built from it"
        items.append(_doomed(what, derived.file.parent, [derived.file.name] if derived.file.exists() else []))
    for area, what in _WORKING_AREAS.items():
        folder = workspace.home.folder(area, dataset.ref)
        items.append(_doomed(what, folder, list(folders.walk(folder))))
    return Removal(
        name=dataset.name,
        version=dataset.recipe.version,
        held=dataset.holding is not None,
        items=[item for item in items if item.files],
        remains_in=dataset.holding.folder if dataset.holding else None,
        files_left=sum(path not in ours for path in folders.walk(dataset.managed)),
        folder=str(dataset.managed),
    )


def remove(
    workspace: Workspace, name: str, reason: str | None = None, progress: Progress | None = None
) -> Removal:
    reason = stated(reason, "--reason") if reason else None
    plan = plan_removal(workspace, name)
    if plan.is_empty:
        return plan
    dataset = workspace.dataset(f"{plan.name}@{plan.version}")
    touched = {d.ref: d for d in (dataset, *(derived.dataset for derived in _built_from(workspace, dataset)))}
    with ExitStack() as locks, workspace.logged_on_failure(events.Removed(), dataset):
        for _, one in sorted(touched.items()):
            locks.enter_context(workspace.exclusive(one, progress or Progress()))
        plan, dataset = plan_removal(workspace, dataset.ref), workspace.dataset(dataset.ref)
        derived = list(_built_from(workspace, dataset))
        _delete(workspace, dataset, derived)
        _close_record(workspace, dataset, plan, derived, reason)
    return plan.model_copy(update={"done": True})


def _delete(workspace: Workspace, dataset: Dataset, derived: list[_Derived]) -> None:
    """The record outlives the files, so that after a kill the same command finishes the job."""
    store = workspace.store
    if dataset.holding:
        store.holdings.put(
            dataset.ref, dataset.holding.model_copy(update={"complete": False, "verified_at": None})
        )
    for one in derived:
        _delete_derived(workspace, one)
    for area in _WORKING_AREAS:
        _delete_folder(workspace.home.folder(area, dataset.ref))
    for file in store.files.of(dataset.ref):
        if file.location is None:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.remove(dataset.locate(file))
    emptied = [directory for directory, _, _ in os.walk(dataset.managed, topdown=False)]
    for folder in [*emptied, str(dataset.managed.parent)]:
        with suppress(OSError):  # not empty
            os.rmdir(folder)


def _delete_derived(workspace: Workspace, derived: _Derived) -> None:
    store, ref, path = workspace.store, derived.dataset.ref, derived.build.path
    with store.db.transaction():
        file, holding = store.files.get(ref, path), store.holdings.get(ref)
        if file and holding:
            less = {"files": holding.files - 1, "bytes": holding.bytes - file.bytes}
            store.holdings.put(ref, holding.model_copy(update=less))
        store.files.delete(ref, [path])
        store.tables.delete(ref, derived.build.name)
    _delete_folder(workspace.home.folder("index", ref))
    _delete_folder(workspace.home.folder("partial", ref) / "scratch")
    quarantine = workspace.home.folder("quarantine", ref)
    for name in list(folders.walk(quarantine)):
        if name == folders.quarantine_name(path, name):
            (quarantine / name).unlink()
    derived.file.unlink(missing_ok=True)


def _close_record(
    workspace: Workspace, dataset: Dataset, plan: Removal, derived: list[_Derived], reason: str | None
) -> None:
    data = [(file.path, file.sha256) for file in workspace.store.files.of(dataset.ref) if file.role == "data"]
    deletion = Deletion(
        dataset=dataset.ref,
        at=now(),
        by=account(),
        reason=reason,
        terms=list(dict.fromkeys(link.terms.id for link in dataset.lineage)),
        files=sum(item.files for item in plan.items),
        bytes=sum(item.bytes for item in plan.items),
        listing_sha256=listing_digest(data) if data else None,
        built_elsewhere=[f"{one.dataset.ref}: {one.build.name}" for one in derived],
        remains_in=plan.remains_in,
        files_left=plan.files_left,
    )
    with workspace.store.db.transaction():
        retire(workspace.store, dataset)
        workspace.store.forget(dataset.ref)
        deletions(workspace).append(dataset.ref, deletion)
        detail = deletion.model_dump(include={"files", "bytes", "reason", "built_elsewhere", "files_left"})
        workspace.log(events.Removed(**detail, in_place=bool(plan.remains_in)), dataset)


def _built_from(workspace: Workspace, dataset: Dataset) -> Iterator[_Derived]:
    """By the recipes rather than the record, which a killed removal may already have dropped."""
    tainted: set[str] = set()  # as another dataset's build would name them
    for other in sorted(workspace.held(), key=lambda other: len(other.lineage)):
        if other.ref == dataset.ref or all(link.dataset != dataset.ref for link in other.lineage):
            continue
        for build in other.recipe.builds:
            inputs = [name if ":" in name else f"{other.name}:{name}" for name in build.inputs.values()]
            if any(name in tainted or name.startswith(f"{dataset.name}:") for name in inputs):
                tainted.add(f"{other.name}:{build.name}")
                derived = _Derived(other, build)
                if derived.file.exists() or workspace.store.files.get(other.ref, build.path):
                    yield derived


def _doomed(what: str, folder: Path, paths: list[str]) -> Doomed:
    total = sum(os.lstat(folder / path).st_size for path in paths)
    return Doomed(what=what, folder=str(folder), files=len(paths), bytes=total)


def _delete_folder(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
    with suppress(OSError):
        folder.parent.rmdir()
