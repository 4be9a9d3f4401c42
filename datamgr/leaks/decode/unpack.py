"""Take a file apart, through any archives, into pieces of text, hashes, and what could not be read."""

import hashlib
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from datamgr.catalog.tables import PLAIN_LAYOUT
from datamgr.errors import DatamgrError
from datamgr.formats import FormatError, NotReadError, UnsafeError
from datamgr.formats.archives import Member, in_memory, members_of, stream_of
from datamgr.formats.known import ARROW, XLS, XLSX, ZIP, Format, by_magic
from datamgr.formats.limits import ANY_FILE_MAY_GROW_TO, LARGEST_IN_MEMORY, MIB, MOST_GROWTH
from datamgr.formats.source import Source
from datamgr.leaks.decode.binaries import HEAD, is_binary, read_binary, read_cells
from datamgr.leaks.decode.embedded import Embedded, EmbeddedFinder, pointer_in
from datamgr.leaks.decode.pieces import Event, Hashed, Members, NoText, Piece, Skip, Text, Unreadable
from datamgr.leaks.decode.respellings import other_spellings
from datamgr.leaks.decode.texts import read_text

DEEPEST = 8
MOST_MEMBERS = 500_000

_FAILURES = (Unreadable, FormatError, OSError, EOFError, ValueError, NotImplementedError, zlib.error)
_CELL_PARTS = re.compile(r"xl/(worksheets/[^/]*|sharedStrings)\.xml")
# Any other part of an Office file may have some: comments, text boxes, pivot caches, embedded files.
_PARTS_WITHOUT_TEXT = re.compile(
    r"\w+/((styles\w*|calcChain|fontTable|numbering|(webS|s)ettings)\.xml|(theme|printerSettings)/.*)"
    r"|ppt/slide(Layout|Master)s/.*|docProps/(app\.xml|thumbnail.*)|\[Content_Types\]\.xml|.*\.rels"
)


class _PastLimit(DatamgrError):
    """Ends the reading of the whole file, from however deep inside it."""


@dataclass
class Unpacker:
    """For one file. A member that `decodes` turns down is only hashed, as all are without `texts`."""

    size: int
    on_read: Callable[[int], None]
    decodes: Callable[[Members], bool]
    texts: bool
    _bytes_unpacked: int = 0
    _members_read: int = 0

    def _count_unpacked(self, amount: int) -> None:
        self._bytes_unpacked += amount
        self.on_read(0)
        if self._bytes_unpacked > max(self.size * MOST_GROWTH, ANY_FILE_MAY_GROW_TO):
            raise _PastLimit(f"unpacks to over {MOST_GROWTH} times its size, so the rest was not read")

    def read(
        self, stream: IO[bytes], name: str, members: Members = (), file: Path | None = None
    ) -> Iterator[Event]:
        digest, size = hashlib.sha256(), 0

        def take(data: bytes) -> None:
            nonlocal size
            digest.update(data)
            size += len(data)
            (self._count_unpacked if members else self.on_read)(len(data))

        buffered = stream_of(stream.read, take)
        skip = None
        try:
            if self.decodes(members):
                yield from self._decode(buffered, name, members, file)
        except _PastLimit as error:
            if members:
                raise
            skip = Skip(members, str(error))
        except _FAILURES as error:
            skip = Skip(members, explain(error), not isinstance(error, NoText))
        try:
            while buffered.read(1 << 20):
                pass
            yield Hashed(members, digest.hexdigest(), size)
        except _FAILURES as error:
            skip = Skip(members, explain(error))
        if skip:
            yield skip

    def _decode(
        self, stream: io.BufferedReader, name: str, members: Members, file: Path | None
    ) -> Iterator[Event]:
        """Go by the first bytes, since files are often misnamed."""
        head = stream.peek()[:HEAD]
        known = by_magic(head)
        if pointer := pointer_in(head):
            yield Hashed(members, *pointer, borrowed=True)
        if known is ZIP:
            yield from self._zip(file or in_memory(stream, name), name, members)
        elif known and known.holds_files:
            yield from self._members(members_of(stream, name, known, refuse_bombs=False), members)
        elif self.texts:
            yield from self._content(_pieces(stream, name, head, known, file), members)

    def _content(self, found: Iterable[Piece | Embedded], members: Members) -> Iterator[Event]:
        pictures = False
        for one in found:
            if isinstance(one, Piece):
                yield from (Text(members, piece) for piece in (one, *other_spellings(one)))
            elif one.data is None:
                yield Skip((*members, one.name), "too large to decode in memory: save it and scan that")
            elif one.is_picture:
                pictures |= not one.is_guess
                yield Hashed((*members, one.name), hashlib.sha256(one.data).hexdigest(), len(one.data), True)
            else:
                for event in self._member(io.BytesIO(one.data), one.name, members):
                    # Among many keys or vectors, one begins as some format does.
                    if not (one.is_guess and isinstance(event, Skip)):
                        yield event._replace(borrowed=True) if isinstance(event, Hashed) else event
        if pictures:
            raise NoText("its text was read, but not its images")

    def _member(self, stream: IO[bytes], name: str, members: Members) -> Iterator[Event]:
        self._members_read += 1
        if self._members_read > MOST_MEMBERS:
            raise _PastLimit(f"holds over {MOST_MEMBERS:,} files, so the rest were not read")
        if len(members) >= DEEPEST:
            raise Unreadable(f"archives are nested over {DEEPEST} deep")
        yield from self.read(stream, name, (*members, name))

    def _members(self, listed: Iterable[Member], members: Members) -> Iterator[Event]:
        for member in listed:
            try:
                if not member.open:
                    raise Unreadable("encrypted, or packed by an unknown method")
                yield from self._member(member.open(), member.path, members)
            except _FAILURES as error:
                yield Skip((*members, member.path), explain(error))

    def _zip(self, whole: Path | io.BytesIO, name: str, members: Members) -> Iterator[Event]:
        with _reopen(whole) as stream:
            listed = list(members_of(stream, name, ZIP))
            paths = {member.path for member in listed}
            if office := "[Content_Types].xml" in paths:
                listed = [m for m in listed if not _PARTS_WITHOUT_TEXT.fullmatch(m.path)]
            if "xl/workbook.xml" in paths and self.texts:
                self._count_unpacked(sum(m.size for m in listed if _CELL_PARTS.fullmatch(m.path)))
                try:
                    yield from self._content(_cells(XLSX, whole), members)
                    listed = [m for m in listed if not _CELL_PARTS.fullmatch(m.path)]
                except FormatError:
                    yield Skip(members, "a vast or damaged workbook, so its parts were read only as XML")
            # Unrelated documents have parts that are the same to the byte.
            yield from (e for e in self._members(listed, members) if not (office and isinstance(e, Hashed)))


def _reopen(whole: Path | io.BytesIO) -> io.BufferedReader:
    return io.BufferedReader(io.FileIO(whole) if isinstance(whole, Path) else io.BytesIO(whole.getvalue()))


def _pieces(
    stream: io.BufferedReader, name: str, head: bytes, known: Format | None, file: Path | None
) -> Iterator[Piece | Embedded]:
    if known and known.role == "rows" and not known.text:
        whole = file or in_memory(stream, name)
        try:
            yield from _cells(known, whole)
        except FormatError as error:
            if known not in (XLS, ARROW) and not known.extra:
                raise
            # Word once began its files as Excel did, and an Arrow file that is cut short has plain text.
            with _reopen(whole) as again:
                cause = str(error).rstrip(".") if isinstance(error, NotReadError) else known.what
                yield from read_binary(again, known._replace(what=cause))
    elif known and known.name == "pdf":
        from datamgr.leaks.decode.pdfs import read_pdf

        yield from read_pdf(file or in_memory(stream, name))
    elif (known and known.text != "all") or is_binary(head):
        yield from read_binary(stream, None if known and known.text == "all" else known)
    else:
        yield from read_text(stream, name.lower(), head)


def _cells(known: Format, whole: Path | io.BytesIO) -> Iterator[Piece | Embedded]:
    size = whole.stat().st_size if isinstance(whole, Path) else len(whole.getvalue())
    source = Source("", known.what, size, lambda: _reopen(whole), PLAIN_LAYOUT)
    finder = EmbeddedFinder()
    for piece in read_cells(known.load(), source):
        yield piece
        yield from finder.within(piece.text)


def explain(error: Exception) -> str:
    """A library's own message may quote the content."""
    if isinstance(error, Unreadable | NotReadError):
        return str(error)
    if isinstance(error, UnsafeError):
        most = LARGEST_IN_MEMORY // MIB
        return f"past a limit of size, or over {most} MiB and not a file on disk: unpack it and scan that"
    if isinstance(error, OSError) and error.strerror:
        return f"could not be read: {error.strerror}"
    return "damaged or cut short, so not all of it was read"
