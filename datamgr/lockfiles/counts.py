"""A rebuilt copy's row counts beside the lock file's. The bytes decide: another count of them is a note."""

from datamgr.dataset import Dataset
from datamgr.lockfiles.compare import Comparison
from datamgr.words import counted, first_few
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding


def with_counts(
    workspace: Workspace, dataset: Dataset, comparison: Comparison, differences: list[Finding]
) -> list[Finding]:
    """`differences` are those of its files. Counts are compared only where the sources' bytes agree."""
    entry = comparison.entry
    built = {file.path for file in entry.files if file.role == "built"}
    if any(one.path not in built for one in differences):
        return differences
    held = {table.name: table for table in dataset.in_recipe_order(workspace.store.tables.all(dataset.ref))}
    locked = {table.name: table.rows for table in entry.tables}
    changed = {one.path for one in differences if one.kind == "changed"}
    recounted = [
        f"{name} from {_rows(locked[name])} to {_rows(table.rows)}"
        for name, table in held.items()
        if name in locked and locked[name] != table.rows and table.file not in changed
    ]
    if recounted:
        comparison.notes.append(
            f"the bytes are the lock file's, but are counted differently here: {first_few(recounted, 8)}"
        )
    if (others := [name for name in locked if name not in held]) and not differences:
        comparison.notes.append(
            f"the same bytes now give other tables than {first_few(others, 3)}, so no count was compared"
        )
    return differences


def _rows(count: int | None) -> str:
    return "no count" if count is None else counted(count, "row")
