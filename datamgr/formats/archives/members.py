"""What zip and tar share: which members can be read, and by what name."""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from datamgr.catalog.globs import is_side_file

_ODD_NAMES = {
    "leads out of the archive's folder": re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)"),
    "has a control character": re.compile(r"[\x00-\x1f\x7f]"),
}


class Member(NamedTuple):
    path: str
    size: int
    open: Callable[[], Any] | None  # None if it is encrypted, or packed by a method that is not read


class Archive:
    """The members that can be read by name. Nothing is unpacked, so an odd one is only passed over."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.sizes: dict[str, int] = {}
        self.passed_over: dict[str, str] = {}  # why, by path

    def open(self, path: str) -> AbstractContextManager[io.BufferedReader]:
        raise NotImplementedError

    def expect(self, paths: Sequence[str]) -> None:
        """These will be opened next, in this order."""

    def close(self) -> None:
        pass

    def _admit(self, written: str, size: int, fault: str | None) -> str | None:
        path = written.replace("\\", "/").removeprefix("./")  # as PowerShell and `tar .` write them
        if path.endswith("/") or is_side_file(path):
            return None
        fault = fault or next((fault for fault, sign in _ODD_NAMES.items() if sign.search(path)), None)
        if self.sizes.pop(path, None) is not None or path in self.passed_over:
            fault = "is there twice"
        if fault:
            self.passed_over[path] = fault
            return None
        self.sizes[path] = size
        return path
