"""What zip and tar share: which members can be read, and by what name."""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from datamgr.catalog.globs import is_side_file
from datamgr.formats.errors import FormatError

REPEATED = "is there twice"
_UNSAFE_NAMES = {
    "leads out of the archive's folder": re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)"),
    "has a control character": re.compile(r"[\x00-\x1f\x7f]"),
}


class Member(NamedTuple):
    path: str
    open: Callable[[], io.BufferedReader] | None  # None if it is encrypted, or packed by an unknown method
    size: int = 0  # where the archive states it
    packed_size: int = 0
    is_link: bool = False
    is_garbled: bool = False  # its name is in an encoding that the archive does not state


class Archive:
    """The members that can be read by name. Nothing is unpacked, so an unsafe one is merely skipped."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.sizes: dict[str, int] = {}
        self.members: dict[str, Member] = {}  # where they can be opened in any order
        self.skipped: dict[str, str] = {}  # the reason, by path

    def open(self, path: str) -> AbstractContextManager[io.BufferedReader]:
        if opener := self.members[path].open:
            return opener()
        raise FormatError(
            f"{path} in {self.name} is encrypted, or packed by a method that datamgr does not read. "
            "Unpack the archive yourself and use that folder."
        )

    def expect(self, paths: Sequence[str]) -> None:
        """These will be opened next, in this order."""

    def close(self) -> None:
        pass

    def _add(self, member: Member) -> None:
        if path := self._admit(member.path, member.size, "is a link" if member.is_link else None):
            self.members[path] = member

    def _admit(self, written: str, size: int, fault: str | None) -> str | None:
        """Adds a member to `sizes` and returns its path, unless it is to be skipped."""
        path = written.replace("\\", "/").removeprefix("./")  # as PowerShell and `tar .` write them
        if path.endswith("/") or is_side_file(path):
            return None
        fault = fault or next((fault for fault, sign in _UNSAFE_NAMES.items() if sign.search(path)), None)
        if self.sizes.pop(path, None) is not None or path in self.skipped:
            fault = REPEATED
        if fault:
            self.skipped[path] = fault
            return None
        self.sizes[path] = size
        return path
