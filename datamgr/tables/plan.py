"""Which tables each file has a part in: those that the recipe declares, or else those that are found."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from datamgr import formats
from datamgr.catalog import globs
from datamgr.catalog.origins import SourceSpec
from datamgr.catalog.tables import PLAIN_LAYOUT, Layout, Table, find_path, spans
from datamgr.dataset import Dataset
from datamgr.formats.known import TAR, by_suffix, format_of, is_archive, is_known, unpacked_name
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.holdings import TableRecord
from datamgr.tables import advice
from datamgr.tables.discovery import check_file, tables_in
from datamgr.tables.files import digest_of
from datamgr.tables.grouping import find_groups
from datamgr.tables.records import FATAL, TableCounter, TableSpec, count_table, layout_of

_ENDING = re.compile(r"\.[^./]+$")


class MultiFileTable:
    """A table of several files. Each is counted as it is checked, so that none is read twice."""

    def __init__(self, table: TableSpec, paths: list[str], expected: int | None = None) -> None:
        self.table, self.paths, self.expected = table, paths, max(expected or 0, len(paths))
        self._counter = TableCounter(table, len(paths))
        self._counted: dict[str, str] = {}  # SHA-256 by path

    def add(self, file: formats.File, sha256: str, trusted: bool) -> None:
        if not self.table.layout.aligned:
            is_first = file.name not in self._counted
            self._counted[file.name] = ""  # if it fails or comes twice, the table is counted afresh
            self._counter.add(file, trusted=trusted)
            self._counted[file.name] = sha256 if is_first else ""

    def record(self, dataset: Dataset, files: Sequence[FileRecord], progress: Progress) -> TableRecord | None:
        """`files` are those of it that are held."""
        held = {file.path: file.sha256 for file in files}
        if len(held) != len(self.paths) or not self._counted.items() <= held.items():
            self._counter, self._counted = TableCounter(self.table, len(files)), {}
        rest = [formats.File(dataset.locate(f), f.path) for f in files if f.path not in self._counted]
        for together in [rest] if self.table.layout.aligned else ([file] for file in rest):
            progress.raise_if_cancelled()
            with together[0]:
                self._counter.add(*together, trusted=True)
        self._counted = held
        return self._counter.record(digest_of(files), len(files))


class TablePlan:
    def __init__(
        self, dataset: Dataset, source: SourceSpec, paths: Sequence[str], held: Collection[TableRecord] = ()
    ) -> None:
        """`paths` are all of the data files on offer, so that a part names its tables as the whole does.

        A file that has tables among those `held` keeps them, under the same names.
        """
        self.warnings: list[str] = []
        self.unmatched: list[Table] = []
        self.spanning: list[MultiFileTable] = []
        self.measured: dict[str, str] = {}  # SHA-256 by path
        self.counted: set[str] = set()  # the names of the tables that `measure` gave
        self.tableless: list[str] = []  # paths that give no table
        self._pinned = {pin.name: pin.rows for pin in dataset.pins.tables}
        self._single: defaultdict[str, list[TableSpec]] = defaultdict(list)
        self._stems: Counter[str] = Counter()
        own = [table for table in held if not table.spans]
        self._named_by_stem = {t.file for t in own if not f"{t.name}/".startswith(f"{t.file}/")}
        self.is_declared = bool(declared := dataset.recipe.tables_at(source))
        for table in declared:
            self._declare(table, list(paths))
        if not declared:
            self._group(list(paths), {table.file for table in own})
        self._spanning_by_path: defaultdict[str, list[MultiFileTable]] = defaultdict(list)
        for spanning in self.spanning:
            for path in spanning.paths:
                self._spanning_by_path[path].append(spanning)

    def _declare(self, table: Table, paths: list[str]) -> None:
        found = find_path(table.file, paths)
        pinned = self._pinned.get(table.name)
        wanted = TableSpec(table.name, table.file, layout_of(table), True, table.optional, pinned)
        if not found:
            if not table.optional:
                self.unmatched.append(table)
        elif spans(table.file, found):
            self.spanning.append(MultiFileTable(wanted, found))
        else:
            path = min(found, key=len)
            self._single[path].append(wanted._replace(file=path))
            if len(found) > 1:
                self.warnings.append(
                    f"table {table.name}: {len(found)} files match; took {path}. "
                    f'To take them all, set file = "**/{globs.escape(table.file)}".'
                )

    def _group(self, paths: list[str], apart: Collection[str]) -> None:
        groups = find_groups(paths, apart)
        self._stems.update(_stem(path) for path in paths if is_known(path))
        self._stems.update(group.name for group in groups)
        long_names = Counter(group.long_name for group in groups)
        for group in groups:
            name = group.name
            if self._stems[name] > 1:
                is_free = long_names[group.long_name] == 1 and group.long_name != name
                name = group.long_name if is_free else group.pattern
            self.spanning.append(
                MultiFileTable(self._found(name, group.pattern, PLAIN_LAYOUT), group.paths, group.expected)
            )

    def has_own_tables(self, path: str) -> bool:
        if self.is_declared:
            return path in self._single
        return path not in self._spanning_by_path and is_known(path)

    def measure(
        self, path: str, place: Path | str, sha256: str, *, trusted: bool = False, alone: bool = False
    ) -> list[TableRecord]:
        """The tables that lie in this file only. With `alone`, it is not counted towards any other.

        Raises a FormatError where the file is cut short or unsafe, unless a hash has made it `trusted`.
        """
        with formats.File(place, path) as file:
            fault = self._check(file, trusted)
            if not alone:
                for spanning in self._spanning_by_path.get(path, ()):
                    spanning.add(file, sha256, trusted)
            tables = self._single.get(path, [])
            if not self.is_declared and self.has_own_tables(path):
                tables = [] if fault and is_archive(path) else self._discover(file, trusted)
            elif not self.is_declared and path not in self._spanning_by_path:
                self.tableless.append(path)
            if fault and not tables and path not in self._spanning_by_path:
                self.warnings.append(f"{path} is held as it is, and gives no table: {fault}")
            records = [count_table(file, table, sha256, trusted) for table in tables]
        self.measured[path] = sha256
        self.counted.update(table.name for table in tables)
        return [record for record in records if record]

    def _check(self, file: formats.File, trusted: bool) -> formats.FormatError | None:
        try:
            if skipped := check_file(file):
                self.warnings.append(advice.skipped_members(file.name, skipped))
        except formats.FormatError as error:
            if not trusted and not isinstance(error, formats.SplitError):
                raise
            return error
        return None

    def _discover(self, file: formats.File, trusted: bool) -> list[TableSpec]:
        path = file.name
        try:
            found = tables_in(file)
        except formats.FormatError as error:
            if isinstance(error, FATAL) and not trusted:
                raise
            found = [("", PLAIN_LAYOUT)]
        if file.is_open_archive and format_of(path) not in ("xlsx", "xls"):
            members = list(file.archive().sizes)
            self.warnings += advice.without_tables((m for m in members if not format_of(m)), path)
            if not members:
                self.warnings.append(f"no table comes from {path}, which has no member that can be read.")
        stem = _stem(path)
        if self._stems[stem] > 1 and path not in self._named_by_stem:
            stem = path
        by_member = len(found) > 1 or by_suffix(unpacked_name(path)) is TAR
        return [
            self._found(f"{stem}/{label}" if label and by_member else stem, path, layout)
            for label, layout in found
        ]

    def _found(self, name: str, file: str, layout: Layout) -> TableSpec:
        return TableSpec(name, file, layout, pinned_rows=self._pinned.get(name))


def _stem(path: str) -> str:
    return _ENDING.sub("", unpacked_name(path.rpartition("/")[2]))
