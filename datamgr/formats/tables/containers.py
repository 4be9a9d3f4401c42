"""Files that hold several things: whether they are whole, and which tables are in them."""

from contextlib import suppress
from pathlib import Path

from datamgr.catalog import globs
from datamgr.catalog.tables import PLAIN_LAYOUT, Layout
from datamgr.formats.archives.zips import Zip
from datamgr.formats.errors import FormatError, SplitError
from datamgr.formats.known import POINTER, ZIP, by_magic, by_suffix, format_of, is_archive, is_known
from datamgr.formats.readers.json import json_forms
from datamgr.formats.source import Source, refuse_impostor
from datamgr.formats.tables.grouping import find_groups
from datamgr.formats.tables.locating import File
from datamgr.formats.tables.reading import reader_of

_LARGEST_POINTER = 1024


def check_container(file: Path, name: str) -> None:
    """Raise for a cut archive, workbook or Parquet file. Only a compressed tar has to be read through."""
    known = by_suffix(name)
    if not known or known.text:
        return
    with File(file, name) as opened, suppress(SplitError):
        if is_archive(name) or known.magic == ZIP.magic:
            archive = opened.archive()
            if isinstance(archive, Zip):
                _refuse_pointers(archive)
        elif known.role == "rows" and hasattr(known.load(), "check"):
            known.load().check(opened.source(PLAIN_LAYOUT))


def _refuse_pointers(archive: Zip) -> None:
    for path, size in archive.sizes.items():
        if size <= _LARGEST_POINTER and archive.can_read(path):
            with archive.open(path) as stream:
                head = stream.read()
            if by_magic(head) is POINTER:
                refuse_impostor(head, path, f"{path} in {archive.name}")


def discover(file: Path, *, name: str | None = None) -> list[tuple[str, Layout]]:
    """Each table's label and layout. A label is a sheet, a split, a member's path, or "" for the file."""
    with File(file, name) as opened:
        return tables_in(opened)


def tables_in(file: File, *, as_stored: bool = False) -> list[tuple[str, Layout]]:
    """With `as_stored`, no members are joined into one table, and no file is parted into splits."""
    if not is_known(file.name):
        return []
    if not is_archive(file.name):
        return _tables(file.source(PLAIN_LAYOUT), as_stored)
    paths = list(file.archive().sizes)
    groups = [] if as_stored else find_groups(paths)
    groups = [group for group in groups if globs.matches(group.pattern, paths) == group.paths]
    tables = [(group.place, Layout(member=group.pattern)) for group in groups]
    grouped = {path for group in groups for path in group.paths}
    single = [path for path in paths if format_of(path) and path not in grouped]
    file.archive().expect(single)
    for path in single:
        try:
            tables += _tables(file.member(path, Layout(member=path)), as_stored)
        except FormatError:  # counting it will say why
            tables.append((path, Layout(member=path)))
    return tables


def _tables(source: Source, as_stored: bool) -> list[tuple[str, Layout]]:
    member, reader = source.layout.member, reader_of(source)
    prefix = f"{member}/" if member else ""
    if hasattr(reader, "sheet_names"):
        return [(prefix + sheet, Layout(member=member, sheet=sheet)) for sheet in reader.sheet_names(source)]
    if source.format == "json" and not as_stored and (splits := json_forms.find_splits(source)):
        return [(prefix + key, Layout(member=member, rows_at=path)) for key, path in splits.items()]
    return [(member or "", source.layout)]
