"""From a table's files to its record: the count, or why there is none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from datamgr import formats
from datamgr.catalog.tables import Layout, Table
from datamgr.dataset import Dataset
from datamgr.progress import Progress
from datamgr.store.holdings import READER, TableRecord
from datamgr.tables import advice
from datamgr.tables.counting import Count, missing_columns
from datamgr.words import counted

# These say that the bytes are not the data. Any other failure to read is more likely our own reader's.
FATAL = (formats.TruncatedError, formats.UnsafeError, formats.PointerError)


class Wanted(NamedTuple):
    """A table to count."""

    name: str
    file: str  # a path, or a glob
    layout: Layout
    declared: bool = False
    optional: bool = False
    pinned_rows: int | None = None


class Tally:
    """One table's count, as its files come."""

    def __init__(self, table: Wanted, files: int = 1, progress: Progress | None = None) -> None:
        self.table, self._count = table, Count(table.layout, files, progress)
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
        state: Literal["doubt", "unmatched"] | None = None
        rows, blank = None, 0
        try:
            shape = None if error else self._count.shape()
        except formats.NotFoundError as absent:
            shape, error = None, absent
        if shape is None:
            if isinstance(error, formats.NotFoundError):
                if table.optional:
                    return None
                state = "unmatched" if table.declared else None
            others = f" Nor could {counted(self._unread - 1, 'other file')} be read." * (self._unread > 1)
            warnings = [f"its rows could not be counted: {error}{others}"]
        else:
            # A published count settles whatever the file leaves open.
            notes = [] if shape.rows == table.pinned_rows else self._count.notes()
            start = (
                None
                if table.declared or not notes
                else advice.declaration(table.name, table.file, table.layout)
            )
            warnings = [advice.explain(note, shape.rows, start) for note in notes]
            if any(note.doubt for note in notes):
                state = "doubt"
            else:
                rows, blank = shape.rows, shape.blank_rows
            if missing := missing_columns(shape, table.layout):
                warnings.append(f"it lacks the expected columns {', '.join(missing)}.")
        return TableRecord(
            name=table.name,
            file=table.file,
            file_sha256=sha256,
            layout=table.layout,
            rows=rows,
            blank_rows=blank,
            warnings=warnings,
            spans=spans,
            state=state,
            reader=READER,
        )


def layout_of(table: Layout) -> Layout:
    return Layout(**{field: getattr(table, field) for field in Layout.model_fields})


def miscount(dataset: Dataset, table: TableRecord) -> str | None:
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
