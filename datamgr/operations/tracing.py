"""Keeping the facts behind rules 8 and 9 of `terms/binding.py` up to date.

Each command that fetches or acts on a verdict calls `trace` first. A pair of datasets is searched once, and
again when the files or the terms of either change.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from datamgr.cached import cached_property
from datamgr.catalog.paperwork import is_paperwork
from datamgr.catalog.terms import Link
from datamgr.catalog.verdicts import has_test_rows, limits_a_use
from datamgr.copies.kinds import SMALLEST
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


class _Limits(NamedTuple):
    """What a dataset would pass on. A home may hold a thousand datasets, and few kinds of these."""

    terms: frozenset[str]  # the ids of those that refuse a use
    tested: bool

    @classmethod
    def of(cls, original: Dataset) -> "_Limits":
        terms = frozenset(link.terms.id for link in original.lineage if limits_a_use([link]))
        return cls(terms, has_test_rows(original.lineage))

    def add_to(self, copy: Dataset) -> bool:
        if self.tested and not any(link.evaluation_only for link in copy.lineage):
            return True
        return not self.terms.issubset(link.terms.id for link in copy.lineage)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class _Tracer:
    def __init__(self, workspace: Workspace, thorough: bool, progress: Progress) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._thorough, self._progress = thorough, progress
        # Under the guard, indexing a dataset would count as reading it. The run has searched beforehand.
        self._can_search = not (workspace.home.read_only or os.environ.get(SETTINGS))
        self._contents: dict[str, str] = {}
        self._marks: dict[str, str] = {}

    @cached_property
    def held(self) -> list[Dataset]:
        return self._workspace.held()

    @cached_property
    def _known(self) -> list[Dataset]:
        return self.held + self._workspace.removed()

    @cached_property
    def _by_limits(self) -> dict[_Limits, list[Dataset]]:
        """An output is left out: it quotes whatever its run read, open data too."""
        groups = defaultdict(list)
        for dataset in self._known:
            if not dataset.made:
                groups[_Limits.of(dataset)].append(dataset)
        return groups

    @cached_property
    def _descendants(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for dataset in self._known:
            for link in dataset.lineage:
                found[link.dataset].add(dataset.ref)
        return found

    def _originals(self, copy: Dataset) -> list[Dataset]:
        """Those that would bind it further. It is never bound by what was made from it."""
        exempt = self._descendants[copy.ref] | {k.dataset for k in copy.lineage if k.via != "parent"}
        groups = (group for limits, group in self._by_limits.items() if limits.add_to(copy))
        return [one for group in groups for one in group if one.ref not in exempt]

    @cached_property
    def _search(self) -> "RowSearch":
        from datamgr.scanning.shared_rows import RowSearch

        return RowSearch(self._workspace, self._known, self._thorough, self._progress)

    def update(self, copy: Dataset) -> str | None:
        before = self._store.compared.get(copy.ref)
        originals = {self._mark(one): one for one in self._originals(copy)}
        if not self._workspace.home.read_only:
            self._update_folder(copy, look=self._thorough or before is None)
            if originals:
                self._update_written(copy, originals.values())
            if self._drop_corrected(copy, originals.values()) or before is None:
                self._store.compared.put(copy.ref, before := Compared())
        if not originals:
            return None
        if before is None or before.content != self._content(copy):
            before = Compared(content=self._content(copy))
        whole, sampled = originals.keys() & before.whole, originals.keys() & before.sampled
        due = originals.keys() - whole - (set() if self._thorough else sampled)
        if due and self._can_search:
            with suppress(FileNotFoundError):  # `verify` tells of that, and the search stays due
                searched, is_whole = self._compare(copy, {mark: originals[mark] for mark in sorted(due)})
                (whole if is_whole else sampled).update(searched)
                if searched:
                    done = Compared(
                        content=before.content, whole=sorted(whole), sampled=sorted(sampled - whole)
                    )
                    self._store.compared.put(copy.ref, done)
        if left := [one for mark, one in originals.items() if mark not in whole]:
            how = "was only sampled" if originals.keys() <= whole | sampled else "has not been searched"
            return (
                f"{copy.name} {how} for the rows of {first_few([one.ref for one in left], 5)}, whose terms "
                "would bind it. `datamgr index` searches all of it."
            )
        return None

    def _compare(self, copy: Dataset, originals: dict[str, Dataset]) -> tuple[Collection[str], bool]:
        """The marks of those that could be looked for, and whether the whole copy was read."""
        if not any(self._own_files(copy)):
            return originals, True
        originals = {mark: one for mark, one in originals.items() if self._search.index(one)}
        if not originals:
            return (), False
        files = list(self._own_files(copy))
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

    def _drop_corrected(self, copy: Dataset, originals: Collection[Dataset]) -> bool:
        """The same files are held under a label that now adds nothing, or with the copy as their parent."""
        named = {one.lineage[0].dataset for one in self._store.traces.all(copy.ref)} - {copy.ref}
        held = filter(self._store.holdings.get, named - {one.ref for one in originals})
        keys = [key for key in map(self._store.files.digest, held) if self._store.traces.get(copy.ref, key)]
        for key in keys:
            self._store.traces.delete(copy.ref, key)
        return bool(keys)

    def _update_folder(self, copy: Dataset, look: bool) -> None:
        assert copy.holding is not None
        if copy.holding.has_stated_tier and self._store.traces.get(copy.ref, "folder"):
            self._store.traces.delete(copy.ref, "folder")
        elif look and copy.holding.folder and not copy.shipped:
            from datamgr.terms.evidence import around

            if terms := around(self._workspace.catalog, copy):
                link = Link(dataset=copy.ref, terms=without_acceptance(terms), via="folder")
                found = Trace(id=_digest(copy.ref, copy.holding.folder, terms.id), lineage=[link])
                self._store.traces.put(copy.ref, found, "folder")

    def _update_written(self, copy: Dataset, originals: Collection[Dataset]) -> None:
        """Only as its files arrive: a run that copies them later says nothing of what they hold."""
        store, checked = self._store, Compared(content=self._content(copy))
        if store.compared.get(copy.ref, "written") == checked:
            return
        from datamgr.copies.search import edited_copies

        folder = os.path.realpath(copy.folder)
        files = [file for file in self._own_files(copy) if file.bytes >= SMALLEST]
        places = [os.path.join(folder, file.location or file.path) for file in files]
        edited = {one.path: one for one in store.copies.under(folder) if one.written}
        edited |= edited_copies(self._workspace, places)
        alike = {one.identity: one for one in store.copies.of_sizes({f.bytes for f in files}) if one.written}
        restricted = {one.ref: one for one in originals if one.restricted} if alike or edited else {}
        links, hashes = [], set()
        for file, place in zip(files, places, strict=True):
            written = alike.get(file.sha256) or alike.get((file.bytes, file.mtime_ns)) or edited.get(place)
            for ref in filter(restricted.__contains__, written.datasets if written else ()):
                own, *inherited = restricted[ref].lineage
                link = Link(dataset=ref, terms=own.terms, via="rows", child=copy.ref)
                links += [one for one in (link, *inherited) if one not in links]
                hashes.add(file.sha256)
        if links:
            found = Trace(id=_digest(copy.ref, sorted(hashes)), lineage=links, small_finds=sorted(hashes))
            store.traces.put(copy.ref, found, "written")
        elif store.traces.get(copy.ref, "written"):
            store.traces.delete(copy.ref, "written")
        store.compared.put(copy.ref, checked, "written")

    def _mark(self, original: Dataset) -> str:
        """Changes with its files or its terms."""
        if original.ref not in self._marks:
            limits = [(k.terms.fingerprint, k.evaluation_only, k.evaluation_tables) for k in original.lineage]
            self._marks[original.ref] = _digest(self._content(original), limits)[:16]
        return self._marks[original.ref]

    def _content(self, dataset: Dataset) -> str:
        if dataset.ref not in self._contents:
            kept = None if dataset.holding else self._store.kept_indexes.get(dataset.ref)
            self._contents[dataset.ref] = kept.content if kept else self._store.files.digest(dataset.ref)
        return self._contents[dataset.ref]
