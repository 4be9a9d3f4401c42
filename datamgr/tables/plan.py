"""Which tables each file has a part in, declared or found, and bringing their records into line."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from datamgr import formats
from datamgr.catalog import globs
from datamgr.catalog.origins import SourceSpec
from datamgr.catalog.tables import PLAIN_LAYOUT, Layout, Table, find_path, spans
from datamgr.dataset import Dataset
from datamgr.formats.archives.zips import Zip
from datamgr.formats.known import TAR, by_suffix, format_of, is_archive, is_known, needs_extra, unpacked_name
from datamgr.progress import Progress
from datamgr.store.files import FileRecord, digest_of
from datamgr.store.holdings import TableRecord
from datamgr.tables import advice
from datamgr.tables.counting import FATAL, TableCounter, TableSpec, count_table
from datamgr.tables.discovery import check_file, find_groups, settings_files, tables_in
from datamgr.tables.files import files_among
from datamgr.tables.migrations import recount_tables
from datamgr.tables.records import layout_of, miscount, with_warning
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding

_ENDING = re.compile(r"\.[^./]+$")
_PICKS_SHARDS = re.compile(r"\{|\[(?!0-9\]|-_\])")  # as *-{00000,00002}-of-* and *-0000[0-2]-of-* do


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
        table = self._counter.record(digest_of(files), len(files))
        if table is None or len(files) >= self.expected:
            return table
        text = f"only {len(files):,} of its {self.expected:,} files are held, so it lacks rows."
        if len(self.paths) < self.expected:
            text += ' Get the rest, or name just these in a table, as file = "*-{00000,00002}-*" does.'
        return replace(with_warning(table, text), state=table.state or "part")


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
        self._pinned_files = dataset.pins.files_at(source.id)
        self._single: defaultdict[str, list[TableSpec]] = defaultdict(list)
        self._stems: Counter[str] = Counter()
        self._extra_stems: Counter[str] = Counter()
        self._settings: set[str] = set()  # paths
        own = [table for table in held if not table.spans]
        self._named_by_stem = {t.file for t in own if not f"{t.name}/".startswith(f"{t.file}/")}
        self.is_declared = bool(declared := dataset.recipe.tables_at(source))
        self.layouts = {table.name: layout_of(table) for table in declared}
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
        wanted = TableSpec(table.name, table.file, self.layouts[table.name], True, table.optional, pinned)
        if not found:
            if not table.optional:
                self.unmatched.append(table)
        elif spans(table.file, found):
            groups = [] if _PICKS_SHARDS.search(table.file) else find_groups(found)
            lacking = sum(group.lacking for group in groups)
            self.spanning.append(MultiFileTable(wanted, found, len(found) + lacking))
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
        self._settings = settings_files(paths, groups)
        for path in filter(is_known, paths):
            (self._extra_stems if needs_extra(path) else self._stems)[_stem(path)] += 1
        self._stems.update(group.name for group in groups)
        long_names = Counter(group.long_name for group in groups)
        for group in groups:
            name = group.name
            if self._stems[name] > 1:
                is_free = long_names[group.long_name] == 1 and group.long_name != name
                name = group.long_name if is_free else group.pattern
            table = self._found(name, group.pattern, PLAIN_LAYOUT)
            self.spanning.append(MultiFileTable(table, group.paths, group.expected))

    def has_own_tables(self, path: str) -> bool:
        if self.is_declared:
            return path in self._single
        return path not in self._spanning_by_path and path not in self._settings and is_known(path)

    def measure(
        self, file: formats.File, sha256: str, *, trusted: bool = False, alone: bool = False
    ) -> list[TableRecord]:
        """The tables that lie in this file only. With `alone`, it is not counted towards any other.

        Raises a FormatError where the file is cut short or unsafe, unless a hash has made it `trusted`.
        """
        path = file.name
        with file:
            fault = self._check(file, trusted)
            if not alone:
                for spanning in self._spanning_by_path.get(path, ()):
                    spanning.add(file, sha256, trusted)
            tables = self._single.get(path, [])
            if not self.is_declared and self.has_own_tables(path):
                tables = [] if fault and is_archive(path) else self._discover(file, trusted)
            elif not (self.is_declared or path in self._spanning_by_path or path in self._settings):
                self.tableless.append(path)
            if fault and not tables and path not in self._spanning_by_path:
                self.warnings.append(f"{path} is held as it is, and gives no table: {fault}")
            if path in self._pinned_files and trusted and not os.path.getsize(file.path):
                tables = [table._replace(pinned_rows=table.pinned_rows or 0) for table in tables]
            records = [count_table(file, table, sha256, trusted) for table in tables]
        self.measured[path] = sha256
        self.counted.update(table.name for table in tables)
        return [record for record in records if record]

    def _check(self, file: formats.File, trusted: bool) -> formats.FormatError | None:
        try:
            if skipped := check_file(file):
                self.warnings.append(advice.skipped_members(file.name, skipped))
        except formats.FormatError as error:
            if not trusted and not isinstance(error, formats.NotReadError):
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
            archive = file.archive()
            members = list(archive.sizes)
            self.warnings += advice.without_tables((m for m in members if not format_of(m)), path)
            if isinstance(archive, Zip) and any(member.is_garbled for member in archive.members.values()):
                self.warnings.append(
                    f"{path} does not state the encoding of its members' names, so they may be garbled. "
                    f"Unpack it by `python -m zipfile --metadata-encoding gbk -e {shlex.quote(path)} FOLDER` "
                    "(or cp932, cp949, cp866), and add that folder."
                )
            if not members:
                self.warnings.append(f"no table comes from {path}, which has no member that can be read.")
        stem = _stem(path)
        alike = self._stems[stem] + (self._extra_stems[stem] if needs_extra(path) else 0)
        if alike > 1 and path not in self._named_by_stem:
            stem = path
        by_member = len(found) > 1 or by_suffix(unpacked_name(path)) is TAR
        plain = [label for label, layout in found if not needs_extra(layout.member or path)]
        unlabelled = ["", *plain] if len(plain) == 1 and by_suffix(unpacked_name(path)) is not TAR else [""]
        return [
            self._found(f"{stem}/{label}" if by_member and label not in unlabelled else stem, path, layout)
            for label, layout in found
        ]

    def _found(self, name: str, file: str, layout: Layout) -> TableSpec:
        return TableSpec(name, file, layout, pinned_rows=self._pinned.get(name))


def _stem(path: str) -> str:
    return _ENDING.sub("", unpacked_name(path.rpartition("/")[2]))


def reconcile_tables(
    workspace: Workspace,
    dataset: Dataset,
    plan: TablePlan,
    records: Mapping[str, FileRecord],
    progress: Progress,
    *,
    damaged: Collection[str] = (),
    afresh: bool = False,
    any_count: bool = False,
    is_part: bool = False,
) -> list[Finding | str]:
    """Count and record what is lacking, and drop what no longer holds. Gives the findings and warnings.

    `afresh` where the recipe's tables have changed. With `any_count`, no pinned count is held to.
    """
    store, ref = workspace.store, dataset.ref
    notes: list[Finding | str] = []
    if not afresh:
        notes += recount_tables(workspace, dataset, records, damaged, progress)
    data = {path: file for path, file in records.items() if file.role == "data"}
    earlier = [table for table in store.tables.all(ref) if not table.build]
    # A table whose file was damaged when its recipe changed has kept its earlier layout.
    afresh |= plan.is_declared and any(plan.layouts.get(table.name) != table.layout for table in earlier)

    def still_holds(table: TableRecord) -> bool:
        files = files_among(data, table)
        is_unread = table.rows is None and needs_extra(table.file)  # its library may be there by now
        is_due = (afresh or is_unread) and table.name not in plan.counted
        return bool(files) and (not is_due or any(file.path in damaged for file in files))

    kept = {table.name: table for table in earlier if still_holds(table)}
    for held in kept.values():  # a count may have been pinned since
        is_new = (wrong := miscount(dataset, held)) and wrong not in held.warnings
        if is_new and not any(file.evidence == "repinned" for file in files_among(data, held)):
            notes.append(f"table {held.name}: {wrong}")
    covered = {path for table in kept.values() for path in table.paths_among(data)}
    new: list[TableRecord] = []
    for path, file in data.items():
        is_done = path in covered or path in damaged or plan.measured.get(path) == file.sha256
        if not is_done and plan.has_own_tables(path):
            trusted = not afresh or file.evidence != "first-seen"
            located = formats.File(dataset.locate(file), path)
            found = plan.measure(located, file.sha256, trusted=trusted, alone=True)
            new += [with_warning(table, miscount(dataset, table)) for table in found]
    for spanning in plan.spanning:
        files = [data[path] for path in globs.matches(spanning.table.file, data)]
        is_done = spanning.table.name in kept or (not plan.is_declared and covered.issuperset(spanning.paths))
        if not files or is_done or any(file.path in damaged for file in files):
            continue
        if not (table := spanning.record(dataset, files, progress)):
            continue
        wrong = None if len(files) < spanning.expected else miscount(dataset, table)
        if wrong and not any_count and any(file.evidence == "first-seen" for file in files):
            message = f"table {table.name}: {wrong} No hash is known to confirm its files."
            notes.append(Finding.about(dataset, "rows", message))
        else:
            new.append(with_warning(table, wrong))
    store.replace_tables(ref, [table.name for table in earlier if table.name not in kept], new)
    notes += [*plan.warnings, *advice.without_tables(plan.tableless)]
    return [*notes, *_unmatched(dataset, [] if is_part else plan.unmatched, [*kept.values(), *new])]


def _unmatched(dataset: Dataset, absent: list[Table], tables: list[TableRecord]) -> Iterator[Finding | str]:
    """Names in the recipe that match nothing. The user cannot edit a shipped one, so that only warns."""
    remedy = "Mend `file` in the recipe's table, or set optional = true."
    for table in absent:
        text = f"table {table.name}: the source has no {table.file}."
        yield text if dataset.shipped else Finding.about(dataset, "unmatched", f"{text} {remedy}")
    for held in tables:
        if held.state == "unmatched" and not dataset.shipped:
            message = f"table {held.name}: its recipe names something that is not in its files."
            yield Finding.about(dataset, "unmatched", message)
