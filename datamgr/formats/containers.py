"""Files that hold several things: whether they are whole and safe, and which tables are in them."""

from pathlib import Path

from datamgr.catalog.tables import PLAIN_LAYOUT, Layout
from datamgr.formats import arrival
from datamgr.formats.names import format_of, is_known, suffix
from datamgr.formats.source import Source, locate, open_zip, refuse_impostor

_LARGEST_POINTER = 1024


def check_container(file: Path, name: str) -> None:
    """Raise for a cut or unsafe zip, workbook or Parquet file. Only directories and tiny members are read."""
    if suffix(name) == ".parquet":
        from datamgr.formats.parquet_rows import open_parquet

        with locate(file, Layout(), name) as source, open_parquet(source):
            return
    if suffix(name) not in (".zip", ".xlsx", ".xlsm"):
        return
    with open_zip(file, name) as archive:
        for path, member in archive.members.items():
            if member.file_size <= _LARGEST_POINTER and archive.can_read(path):
                with archive.open(path) as stream:
                    head = stream.read()
                if arrival.describe(head, path) == arrival.POINTER:
                    refuse_impostor(head, path, f"{path} in {name}")


def discover(file: Path, *, name: str | None = None) -> list[tuple[str, Layout]]:
    """Each table's label and layout. A label is a sheet's name, a member's path, or "" for the file."""
    name = name or file.name
    if not is_known(name):
        return []
    if suffix(name) != ".zip":
        with locate(file, PLAIN_LAYOUT, name) as source:
            return _tables(source)
    with open_zip(file, name) as archive:
        whole = Source(file, name, Layout(), "", archive=archive)
        paths = [path for path in archive.members if is_known(path) and format_of(path)]
        return [table for path in paths for table in _tables(whole.at(path))]


def _tables(source: Source) -> list[tuple[str, Layout]]:
    if source.format != "xlsx":
        return [(source.member, Layout(member=source.member)) if source.member else ("", PLAIN_LAYOUT)]
    from datamgr.formats.xlsx_rows import sheet_names

    prefix = f"{source.member}/" if source.member else ""
    return [(prefix + sheet, Layout(member=source.member, sheet=sheet)) for sheet in sheet_names(source)]
