"""`copies`: list a dataset's copies, and delete those in tools' caches."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching
from datamgr.copies import places
from datamgr.copies.remains import has_files
from datamgr.copies.search import find_copies
from datamgr.errors import CheckFailedError
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.store.copies import Copy
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable


class ListedCopy(Result):
    path: str
    datasets: list[str]  # NAME@VERSION
    how: Literal["found", "written"]
    in_cache: bool


class CopiesReport(Result):
    name: str
    copies: list[ListedCopy]
    deleted: list[str]
    not_searched: list[str]
    left_in_place: list[str] = Field(default_factory=list)  # folders of the user's, after `remove`

    @property
    def exit_status(self) -> int:
        return CheckFailedError.exit_status if self.copies else 0


def copies(
    workspace: Workspace, name: str, paths: Sequence[Path], *, delete: bool, progress: Progress
) -> CopiesReport:
    """Of every version that is or was held, unless `name` gives one."""
    store, held = workspace.store, workspace.held()
    restricted = {one.dataset for one in workspace.deletions() if one.restricted} - {one.ref for one in held}
    restricted |= {one.ref for one in held if one.restricted}
    if not (refs := matching(name, restricted)):
        dataset = workspace.dataset(name)
        why = "has not been held here" if dataset.restricted else "is not restricted"
        return CopiesReport(
            name=dataset.name, copies=[], deleted=[], not_searched=[f"Anything, as it {why}."]
        )
    if delete:
        workspace.home.require_writable("`copies --delete`")
    folders = [*places.caches(), workspace.home.folder("tables", "")]
    caches = tuple(os.path.join(os.path.realpath(cache), "") for cache in folders)
    in_place = tuple(os.path.join(os.path.realpath(one.folder), "") for one in held)
    listed, deleted, gaps = {}, list[str](), []
    for ref in refs:
        found, not_searched = find_copies(workspace, ref, paths, progress)
        cached = {c.path for c in found if c.path.startswith(caches) and not c.path.startswith(in_place)}
        gone = _delete(sorted(cached)) if delete else []
        store.copies.put(map(Copy, gone))
        remaining = store.copies.existing(ref) if gone else found
        for copy in remaining:
            listed[copy.path] = ListedCopy(
                path=printable(copy.path),
                datasets=[one for one in copy.datasets if one in restricted],
                how=copy.how(ref),
                in_cache=copy.path in cached,
            )
        store.log.record(
            events.CopiesSought(remaining=len(remaining), deleted=len(gone), paths=len(paths)), ref
        )
        deleted += map(printable, gone)
        gaps += not_searched
    left = {one.remains_in for ref in refs if not store.holdings.get(ref) for one in store.deletions.all(ref)}
    return CopiesReport(
        name=name,
        copies=list(listed.values()),
        deleted=deleted,
        not_searched=list(dict.fromkeys(gaps)),
        left_in_place=sorted(printable(folder) for folder in left if folder and has_files(folder)),
    )


def _delete(paths: list[str]) -> list[str]:
    """Gives those that are gone."""
    gone = []
    for path in paths:
        with suppress(OSError):
            os.remove(path)
            gone.append(path)
    # Hugging Face takes a folder that is there for a table that is whole, and would fail to load it.
    for folder in {
        match["folder"] for match in map(places.LOADED.fullmatch, gone) if match and not match["map"]
    }:
        gone += sorted(map(str, Path(folder).iterdir()))
        shutil.rmtree(folder)
    return gone
