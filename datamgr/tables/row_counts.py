"""How many rows a copy has once tables that repeat one another are counted once."""

from collections import defaultdict
from pathlib import PurePosixPath

from datamgr.dataset import Dataset
from datamgr.store.holdings import TableRecord
from datamgr.workspace import Workspace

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
