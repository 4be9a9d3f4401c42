"""Files that hold several things: whether they are whole and safe, and which tables are in them."""

from pathlib import Path

from datamgr.catalog.tables import PLAIN_LAYOUT, Layout
from datamgr.formats.known import POINTER, ZIP, by_magic, by_suffix, format_of, is_known
from datamgr.formats.reading import reader_of
from datamgr.formats.source import Source, in_zip, locate, open_zip, refuse_impostor

_LARGEST_POINTER = 1024


def check_container(file: Path, name: str) -> None:
    """Raise for a cut or unsafe zip, workbook or Parquet file. Only directories and tiny members are read."""
    known = by_suffix(name)
    if not known or known.text:
        return
    if known.magic != ZIP.magic:
        if known.role == "rows" and hasattr(known.load(), "check"):
            with locate(file, PLAIN_LAYOUT, name) as source:
                known.load().check(source)
        return
    with open_zip(file, name) as archive:
        for path, member in archive.members.items():
            if member.file_size <= _LARGEST_POINTER and archive.can_read(path):
                with archive.open(path) as stream:
                    head = stream.read()
                if by_magic(head) is POINTER:
                    refuse_impostor(head, path, f"{path} in {name}")


def discover(file: Path, *, name: str | None = None) -> list[tuple[str, Layout]]:
    """Each table's label and layout. A label is a sheet's name, a member's path, or "" for the file."""
    name = name or file.name
    if not is_known(name):
        return []
    if by_suffix(name) is not ZIP:
        with locate(file, PLAIN_LAYOUT, name) as source:
            return _tables(source)
    with open_zip(file, name) as archive:
        paths = [path for path in archive.members if is_known(path) and format_of(path)]
        return [table for path in paths for table in _tables(in_zip(archive, path, Layout(member=path)))]


def _tables(source: Source) -> list[tuple[str, Layout]]:
    member, reader = source.layout.member, reader_of(source)
    if not hasattr(reader, "sheet_names"):
        return [(member or "", source.layout)]
    prefix = f"{member}/" if member else ""
    return [(prefix + sheet, Layout(member=member, sheet=sheet)) for sheet in reader.sheet_names(source)]
