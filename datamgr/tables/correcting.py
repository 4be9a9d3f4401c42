"""A better reader is no change to the data: counts that an earlier release made are made again."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

from datamgr import formats
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.holdings import READER, TableRecord
from datamgr.tables.files import files_among, place_of, table_files
from datamgr.tables.plan import counted_in
from datamgr.tables.records import Wanted, miscount, warned
from datamgr.tables.staleness import held_inputs
from datamgr.words import counted
from datamgr.workspace import Workspace

_MOST_NAMED = 8


class Change(NamedTuple):
    name: str
    was: int | None
    now: list[TableRecord]  # several, where a file turns out to hold splits


def correct_counts(
    workspace: Workspace,
    dataset: Dataset,
    records: Mapping[str, FileRecord],
    damaged: Collection[str],
    progress: Progress,
) -> list[str]:
    """Says what changed. The tables keep their names, which programs may use."""
    store, ref = workspace.store, dataset.ref
    if not (dataset.holding and store.has_earlier_counts(ref)):
        return []
    declared = bool(dataset.recipe.tables_at(dataset.source(dataset.holding.source)))
    tables = store.tables.all(ref)
    by_file: dict[str, list[TableRecord]] = {}
    for table in tables:
        if table.reader < READER and not table.build and table.file not in damaged:
            by_file.setdefault(table.file, []).append(table)
    recounted: list[tuple[TableRecord, list[TableRecord]]] = []
    with progress.task(task := f"Counting {dataset.name} again", len(by_file), unit="items"):
        for path, olds in by_file.items():
            progress.raise_if_cancelled()
            # A file that is not as recorded is another check's to report.
            with suppress(OSError):
                for held in files_among(records, olds[0]):
                    with formats.File(dataset.locate(held), path) as file:
                        recounted += [(old, _again(dataset, file, old, declared)) for old in olds]
            progress.advance(task, 1)
    changed = [(old, new) for old, new in recounted if [table.rows for table in new] != [old.rows]]
    built = [replace(table, reader=READER) for table in tables if table.build and table.reader < READER]
    misread = built_from_misread(workspace, dataset, [table.name for table in built])
    outdated = (
        "it was built from rows that an earlier release misread, so `fetch` gives it new rows and a new hash"
    )
    built = [replace(warned(t, f"{outdated}."), state="misread") if t.name in misread else t for t in built]
    if not workspace.home.read_only:
        with store.db.transaction():
            for old, _ in changed:
                store.tables.delete(ref, old.name)
            store.tables.put_many(ref, ((table.name, table) for _, new in recounted for table in new))
            store.tables.put_many(ref, ((table.name, table) for table in built))
            if changed and (holding := store.holdings.get(ref)) and not dataset.recipe.journal:
                counts = [t.rows for t in store.tables.all(ref) if t.rows is not None and not t.build]
                store.holdings.put(ref, holding.model_copy(update={"rows": sum(counts) if counts else None}))
    notes = corrections([Change(old.name, old.rows, new) for old, new in changed], "an earlier release")
    if notes and workspace.home.read_only:
        notes.append("the home is read-only here, so its record keeps the earlier counts")
    return [*notes, *(f"table {name}: {outdated}" for name in misread)]


def built_from_misread(workspace: Workspace, dataset: Dataset, names: Collection[str]) -> list[str]:
    """Those of the built tables `names` that the first release would have built from other rows."""

    def is_misread(owner: Dataset, table: TableRecord) -> bool:
        if table.build:
            return table.name in found if owner.ref == dataset.ref else table.state == "misread"
        return formats.was_misread(place_of(owner, table_files(workspace, owner, table)), table.layout)

    found: list[str] = []
    for build in dataset.recipe.builds:
        with suppress(OSError, UsageError):  # another check reports a missing file or parent
            if build.name in names and any(
                starmap(is_misread, held_inputs(workspace, dataset, build).values())
            ):
                found.append(build.name)
    return found


def corrections(changes: list[Change], whose: str) -> list[str]:
    doubted = [change for change in changes if [table.state for table in change.now] == ["doubt"]]
    names = {change.name for change in doubted}
    redone = [
        f"{one.name} from {rows_text(one.was)} to {_now(one.now)}" for one in changes if one.name not in names
    ]
    notes = [f"counts by {whose} corrected, the data being unchanged: {_listed(redone)}"] * bool(redone)
    if doubted:
        listed = _listed([f"{change.name} ({rows_text(change.was)})" for change in doubted])
        notes.append(f"counts by {whose} withdrawn as guesses, which `show` says how to settle: {listed}")
    return notes


def _now(tables: list[TableRecord]) -> str:
    if len(tables) == 1:
        return rows_text(tables[0].rows)
    return " and ".join(f"{rows_text(table.rows)} in {table.name}" for table in tables)


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_MOST_NAMED]) + f" and {len(items) - _MOST_NAMED:,} more" * (
        len(items) > _MOST_NAMED
    )


def is_earlier_count(workspace: Workspace, dataset: Dataset, table: TableRecord, rows: int | None) -> bool:
    """Whether the first release made `rows` of these same bytes."""
    if table.build or table.spans:
        return False
    if rows is None:
        return True
    count = formats.Count(table.layout, first_reader=True)
    with suppress(formats.FormatError, OSError):
        for held in table_files(workspace, dataset, table):
            with formats.File(dataset.locate(held), held.path) as file:
                count.add(file)
            return count.shape().rows == rows
    return False


def _again(dataset: Dataset, file: formats.File, old: TableRecord, declared: bool) -> list[TableRecord]:
    pin = dataset.pins.table(old.name)
    wanted = [Wanted(old.name, old.file, old.layout, declared, pinned_rows=pin.rows if pin else None)]
    if not declared:
        with suppress(formats.FormatError):
            splits = formats.splits_in(file, old.layout)
            wanted = [Wanted(f"{old.name}/{key}", old.file, how) for key, how in splits] or wanted
    found = (counted_in(file, table, old.file_sha256, trusted=True) for table in wanted)
    return [warned(table, miscount(dataset, table)) for table in found if table]


def rows_text(count: int | None) -> str:
    return "no count" if count is None else counted(count, "row")
