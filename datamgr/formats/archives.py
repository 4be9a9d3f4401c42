"""Compressed streams and archives, opened within the limits. Nothing is ever unpacked to disk."""

import io
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from datamgr.errors import DatamgrError
from datamgr.formats import limits
from datamgr.formats.errors import FormatError, UnsafeError, cut_short, damaged, past_limit
from datamgr.formats.known import Format

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BUFFER = 64 << 10

_SAMPLE = 4096
_STEP = 256 << 10  # gzip copies through a new buffer, and a larger one costs page faults every time
_UNSAFE_NAMES = {
    "leads out of the archive's folder": re.compile(r"^/|(^|/)\.\.(/|$)"),
    "has a colon, which Windows takes for a drive or a stream": re.compile(":"),
    "has a control character": re.compile(r"[\x00-\x1f\x7f]"),
}
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, struct.error, ValueError, NotImplementedError, OverflowError)


class Member(NamedTuple):
    path: str
    size: int
    open: Callable[[], Any] | None  # None if it is encrypted, or packed by a method that is not read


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
    return io.BufferedReader(_Reader(read, on_read), BUFFER)


def _explained(stream: IO[bytes], cut: FormatError, broken: FormatError) -> Callable[[int], bytes]:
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
            most = limits.LARGEST_IN_MEMORY // limits.MIB
            raise past_limit(name, f"it can only be unpacked in memory, and is over {most} MiB")
    held.seek(0)
    return held


def bomb(name: str) -> UnsafeError:
    return past_limit(
        name, f"like a decompression bomb, it unpacks to over {limits.MOST_GROWTH} times its size"
    )


def decompress(stream: IO[bytes], packing: Format, name: str) -> io.BufferedReader:
    """What `stream` unpacks to. Reading raises a FormatError if it is cut, damaged or a bomb."""
    packed = unpacked = 0

    def count_packed(data: bytes) -> None:
        nonlocal packed
        packed += len(data)

    def count_unpacked(data: bytes) -> None:
        nonlocal unpacked
        unpacked += len(data)
        if limits.is_bomb(unpacked, packed):
            raise bomb(name)

    inner = packing.load()(stream_of(stream.read, count_packed))
    cut = cut_short(name, f"its {packing.name} stream stops before its end mark")
    return stream_of(_explained(inner, cut, damaged(name, packing.name)), count_unpacked)


def starts_like_bomb(head: bytes) -> bool:
    """Whether a gzip file is worth unpacking once, quickly, before a slow parser is given it."""
    sample, most = head[:_SAMPLE], _SAMPLE * limits.MOST_GROWTH
    try:
        return len(zlib.decompressobj(wbits=31).decompress(sample, most)) == most
    except zlib.error:
        return False


class _DirectoryGuard:
    """zipfile takes in the whole directory with one read, before anything can be counted."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name, self.armed = stream, name, True
        self.tell, self.seekable = stream.tell, stream.seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_SET and not 0 <= offset < 1 << 43:
            raise zipfile.BadZipFile  # or a damaged offset would look like a failing disk
        return self._stream.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        if self.armed and size > limits.LARGEST_ZIP_DIRECTORY:
            most = limits.LARGEST_ZIP_DIRECTORY // limits.MIB
            raise past_limit(self._name, f"its list of members is over {most} MiB")
        return self._stream.read(size)


class Zip:
    """An archive whose every member has a safe name and a plausible size."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        """`stream` must be seekable, and stays the caller's to close."""
        self.name = name
        guard = _DirectoryGuard(stream, name)
        try:
            self._archive = zipfile.ZipFile(guard)
        except _BAD_ZIP:
            stream.seek(0)
            if stream.read(2) == b"PK" and not _has_end_record(stream):
                raise cut_short(name, "the list of members that ends a zip is missing") from None
            raise damaged(name, "a zip") from None
        guard.armed = False
        self.members: dict[str, zipfile.ZipInfo] = {}
        for member in self._archive.infolist():
            self._admit(member)
        if limits.is_bomb(sum(m.file_size for m in self.members.values()), stream.seek(0, io.SEEK_END)):
            raise bomb(name)

    def _admit(self, member: zipfile.ZipInfo) -> None:
        path = member.orig_filename.replace("\\", "/")  # as PowerShell writes them
        fault = next((fault for fault, sign in _UNSAFE_NAMES.items() if sign.search(path)), None)
        if stat.S_ISLNK(member.external_attr >> 16):
            fault = "is a link"
        elif path in self.members:
            fault = "is there twice"
        if fault:
            raise UnsafeError(
                f"{self.name} was refused as unsafe: its member {path[:200]!r} {fault}. "
                "Nothing was unpacked. Check that it is the file you expect."
            )
        if limits.is_bomb(member.file_size, member.compress_size):
            raise bomb(self.name)
        if not path.endswith("/") and not path.startswith("__MACOSX/"):
            self.members[path] = member

    def can_read(self, path: str) -> bool:
        return _can_open(self.members[path])

    @contextmanager
    def open(self, path: str) -> Iterator[io.BufferedReader]:
        name = f"{path} in {self.name}"
        if not self.can_read(path):
            raise FormatError(
                f"{name} is encrypted, or packed by a method other than deflate. "
                "Unpack the archive yourself and use that folder."
            )
        broken = damaged(name, "a zip member")
        try:
            inner = self._archive.open(self.members[path])
        except _BAD_ZIP:
            raise broken from None
        with inner:
            yield stream_of(_explained(inner, broken, broken))


def _can_open(member: zipfile.ZipInfo) -> bool:
    # zipfile unpacks the other methods with no bound on memory.
    return member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and not member.flag_bits & 1


def zip_members(stream: IO[bytes]) -> Iterator[Member]:
    archive = zipfile.ZipFile(stream)
    for entry in archive.infolist():
        if not entry.is_dir():
            yield Member(
                entry.filename, entry.file_size, partial(archive.open, entry) if _can_open(entry) else None
            )


def tar_members(stream: IO[bytes]) -> Iterator[Member]:
    """Each can be opened only until the next is asked for."""
    # Without ignore_zeros, a damaged header would pass for the end of the archive.
    with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as archive:
        for entry in filter(tarfile.TarInfo.isfile, archive):
            yield Member(entry.name, entry.size, partial(archive.extractfile, entry))


def _has_end_record(stream: IO[bytes]) -> bool:
    record, longest_comment = 22, 0xFFFF
    stream.seek(max(0, stream.seek(0, io.SEEK_END) - record - longest_comment))
    return b"PK\5\6" in stream.read()[: 4 - record]
