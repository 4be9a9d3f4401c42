"""The files that a held table is read from: one, or all that its glob matches."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from datamgr.dataset import Dataset
from datamgr.store.files import FileRecord
from datamgr.store.holdings import TableRecord
from datamgr.workspace import Workspace
from datamgr.workspace.listing import listing_digest

if TYPE_CHECKING:
    from datamgr.formats import Place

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


def table_within(
    workspace: Workspace, dataset: Dataset, tables: Sequence[TableRecord], name: str
) -> TableRecord | None:
    """The one table of the member of that name, or else the one file of that name in a table that was found.

    The first release made a table of each such file, and programs may name it.
    """

    def is_named(path: str) -> bool:
        base = path.rpartition("/")[2]
        return name.lower() in (path.lower(), base.lower(), _ENDINGS.sub("", base).lower())

    found = [table for table in tables if table.layout.member and is_named(table.layout.member)]
    source = dataset.source(dataset.holding.source if dataset.holding else None)
    for table in () if dataset.recipe.tables_at(source) else tables:
        if table.spans:
            found += [
                replace(
                    table, name=name, file=file.path, file_sha256=file.sha256, rows=None, spans=0, state=None
                )
                for file in table_files(workspace, dataset, table)
                if is_named(file.path)
            ]
    return found[0] if len(found) == 1 else None


def digest_of(files: Sequence[FileRecord]) -> str:
    return listing_digest((file.path, file.sha256) for file in files)


def place_of(dataset: Dataset, files: Sequence[FileRecord]) -> "Place":
    """What the readers take."""
    from datamgr.formats import File

    return [File(dataset.locate(file), file.path) for file in files]


def path_of(dataset: Dataset, files: Sequence[FileRecord]) -> Path:
    """The one file, or the nearest folder that holds them all."""
    return Path(os.path.commonpath([dataset.locate(file) for file in files]))
