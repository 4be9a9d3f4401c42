"""Zip archives."""

import copy
import io
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, cast

from datamgr.formats import limits
from datamgr.formats.archives.members import Archive, Member
from datamgr.formats.archives.streams import BUFFER, stream_of, with_our_errors
from datamgr.formats.errors import SplitError, bomb, cut_short, damaged, past_limit
from datamgr.formats.known import BY_NAME

_BAD_ZIP = (zipfile.BadZipFile, zlib.error, struct.error, ValueError, NotImplementedError, OverflowError)
_DEFLATE64 = 9
# zipfile lacks the other methods, or unpacks them with no bound on memory.
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_STREAMS = {zipfile.ZIP_BZIP2: "bzip2", zipfile.ZIP_LZMA: "xz", 93: "zstd", 95: "xz"}
_METHODS = (*_BOUNDED, _DEFLATE64, *_STREAMS)
_DEFLATE64_STEP = 1024  # its library takes no bound on output, and a byte can unpack to 30,000
_LZMA_END_MARK, _UTF8_NAME = 0x2, 0x800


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
            most = limits.in_mib(limits.LARGEST_ZIP_DIRECTORY)
            raise past_limit(self._name, f"its list of members is over {most}")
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
        for member in zip_members(cast(IO[bytes], guard), name):
            if limits.is_bomb(member.size, member.packed_size):
                raise bomb(name)
            self._add(member)
        guard.armed = False
        if limits.is_bomb(sum(self.sizes.values()), stream.seek(0, io.SEEK_END)):
            raise bomb(name)


def zip_members(stream: IO[bytes], name: str) -> Iterator[Member]:
    """`stream` must be seekable."""
    try:
        archive = zipfile.ZipFile(stream)
    except _BAD_ZIP:
        stream.seek(0)
        if stream.read(2) == b"PK" and not _end_record(stream):
            raise cut_short(name, "the list of members that ends a zip is missing") from None
        raise damaged(name, "a zip") from None
    for entry in archive.infolist():
        if not entry.filename.endswith("/"):
            is_encrypted, is_link = entry.flag_bits & 1, stat.S_ISLNK(entry.external_attr >> 16)
            can_open = entry.compress_type in _METHODS and not is_encrypted
            opener = partial(_open, archive, entry, name) if can_open else None
            path = _name_of(entry)
            is_garbled = not (entry.flag_bits & _UTF8_NAME or path.isascii()) and path == entry.orig_filename
            yield Member(path, opener, entry.file_size, entry.compress_size, is_link, is_garbled)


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


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> io.BufferedReader:
    broken = damaged(f"{_name_of(member)} in {name}", "a zip member")
    try:
        content = archive.open(member) if member.compress_type in _BOUNDED else _open_packed(archive, member)
    except _BAD_ZIP:
        raise broken from None
    return stream_of(with_our_errors(content, broken, broken))


def _open_packed(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # Described as stored and with no checksum, a member comes out still packed.
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC
    pieces, piece = _checked(archive.open(packed), member), io.BytesIO()

    def read(size: int) -> bytes:
        nonlocal piece
        if not (data := piece.read(size)):
            piece = io.BytesIO(next(pieces, b""))
        return data or piece.read(size)

    return stream_of(read)


def _checked(packed: IO[bytes], member: zipfile.ZipInfo) -> Iterator[bytes]:
    piece, size, checksum = b"", 0, 0
    with packed:
        for data in _unpacked(packed, member):
            size, checksum, piece = size + len(data), zlib.crc32(data, checksum), piece + data
            if size > member.file_size:
                break
            if len(piece) >= BUFFER:
                yield piece
                piece = b""
    if (size, checksum) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile
    yield piece


def _unpacked(packed: IO[bytes], member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.compress_type == _DEFLATE64:
        from inflate64 import Inflater

        return map(Inflater().inflate, iter(partial(packed.read, _DEFLATE64_STEP), b""))
    if member.compress_type == zipfile.ZIP_LZMA:
        # A .lzma file has the same properties, and then its size unless it has an end mark.
        size = -1 if member.flag_bits & _LZMA_END_MARK else member.file_size
        head, body = io.BytesIO(packed.read(9)[4:] + struct.pack("<q", size)), packed
        packed = stream_of(lambda most: head.read(most) or body.read(most))
    return iter(partial(BY_NAME[_STREAMS[member.compress_type]].load()(packed).read, BUFFER), b"")
