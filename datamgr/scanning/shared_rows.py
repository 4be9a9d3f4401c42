"""Searching one copy for the rows of other datasets, with the scan's engine and its discounts."""

import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from datamgr.catalog.tables import find_path
from datamgr.catalog.terms import Link
from datamgr.catalog.verdicts import evaluation_parts, has_test_rows, is_restricted, limits_a_use
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, TransferError
from datamgr.leaks.index.file import Index, IndexedTable
from datamgr.leaks.inputs import Input
from datamgr.leaks.match.probe import Search, Target
from datamgr.leaks.sampling import samples
from datamgr.leaks.scanner import Tally, scan_inputs
from datamgr.progress import Progress
from datamgr.scanning.index_plan import IndexPlan, excusing
from datamgr.scanning.indexing import Indexer
from datamgr.scanning.report import MOST_ALLOWED
from datamgr.store.files import FileRecord
from datamgr.workspace import Workspace

SAMPLE_SIZE = 8 << 20  # bytes of one copy that are searched while a command waits
_MOST_FILES = 2000
_MOST_LARGE_FILES = 64
_MOST_MARKED = 20  # files; past that, the whole copy is for testing only
_LONG_RECORD = 4000  # letters and digits


class Find(NamedTuple):
    """What one file, or one member of it, holds of another dataset."""

    file: FileRecord
    members: tuple[str, ...]
    tally: Tally


class Found(NamedTuple):
    link: Link  # the other dataset's own, with the marks of its test rows in the copy's names
    small_finds: list[str]


class RowSearch:
    """Unless it is `thorough`, it samples a large copy, and builds only the indexes that are quick to."""

    def __init__(
        self, workspace: Workspace, known: list[Dataset], thorough: bool, progress: Progress
    ) -> None:
        self._workspace, self._known, self._thorough, self._progress = workspace, known, thorough, progress
        self._plans = {dataset.ref: IndexPlan(workspace, dataset) for dataset in known}
        self._indexes: dict[str, Index | None] = {}
        self._indexer = Indexer(progress, build_large=thorough)

    def index(self, original: Dataset) -> Index | None:
        if original.ref not in self._indexes:
            plan, holding = self._plans[original.ref], original.holding
            self._indexes[original.ref] = None
            with suppress(CheckFailedError, TransferError):  # the caller says that it was not looked for
                may_build = holding and holding.bytes <= self._indexer.room  # a closer look opens each file
                self._indexes[original.ref] = self._indexer.if_quick(plan) if may_build else plan.current()
        return self._indexes[original.ref]

    def search(
        self, copy: Dataset, files: list[FileRecord], originals: Sequence[Dataset]
    ) -> tuple[dict[str, Found], bool]:
        """What binds it, by NAME@VERSION, and whether all of `files` were read. They must all be there."""
        chosen, most = (files, sys.maxsize) if self._thorough else _sample(files)
        parts = [(f, item) for f in chosen for item in samples(copy.locate(f), most)]
        if len({file.path for file, _ in parts}) < len(chosen):
            raise FileNotFoundError
        is_whole = chosen == files and all(file.bytes <= most for file in files)
        finds = self._scan(parts, originals)
        # Shipped benchmarks share public questions, which belong to the one of which the copy has most.
        amounts = {ref: sum(find.tally.characters for find in some) for ref, some in finds.items()}
        published = [one for one in originals if amounts.get(one.ref) and _is_as_published(one)]
        published.sort(key=lambda one: -amounts[one.ref])
        for place, lesser in enumerate(published[1:], 1):
            finds[lesser.ref] = self._scan(parts, [lesser], published[:place])[lesser.ref]
        found = {}
        for original in originals:
            own, mine = original.lineage[0], finds[original.ref]
            tested = [find for find in mine if self._holds_test_rows(original, find)]
            restricts = mine and is_restricted(original.lineage)
            if restricts or tested or sum(_amount(find.tally) for find in mine) > MOST_ALLOWED:
                link = Link(dataset=own.dataset, terms=own.terms, via="rows", child=copy.ref)
                small = all(_amount(find.tally) <= MOST_ALLOWED for find in mine)
                found[original.ref] = Found(
                    self._marked(link, copy, tested, chosen, sampled=chosen != files),
                    sorted({find.file.sha256 for find in mine}) if small else [],
                )
        return found, is_whole

    def _scan(
        self,
        parts: list[tuple[FileRecord, Input]],
        originals: Sequence[Dataset],
        excused: Sequence[Dataset] = (),
    ) -> dict[str, list[Find]]:
        """Text that a shipped dataset gives more freely binds nobody, and nor does that of `excused`."""
        workspace, finds = self._workspace, defaultdict(list)
        free = [d for d in self._known if not (limits_a_use(d.lineage) or has_test_rows(d.lineage))]
        for restricted in (True, False):
            group = [one for one in originals if is_restricted(one.lineage) == restricted]
            if not (targets := [Target(one.ref, index) for one in group if (index := self.index(one))]):
                continue
            plans = excusing(workspace, self._known if restricted else free)
            excuses = Indexer(self._progress, build_large=self._thorough).excuses(plans)[0]
            excuses += filter(None, map(self.index, excused))
            search = Search(workspace.store.key_for("index"), targets, excuses)
            results = scan_inputs(search, [item for _, item in parts], None, self._progress)
            for (file, _), scanned in zip(parts, results, strict=True):
                for (members, ref), tally in scanned.found.items():
                    finds[ref].append(Find(file, members, tally))
        return finds

    def _holds_test_rows(self, original: Dataset, find: Find) -> bool:
        """A few are a coincidence, unless they are much of the file. Rows of a training table never count."""
        plan, index, amount = self._plans[original.ref], self.index(original), _amount(find.tally)
        if index and not plan.is_for_testing():
            records = np.fromiter(find.tally.records, np.int64)
            mixed = {name for link in original.lineage for name in link.partly_evaluation}
            tested = [index.tables[n] for n in plan.test_tables]
            clean = [
                index.tables[n]
                for n, table in enumerate(plan.tables)
                if n not in plan.test_tables and mixed.isdisjoint([table.record.name, table.record.file])
            ]
            in_tested, in_clean = (
                np.any([np.zeros(len(records), bool), *(index.in_table(t, records) for t in some)], axis=0)
                for some in (tested, clean)
            )
            amount = int((in_tested & ~in_clean).sum())
            # A whole training table has near copies of some test rows.
            if 10 * _share(amount, tested) < _share(int(in_clean.sum()), clean):
                return False
        characters = find.tally.characters * amount / max(len(find.tally.records), 1)
        return amount > MOST_ALLOWED or 4 * characters > find.file.bytes

    def _marked(
        self, link: Link, copy: Dataset, tested: list[Find], files: list[FileRecord], sampled: bool
    ) -> Link:
        """A file that the copy's recipe splits into test rows and others is left to the recipe."""
        tables, declared = self._workspace.store.tables.all(copy.ref), evaluation_parts(copy.lineage)
        names, paths = [], []
        for file, members, _ in tested:
            own = [
                table
                for table in tables
                if table.paths_among([file.path])
                and not (members and table.layout.member and not find_path(table.layout.member, [*members]))
            ]
            if not any(table.name in declared for table in own):
                names += [table.name for table in own]
                if not any(table.layout.member for table in own):
                    paths.append(file.path)
        paths = list(dict.fromkeys(paths))
        if paths and (sampled or len(paths) == len(files) or len(paths) > _MOST_MARKED):
            return link.model_copy(update={"evaluation_only": True})
        marks = {"evaluation_tables": copy.recipe.with_derived(names), "evaluation_files": paths}
        return link.model_copy(update=marks)


def _share(records: int, tables: list[IndexedTable]) -> float:
    return records / max(sum(table.records for table in tables), 1)


def _is_as_published(dataset: Dataset) -> bool:
    held = dataset.holding
    return dataset.shipped and held is not None and held.origin == "fetched" and not held.repins


def _sample(files: list[FileRecord]) -> tuple[list[FileRecord], int]:
    """Files from all over the copy, and how many bytes to take of each."""
    if sum(file.bytes for file in files) <= SAMPLE_SIZE:
        return files[:: math.ceil(len(files) / _MOST_FILES)], SAMPLE_SIZE
    chosen = files[:: math.ceil(len(files) / _MOST_LARGE_FILES)]
    return chosen, SAMPLE_SIZE // len(chosen)


def _amount(tally: Tally) -> int:
    """In records. Text outside any table is indexed in long pieces, so it goes by its length."""
    if "file" in tally.levels:
        return max(len(tally.records), MOST_ALLOWED + 1)
    return max(len(tally.records), tally.characters // _LONG_RECORD)
