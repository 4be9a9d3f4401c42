"""Each table's columns go on record, so that `show` gives them where the data cannot be opened.

That loads pyarrow, which takes as long as a small fetch. So only guarded data has them from the start: a job
with a read-only home could neither record them nor look for itself.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.progress import Progress
from datamgr.tables.files import files_among, place_of
from datamgr.terms.gate import protection
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time

_MOST_TABLES = 100  # each takes about as long again as fetching a small one
_MOST_FILES = 50  # of one table


def record_schemas(
    workspace: Workspace, datasets: Iterable[Dataset], progress: Progress, *, everything: bool = False
) -> None:
    """Of the guarded tables that `show` gives first, or of `everything`, if they have none."""
    for dataset in datasets:
        if workspace.home.read_only or not (everything or protection(workspace, dataset) == "guarded"):
            continue
        if workspace.store.lacks_schemas(dataset.ref):
            with suppress(DatamgrError), workspace.exclusive(dataset, progress):  # its disk may be away
                _record(workspace, dataset, progress, None if everything else _MOST_TABLES)


def _record(workspace: Workspace, dataset: Dataset, progress: Progress, most: int | None) -> None:
    store, ref = workspace.store, dataset.ref
    built = filter(None, (store.tables.get(ref, build.name) for build in dataset.recipe.builds))
    tables = {table.name: table for table in (*store.tables.all(ref, limit=most), *built)}
    wanted = [table for table in tables.values() if table.schema is None and table.rows is not None]
    if not wanted:
        return
    from datamgr.tables.arrow.sampling import sample_schema  # which loads pyarrow

    records, described = {file.path: file for file in store.files.of(ref)}, []
    with progress.task(task := f"Noting the columns of {dataset.name}", len(wanted), unit="items"):
        for table in wanted:
            files = files_among(records, table)[:_MOST_FILES]
            with suppress(OSError, DatamgrError):  # `verify` reports a file that cannot be read
                is_wanted = files and not progress.cancelled.is_set()
                if is_wanted and not compare_size_and_time(dataset, files).damaged:
                    described.append(replace(table, schema=sample_schema(place_of(dataset, files), table)))
            progress.advance(task, 1)
    store.replace_tables(ref, (), described)
