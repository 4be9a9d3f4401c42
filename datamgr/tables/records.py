"""Table records: a table's count or why there is none, and the rows of a whole copy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from datamgr import formats
from datamgr.catalog.tables import Layout, Table
from datamgr.dataset import Dataset
from datamgr.formats.known import format_of
from datamgr.formats.rows import Shape
from datamgr.progress import Progress
from datamgr.store.holdings import READER, TableRecord
from datamgr.tables import advice
from datamgr.tables.counting import RowCounter, missing_columns
from datamgr.words import counted
from datamgr.workspace import Workspace

# These say that the bytes are not the data. Any other failure to read is more likely our own reader's.
FATAL = (formats.TruncatedError, formats.UnsafeError, formats.PointerError)
_MAY_BE_BLANK = ("csv", "tsv", "jsonl")  # in the other formats, even a table of no rows has some bytes
_EMPTY = (
    "its file is empty, as after a failed export. Get a complete copy or, if that is right, pin rows = 0."
)


class TableSpec(NamedTuple):
    """A table to count."""

    name: str
    file: str  # a path, or a glob
    layout: Layout
    declared: bool = False
    optional: bool = False
    pinned_rows: int | None = None


class TableCounter:
    """One table's count, as its files come."""

    def __init__(self, table: TableSpec, files: int = 1, progress: Progress | None = None) -> None:
        self.table, self._count = table, RowCounter(table.layout, files, progress)
        self._error: formats.FormatError | None = None
        self._unread = 0

    def add(self, *files: formats.File, trusted: bool) -> None:
        """Files that are aligned come together. Unless `trusted`, raises for one that is cut or unsafe."""
        try:
            self._count.add(*files)
        except formats.FormatError as error:
            if isinstance(error, FATAL) and not trusted:
                raise
            self._error, self._unread = self._error or error, self._unread + 1

    def record(self, sha256: str, spans: int = 0) -> TableRecord | None:
        """None for an optional table that is not there."""
        table, error = self.table, self._error
        record = TableRecord(table.name, table.file, sha256, table.layout, None, spans=spans, reader=READER)
        if error is None:
            try:
                return self._with_count(record, self._count.shape())
            except formats.NotFoundError as absent:
                error = absent
        if isinstance(error, formats.NotFoundError):
            if table.optional:
                return None
            if table.declared:
                record = replace(record, state="unmatched")
        warning = f"its rows could not be counted: {error}"
        if self._unread > 1:
            warning += f" Nor could {counted(self._unread - 1, 'other file')} be read."
        return with_warning(record, warning)

    def _with_count(self, record: TableRecord, shape: Shape) -> TableRecord:
        table = self.table
        form = table.layout.format or format_of(table.layout.member or table.file)
        if form in _MAY_BE_BLANK and not (shape.rows or shape.columns) and table.pinned_rows != 0:
            return replace(record, warnings=[_EMPTY], state="empty")
        # A count that equals the published one leaves no doubt about how to read the file.
        notes = [] if shape.rows == table.pinned_rows else self._count.notes()
        declaration = None
        if notes and not table.declared:
            declaration = advice.declaration(table.name, table.file, table.layout)
        warnings = advice.explain(notes, shape.rows, declaration)
        if missing := missing_columns(shape, table.layout):
            warnings.append(f"it lacks the expected columns {', '.join(missing)}.")
        if any(note.doubt for note in notes):
            return replace(record, warnings=warnings, state="doubt")
        return replace(record, warnings=warnings, rows=shape.rows, blank_rows=shape.blank_rows)


def count_table(file: formats.File, table: TableSpec, sha256: str, trusted: bool) -> TableRecord | None:
    tally = TableCounter(table)
    tally.add(file, trusted=trusted)
    return tally.record(sha256)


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
