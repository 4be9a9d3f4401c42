"""Git LFS: a commit holds a pointer, and a push sends the file that it stands for."""

import re
from typing import NamedTuple

from datamgr.formats.known import POINTER, by_magic

SMALLEST_POINTER, LARGEST_POINTER = 120, 1024
_FIELDS = re.compile(rb"^oid sha256:([0-9a-f]{64})\s+size (\d{1,20})", re.MULTILINE)


class Pointer(NamedTuple):
    sha256: str
    size: int


def pointer_in(head: bytes) -> Pointer | None:
    found = _FIELDS.search(head) if by_magic(head) is POINTER else None
    return Pointer(found[1].decode(), int(found[2])) if found else None
