"""Files that hold several things: whether they are whole, and which tables are in them."""

from collections import Counter
from pathlib import Path

from datamgr.catalog import globs
from datamgr.catalog.tables import PLAIN_LAYOUT, Layout
from datamgr.formats.archives.zips import Zip
from datamgr.formats.errors import FormatError
from datamgr.formats.known import POINTER, ZIP, by_magic, by_suffix, format_of, is_archive, is_known
from datamgr.formats.locating import File, sources_in
from datamgr.formats.readers import json_forms
from datamgr.formats.reading import reader_of
from datamgr.formats.source import Source, require_format
from datamgr.tables.grouping import find_groups

_LARGEST_POINTER = 1024


def check_file(file: File) -> dict[str, str]:
    """Raise for a cut archive, workbook or Parquet file. Returns why each skipped member is skipped."""
    known = by_suffix(file.name)
    if not known or known.text or globs.is_side_file(file.name):
        return {}
    if is_archive(file.name) or known.magic == ZIP.magic:
        archive = file.archive()
        if isinstance(archive, Zip):
            _refuse_pointers(archive)
        return archive.skipped
    if known.role == "rows" and hasattr(known.load(), "check"):
        known.load().check(file.source(PLAIN_LAYOUT))
    return {}


def _refuse_pointers(archive: Zip) -> None:
    for path, size in archive.sizes.items():
        if size <= _LARGEST_POINTER and archive.members[path].open:
            with archive.open(path) as stream:
                head = stream.read()
            if by_magic(head) is POINTER:
                require_format(head, path, f"{path} in {archive.name}")


def discover(file: Path, *, name: str | None = None) -> list[tuple[str, Layout]]:
    """Each table's label and layout. A label is a sheet, a split, a member's path, or "" for the file."""
    with File(file, name) as opened:
        return tables_in(opened)


def tables_in(file: File) -> list[tuple[str, Layout]]:
    if not is_known(file.name):
        return []
    if not is_archive(file.name) and not _is_misnamed_zip(file):
        return _tables(file.source(PLAIN_LAYOUT))
    paths = list(file.archive().sizes)
    groups = find_groups(paths)
    names = Counter(group.long_name for group in groups)
    tables = [
        (g.long_name if names[g.long_name] == 1 else g.pattern, Layout(member=g.pattern)) for g in groups
    ]
    grouped = {path for group in groups for path in group.paths}
    single = [path for path in paths if format_of(path) and path not in grouped]
    file.archive().expect(single)
    for path in single:
        try:
            tables += _tables(file.member(path, Layout(member=path)))
        except FormatError:  # counting it will say why
            tables.append((path, Layout(member=path)))
    return tables


def splits_in(file: File, layout: Layout) -> list[tuple[str, Layout]]:
    """Where the one JSON object that `layout` leads to holds several."""
    return _splits(sources_in(file, layout)[0])


def _is_misnamed_zip(file: File) -> bool:
    source = file.source(PLAIN_LAYOUT)
    if source.format in ("xlsx", "xls", "parquet"):
        return False
    with source.open_stored() as stream:
        return by_magic(stream.peek()) is ZIP and "[Content_Types].xml" not in file.archive().sizes


def _tables(source: Source) -> list[tuple[str, Layout]]:
    member, reader = source.layout.member, reader_of(source)
    prefix = f"{member}/" if member else ""
    if hasattr(reader, "sheet_names"):
        return [(prefix + sheet, Layout(member=member, sheet=sheet)) for sheet in reader.sheet_names(source)]
    return [(prefix + key, layout) for key, layout in _splits(source)] or [(member or "", source.layout)]


def _splits(source: Source) -> list[tuple[str, Layout]]:
    found = json_forms.find_splits(source) if source.format == "json" else {}
    return [(key, Layout(member=source.layout.member, rows_at=path)) for key, path in found.items()]
