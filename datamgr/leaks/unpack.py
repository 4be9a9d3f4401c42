"""Take a file apart, through any archives, into pieces of text, hashes, and what could not be read."""

import bz2
import hashlib
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from isal import igzip, isal_zlib

from datamgr.formats.archives import can_open_member, open_member
from datamgr.formats.limits import ANY_FILE_MAY_GROW_TO, LARGEST_IN_MEMORY, MOST_GROWTH
from datamgr.leaks import grids
from datamgr.leaks.pieces import Piece, Unreadable
from datamgr.leaks.texts import UTF16_MARKS, read_strings, read_text

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

DEEPEST = 8
MOST_MEMBERS = 500_000

_HEAD = 8192
_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_WITH_STRINGS = {
    b"SQLite format 3\0": "an SQLite database",
    b"ARROW1": "an Arrow file",
    b"\xff\xff\xff\xff": "an Arrow file",
    **{bytes([0x80, protocol]): "a pickle" for protocol in range(2, 6)},
}
_UNREAD = {
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file",
    b"version https://git-lfs.github.com/spec/": "a Git LFS pointer to content kept elsewhere",
}
_FAILURES: tuple[Any, ...] = (
    *(Unreadable, OSError, EOFError, ValueError, NotImplementedError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, isal_zlib.error, lzma.LZMAError),
)

Members = tuple[str, ...]  # the way to a file through the archives that hold it


class Text(NamedTuple):
    members: Members
    piece: Piece


class Skip(NamedTuple):
    members: Members
    reason: str


class Hashed(NamedTuple):
    members: Members
    sha256: str
    size: int


Event = Text | Skip | Hashed


class _PastLimit(Exception):
    pass


class _Hashing(io.RawIOBase):
    def __init__(self, stream: IO[bytes], count: Callable[[int], None]) -> None:
        self._stream, self._count = stream, count
        self.hash, self.size = hashlib.sha256(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._stream.read(len(view))
        view[: len(data)] = data
        self.hash.update(data)
        self.size += len(data)
        self._count(len(data))
        return len(data)


class Unpacker:
    """For one file. A member that `decodes` turns down is only hashed."""

    def __init__(self, size: int, on_read: Callable[[int], None], decodes: Callable[[Members], bool]) -> None:
        self._on_read, self._decodes = on_read, decodes
        self._bytes_left = max(size * MOST_GROWTH, ANY_FILE_MAY_GROW_TO)
        self._members_left = MOST_MEMBERS

    def _count_unpacked(self, amount: int) -> None:
        self._bytes_left -= amount
        self._on_read(0)
        if self._bytes_left < 0:
            raise _PastLimit(f"unpacks to over {MOST_GROWTH} times its size, so the rest was not read")

    def read(
        self, stream: IO[bytes], name: str, members: Members = (), file: Path | None = None
    ) -> Iterator[Event]:
        hashing = _Hashing(stream, self._count_unpacked if members else self._on_read)
        buffered: io.BufferedReader = io.BufferedReader(hashing, _HEAD)
        reason = None
        try:
            if self._decodes(members):
                yield from self._decode(buffered, name, members, file)
        except _PastLimit as error:
            if members:
                raise
            reason = str(error)
        except _FAILURES as error:
            reason = explain(error)
        try:
            while buffered.read(1 << 20):
                pass
            yield Hashed(members, hashing.hash.hexdigest(), hashing.size)
        except _FAILURES as error:
            reason = explain(error)
        if reason:
            yield Skip(members, reason)

    def _decode(
        self, stream: io.BufferedReader, name: str, members: Members, file: Path | None
    ) -> Iterator[Event]:
        """Go by the first bytes, since files are often misnamed."""
        head = stream.peek(_HEAD)
        if head.startswith(b"BZh") and head[4:7] == b"1AY":
            head = b"BZh91AY"  # the fourth byte is the level
        if opener := next((opener for magic, opener in _COMPRESSED.items() if head.startswith(magic)), None):
            with opener(stream) as inner:
                yield from self._member(inner, PurePosixPath(name).stem, members)
        elif head[257:262] == b"ustar" and b"\0" in head[:257]:
            yield from self._tar(stream, members)
        elif head.startswith((b"PK\3\4", b"PK\5\6")):
            yield from self._zip(file or _in_memory(stream), members)
        else:
            for piece in _pieces(stream, name.lower(), head, file):
                yield Text(members, piece)

    def _member(self, stream: IO[bytes], name: str, members: Members) -> Iterator[Event]:
        self._members_left -= 1
        if self._members_left < 0:
            raise _PastLimit(f"holds over {MOST_MEMBERS:,} files, so the rest were not read")
        if len(members) >= DEEPEST:
            raise Unreadable(f"archives are nested over {DEEPEST} deep")
        yield from self.read(stream, name, (*members, name))

    def _tar(self, stream: IO[bytes], members: Members) -> Iterator[Event]:
        # Without ignore_zeros, a damaged header would pass for the end of the archive.
        with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as archive:
            for member in archive:
                if member.isfile() and (inner := archive.extractfile(member)):
                    yield from self._member(inner, member.name, members)

    def _zip(self, source: Path | io.BytesIO, members: Members) -> Iterator[Event]:
        with zipfile.ZipFile(source) as archive:
            listed = [member for member in archive.infolist() if not member.is_dir()]
            if office := grids.is_office_file(archive):
                listed = [m for m in listed if grids.may_hold_text(m.filename)]
            if grids.is_workbook(archive):
                self._count_unpacked(sum(m.file_size for m in listed if grids.holds_cells(m.filename)))
                try:
                    yield from (Text(members, piece) for piece in grids.read_workbook(source))
                    listed = [m for m in listed if not grids.holds_cells(m.filename)]
                except Unreadable as error:
                    yield Skip(members, str(error))
            for member in listed:
                if not can_open_member(member):
                    yield Skip((*members, member.filename), "encrypted, or packed other than by deflate")
                    continue
                try:
                    with open_member(archive, member) as inner:
                        events = self._member(inner, member.filename, members)
                        # Unrelated documents have parts that are the same to the byte.
                        yield from (event for event in events if not (office and isinstance(event, Hashed)))
                except _FAILURES as error:
                    yield Skip((*members, member.filename), explain(error))


def _pieces(stream: io.BufferedReader, name: str, head: bytes, file: Path | None) -> Iterator[Piece]:
    if head.startswith(b"PAR1\x15") or (head.startswith(b"PAR1") and name.endswith(".parquet")):
        return grids.read_parquet(file or _in_memory(stream))
    for magic, what in _WITH_STRINGS.items():
        if head.startswith(magic):
            return read_strings(stream, what)
    for magic, what in _UNREAD.items():
        if head.startswith(magic):
            raise Unreadable(f"{what}, which is checked only as a whole file")
    if head.count(0) * 200 > len(head) + 200 and not head.startswith(UTF16_MARKS):  # logs have the odd NUL
        raise Unreadable("binary, so checked only as a whole file")
    return read_text(stream, name, head)


def _in_memory(stream: IO[bytes]) -> io.BytesIO:
    """Zip and Parquet are read from the end, and nothing is ever unpacked to disk."""
    held = io.BytesIO()
    while chunk := stream.read(1 << 20):
        if held.write(chunk) and held.tell() > LARGEST_IN_MEMORY:
            raise Unreadable(
                f"over {LARGEST_IN_MEMORY >> 20} MiB and not a file on disk: unpack it and scan that"
            )
    held.seek(0)
    return held


def explain(error: Exception) -> str:
    """A library's own message may quote the content."""
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, NotImplementedError):
        return "compressed by a method that cannot be read here"
    if isinstance(error, OSError) and error.strerror:
        return f"could not be read: {error.strerror}"
    return "damaged or cut short, so not all of it was read"
