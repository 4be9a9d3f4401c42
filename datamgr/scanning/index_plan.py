"""What goes into a dataset's index, and whether the one on disk is still true to it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from datamgr.cached import cached_property
from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.paperwork import is_paperwork
from datamgr.catalog.tables import Build, Table
from datamgr.catalog.terms import Link
from datamgr.catalog.verdicts import Part, evaluation_parts, is_restricted
from datamgr.dataset import Dataset
from datamgr.leaks.decode.binaries import WEIGHTS, Textless, textless
from datamgr.leaks.index.file import Index, IndexedTable
from datamgr.leaks.index.fingerprints import MOST_ROWS_WITHOUT_FIELDS
from datamgr.store.files import FileRecord
from datamgr.store.hashing import size_and_time
from datamgr.store.holdings import KeptIndex, TableRecord
from datamgr.store.home import Home
from datamgr.terms.gate import unsettled
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time, extra_files

_MOST_LOOKED_AT = 20_000  # files whose size and time are compared while a commit waits
_PACKED = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".xlsx", ".parquet")
_MOST_INDISTINCT = 0.1  # of a table's rows
_GROWTH = 3  # of clinical text, when unpacked


class PlannedTable(NamedTuple):
    record: TableRecord
    id_columns: list[str]
    text_columns: list[str]
    too_long: bool = False  # to keep each cell with its ids
    only_ids: bool = False  # to keep anything else


@dataclass(frozen=True)
class IndexPlan:
    workspace: Workspace
    dataset: Dataset
    excusing: bool = False  # indexes an open dataset's pinned files, whose text is then not a leak

    @property
    def file(self) -> Path:
        """Where it is built."""
        home = self.workspace.home
        return self._file_in(Home(self.workspace.temporary) if home.read_only else home)

    def current(self) -> Index | None:
        key, home = self.workspace.store.key_for("index"), self.workspace.home
        kept = Index.current(self._file_in(home), key, self.stamp)
        return kept or (Index.current(self.file, key, self.stamp) if home.read_only else None)

    def _file_in(self, home: Home) -> Path:
        return home.folder("index", self.dataset.ref) / ("open" if self.excusing else "prints")

    @cached_property
    def _kept(self) -> KeptIndex | None:
        """Stands in for the records of a dataset that was removed."""
        store, ref = self.workspace.store, self.dataset.ref
        kept = store.kept_indexes.get(ref)
        return None if kept is None or store.holdings.get(ref) else kept

    @cached_property
    def stamp(self) -> str:
        """A digest of all that the index depends on. An index with another stamp is stale."""
        if self._kept:
            return self._kept.stamp
        # In one query, since a commit waits for this and a dataset can have hundreds of thousands of files.
        files = self.workspace.store.db.query(
            "SELECT group_concat(sha256, '') FROM files WHERE dataset = ?", (self.dataset.ref,)
        )[0][0]
        tables = [(t.record.file_sha256, t.record.layout.model_dump(), *t[1:]) for t in self.tables]
        pinned = sorted(self._pinned) if self.excusing else None
        return hashlib.sha256(json.dumps([self.dataset.ref, files, tables, pinned]).encode()).hexdigest()

    @cached_property
    def tables(self) -> list[PlannedTable]:
        if self._kept:
            return [PlannedTable(record, [], []) for record in self._kept.tables]
        planned = []
        for record in self._records.values():
            named = self._named.get(record.name)
            ids, texts = (named.id_columns, named.text_columns) if named else ([], [])
            too_long = not texts and (record.rows or 0) > MOST_ROWS_WITHOUT_FIELDS
            if self.excusing:
                wanted = bool(record.spans) or record.file_sha256 in self._pinned
            else:
                wanted = not self._repeats_its_inputs(record)
            if wanted:
                planned.append(PlannedTable(record, ids, texts, too_long, too_long and self.dataset.shipped))
        if made := self.dataset.made:
            planned = [t for t in planned if not made.superseded_by and t.record.file not in made.stock]
        paths = {file.path for file in self.files} if any(t.record.spans for t in planned) else set()
        return [
            t
            for t in planned
            if (t.record.paths_among(paths) if t.record.spans else not is_paperwork(t.record.file))
        ]

    @cached_property
    def files(self) -> list[FileRecord]:
        """Those that are looked for whole."""
        stock = set(self.dataset.made.stock if self.dataset.made else ())
        return [
            file
            for file in self.workspace.store.files.of(self.dataset.ref)
            if file.role not in ("licence", "checksums")
            and not is_paperwork(file.path)
            and file.path not in stock
            and (not self.excusing or file.sha256 in self._pinned)
        ]

    @cached_property
    def text_files(self) -> list[FileRecord]:
        """Those that are read as well. A journal's pages are not, since its tables hold their text."""
        return [file for file in self._wanted if file.path not in self.textless]

    @cached_property
    def textless(self) -> dict[str, Textless]:
        loose = (file for file in self._wanted if file.path not in self._tabular)
        judged = ((file.path, textless(Path(self.dataset.locate(file)), file.bytes)) for file in loose)
        return {path: found for path, found in judged if found}

    @cached_property
    def _wanted(self) -> list[FileRecord]:
        if self.dataset.made:  # weights hold no text, and what was overwritten cannot be read
            return [f for f in self.files if not (self.dataset.superseded or WEIGHTS.search(f.path))]
        paths = {file.path for file in self.files}
        indexed = {path for table in self.tables for path in table.record.paths_among(paths)}
        return [
            f for f in self.files if f.path in indexed or (f.role == "data" and f.path not in self._tabular)
        ]

    @cached_property
    def _tabular(self) -> set[str]:
        paths = {file.path for file in self.files}
        return {path for record in self._records.values() for path in record.paths_among(paths)}

    @cached_property
    def text_size(self) -> int:
        return _text_size(self.text_files)

    @property
    def whole_only(self) -> list[str]:
        """The tables that are too long to index, but for their ids."""
        return [table.record.name for table in self.tables if table.only_ids]

    def indistinct(self, index: Index) -> list[tuple[str, IndexedTable]]:
        """The tables of which ten rows may well pass a scan. The index's last is of other text."""
        names = chain((table.record.name for table in self.tables), repeat("an unlisted table"))
        tables = zip(names, index.tables[:-1], strict=False)
        return [(name, table) for name, table in tables if table.indistinct > _MOST_INDISTINCT * table.rows]

    @property
    def indexed_size(self) -> int:
        """Of `text_size`, what takes room in the index."""
        paths = {file.path for file in self.files}
        long = {path for table in self.tables if table.only_ids for path in table.record.paths_among(paths)}
        return _text_size(file for file in self.text_files if file.path not in long)

    @property
    def replaced(self) -> int:
        """How many files a repin changed or dropped. Copies of what they were may still be about."""
        repins = () if self.excusing else self.workspace.store.repins.all(self.dataset.ref)
        return sum(1 for repin in repins if repin.was and not is_paperwork(repin.path))

    @cached_property
    def unrecorded(self) -> list[Path]:
        """The new or edited files of a folder recorded in place. They have an index of their own."""
        dataset, holding = self.dataset, self.dataset.holding
        if not holding or not holding.folder or holding.made or self._kept or self.excusing:
            return []
        problems = holding.checked.problems if holding.checked else {}
        if holding.files > _MOST_LOOKED_AT and not problems.keys() & {"extra", "changed"}:
            return []
        files = list(self.workspace.store.files.of(dataset.ref))
        looked = compare_size_and_time(dataset, files)
        edited = {path for path, one in looked.damaged.items() if one.kind == "changed"} - looked.retimed
        extra = [one.path for one in extra_files(self.workspace, dataset, files) if one.kind == "extra"]
        found = [Path(dataset.locate(file)) for file in files if file.path in edited]
        found += [dataset.folder / path for path in extra if path]
        return [file for file in found if not is_paperwork(file.name)]

    @cached_property
    def unrecorded_stamp(self) -> str:
        states = [(str(file), size_and_time(file) if file.is_file() else None) for file in self.unrecorded]
        return hashlib.sha256(json.dumps(states).encode()).hexdigest()

    def is_for_testing(self, record: TableRecord | None = None) -> bool:
        """Whether this table, or without one the whole dataset, may not be trained on."""
        part = Part(record.name, record.file, bool(record.build)) if record else None
        grounds = unsettled(self.workspace, self.dataset, "train", part).grounds
        return any((ground.kind, ground.verdict) == ("intent", "forbidden") for ground in grounds)

    @cached_property
    def test_tables(self) -> tuple[int, ...]:
        """The positions of the tables that are for testing only."""
        lineage = self.dataset.lineage
        if not (any(link.evaluation_only for link in lineage) or evaluation_parts(lineage)):
            return ()
        return tuple(n for n, table in enumerate(self.tables) if self.is_for_testing(table.record))

    @cached_property
    def _records(self) -> dict[str, TableRecord]:
        return {record.name: record for record in self.workspace.store.tables.all(self.dataset.ref)}

    @cached_property
    def _named(self) -> dict[str, Table | Build]:
        recipe, holding = self.dataset.recipe, self.dataset.holding
        source = next((s for s in recipe.sources if holding and s.id == holding.source), recipe.official)
        named: list[Table | Build] = [*recipe.tables_at(source), *recipe.builds]
        return {table.name: table for table in named}

    @cached_property
    def _pinned(self) -> set[str]:
        return {pin.sha256 for pin in shipped_catalog().pins_for(self.dataset.recipe).files}

    def _repeats_its_inputs(self, record: TableRecord) -> bool:
        """A table built from the dataset's own, for the same use, would only count each record twice."""
        build = self._named.get(record.name)
        if not isinstance(build, Build):
            return False
        inputs = [self._records.get(name) for name in build.inputs.values()]
        return all(one and self.is_for_testing(one) == self.is_for_testing(record) for one in inputs)


def _text_size(files: Iterable[FileRecord]) -> int:
    return sum(file.bytes * (_GROWTH if file.path.lower().endswith(_PACKED) else 1) for file in files)


def looked_for(workspace: Workspace, datasets: list[Dataset], use: str) -> list[IndexPlan]:
    plans = [IndexPlan(workspace, dataset) for dataset in datasets]
    if use == "train":
        return [plan for plan in plans if plan.is_for_testing() or plan.test_tables]
    held = {dataset.ref for dataset in datasets}
    # Where a twin is held, its own index has the bytes that they share, and the rest of the copy is no leak.
    return [
        plan
        for plan in plans
        if is_restricted(plan.dataset.lineage)
        or any(_is_sought_only_here(link, plan.dataset, held) for link in plan.dataset.twins)
    ]


def _is_sought_only_here(link: Link, dataset: Dataset, held: set[str]) -> bool:
    if link.via == "folder":
        return True
    return link.via in ("content", "rows") and link.dataset not in held and dataset.restricted


def excusing(workspace: Workspace, datasets: list[Dataset]) -> list[IndexPlan]:
    """Plans for the open datasets whose text is not a leak, even where a restricted one has it too.

    Only shipped datasets count, or anyone could add a leak as an open dataset.
    """
    # By lineage alone: its pinned files are public, whatever else has been put beside them.
    public = [one for one in datasets if one.shipped and not is_restricted(one.lineage)]
    plans = [IndexPlan(workspace, one, excusing=True) for one in public]
    return [plan for plan in plans if plan.files]
