"""A rebuilt copy's row counts beside the lock file's, which an earlier release may have got wrong."""

from datamgr.dataset import Dataset
from datamgr.lockfiles.compare import Comparison, finding
from datamgr.tables.correcting import (
    Change,
    built_from_misread,
    corrections,
    is_earlier_count,
    rows_text,
)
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
    miscounts: list[Finding] = []
    changes: list[Change] = []
    changed = {one.path for one in differences if one.kind == "changed"}
    misread = built_from_misread(workspace, dataset, [t.name for t in held.values() if t.file in changed])
    for name, table in held.items():
        if name in misread:
            differences = [one for one in differences if (one.path, one.kind) != (table.file, "changed")]
            comparison.notes.append(
                f"table {name} is not the lock file's, which an earlier release would have built from "
                "misread rows: lock it again"
            )
        elif name not in locked or locked[name] == table.rows:
            continue
        elif is_earlier_count(workspace, dataset, table, locked[name]):
            changes.append(Change(name, locked[name], [table]))
        else:
            message = (
                f"table {name} has {rows_text(table.rows)}, and the lock file {rows_text(locked[name])}."
            )
            miscounts.append(finding(entry, "rows", message))
    comparison.notes += corrections(changes, "the lock file's release")
    if (others := [name for name in locked if name not in held]) and not differences:
        some = ", ".join(others[:3]) + f" and {len(others) - 3:,} more" * (len(others) > 3)
        comparison.notes.append(f"the same bytes now give other tables than {some}, so no count was compared")
    return differences or miscounts
