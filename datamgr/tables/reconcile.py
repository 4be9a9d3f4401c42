"""Bringing a dataset's table records into line with its files, once those are all recorded."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from datamgr.catalog import globs
from datamgr.catalog.tables import Table
from datamgr.dataset import Dataset
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.holdings import TableRecord
from datamgr.tables import advice
from datamgr.tables.files import files_among
from datamgr.tables.migrations import recount_tables
from datamgr.tables.plan import MultiFileTable, TablePlan
from datamgr.tables.records import miscount, with_warning
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding


@dataclass
class TableChanges:
    warnings: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # names of records that no longer hold
    new: list[TableRecord] = field(default_factory=list)
    miscounts: list[Finding] = field(default_factory=list)  # with no hash to confirm the files
    unmatched: list[Finding] = field(default_factory=list)  # names in the recipe that match nothing


def reconcile_tables(
    workspace: Workspace,
    dataset: Dataset,
    plan: TablePlan,
    records: Mapping[str, FileRecord],
    progress: Progress,
    *,
    damaged: Collection[str] = (),
    afresh: bool = False,
    any_count: bool = False,
    is_part: bool = False,
) -> TableChanges:
    """`afresh` where the recipe's tables have changed. With `any_count`, no pinned count is held to."""
    store, ref = workspace.store, dataset.ref
    changes = TableChanges([] if afresh else recount_tables(workspace, dataset, records, damaged, progress))
    data = {path: file for path, file in records.items() if file.role == "data"}
    earlier = [table for table in store.tables.all(ref) if not table.build]

    def still_holds(table: TableRecord) -> bool:
        files = files_among(data, table)
        if afresh and not (table.name in plan.counted or any(file.path in damaged for file in files)):
            return False
        return bool(files)

    kept = {table.name: table for table in earlier if still_holds(table)}
    covered = {path for table in kept.values() for path in table.paths_among(data)}
    new: list[TableRecord] = []
    for path, file in data.items():
        is_done = path in covered or path in damaged or plan.measured.get(path) == file.sha256
        if not is_done and plan.has_own_tables(path):
            trusted = not afresh or file.evidence != "first-seen"
            found = plan.measure(path, dataset.locate(file), file.sha256, trusted=trusted, alone=True)
            new += [with_warning(table, miscount(dataset, table)) for table in found]
    for spanning in plan.spanning:
        files = [data[path] for path in globs.matches(spanning.table.file, data)]
        is_done = spanning.table.name in kept or (not plan.is_declared and covered.issuperset(spanning.paths))
        if files and not is_done and not any(file.path in damaged for file in files):
            new += _spanning_record(dataset, spanning, files, progress, changes, any_count)
    changes.dropped, changes.new = [table.name for table in earlier if table.name not in kept], new
    tables = [*kept.values(), *new]
    changes.warnings += [*plan.warnings, *advice.without_tables(plan.tableless)]
    _note_unmatched(dataset, [] if is_part else plan.unmatched, tables, changes)
    return changes


def _spanning_record(
    dataset: Dataset,
    spanning: MultiFileTable,
    files: list[FileRecord],
    progress: Progress,
    changes: TableChanges,
    any_count: bool,
) -> list[TableRecord]:
    if not (table := spanning.record(dataset, files, progress)):
        return []
    if len(files) < spanning.expected:
        text = f"only {len(files):,} of its {spanning.expected:,} files are held, so it lacks rows."
        return [replace(with_warning(table, text), state=table.state or "part")]
    wrong = miscount(dataset, table)
    if wrong and not any_count and any(file.evidence == "first-seen" for file in files):
        message = f"table {table.name}: {wrong} No hash is known to confirm its files."
        changes.miscounts.append(Finding.about(dataset, "rows", message))
        return []
    return [with_warning(table, wrong)]


def _note_unmatched(
    dataset: Dataset, absent: list[Table], tables: list[TableRecord], changes: TableChanges
) -> None:
    """For a shipped recipe, which the user cannot edit, these are only warnings."""
    for table in absent:
        text = f"table {table.name}: the source has no {table.file}."
        if dataset.shipped:
            changes.warnings.append(text)
        else:
            remedy = "Mend `file` in the recipe's table, or set optional = true."
            changes.unmatched.append(Finding.about(dataset, "unmatched", f"{text} {remedy}"))
    for held in tables:
        if held.state == "unmatched" and not dataset.shipped:
            message = f"table {held.name}: its recipe names something that is not in its files."
            changes.unmatched.append(Finding.about(dataset, "unmatched", message))
