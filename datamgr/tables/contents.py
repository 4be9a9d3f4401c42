"""What a folder holds, apart from how it is stored: a gzip time, a Parquet footer, the order of rows."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from datamgr.formats import File, FormatError
from datamgr.formats.archives.streams import decompress
from datamgr.formats.known import by_suffix, format_of
from datamgr.formats.locating import sources_in
from datamgr.formats.reading import source_records
from datamgr.progress import Progress
from datamgr.store.files import listing_digest
from datamgr.store.folders import is_litter
from datamgr.store.holdings import Piece
from datamgr.tables.discovery import find_groups, tables_in

_ONLY_ROWS = ("csv", "tsv", "jsonl", "parquet", "xlsx")  # a JSON or XML document may say more than its rows
_MOST_PIECES = 100
_as_text = json.JSONEncoder(default=str).encode


def pieces_of(files: Mapping[str, tuple[str, str]], progress: Progress) -> list[Piece]:
    """`files` gives each path's place and SHA-256. The shards of a table are one piece."""
    paths = sorted(path for path in files if not is_litter(path) and path != ".gitignore")
    groups = {one.pattern: one.paths for one in find_groups(paths) if format_of(one.paths[0]) in _ONLY_ROWS}
    grouped = {path for some in groups.values() for path in some}
    groups |= {path: [path] for path in paths if path not in grouped}
    pieces = []
    for name, some in sorted(groups.items()):
        data = sha256 = listing_digest((path, files[path][1]) for path in some)
        rows = None
        with suppress(FormatError):  # then only the same bytes are the same data
            if format_of(some[0]) in _ONLY_ROWS:
                data, rows = _rows([File(files[path][0], path) for path in some], progress)
            elif (packing := by_suffix(name)) and packing.role == "compression":
                with open(files[name][0], "rb") as packed:
                    data = hashlib.file_digest(decompress(packed, packing, name), "sha256").hexdigest()
        pieces.append(Piece(name=name, bytes=sha256, data=data, rows=rows))
    if len(pieces) <= _MOST_PIECES:
        return pieces
    sha256 = listing_digest((one.name, one.bytes) for one in pieces)
    rows = sum(one.rows or 0 for one in pieces) or None
    return [Piece(name="*", bytes=sha256, data=data_digest(pieces), rows=rows)]


def data_digest(pieces: Sequence[Piece]) -> str:
    return listing_digest((piece.name, piece.data) for piece in pieces)


def _rows(files: Sequence[File], progress: Progress) -> tuple[str, int]:
    """The rows' hashes are added up, so that their order does not count and their repeats do."""
    total, count, headers = 0, 0, set[str]()
    for file in files:
        with file:
            for sheet, layout in tables_in(file):
                for source in sources_in(file, layout):
                    columns: list[str] = []
                    for row in source_records(source, columns):
                        progress.raise_if_cancelled()
                        total += int.from_bytes(hashlib.sha256((sheet + _as_text(row)).encode()).digest())
                        count += row is not None
                    headers.update(columns)
    return hashlib.sha256(_as_text([total, sorted(headers)]).encode()).hexdigest(), count
