"""From a table's name to its record, and from that to its files: one, or all that its glob matches."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from datamgr.catalog.recipe import Recipe
from datamgr.catalog.suggestions import suggest
from datamgr.catalog.tables import Table, find_path
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, UsageError
from datamgr.progress import Progress
from datamgr.store.files import FileRecord, digest_of
from datamgr.store.holdings import TableRecord
from datamgr.tables.records import layout_of
from datamgr.words import first_few
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time, read_every_byte

if TYPE_CHECKING:
    from datamgr.formats import Location

_ENDINGS = re.compile(r"\.[^.]+(\.gz)?$", re.IGNORECASE)


def table_files(workspace: Workspace, dataset: Dataset, table: TableRecord) -> list[FileRecord]:
    """In order of path. None at all, if the recorded files are not those that it was counted from."""
    files = workspace.store.files
    if table.spans:
        return files_among({file.path: file for file in files.of(dataset.ref)}, table)
    file = files.get(dataset.ref, table.file)
    return files_among({file.path: file} if file else {}, table)


def files_among(records: Mapping[str, FileRecord], table: TableRecord) -> list[FileRecord]:
    files = [records[path] for path in table.paths_among(records)]
    if not table.spans:
        return [file for file in files if file.sha256 == table.file_sha256]
    files = [file for file in files if file.role == "data"]
    return files if digest_of(files) == table.file_sha256 else []


def find_table(workspace: Workspace, dataset: Dataset, name: str | None, new: Sequence[str]) -> TableRecord:
    """By its name, the last part of that, or its file. `new` names the tables that are yet to be built."""
    tables = dataset.in_recipe_order(workspace.store.tables.all(dataset.ref))
    names = list(dict.fromkeys([*(table.name for table in tables), *new]))
    if name is None:
        if len(tables) == 1:
            return tables[0]
        raise UsageError(f"{dataset.name} has {len(names):,} tables, so name one: {first_few(names, 20)}.")
    if exact := next((table for table in tables if table.name == name), None):
        return exact
    files = find_path(name, [table.file for table in tables])
    found = [t for t in tables if name.lower() in (t.name.lower(), t.name.lower().rpartition("/")[2])]
    if len(found := found or [table for table in tables if table.file in files]) == 1:
        return found[0]
    if not found and (inside := _table_within(workspace, dataset, tables, name)):
        return inside
    if name in [table.name for table in dataset.recipe.all_tables]:
        raise CheckFailedError(
            f"{dataset.name}: the table {name} is not held. Run `datamgr fetch {dataset.unambiguous_name}`."
        )
    raise UsageError(f"{dataset.name} has no table called {name!r}.{suggest(name, names)}")


def _table_within(
    workspace: Workspace, dataset: Dataset, tables: Sequence[TableRecord], name: str
) -> TableRecord | None:
    """The table of the archive member of that name, or one file of a table that was found in several."""

    def is_named(path: str) -> bool:
        base = path.rpartition("/")[2]
        return name.lower() in (path.lower(), base.lower(), _ENDINGS.sub("", base).lower())

    found = [table for table in tables if table.layout.member and is_named(table.layout.member)]
    source = dataset.source(dataset.holding.source if dataset.holding else None)
    is_declared = bool(dataset.recipe.tables_at(source))
    for table in tables:
        if table.spans and not is_declared:
            alone = replace(table, name=name, rows=None, spans=0, state=None)
            files = [file for file in table_files(workspace, dataset, table) if is_named(file.path)]
            found += [replace(alone, file=file.path, file_sha256=file.sha256) for file in files]
    return found[0] if len(found) == 1 else None


def _declared(recipe: Recipe, dataset: Dataset) -> list[Table]:
    held_from = dataset.holding and dataset.holding.source
    return recipe.tables_at(next((one for one in recipe.sources if one.id == held_from), recipe.official))


def declared_types(dataset: Dataset, table: TableRecord) -> dict[str, str]:
    declared = (*_declared(dataset.recipe, dataset), *dataset.recipe.all_tables)
    return next((one.types for one in declared if one.name == table.name), {})


def is_redeclared(dataset: Dataset, table: TableRecord) -> bool:
    """Whether the user has changed how the table is read, and no fetch has taken that up."""
    if dataset.shipped or not dataset.holding:
        return False
    before, now = (
        [(one.file, layout_of(one)) for one in _declared(recipe, dataset) if one.name == table.name]
        for recipe in (dataset.holding.recipe, dataset.recipe)
    )
    return before != now and now != [(table.file, table.layout)]


def place_of(dataset: Dataset, files: Sequence[FileRecord]) -> "Location":
    """What the readers take."""
    from datamgr.formats import File

    return [File(dataset.locate(file), file.path) for file in files]


def path_of(dataset: Dataset, files: Sequence[FileRecord]) -> Path:
    """The one file, or the nearest folder that holds them all."""
    return Path(os.path.commonpath([dataset.locate(file) for file in files]))


def require_files(workspace: Workspace, dataset: Dataset, table: TableRecord) -> list[FileRecord]:
    if not (files := table_files(workspace, dataset, table)):
        raise CheckFailedError(
            f"{dataset.name}: its last fetch did not finish. Run `datamgr fetch {dataset.unambiguous_name}`."
        )
    return files


def require_unchanged(dataset: Dataset, files: list[FileRecord]) -> None:
    """Only a file whose size or time differs is hashed."""
    if suspect := compare_size_and_time(dataset, files).damaged:
        require_intact(dataset, [file for file in files if file.path in suspect])


def require_intact(dataset: Dataset, files: list[FileRecord]) -> None:
    if damaged := read_every_byte(dataset, files, Progress(), jobs=1).damaged:
        finding = next(iter(damaged.values()))
        raise CheckFailedError(
            f"{finding.sentence} Run `datamgr verify {dataset.unambiguous_name}` to see what to do."
        )


def watch_for_edits(dataset: Dataset, files: Sequence[FileRecord]) -> Callable[[], None]:
    """Gives a check that no file has been written since. A hash says nothing of what is read after it."""

    def stamp(file: FileRecord) -> object:
        with suppress(OSError):
            status = os.stat(dataset.locate(file))
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    def require_unedited() -> None:
        if before != list(map(stamp, files)):
            raise CheckFailedError(
                f"{dataset.name}: a file has changed while it was read, so its rows cannot be trusted. "
                f"Run `datamgr verify {dataset.unambiguous_name}` to see what to do."
            )

    before = list(map(stamp, files))
    return require_unedited
