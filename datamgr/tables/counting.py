"""Counting a table's rows, a file at a time, and gathering what is in doubt about them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from datamgr.catalog.tables import Layout
from datamgr.formats import FormatError, NotFoundError, PointerError, TruncatedError, UnsafeError, limits
from datamgr.formats.errors import AbsentError, past_limit
from datamgr.formats.known import format_of
from datamgr.formats.locating import File, Location, aligned_sources, files_at, sources_in
from datamgr.formats.readers import line_rows
from datamgr.formats.reading import (
    apply_where,
    normalize_rows,
    reader_of,
    source_records,
    unmatched_where_values,
    where_values,
)
from datamgr.formats.rows import Row, Shape, fold
from datamgr.formats.source import Note, Source
from datamgr.progress import Progress
from datamgr.store.holdings import READER, TableRecord
from datamgr.tables import advice
from datamgr.tables.records import with_warning
from datamgr.words import counted, first_few

_PARTITION = re.compile(r"(^|/)\w+=[^/]+/")  # as Spark and pyarrow name folders
# These say that the bytes are not the data. Any other failure to read is more likely our own reader's.
FATAL = (TruncatedError, UnsafeError, PointerError)
_MAY_BE_BLANK = ("csv", "tsv", "jsonl")  # in the other formats, even a table of no rows has some bytes
_EMPTY = (
    "its file is empty, as after a failed export. Get a complete copy or, if that is right, pin rows = 0."
)


def measure(
    file: Location, layout: Layout, *, name: str | None = None, progress: Progress | None = None
) -> Shape:
    """Count what `read_rows` gives. `progress` is only asked whether to stop."""
    files = files_at(file, name)
    count = RowCounter(layout, len(files), progress, with_columns=True)
    with files[0]:
        count.add(*files)
    return count.shape()


def missing_columns(shape: Shape, layout: Layout) -> list[str]:
    found = set(map(fold, shape.columns))
    return [column for column in layout.columns if fold(column) not in found]


class RowCounter:
    """Counts one table, as its files are added."""

    def __init__(
        self, layout: Layout, files: int = 1, progress: Progress | None = None, *, with_columns: bool = False
    ) -> None:
        """`files` is how many the table has."""
        self._layout, self._files, self._progress = layout, files, progress or Progress()
        self._with_columns = with_columns
        self._rows = self._blank = self._unfiltered = self._sources = self._without_rows = 0
        self._columns: Row = {}
        self._headers: set[frozenset[str]] = set()
        self._absent: AbsentError | None = None
        self._where_values: set[tuple[str, str]] = set()
        self._is_partitioned = False
        self._notes: Counter[Note] = Counter()

    def add(self, *files: File) -> None:
        """Files that are aligned must come together. One that comes alone is left open."""
        if self._layout.aligned:
            with aligned_sources(files, self._layout) as sources:
                self._sources += 1
                self._count_rows(normalize_rows(line_rows.read_aligned(sources), self._layout), files[0].name)
        elif len(files) == 1:
            self._add_file(files[0])
        else:
            for file in files:
                with file:
                    self._add_file(file)

    def _add_file(self, file: File) -> None:
        try:
            sources = sources_in(file, self._layout, self._files, in_any_order=True)
        except AbsentError as error:
            sources = []
            self._sources, self._without_rows, self._absent = self._sources + 1, self._without_rows + 1, error
        for source in sources:
            self._progress.raise_if_cancelled()
            source.notes = []
            self._sources += 1
            if self._sources == 1 and not self._layout.path_column:
                self._is_partitioned = bool(_PARTITION.search(source.path))
            try:
                self._add_source(source)
            except AbsentError as error:
                self._without_rows, self._absent = self._without_rows + 1, self._absent or error
            for note in source.notes:
                self._notes[note] += 1

    def shape(self) -> Shape:
        """Raises a NotFoundError where something that the layout names matched nothing."""
        if self._absent and self._without_rows == self._sources:
            raise self._absent
        found = set(map(fold, self._columns))
        if unknown := [column for column in self._layout.where if fold(column) not in found]:
            raise NotFoundError(f"it has no column named {unknown[0]}. Mend `where` in the recipe's table.")
        if self._layout.where and not self._rows:
            raise NotFoundError(
                f"none of its {self._unfiltered:,} rows has the values that `where` names. Mend that in the "
                "recipe's table: letter case counts."
            )
        return Shape(self._rows, self._blank, list(self._columns))

    def notes(self) -> list[Note]:
        """Notes with one text are merged into the one with most choices, which says in how many files."""
        merged: dict[str, Note] = {}
        files: Counter[str] = Counter()
        for note, count in sorted(self._notes.items(), key=lambda n: (-len(n[0].choices), -n[1], n[0])):
            cause = note.text.partition(": ")[0]  # what follows is one file's example
            merged.setdefault(cause, note)
            files[cause] += count
        among = f"of its {self._sources:,} files"
        notes = [
            note._replace(text=f"in {files[cause]:,} {among}, {note.text}") if self._sources > 1 else note
            for cause, note in merged.items()
        ]
        if self._without_rows:
            key = next((key for key in ("row_element", "rows_at") if getattr(self._layout, key)), "member")
            text = f"{self._without_rows:,} {among} gave no rows, having nothing that `{key}` names"
            notes.append(Note(text))
        if len(self._headers) > 1:
            notes.append(Note("its files do not all have the same columns"))
        if unmet := unmatched_where_values(self._layout, self._where_values):
            notes.append(Note(f"`where` names {first_few(unmet, 5)}, which no row that it keeps has"))
        if self._is_partitioned:
            text = "its folders are named KEY=VALUE, and those values are not added to its rows"
            notes.append(Note(text, (('path_column = "path"', "to give each row its file's path"),)))
        return notes

    def _add_source(self, source: Source) -> None:
        reader, layout = reader_of(source), self._layout
        declared: list[str] = []
        if layout.where:
            self._count_rows(source_records(source, declared), source.name)
        elif hasattr(reader, "measure"):
            rows, blank, declared = reader.measure(source, self._progress)
            self._rows, self._blank = self._rows + rows, self._blank + blank
        elif hasattr(reader, "filled_rows") and not (self._with_columns or layout.columns):
            for is_filled in reader.filled_rows(source):
                self._progress.raise_if_cancelled()
                self._rows += is_filled
                self._blank += not is_filled
        else:
            seen, self._columns = self._columns, {}
            try:
                self._count_rows(source_records(source, declared), source.name)
            finally:
                self._columns = seen if declared else seen | self._columns
        if declared:
            added = [layout.path_column] if layout.path_column else []
            self._columns.update(dict.fromkeys(declared + added))
            if len(self._headers) < 2:
                self._headers.add(frozenset(declared))

    def _count_rows(self, rows: Iterator[Row | None], name: str) -> None:
        for row in apply_where(self._noting_columns(rows, name), self._layout):
            if row is None:
                self._blank += 1
            else:
                self._rows += 1
                if self._layout.where:
                    self._where_values |= where_values(row, self._layout)

    def _noting_columns(self, rows: Iterator[Row | None], name: str) -> Iterator[Row | None]:
        seen, stop_if_cancelled = self._columns, self._progress.raise_if_cancelled
        for row in rows:
            stop_if_cancelled()
            if row is not None:
                self._unfiltered += 1
                if not row.keys() <= seen.keys():
                    seen.update(dict.fromkeys(row))
                    if len(seen) > limits.MOST_COLUMNS:
                        raise past_limit(name, f"it has over {limits.MOST_COLUMNS:,} columns")
            yield row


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
        self._error: FormatError | None = None
        self._unread = 0

    def add(self, *files: File, trusted: bool) -> None:
        """Files that are aligned come together. Unless `trusted`, raises for one that is cut or unsafe."""
        try:
            self._count.add(*files)
        except FormatError as error:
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
            except NotFoundError as absent:
                error = absent
        if isinstance(error, NotFoundError):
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


def count_table(file: File, table: TableSpec, sha256: str, trusted: bool) -> TableRecord | None:
    tally = TableCounter(table)
    tally.add(file, trusted=trusted)
    return tally.record(sha256)
