"""Finding or making the Arrow copy of a held table. Only here is it chosen between the store and memory."""

import errno
import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.holdings import TableRecord
from datamgr.tables.arrow import copies
from datamgr.tables.arrow.blocks import read_blocks
from datamgr.tables.arrow.columns import Columns
from datamgr.tables.files import place_of
from datamgr.version import VERSION
from datamgr.workspace import Workspace

_UNWRITABLE = (errno.EROFS, errno.EACCES, errno.EPERM)


class ArrowCopies:
    """A copy's path is made of all that it depends on, so a stale one is never found."""

    def __init__(
        self, workspace: Workspace, dataset: Dataset, table: TableRecord, columns: Sequence[str] | None
    ) -> None:
        self._workspace, self._dataset, self._table, self._columns = workspace, dataset, table, columns
        self.label = dataset.name if dataset.names_are_sensitive else f"{dataset.name} {table.name}"
        self._types = _declared_types(dataset, table)
        source = [copies.FORMAT_VERSION, VERSION, table.file_sha256, table.layout.model_dump(), self._types]
        self._version_folder = (
            workspace.home.folder("tables", dataset.ref) / _digest(table.name) / _digest(source)
        )
        self._folder = self._version_folder / (_digest(sorted(columns)) if columns else "whole")

    def find(self) -> copies.ArrowCopy | None:
        return copies.find_copy(self._version_folder / "whole") or copies.find_copy(self._folder)

    def make(self, files: Sequence[FileRecord], require_intact: Callable[[], None]) -> copies.ArrowCopy:
        """The files are hashed while they are read. A failed check comes before any other error."""
        blocks = partial(read_blocks, place_of(self._dataset, files), self._table.layout)
        columns = Columns(self.label, self._types, self._columns)
        with ThreadPoolExecutor(1) as hasher:
            confirm = hasher.submit(require_intact).result
            try:
                return self._in_store(blocks, columns, confirm) or copies.copy_to_memory(blocks, columns)
            finally:
                confirm()

    def _in_store(
        self, blocks: copies.Blocks, columns: Columns, confirm: Callable[[], None]
    ) -> copies.ArrowCopy | None:
        """None where the store cannot be written."""
        workspace, dataset = self._workspace, self._dataset
        try:
            with workspace.exclusive(dataset, Progress()):
                if workspace.store.tables.get(dataset.ref, self._table.name) is None:
                    raise CheckFailedError(f"{self.label} has just been removed.")
                workspace.home.make_folder("tables", dataset.ref)
                _delete_siblings(self._version_folder)
                return self.find() or copies.copy_to_disk(self._folder, blocks, columns, confirm)
        except OSError as error:
            if error.errno in _UNWRITABLE:
                return None
            raise


def _declared_types(dataset: Dataset, table: TableRecord) -> dict[str, str]:
    recipe, held_from = dataset.recipe, dataset.holding and dataset.holding.source
    source = next((source for source in recipe.sources if source.id == held_from), recipe.official)
    declared = (*recipe.tables_at(source), *recipe.all_tables)
    return next((one.types for one in declared if one.name == table.name), {})


def _delete_siblings(folder: Path) -> None:
    for other in folder.parent.glob("*"):
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]
