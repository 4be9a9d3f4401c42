"""Keeping the facts behind rules 8 and 9 of `terms/binding.py` up to date.

Each command that fetches or acts on a verdict calls `trace` first. A pair of datasets is searched once, and
again when the files or the terms of either change.
"""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from datamgr.cached import cached_property
from datamgr.catalog.lineage import Link
from datamgr.catalog.paperwork import is_paperwork
from datamgr.catalog.verdicts import has_test_rows, limits_a_use
from datamgr.dataset import Dataset
from datamgr.guarding import SETTINGS
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.holdings import Compared, Trace
from datamgr.terms.binding import without_acceptance
from datamgr.words import first_few
from datamgr.workspace import Workspace

if TYPE_CHECKING:
    from datamgr.scanning.shared_rows import RowSearch


def trace(
    workspace: Workspace,
    datasets: Collection[Dataset] | None = None,
    progress: Progress | None = None,
    *,
    thorough: bool = False,
) -> dict[str, str]:
    """For these and their ancestors, or for all that is held. Gives what was not looked at, by NAME@VERSION.

    Look the datasets up again afterwards.
    """
    if datasets is not None:
        refs = {link.dataset for dataset in datasets for link in dataset.lineage}
        datasets = [workspace.dataset(ref) for ref in sorted(refs) if workspace.store.holdings.get(ref)]
    tracer = _Tracer(workspace, thorough, progress or Progress())
    gaps = {}
    for copy in filter(_may_hold_others, tracer.held if datasets is None else datasets):
        if gap := tracer.update(copy):
            gaps[copy.ref] = gap
    return gaps


def _may_hold_others(copy: Dataset) -> bool:
    """What the catalog ships has been judged already, and an output has the parents that its run read."""
    held = copy.holding
    return bool(held and not held.made and (not copy.shipped or held.repins or held.origin != "fetched"))


def _could_bind(original: Dataset, copy: Dataset) -> bool:
    """A dataset is never bound by what was made from it."""
    if original.made or any(link.dataset == copy.ref for link in original.lineage):
        return False
    if any(link.dataset == original.ref and link.via != "parent" for link in copy.lineage):
        return False
    if has_test_rows(original.lineage) and not any(link.evaluation_only for link in copy.lineage):
        return True
    known = {link.terms.id for link in copy.lineage}
    return limits_a_use([link for link in original.lineage if link.terms.id not in known])


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class _Tracer:
    def __init__(self, workspace: Workspace, thorough: bool, progress: Progress) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._thorough, self._progress = thorough, progress
        # Under the guard, indexing a dataset would count as reading it. The run has searched beforehand.
        self._can_search = not (workspace.home.read_only or os.environ.get(SETTINGS))
        self._contents: dict[str, str] = {}

    @cached_property
    def held(self) -> list[Dataset]:
        return self._workspace.held()

    @cached_property
    def _known(self) -> list[Dataset]:
        return self.held + self._workspace.removed()

    @cached_property
    def _search(self) -> "RowSearch":
        from datamgr.scanning.shared_rows import RowSearch

        return RowSearch(self._workspace, self._known, self._thorough, self._progress)

    def update(self, copy: Dataset) -> str | None:
        if not self._workspace.home.read_only:
            self._update_folder(copy)
            self._drop_corrected(copy)
        originals = {self._pair(one, copy): one for one in self._known if _could_bind(one, copy)}
        before = self._store.compared.get(copy.ref) or Compared()
        whole, sampled = originals.keys() & before.whole, originals.keys() & before.sampled
        due = originals.keys() - whole - (set() if self._thorough else sampled)
        if due and self._can_search:
            with suppress(FileNotFoundError):  # `verify` tells of that, and the search stays due
                searched, is_whole = self._compare(copy, {pair: originals[pair] for pair in sorted(due)})
                (whole if is_whole else sampled).update(searched)
                if searched:
                    done = Compared(whole=sorted(whole), sampled=sorted(sampled - whole))
                    self._store.compared.put(copy.ref, done)
        if left := [one for pair, one in originals.items() if pair not in whole]:
            how = "was only sampled" if originals.keys() <= whole | sampled else "has not been searched"
            return (
                f"{copy.name} {how} for the rows of {first_few([one.ref for one in left], 5)}, whose terms "
                "would bind it. `datamgr index` searches all of it."
            )
        return None

    def _compare(self, copy: Dataset, originals: dict[str, Dataset]) -> tuple[Collection[str], bool]:
        """The pairs that could be searched, and whether the whole copy was."""
        files = list(self._own_files(copy))
        if not files:
            return originals, True
        originals = {pair: one for pair, one in originals.items() if self._search.index(one)}
        if not originals:
            return (), False
        found, is_whole = self._search.search(copy, files, list(originals.values()))
        for original in originals.values():
            key = self._content(original)
            if one := found.get(original.ref):
                id = _digest(copy.ref, original.ref, sum(file.bytes for file in files))
                lineage = [one.link, *original.lineage[1:]]
                self._store.traces.put(
                    copy.ref, Trace(id=id, lineage=lineage, small_finds=one.small_finds), key
                )
            elif is_whole:
                self._store.traces.delete(copy.ref, key)
        return originals, is_whole

    def _own_files(self, copy: Dataset) -> Iterator[FileRecord]:
        """Of a shipped dataset, only those that nothing shows to be its publisher's."""
        supplied = copy.holding and copy.holding.origin != "fetched"
        for file in self._store.files.of(copy.ref):
            in_doubt = file.evidence == "repinned" or (supplied and file.evidence == "first-seen")
            if file.role == "data" and not is_paperwork(file.path) and (in_doubt or not copy.shipped):
                yield file

    def _drop_corrected(self, copy: Dataset) -> None:
        """The same files are held under a label that now limits nothing, or with the copy as their parent."""
        named = {one.lineage[0].dataset for one in self._store.traces.all(copy.ref)} - {copy.ref}
        for original in (one for one in self.held if one.ref in named and not _could_bind(one, copy)):
            if self._store.traces.get(copy.ref, self._content(original)):
                self._store.traces.delete(copy.ref, self._content(original))
                self._store.compared.delete(copy.ref)

    def _update_folder(self, copy: Dataset) -> None:
        from datamgr.terms.evidence import around

        assert copy.holding is not None
        earlier = self._store.traces.get(copy.ref, "folder")
        if earlier and copy.holding.has_stated_tier:
            self._store.traces.delete(copy.ref, "folder")
        elif copy.holding.folder and not copy.shipped and (terms := around(self._workspace.catalog, copy)):
            link = Link(dataset=copy.ref, terms=without_acceptance(terms), via="folder")
            found = Trace(id=_digest(copy.ref, copy.holding.folder, terms.id), lineage=[link])
            if found != earlier:
                self._store.traces.put(copy.ref, found, "folder")

    def _pair(self, original: Dataset, copy: Dataset) -> str:
        limits = [
            (link.terms.id, link.terms.fingerprint, link.evaluation_only, link.evaluation_tables)
            for link in original.lineage
        ]
        return _digest(self._content(copy), self._content(original), limits)[:16]

    def _content(self, dataset: Dataset) -> str:
        if dataset.ref not in self._contents:
            kept = None if dataset.holding else self._store.kept_indexes.get(dataset.ref)
            self._contents[dataset.ref] = kept.content if kept else self._store.files.digest(dataset.ref)
        return self._contents[dataset.ref]
