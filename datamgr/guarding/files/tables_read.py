"""Which of a dataset's tables a run has read, for its data statement."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping

from datamgr.dataset import Dataset
from datamgr.store.files import FileRecord
from datamgr.store.holdings import TableRecord

MOST_TABLES = 1000  # above this, each file is an example and no table, and following them would slow training


class TablesRead:
    def __init__(self, tables: Iterable[TableRecord], places: Mapping[str, FileRecord]) -> None:
        """`places` are the dataset's files, by where they lie."""
        self.handed_over: set[str] = set()
        self._read: set[str] = set()
        self._by_file: dict[str, list[TableRecord]] = defaultdict(list)
        self._by_kind: dict[tuple[str, str], set[str]] = defaultdict(set)
        paths = {file.path for file in places.values()}
        for table in tables:
            for path in table.paths_among(paths):
                self._by_file[path].append(table)
        for place, file in places.items():
            self._by_kind[_kind(place)].update(table.name for table in self._by_file.get(file.path, ()))

    def in_file(self, file: FileRecord) -> list[TableRecord]:
        """One file may hold several splits. Unless the program asked for one by name, all count."""
        tables = self._by_file.get(file.path, [])
        return [table for table in tables if table.name in self.handed_over] or tables

    def add(self, tables: Iterable[TableRecord]) -> list[TableRecord]:
        """Gives those that are new."""
        new = [table for table in tables if table.name not in self._read]
        self._read.update(table.name for table in new)
        return new

    def has_unread_beside(self, place: str) -> bool:
        return not self._read.issuperset(self._by_kind.get(_kind(place), ()))


def for_the_log(dataset: Dataset, table: TableRecord) -> dict[str, object]:
    """All that a statement needs, since the dataset may be gone by the time the paper is written."""
    # A name that no recipe gave is a file's, which could be a patient's.
    is_named = not dataset.names_are_sensitive or any(table.name == t.name for t in dataset.recipe.all_tables)
    return {
        "name": table.name if is_named else None,
        "rows": table.rows,
        "sha256": table.file_sha256,
        "builder": table.build and f"{table.build.builder} builder, version {table.build.version}",
    }


def _kind(place: str) -> tuple[str, str]:
    """A folder and an ending: the program stops reporting files a kind at a time."""
    folder, name = os.path.split(place)
    return folder, name.rpartition(".")[2]
