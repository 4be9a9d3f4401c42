"""Streaming row readers. The same code counts rows and serves them; see docs/reference/formats.md."""

from datamgr.formats.arrival import check_arrival
from datamgr.formats.containers import check_container, discover
from datamgr.formats.errors import FormatError, NotFoundError, PointerError, TruncatedError, UnsafeError
from datamgr.formats.known import is_known
from datamgr.formats.reading import measure, missing_columns, read_matching, read_numbered, read_rows
from datamgr.formats.rows import Shape

__all__ = [
    "FormatError",
    "NotFoundError",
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
