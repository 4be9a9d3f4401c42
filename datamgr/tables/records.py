"""Table records: how their counts compare with the recipe's, and the rows of a whole copy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from datamgr.catalog.tables import Layout, Table
from datamgr.dataset import Dataset
from datamgr.store.holdings import TableRecord
from datamgr.workspace import Workspace


def layout_of(table: Layout) -> Layout:
    return Layout(**{field: getattr(table, field) for field in Layout.model_fields})


def miscount(dataset: Dataset, table: TableRecord) -> str | None:
    """How its count differs from the pinned one, if it does."""
    pin = dataset.pins.table(table.name)
    if pin and table.rows is not None and table.rows != pin.rows:
        return f"it has {table.rows:,} rows, where {pin.rows:,} were expected ({pin.evidence})."
    if pin and table.state == "doubt":
        return f"it does not read as the {pin.rows:,} rows that were expected ({pin.evidence})."
    return None


def table_extent(declared: Sequence[Table], held: Sequence[TableRecord]) -> str | None:
    """Where a source offered fewer tables than the recipe names, as a half-written checksum list does."""
    needed = {table.name for table in declared if not table.optional}
    there = needed & {table.name for table in held}
    return None if there == needed else f"{len(there):,} of {len(needed):,} tables"


def with_warning(table: TableRecord, warning: str | None) -> TableRecord:
    return replace(table, warnings=[*table.warnings, warning]) if warning else table


MOST_COMPARED = 1_000  # files; reading the tables of more would slow `list`


def distinct_rows(workspace: Workspace, dataset: Dataset) -> int | None:
    holding, repeats, store = dataset.holding, dataset.pins.repeats, workspace.store
    if holding is None or holding.rows is None:
        return None
    if dataset.recipe.journal or (holding.files == 1 and not repeats):
        return holding.rows
    if holding.files <= MOST_COMPARED:
        tables = store.tables.all(dataset.ref)
    else:
        named = (store.tables.get(dataset.ref, name) for name in {*repeats, *repeats.values()})
        tables = [table for table in named if table]
    first: dict[object, str] = {}
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for table in sorted(tables, key=lambda table: table.name not in repeats):
        if table.rows and not table.build:
            identities = _identities(table)
            same = next((first[identity] for identity in identities if identity in first), table.name)
            group = repeats.get(table.name) or (table.name if table.name in repeats.values() else same)
            groups[group].append(table.rows)
            first |= {identity: group for identity in identities if identity not in first}
    return holding.rows - sum(sum(rows) - max(rows) for rows in groups.values())


def _identities(table: TableRecord) -> list[object]:
    """The same bytes read the same way, or one name and one count in two formats, as x.csv and x.parquet."""
    how = table.layout.model_dump_json(exclude={"format"}, exclude_defaults=True)
    stem = PurePosixPath(table.file.removesuffix(".gz")).with_suffix("")
    return [(table.file_sha256, how, table.rows), (stem, how, table.rows)]
