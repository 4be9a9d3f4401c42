"""What outlives a restricted dataset. It is read from the record and a look at the disk, with no scan."""

import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.catalog.verdicts import is_restricted
from datamgr.dataset import Dataset
from datamgr.scanning.open_leaks import leaks_of
from datamgr.store import events, folders
from datamgr.store.log import now
from datamgr.store.runs import Run, recorded_runs
from datamgr.words import counted, first_few
from datamgr.workspace import Workspace

_LONGEST_JOB = timedelta(days=14)


class Remains(Result):
    copies: list[str] = Field(default_factory=list)  # paths
    datasets: list[str] = Field(default_factory=list)  # made from it, or holding its rows
    open_leaks: int = 0
    live_runs: list[str] = Field(default_factory=list)
    unfinished_runs: list[str] = Field(default_factory=list)  # on other machines, so perhaps killed

    @property
    def summary(self) -> str:
        """It names no path, so an audit may show it. Empty where nothing is known to remain."""
        parts = [
            self.copies and f"{len(self.copies):,} of its copies",
            self.datasets and f"{first_few(self.datasets, 10)}, made from it",
            self.open_leaks and counted(self.open_leaks, "open leak"),
            self.live_runs and f"the live run {first_few(self.live_runs, 10)}",
        ]
        return "; ".join(map(str, filter(None, parts)))


def remains_of(workspace: Workspace, ref: str, every_run: list[Run] | None = None) -> Remains:
    store, live, unfinished = workspace.store, [], []
    leaks = [one for one in leaks_of(store.log, [ref]) if not one.cleared and one.found.use == "redistribute"]
    runs = {
        run.id: run
        for run in every_run or recorded_runs(store.log)
        if not run.finished and ref in run.lineage
    }
    for entry in store.log.events(action=events.RunStarted.action) if runs else ():
        if isinstance(start := entry.event(), events.RunStarted) and start.run in runs:
            pid, _, host = start.process.partition("@")
            if host == platform.node() and os.name == "posix":
                live += [start.run] if _is_alive(int(pid)) else []
            elif now() - runs[start.run].started_at < _LONGEST_JOB:
                unfinished.append(start.run)
    return Remains(
        copies=[copy.path for copy in store.copies.existing(ref)],
        datasets=sorted(set(_made_from(workspace, ref))),
        open_leaks=len(leaks),
        live_runs=live,
        unfinished_runs=unfinished,
    )


def left_after_removal(workspace: Workspace) -> dict[str, Remains]:
    """For each restricted dataset that was removed, and is not held again."""
    followed = {gone.dataset for gone in workspace.store.deletions.all() if gone.followed}
    refs = sorted(followed - set(workspace.store.holdings.datasets()))
    return {ref: remains_of(workspace, ref) for ref in refs}


def needs_index(workspace: Workspace, ref: str, remains: Remains) -> bool:
    """What `remove` left in place is a copy too."""
    removals = workspace.store.deletions.all(ref)
    places = [gone.remains_in for gone in removals]
    if removals and not workspace.store.holdings.get(ref):
        places.append(str(workspace.home.folder("data", ref)))
    linked = any(gone.linked_away for gone in removals)  # the other links could be anywhere
    return bool(remains.summary or remains.unfinished_runs or linked or any(map(has_files, places)))


def drop_index(workspace: Workspace, ref: str) -> None:
    """Of a dataset that is not held."""
    with workspace.store.db.transaction():
        workspace.store.kept_indexes.delete(ref)
        workspace.store.log.record(events.IndexDropped(), ref)
    shutil.rmtree(folder := workspace.home.folder("index", ref), ignore_errors=True)
    with suppress(OSError):  # another version's is there
        folder.parent.rmdir()


def _made_from(workspace: Workspace, ref: str) -> Iterator[str]:
    for other in workspace.held():
        if _is_made_from(other, ref) and not other.superseded:
            yield other.ref
    # Removing a model leaves its weights where they were.
    for gone in workspace.store.deletions.all():
        inherited = any(link.dataset == ref and link.via in ("parent", "rows") for link in gone.lineage)
        if inherited and not workspace.store.holdings.get(gone.dataset) and has_files(gone.remains_in):
            yield gone.dataset


def _is_made_from(other: Dataset, ref: str) -> bool:
    """Not what has a standing of its own: a shipped dataset, or a twin with a restricted label."""
    vias = {link.via for link in other.binding if link.dataset == ref}
    if other.shipped or other.ref == ref or not vias:
        return False
    return "parent" in vias or bool(other.made) or not is_restricted(other.lineage)


def has_files(folder: str | None) -> bool:
    try:
        # A run's restricted output is given a .gitignore, which is no data.
        names = (name for name in folders.walk(Path(folder)) if name != ".gitignore") if folder else ()
        return folder is not None and (os.path.isfile(folder) or any(names))
    except OSError:  # what cannot be listed is not known to be empty
        return True


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
