"""Gzip and zip, opened within the limits. Nothing is ever unpacked to disk."""

import gzip
import io
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from datamgr.formats import limits
from datamgr.formats.errors import FormatError, UnsafeError, cut_short, damaged, past_limit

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


class _Reader(io.RawIOBase):
    def __init__(self, fill: Callable[[memoryview], int]) -> None:
        self._fill = fill

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._fill(memoryview(buffer))


def _stream_of(fill: Callable[[memoryview], int]) -> io.BufferedReader:
    return io.BufferedReader(_Reader(fill), BUFFER)


def counting(stream: io.BufferedIOBase, on_read: Callable[[int], None]) -> io.BufferedReader:
    def fill(view: memoryview) -> int:
        size = stream.readinto(view)
        on_read(size)
        return size

    return _stream_of(fill)


def bomb(name: str) -> UnsafeError:
    return past_limit(
        name, f"like a decompression bomb, it unpacks to over {limits.MOST_GROWTH} times its size"
    )


def open_gzip(stream: io.BufferedIOBase, name: str) -> io.BufferedReader:
    """What `stream` unpacks to. Reading raises a FormatError if it is cut, damaged or a bomb."""
    from isal import igzip, isal_zlib

    packed = unpacked = 0

    def count_packed(size: int) -> None:
        nonlocal packed
        packed += size

    inner = igzip.IGzipFile(fileobj=counting(stream, count_packed), mode="rb")  # type: ignore[no-untyped-call]

    def fill(view: memoryview) -> int:
        nonlocal unpacked
        try:
            size = inner.readinto(view[:_STEP])
        except EOFError:
            raise cut_short(name, "its gzip stream stops before its end mark") from None
        except (gzip.BadGzipFile, isal_zlib.error):  # type: ignore[misc]
            raise damaged(name, "gzip") from None
        unpacked += size
        if limits.is_bomb(unpacked, packed):
            raise bomb(name)
        return size

    return _stream_of(fill)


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
        return can_open_member(self.members[path])

    @contextmanager
    def open(self, path: str) -> Iterator[io.BufferedReader]:
        from isal import isal_zlib

        name = f"{path} in {self.name}"
        if not self.can_read(path):
            raise FormatError(
                f"{name} is encrypted, or packed by a method other than deflate. "
                "Unpack the archive yourself and use that folder."
            )
        try:
            inner = open_member(self._archive, self.members[path])
        except _BAD_ZIP:
            raise damaged(name, "a zip member") from None

        def fill(view: memoryview) -> int:
            try:
                data = inner.read(len(view))
            except (EOFError, isal_zlib.error, *_BAD_ZIP):  # type: ignore[misc]
                raise damaged(name, "a zip member") from None
            view[: len(data)] = data
            return len(data)

        with inner:
            yield _stream_of(fill)


def can_open_member(member: zipfile.ZipInfo) -> bool:
    # zipfile unpacks the other methods with no bound on memory.
    return member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and not member.flag_bits & 1


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Inflated by ISA-L, at twice zlib's speed. zipfile still checks the size and the CRC."""
    from isal import isal_zlib

    stream = archive.open(member)
    if member.compress_type == zipfile.ZIP_DEFLATED:
        # There is no public way to choose. Were this name to change, zlib would do the work.
        stream._decompressor = isal_zlib.decompressobj(-zlib.MAX_WBITS)  # type: ignore[attr-defined]
    return stream


def _has_end_record(stream: IO[bytes]) -> bool:
    record, longest_comment = 22, 0xFFFF
    stream.seek(max(0, stream.seek(0, io.SEEK_END) - record - longest_comment))
    return b"PK\5\6" in stream.read()[: 4 - record]
