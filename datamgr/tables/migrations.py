"""Tables that an earlier release counted or built. It misread some files, so they are read again.

That takes the data, so it waits for a command that reads the data anyway: a full `verify`, or a `fetch`.
"""

import hashlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from datamgr.builders.interface import BuildContext, Input
from datamgr.builders.registry import get_builder
from datamgr.builders.writing import lines
from datamgr.catalog.tables import Build
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.formats import File, FormatError
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.holdings import READER, TableRecord
from datamgr.tables.counting import TableCounter, TableSpec, count_table
from datamgr.tables.discovery import splits_in
from datamgr.tables.files import files_among, place_of, table_files
from datamgr.tables.records import miscount, with_warning
from datamgr.tables.staleness import held_inputs, why_stale
from datamgr.words import counted, first_few
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time

_MISREAD = (
    "it was built from rows that an earlier release misread, so `fetch` gives it new rows and a new hash"
)

# An old record and what replaces it: several tables, where a file turns out to hold splits.
Recount = tuple[TableRecord, list[TableRecord]]


def recount_tables(
    workspace: Workspace,
    dataset: Dataset,
    records: Mapping[str, FileRecord],
    damaged: Collection[str],
    progress: Progress,
) -> list[str]:
    """Returns notes on what changed. The tables keep their names, which programs may use."""
    store, ref = workspace.store, dataset.ref
    if not (dataset.holding and store.has_earlier_counts(ref)):
        return []
    earlier = [table for table in store.tables.all(ref) if table.reader < READER]
    found = [table for table in earlier if not table.build and table.file not in damaged]
    recounts = _count_again(dataset, found, records, damaged, progress)
    changed = [(old, new) for old, new in recounts if [table.rows for table in new] != [old.rows]]
    built = _check_builds(workspace, dataset, [table for table in earlier if table.build], damaged)
    notes = _describe(changed)
    if not workspace.home.read_only:
        with store.db.transaction():
            for old, _ in changed:
                store.tables.delete(ref, old.name)
            store.tables.put_many(ref, ((table.name, table) for _, new in recounts for table in new))
            store.tables.put_many(ref, ((table.name, table) for table in built))
            if changed and (holding := store.holdings.get(ref)) and not dataset.recipe.journal:
                counts = [t.rows for t in store.tables.all(ref) if t.rows is not None and not t.build]
                store.holdings.put(ref, holding.model_copy(update={"rows": sum(counts) if counts else None}))
    elif notes:
        notes.append("the home is read-only here, so its record keeps the earlier counts")
    return notes + [f"table {table.name}: {_MISREAD}" for table in built if table.state == "misread"]


def recheck_builds(workspace: Workspace, dataset: Dataset, tables: list[TableRecord]) -> list[TableRecord]:
    """Before an earlier release's built tables are handed over. Gives their new records."""
    checked = _check_builds(workspace, dataset, tables, ())
    if not workspace.home.read_only:
        with workspace.store.db.transaction():
            # A fetch may have built one again meanwhile.
            same = [t for t in checked if workspace.store.tables.get(dataset.ref, t.name) in tables]
            workspace.store.tables.put_many(dataset.ref, ((table.name, table) for table in same))
    return checked


def _count_again(
    dataset: Dataset,
    tables: list[TableRecord],
    records: Mapping[str, FileRecord],
    damaged: Collection[str],
    progress: Progress,
) -> list[Recount]:
    by_file: dict[str, list[TableRecord]] = {}
    for table in tables:
        by_file.setdefault(table.file, []).append(table)
    recounts: list[Recount] = []
    with progress.task(task := f"Counting {dataset.name} again", len(by_file), unit="items"):
        for path, inside in by_file.items():
            progress.raise_if_cancelled()
            with suppress(OSError):  # another check reports a file that cannot be read
                files = files_among(records, inside[0])
                if not inside[0].spans and files:
                    with File(dataset.locate(files[0]), path) as file:
                        recounts += [(old, _count(dataset, file, old)) for old in inside]
                elif files and not any(file.path in damaged for file in files):
                    recounts += [(old, _count_spanning(dataset, files, old)) for old in inside]
            progress.advance(task, 1)
    return recounts


def _spec(dataset: Dataset, old: TableRecord) -> TableSpec:
    assert dataset.holding is not None
    declared = bool(dataset.recipe.tables_at(dataset.source(dataset.holding.source)))
    pin = dataset.pins.table(old.name)
    return TableSpec(old.name, old.file, old.layout, declared, pinned_rows=pin.rows if pin else None)


def _count_spanning(dataset: Dataset, files: list[FileRecord], old: TableRecord) -> list[TableRecord]:
    if old.state == "part":  # it is counted when the rest is fetched
        return [replace(old, reader=READER)]
    counter = TableCounter(_spec(dataset, old), len(files))
    held = [File(dataset.locate(file), file.path) for file in files]
    with held[0]:
        counter.add(*held, trusted=True)
    table = counter.record(old.file_sha256, old.spans)
    return [with_warning(table, miscount(dataset, table))] if table else []


def _count(dataset: Dataset, file: File, old: TableRecord) -> list[TableRecord]:
    wanted = [_spec(dataset, old)]
    if not (wanted[0].declared or old.layout.rows_at):
        with suppress(FormatError):
            splits = splits_in(file, old.layout)
            wanted = [TableSpec(f"{old.name}/{key}", old.file, layout) for key, layout in splits] or wanted
    found = (count_table(file, table, old.file_sha256, trusted=True) for table in wanted)
    return [with_warning(table, miscount(dataset, table)) for table in found if table]


def _check_builds(
    workspace: Workspace, dataset: Dataset, tables: list[TableRecord], damaged: Collection[str]
) -> list[TableRecord]:
    """Their new records. One whose inputs are not as recorded is left out, to be checked another time."""
    checked = {table.name: replace(table, reader=READER) for table in tables}
    for build in dataset.recipe.builds:
        if table := checked.get(build.name):
            misread = _is_misread(workspace, dataset, build, checked, damaged)
            if misread is None:
                del checked[build.name]
            elif misread:
                checked[build.name] = replace(with_warning(table, f"{_MISREAD}."), state="misread")
    return list(checked.values())


def _is_misread(
    workspace: Workspace,
    dataset: Dataset,
    build: Build,
    checked: Mapping[str, TableRecord],
    damaged: Collection[str],
) -> bool | None:
    """Whether the same inputs give other bytes today. None where that cannot be tried."""
    table, inputs = checked[build.name], {}
    assert table.build is not None
    try:
        held = held_inputs(workspace, dataset, build)
        if why_stale(workspace, dataset, build, held):
            return False  # it is to be built again in any case
        for role, (owner, source) in held.items():
            files, is_own = table_files(workspace, owner, source), owner.ref == dataset.ref
            if (checked.get(source.name, source) if is_own else source).state == "misread":
                return True
            if (
                not files
                or (is_own and source.file in damaged)
                or compare_size_and_time(owner, files).damaged
            ):
                return None
            inputs[role] = Input(place_of(owner, files), source.layout)
        return _digest(build, BuildContext(inputs, table.build.settings)) != table.file_sha256
    except (OSError, UsageError, FormatError):
        return None


def digest_from_trimmed_xml(workspace: Workspace, dataset: Dataset, build: Build) -> str:
    """The SHA-256 that a built table would have if XML's text were trimmed, as it was up to 0.2.0."""
    inputs = {
        role: Input(place_of(owner, table_files(workspace, owner, table)), table.layout)
        for role, (owner, table) in held_inputs(workspace, dataset, build).items()
    }
    settings = (build.at(dataset.holding.source) if dataset.holding else build).settings
    return _digest(build, BuildContext(inputs, settings, trims_xml=True))


def _digest(build: Build, context: BuildContext) -> str:
    digest = hashlib.sha256()
    for line in lines(get_builder(build.builder), context):
        digest.update(line)
    return digest.hexdigest()


def _describe(changed: list[Recount]) -> list[str]:
    corrected, withdrawn, notes = [], [], []
    for old, new in changed:
        if [table.state for table in new] == ["doubt"]:
            withdrawn.append(f"{old.name} ({_rows(old)})")
        else:
            now = _rows(new[0]) if len(new) == 1 else " and ".join(f"{_rows(t)} in {t.name}" for t in new)
            corrected.append(f"{old.name} from {_rows(old)} to {now}")
    if corrected:
        notes.append(
            f"counts by an earlier release corrected, the data being unchanged: {first_few(corrected, 8)}"
        )
    if withdrawn:
        notes.append(
            "counts by an earlier release withdrawn as guesses, which `show` says how to settle: "
            + first_few(withdrawn, 8)
        )
    return notes


def _rows(table: TableRecord) -> str:
    return "no count" if table.rows is None else counted(table.rows, "row")
