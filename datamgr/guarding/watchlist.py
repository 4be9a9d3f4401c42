"""What is guarded, and what a request is searched for. A run can last for days, so this follows the home."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from datamgr.cached import cached_property
from datamgr.catalog.policies import stamp
from datamgr.catalog.verdicts import Decision
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.home import DATA_AREAS
from datamgr.terms import gate
from datamgr.workspace import Workspace

if TYPE_CHECKING:
    from datamgr.guarding.requests.inspection import Inspector


class Indexes(NamedTuple):
    inspector: "Inspector"
    of_files: "Inspector"  # it also knows restricted data that may go to any service
    missing: dict[str, str]  # the guarded datasets that have none, each with the cure
    partial: list[str]  # those whose index lacks some of their text
    notes: list[str]


class Watchlist:
    """The home at one moment. What was held earlier in the run stays, since its files or its rows may too."""

    def __init__(self, workspace: Workspace, strict: bool, earlier: "Watchlist | None" = None) -> None:
        self._workspace = workspace
        now = {dataset.ref: dataset for dataset in workspace.held()}
        indexed = {dataset.ref: dataset for dataset in workspace.removed()}  # their copies remain
        self.held: dict[str, Dataset] = {**indexed, **(earlier.held if earlier else {}), **now}
        self._earlier: Indexes | None = (earlier._indexes or earlier._earlier) if earlier else None
        self._indexes: Indexes | None = None
        self._indexing = threading.Lock()
        self._removed = self.held.keys() - now.keys() - indexed.keys()
        levels = {ref: gate.protection(workspace, dataset) for ref, dataset in self.held.items()}
        self.public = [ref for ref, level in levels.items() if level == "public" and not strict]
        self.guarded = dict.fromkeys(ref for ref, level in levels.items() if level and ref not in self.public)
        self.restricted = {ref: None for ref, one in self.held.items() if levels[ref] or one.restricted}
        self.decision = cache(self._decision)

    def _decision(self, ref: str, host: str) -> Decision:
        return gate.decision(self._workspace, self.held[ref], gate.ONLINE, host=host)

    def is_open(self, ref: str, host: str) -> bool:
        return not self.decision(ref, host).refused

    def without_derivatives(self, refs: list[str]) -> list[str]:
        """A note is also in every cohort that was made from the notes."""
        return [ref for ref in refs if set(refs).isdisjoint(self.held[ref].ancestors)]

    @cached_property
    def permitted_hosts(self) -> list[str]:
        return list({host: None for basis in self._workspace.store.bases.all() for host in basis.hosts})

    @cached_property
    def sizes_and_times(self) -> set[int]:
        return self._workspace.store.files.sizes_and_times()

    @cached_property
    def sizes(self) -> set[int]:
        return self._workspace.store.copies.held_sizes()

    @property
    def folders(self) -> list[str]:
        """Every folder in which held data lies or may come to, each with a separator at its end."""
        areas = (self._workspace.home.folder(area, "") for area in DATA_AREAS)
        own = (dataset.folder for dataset in self.held.values() if dataset.folder != dataset.managed)
        return sorted({os.path.join(one, "") for folder in (*areas, *own) for one in spellings(folder)})

    def holders(self, path: str) -> Iterator[tuple[Dataset, str]]:
        """Each dataset in one of whose folders it lies, with that folder, the innermost first."""
        while (folder := os.path.dirname(path)) != path:
            yield from ((dataset, folder) for dataset in self._by_folder.get(folder, ()))
            path = folder

    @cached_property
    def _by_folder(self) -> dict[str, list[Dataset]]:
        found = defaultdict(list)
        for ref, dataset in self.held.items():
            folders = {dataset.folder, *(self._workspace.home.folder(area, ref) for area in DATA_AREAS)}
            for spelling in {one for folder in folders for one in spellings(folder)}:
                found[spelling].append(dataset)
        return found

    @property
    def lacks_an_index(self) -> bool:
        return any(not self._workspace.home.folder("index", ref).is_dir() for ref in self.guarded)

    def indexes(self, progress: Progress | None = None) -> Indexes:
        """A missing one is built if that is quick."""
        with self._indexing:
            self._indexes = self._indexes or self._open_indexes(progress or Progress())
            return self._indexes

    def _open_indexes(self, progress: Progress) -> Indexes:
        from datamgr.guarding.requests.inspection import Inspector
        from datamgr.leaks.match.probe import Search, Target
        from datamgr.scanning import indexing
        from datamgr.scanning.index_plan import IndexPlan, excusing

        workspace, indexer = self._workspace, indexing.Indexer(progress, 1)
        earlier = self._earlier.of_files.search.targets if self._earlier else []
        missing: dict[str, str] = {}
        targets, partial, notes, published = [], [], [], []
        others = [ref for ref in self.restricted if ref not in self.guarded and ref not in self.public]
        for ref in [*(ref for ref in self.guarded if not self._is_only_a_twin(ref)), *self.public, *others]:
            plan = IndexPlan(workspace, self.held[ref])
            if ref in self._removed:
                targets += (kept := [target for target in earlier if target.dataset == ref])
                if not kept:
                    missing[ref] = "It has been removed, so start the run again."
                continue
            index, cure = None, f"Run `datamgr index {ref}` once."
            try:
                index = indexer.if_quick(plan)
            except (DatamgrError, OSError) as error:
                cure = str(error)
            if index is None:
                missing[ref] = cure
                continue
            targets.append(Target(ref, index))
            new = None
            with suppress(DatamgrError, OSError):  # it then counts as a gap
                if new := indexer.unrecorded(plan):
                    targets.append(Target(ref, new))
            if ref in self.guarded:
                notes += indexing.gaps(plan, index)
                unread = index.unread or (new.unread if new else plan.unrecorded)
                if unread or plan.whole_only or plan.indistinct(index):
                    partial.append(ref)
            elif plan.dataset.shipped and not plan.unrecorded and all(map(_is_as_published, plan.files)):
                published.append(ref)
        excuses = []
        with suppress(DatamgrError, OSError):  # without them the guard is only stricter
            held = [dataset for ref, dataset in self.held.items() if ref not in self._removed]
            plans = excusing(workspace, held) if self.guarded or others else []
            excuses = indexing.Indexer(progress, 1).excuses(plans)[0]
        key = workspace.store.key_for("index") if targets else b""
        sought = [target for target in targets if target.dataset not in others]
        inspector = of_files = Inspector(Search(key, sought, excuses), self.public, published)
        if others:
            of_files = Inspector(Search(key, targets, excuses), self.public, published)
        missing = {ref: cure for ref, cure in missing.items() if ref in self.guarded}
        return Indexes(inspector, of_files, missing, partial, notes)

    def _is_only_a_twin(self, ref: str) -> bool:
        """Its twin's own index has the bytes that they share, and the rest of it is no leak."""
        twins = {link.dataset for link in self.held[ref].twins} & self.held.keys() - {ref}
        return all(ground.dataset in twins for ground in self.decision(ref, "").refusals)


class LiveWatchlist:
    """Gives the watchlist as the home now stands."""

    def __init__(self, workspace: Workspace, strict: bool) -> None:
        self.workspace, self._strict = workspace, strict
        self._lock = threading.Lock()
        self.revision, self._list = self._now(), Watchlist(workspace, strict)

    def current(self) -> Watchlist:
        with self._lock:
            if (revision := self._now()) != self.revision:
                self.workspace.reread_catalog()
                self.revision, self._list = revision, Watchlist(self.workspace, self._strict, self._list)
            return self._list

    def _now(self) -> str:
        policies = list(map(stamp, self.workspace.policy_files))
        return f"{self.workspace.today} {self.workspace.store.revision()} {policies}"


def _is_as_published(file: FileRecord) -> bool:
    return file.role == "built" or file.evidence == "measured"


def spellings(folder: Path) -> set[str]:
    return {str(folder), os.path.realpath(folder)}
