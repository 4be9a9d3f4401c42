"""Read a held dataset for its index: its tables by their rows, and every other file as text."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, cast

from datamgr import formats
from datamgr.catalog.paperwork import is_paperwork
from datamgr.catalog.tables import PLAIN_LAYOUT, Layout, find_path
from datamgr.formats import FormatError, read_rows
from datamgr.formats.known import format_of
from datamgr.leaks.decode.pieces import Hashed, Members, Text
from datamgr.leaks.git import BlobReader
from datamgr.leaks.index.build import Content, Rows
from datamgr.leaks.index.bulk import read_in_bulk
from datamgr.leaks.index.columns import SAMPLE_ROWS, Columns, cell_text, work_out
from datamgr.leaks.index.extract import Grid, Row
from datamgr.leaks.index.fingerprints import MOST_ROWS_WITHOUT_FIELDS, SMALLEST_FILE
from datamgr.leaks.inputs import File, read_input

_CHINESE = re.compile("[\u3040-\u9fff]")
_SENTENCE_LINE = re.compile(r"^.{10,200}[.?。？][ \t]*$", re.MULTILINE)
_MOST_REMEMBERED = 1_000_000
_TABULAR = ("csv", "tsv", "jsonl", "parquet", "arrow")  # the others may be documents, or have several tables


class HeldFile(NamedTuple):
    file: Path
    bytes: int
    sha256: str
    has_text: bool = True  # False where only the whole file is looked for


class HeldTable(NamedTuple):
    held: HeldFile
    layout: Layout
    id_columns: Sequence[str] = ()
    text_columns: Sequence[str] = ()
    spanned: Mapping[str, HeldFile] | None = None  # all of its files by path, where it has several
    rows: int = 0
    too_long: bool = False  # to keep each cell with its ids
    only_ids: bool = False  # to keep anything else

    @property
    def parts(self) -> Mapping[str, HeldFile]:
        return self.spanned or {self.held.file.name: self.held}


def read_content(
    name: str,
    size: int,
    files: Sequence[HeldFile],
    tables: Sequence[HeldTable],
    on_read: Callable[[int], None],
) -> Content:
    """The index's first tables are `tables`, in order. `on_read` counts rows and pieces of text."""
    content = Content(name, [], size)
    content.sha256s += [held.sha256 for held in files if held.bytes >= SMALLEST_FILE]
    layouts: dict[HeldFile, list[Layout]] = defaultdict(list)  # of the tables that were read to their end
    damaged: set[HeldFile] = set()

    def rows_of(table: HeldTable) -> Iterator[Row | Grid]:
        parts, layout = table.parts, table.layout
        # These pass over some of a file's text, which is then indexed with the other text.
        has_all = not (layout.where or layout.rows_at or layout.aligned)
        try:
            place = [formats.File(held.file, path) for path, held in parts.items()]
            for row in read_in_bulk(place, layout):
                on_read(len(row.records) if isinstance(row, Grid) else 1)
                if isinstance(row, dict) and layout.format == "files" and row.get("text") is None:
                    has_all = False
                yield row
        except FormatError:
            damaged.update(parts.values())
            return
        if has_all:
            for held in parts.values():
                layouts[held].append(layout)

    def other_text() -> Iterator[Row]:
        unwanted = {held for t in tables if t.only_ids for held in t.parts.values()}
        for held in files:
            if held in unwanted and held not in damaged:
                continue
            members = [layout.member for layout in layouts.get(held, ()) if layout.member]
            if held in damaged or (held.has_text and (members or held not in layouts)):
                for row in _text_rows(held, [] if held in damaged else members, content):
                    on_read(1)
                    yield row

    named = (_with_columns(table, rows_of(table)) for table in chain(tables, _unlisted(files, tables)))
    content.tables = chain(named, [Rows(other_text())])
    return content


def _unlisted(files: Sequence[HeldFile], tables: Sequence[HeldTable]) -> Iterator[HeldTable]:
    """Tables that are on no record as such: the recipe names others, or the file is new."""
    listed = {held for table in tables for held in table.parts.values()}
    for held in files:
        if held.has_text and held.sha256 and held not in listed and format_of(held.file.name) in _TABULAR:
            with suppress(FormatError):
                rows = sum(1 for _ in read_rows(held.file, PLAIN_LAYOUT))
                yield HeldTable(held, PLAIN_LAYOUT, rows=rows, too_long=rows > MOST_ROWS_WITHOUT_FIELDS)


def _with_columns(table: HeldTable, rows: Iterator[Row | Grid]) -> Rows:
    """The recipe's columns as the file spells them, and those that can be worked out."""
    sample = cast(list[Row], list(islice(rows, SAMPLE_ROWS)))
    if not sample:
        return Rows([])
    first = sample[0]
    spellings = {str(column).strip().casefold(): column for column in first}
    ids = [spellings.get(column.casefold(), column) for column in table.id_columns]
    texts = [spellings.get(column.casefold(), column) for column in table.text_columns]
    # If the file has none of those columns, every column is indexed.
    texts = texts if any(column in first for column in texts) else []
    columns = Columns(ids, texts, ids_alone=table.too_long)
    if table.layout.format != "files":
        columns = work_out(sample, columns)
    rows = chain(sample, rows)
    if table.only_ids:
        return Rows(_distinct_ids(rows, columns.ids), Columns(columns.ids, ids_alone=True), table.held.sha256)
    # With no header, the first record has given the columns their names. It goes last, to shift no row.
    lost = {name: name for name, below in first.items() if _is_prose(name) and _is_prose(below, 0.5)}
    return Rows(chain(rows, [lost] if lost and not texts else []), columns, table.held.sha256, table.rows)


def _distinct_ids(rows: Iterator[Row | Grid], columns: Sequence[str]) -> Iterator[Row]:
    def cells(some: Row | Grid) -> Iterable[tuple[str, ...]]:
        if not isinstance(some, Grid):
            return [tuple([cell_text(some.get(column)) for column in columns])]
        named = dict(zip(some.names, zip(*some.records, strict=True), strict=True))
        return zip(*(named.get(column, [""] * len(some.records)) for column in columns), strict=True)

    seen: set[tuple[str, ...]] = set()
    for ids in chain.from_iterable(map(cells, rows if columns else ())):
        if ids not in seen:
            if len(seen) >= _MOST_REMEMBERED:
                seen.clear()
            seen.add(ids)
            yield dict(zip(columns, ids, strict=True))


def _is_prose(cell: object, share: float = 1) -> bool:
    """Ten words or more, or that share of ten. A column's name is seldom so long."""
    return isinstance(cell, str) and len(cell.split()) + len(_CHINESE.findall(cell)) >= 10 * share


def _text_rows(held: HeldFile, table_members: list[str], content: Content) -> Iterator[Row]:
    def decodes(members: Members) -> bool:
        is_table = len(members) == 1 and any(find_path(name, [members[0]]) for name in table_members)
        return not members or not (is_table or is_paperwork(members[-1]))

    for event in read_input(File("", held.file, held.bytes), BlobReader(), decodes=decodes):
        if isinstance(event, Text):
            yield from _records_in(event)
        elif not isinstance(event, Hashed):
            (content.unread if event.may_hide_text else content.textless)[event.reason] += 1
        elif _is_data_member(event):
            content.sha256s.append(event.sha256)


def _is_data_member(file: Hashed) -> bool:
    if not file.members or file.borrowed:
        return False
    return file.size >= SMALLEST_FILE and not is_paperwork(file.members[-1])


def _records_in(event: Text) -> Iterator[Row]:
    text = event.piece.text
    yield {"text": event.piece.lead + text}
    # A list with a question on each line is as many short records.
    lines = text.count("\n")
    if lines >= 20 and len(sentences := _SENTENCE_LINE.findall(text)) >= 0.8 * lines:
        yield from ({"text": sentence} for sentence in sentences)
