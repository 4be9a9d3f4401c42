"""File formats: recognising them, opening archives, and streaming rows. See docs/reference/formats.md."""

from datamgr.formats.arrival import check_arrival
from datamgr.formats.errors import (
    FormatError,
    NotFoundError,
    NotReadError,
    PointerError,
    SplitError,
    TruncatedError,
    UnsafeError,
)
from datamgr.formats.locating import File, Location
from datamgr.formats.reading import read_matching, read_records, read_rows

__all__ = [
    "File",
    "FormatError",
    "Location",
    "NotFoundError",
    "NotReadError",
    "PointerError",
    "SplitError",
    "TruncatedError",
    "UnsafeError",
    "check_arrival",
    "read_matching",
    "read_records",
    "read_rows",
]
