"""Why a file might not have the hash that was expected."""

import codecs
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

READ_BYTES = 2**20
# Beyond this, a rehash is tried only if the sizes allow that it could succeed.
LARGEST_BLIND_REHASH = 256 * 2**20
BOM = codecs.BOM_UTF8


class _Change(NamedTuple):
    sentence: str
    undo: Callable[[bytes, bool, bool], bytes]  # takes a block, and whether it is the first and the last
    growth: int  # the sign of what it did to the size


def _to_lf(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n")


_GIT = "git's autocrlf setting and some editors do this"
_CHANGES = (
    _Change(
        f"Only its line ends differ: it has CRLF where LF was expected ({_GIT}).",
        lambda block, first, last: _to_lf(block),
        1,
    ),
    _Change(
        f"Only its line ends differ: it has LF where CRLF was expected ({_GIT}).",
        lambda block, first, last: _to_lf(block).replace(b"\n", b"\r\n"),
        -1,
    ),
    _Change(
        "It differs only by a byte order mark (BOM) added at its start, as Excel and Notepad do.",
        lambda block, first, last: block.removeprefix(BOM) if first else block,
        1,
    ),
    _Change(
        "It differs only by lacking the byte order mark (BOM) at its start.",
        lambda block, first, last: BOM + block if first else block,
        -1,
    ),
    _Change(
        "It differs only by an added byte order mark (BOM) and by its line ends, CRLF where LF was "
        "expected, as when a file is saved again on Windows.",
        lambda block, first, last: _to_lf(block.removeprefix(BOM) if first else block),
        1,
    ),
    _Change(
        "It differs only by a line end added after its last line, as some editors do.",
        lambda block, first, last: block.removesuffix(b"\n").removesuffix(b"\r") if last else block,
        1,
    ),
    _Change(
        "It differs only by lacking the line end after its last line.",
        lambda block, first, last: block + b"\n" if last else block,
        -1,
    ),
)


def explain_mismatch(file: Path, expected_sha256: str, expected_bytes: int | None) -> str:
    """One sentence. A cause that it states as fact was proven by undoing it and hashing again."""
    size = file.stat().st_size
    if size == 0:
        return "It is empty, so it was probably truncated at its source or on the way."
    if proven := _proven_change(file, size, expected_sha256.lower(), expected_bytes):
        return proven
    if expected_bytes is None:
        return "The upstream file has probably changed, or this copy is truncated or damaged."
    if size < expected_bytes:
        return (
            f"It has {size:,} of the {expected_bytes:,} bytes expected, so it was truncated, "
            "or the upstream file has changed."
        )
    if size > expected_bytes:
        return (
            f"It has {size:,} bytes where {expected_bytes:,} were expected, "
            "so the upstream file has probably changed."
        )
    return "Its size is as expected, so the upstream file has changed in place, or this copy is damaged."


def _proven_change(file: Path, size: int, sha256: str, expected_bytes: int | None) -> str | None:
    with file.open("rb") as stream:
        if b"\0" in stream.read(8192) or (expected_bytes is None and size > LARGEST_BLIND_REHASH):
            return None
    trials = [
        (change, hashlib.sha256())
        for change in _CHANGES
        if expected_bytes is None or (size - expected_bytes) * change.growth > 0
    ]
    if not trials:
        return None
    for block, first, last in _blocks(file, size):
        for change, digest in trials:
            digest.update(change.undo(block, first, last))
    return next((change.sentence for change, digest in trials if digest.hexdigest() == sha256), None)


def _blocks(file: Path, size: int) -> Iterator[tuple[bytes, bool, bool]]:
    """No CRLF is split between two blocks."""
    with file.open("rb") as stream:
        first = True
        while block := stream.read(READ_BYTES):
            if block.endswith(b"\r") and stream.peek(1)[:1] == b"\n":
                block += stream.read(1)
            yield block, first, stream.tell() >= size
            first = False
