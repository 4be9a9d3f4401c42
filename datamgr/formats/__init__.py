"""Streaming row readers. The same code counts rows and serves them; see docs/reference/formats.md."""

from datamgr.formats.arrival import check_arrival
from datamgr.formats.errors import FormatError, NotFoundError, PointerError, TruncatedError, UnsafeError
from datamgr.formats.known import is_known
from datamgr.formats.rows import Shape
from datamgr.formats.tables.containers import check_container, discover
from datamgr.formats.tables.counting import measure
from datamgr.formats.tables.locating import File, Place
from datamgr.formats.tables.reading import missing_columns, read_matching, read_numbered, read_rows

__all__ = [
    "File",
    "FormatError",
    "NotFoundError",
    "Place",
    "PointerError",
    "Shape",
    "TruncatedError",
    "UnsafeError",
    "check_arrival",
    "check_container",
    "discover",
    "is_known",
    "measure",
    "missing_columns",
    "read_matching",
    "read_numbered",
    "read_rows",
]
