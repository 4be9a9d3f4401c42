"""The licence files of a copy, however they are named, encoded or packed."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress

from datamgr.catalog.paperwork import might_state_licence
from datamgr.formats import FormatError
from datamgr.formats.archives import decompress, members_of
from datamgr.formats.known import ZIP, by_magic, by_suffix, is_archive, unpacked_name

_LONGEST = 64 << 10
_DEEPEST = 3


def may_hold_licence(path: str) -> bool:
    return is_archive(path) or might_state_licence(path)


def licence_texts(place: str, unpack: bool) -> Iterator[str]:
    """Without `unpack`, only what is quick to reach: no tar, and no archive inside another."""
    if os.path.isfile(place) and (unpack or by_suffix(place) is ZIP or not is_archive(place)):
        with suppress(OSError), open(place, "rb") as stream:
            yield from _texts(stream, place, _DEEPEST if unpack else 1)


def _texts(stream: io.BufferedReader, name: str, depth: int) -> Iterator[str]:
    with suppress(FormatError):  # what cannot be read is reported by the checks that hash and scan it
        known = by_magic(stream.peek())
        if known and known.role == "compression" and unpacked_name(name) != name:
            yield from _texts(decompress(stream, known, name), unpacked_name(name), depth)
        elif known and known.role == "archive" and depth:
            is_wanted = may_hold_licence if depth > 1 else might_state_licence
            for member in members_of(stream, name, known):
                if member.open and is_wanted(member.path):
                    with suppress(FormatError, OSError):
                        yield from _texts(member.open(), member.path, depth - 1)
        elif not is_archive(name):
            # The titles are ASCII, so this reads UTF-16 too.
            yield stream.read(_LONGEST).replace(b"\0", b"").decode("ascii", "ignore")
