"""Compressed streams, opened within the limits."""

import io
import zlib
from collections.abc import Callable
from typing import IO, TYPE_CHECKING

from datamgr.errors import DatamgrError
from datamgr.formats import limits
from datamgr.formats.errors import FormatError, bomb, cut_short, damaged, past_limit
from datamgr.formats.known import Format

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BUFFER = 64 << 10

_SAMPLE = 4096
_STEP = 256 << 10  # gzip copies through a new buffer, and a larger one costs page faults every time


class _Reader(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes], on_read: Callable[[bytes], object]) -> None:
        self._read, self._on_read = read, on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._read(len(view))
        view[: len(data)] = data
        self._on_read(data)
        return len(data)


def stream_of(read: Callable[[int], bytes], on_read: Callable[[bytes], object] = len) -> io.BufferedReader:
    """A buffered, forward-only stream over `read`. `on_read` sees every piece."""
    return io.BufferedReader(_Reader(read, on_read), BUFFER)


def with_our_errors(stream: IO[bytes], cut: FormatError, broken: FormatError) -> Callable[[int], bytes]:
    """The `read` of a library's stream, which raises `cut` or `broken` in place of that library's errors."""

    def read(size: int) -> bytes:
        try:
            return stream.read(min(size, _STEP))
        except Exception as error:  # each library has a class of its own
            if isinstance(error, DatamgrError) or getattr(error, "errno", None):
                raise
            raise (cut if isinstance(error, EOFError) else broken) from None

    return read


def in_memory(stream: IO[bytes], name: str) -> io.BytesIO:
    """For the formats that are read from the end. Restricted data must not reach a temporary file."""
    held = io.BytesIO()
    while held.write(stream.read(limits.MIB)):
        if held.tell() > limits.LARGEST_IN_MEMORY:
            most = limits.in_mib(limits.LARGEST_IN_MEMORY)
            raise past_limit(name, f"it can only be unpacked in memory, and is over {most}")
    held.seek(0)
    return held


def decompress(stream: IO[bytes], packing: Format, name: str, refuse_bombs: bool = True) -> io.BufferedReader:
    """What `stream` unpacks to. Reading raises a FormatError if it is cut, damaged or a bomb."""
    packed = unpacked = 0

    def count_packed(data: bytes) -> None:
        nonlocal packed
        packed += len(data)

    def count_unpacked(data: bytes) -> None:
        nonlocal unpacked
        unpacked += len(data)
        if refuse_bombs and limits.is_bomb(unpacked, packed):
            raise bomb(name)

    inner = packing.load()(stream_of(stream.read, count_packed))
    cut = cut_short(name, f"its {packing.name} stream stops before its end mark")
    return stream_of(with_our_errors(inner, cut, damaged(name, packing.name)), count_unpacked)


def starts_like_bomb(head: bytes) -> bool:
    """Whether a gzip file is worth unpacking once, quickly, before a slow parser is given it."""
    sample, most = head[:_SAMPLE], _SAMPLE * limits.MOST_GROWTH
    try:
        return len(zlib.decompressobj(wbits=31).decompress(sample, most)) == most
    except zlib.error:
        return False
