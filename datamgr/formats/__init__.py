"""Streaming row readers. The same code counts rows and serves them; see docs/reference/formats.md."""

from datamgr.formats.arrival import check_arrival
from datamgr.formats.errors import (
    FormatError,
    NotFoundError,
    PointerError,
    SplitError,
    TruncatedError,
    UnsafeError,
)
from datamgr.formats.known import is_known
from datamgr.formats.rows import Shape
from datamgr.formats.source import Note
from datamgr.formats.tables.containers import check_container, check_file, discover, splits_in, tables_in
from datamgr.formats.tables.counting import Count, measure
from datamgr.formats.tables.grouping import find_groups
from datamgr.formats.tables.locating import File, Place
from datamgr.formats.tables.reading import (
    missing_columns,
    read_matching,
    read_numbered,
    read_rows,
    was_misread,
)

__all__ = [
    "Count",
    "File",
    "FormatError",
    "NotFoundError",
    "Note",
    "Place",
    "PointerError",
    "Shape",
    "SplitError",
    "TruncatedError",
    "UnsafeError",
    "check_arrival",
    "check_container",
    "check_file",
    "discover",
    "find_groups",
    "is_known",
    "measure",
    "missing_columns",
    "read_matching",
    "read_numbered",
    "read_rows",
    "splits_in",
    "tables_in",
    "was_misread",
]
