"""Zip archives."""

import copy
import io
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

from datamgr.formats import limits
from datamgr.formats.archives.members import Archive, Member
from datamgr.formats.archives.streams import bomb, explained, stream_of
from datamgr.formats.errors import FormatError, SplitError, cut_short, damaged, past_limit

_BAD_ZIP = (zipfile.BadZipFile, zlib.error, struct.error, ValueError, NotImplementedError, OverflowError)
_DEFLATE64 = 9
_DEFLATE64_STEP = 1024  # its library takes no bound on output, and a byte can unpack to 30,000
_UTF8_NAME = 0x800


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


class Zip(Archive):
    def __init__(self, stream: IO[bytes], name: str) -> None:
        """`stream` must be seekable, and stays the caller's to close."""
        super().__init__(name)
        if is_last_of_split(stream):
            raise SplitError(
                f"{name} is the last part of a split zip, which is held but not read. To read its tables, "
                "join the parts with `zip -s 0`, and record the result."
            )
        guard = _DirectoryGuard(stream, name)
        try:
            self._archive = zipfile.ZipFile(guard)
        except _BAD_ZIP:
            stream.seek(0)
            if stream.read(2) == b"PK" and not _end_record(stream):
                raise cut_short(name, "the list of members that ends a zip is missing") from None
            raise damaged(name, "a zip") from None
        guard.armed = False
        self.members: dict[str, zipfile.ZipInfo] = {}
        for member in self._archive.infolist():
            if limits.is_bomb(member.file_size, member.compress_size):
                raise bomb(name)
            fault = "is a link" if stat.S_ISLNK(member.external_attr >> 16) else None
            if path := self._admit(_name_of(member), member.file_size, fault):
                self.members[path] = member
        if limits.is_bomb(sum(m.file_size for m in self.members.values()), stream.seek(0, io.SEEK_END)):
            raise bomb(name)

    def can_read(self, path: str) -> bool:
        return _can_open(self.members[path])

    @contextmanager
    def open(self, path: str) -> Iterator[io.BufferedReader]:
        name = f"{path} in {self.name}"
        if not self.can_read(path):
            raise FormatError(
                f"{name} is encrypted, or packed by a method other than deflate and Deflate64. "
                "Unpack the archive yourself and use that folder."
            )
        broken = damaged(name, "a zip member")
        try:
            inner = _open(self._archive, self.members[path])
        except _BAD_ZIP:
            raise broken from None
        with inner:
            yield stream_of(explained(inner, broken, broken))


def zip_members(stream: IO[bytes]) -> Iterator[Member]:
    archive = zipfile.ZipFile(stream)
    for entry in archive.infolist():
        if not entry.is_dir():
            opener = partial(_open, archive, entry) if _can_open(entry) else None
            yield Member(_name_of(entry), entry.file_size, opener)


def is_last_of_split(stream: IO[bytes]) -> bool:
    record = _end_record(stream)
    if not record or len(record) != 22 + int.from_bytes(record[20:22], "little"):
        return False
    disk, directory_disk = struct.unpack("<HH", record[4:8])
    return bool(0 < disk < 0xFFFF and directory_disk <= disk)  # Zip64 puts 0xFFFF there


def _end_record(stream: IO[bytes]) -> bytes:
    record, longest_comment = 22, 0xFFFF
    stream.seek(max(0, stream.seek(0, io.SEEK_END) - record - longest_comment))
    tail = stream.read()
    start = tail.rfind(b"PK\5\6", 0, max(0, len(tail) + 4 - record))
    return tail[start:] if start >= 0 else b""


def _name_of(member: zipfile.ZipInfo) -> str:
    if not member.flag_bits & _UTF8_NAME:
        # macOS and Info-ZIP write UTF-8 without saying so. Other bytes hardly ever pass for it.
        with suppress(UnicodeError):
            return member.orig_filename.encode("cp437").decode()
    return member.orig_filename


def _can_open(member: zipfile.ZipInfo) -> bool:
    # zipfile unpacks the other methods with no bound on memory.
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _DEFLATE64)
    return member.compress_type in methods and not member.flag_bits & 1


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.compress_type != _DEFLATE64:
        return archive.open(member)
    # Described as stored, and with no checksum, a member comes out as its packed bytes.
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC
    pieces, piece = _inflate64(archive.open(packed), member), io.BytesIO()

    def read(size: int) -> bytes:
        nonlocal piece
        if not (data := piece.read(size)):
            piece = io.BytesIO(next(pieces, b""))
        return data or piece.read(size)

    return stream_of(read)


def _inflate64(packed: IO[bytes], member: zipfile.ZipInfo) -> Iterator[bytes]:
    from inflate64 import Inflater

    inflater, piece, size, checksum = Inflater(), b"", 0, 0
    with packed:
        while size <= member.file_size and (data := packed.read(_DEFLATE64_STEP)):
            data = inflater.inflate(data)
            size, checksum, piece = size + len(data), zlib.crc32(data, checksum), piece + data
            if len(piece) >= 1 << 16:
                yield piece
                piece = b""
    if (size, checksum) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile
    yield piece
