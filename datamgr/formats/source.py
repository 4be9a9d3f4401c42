"""One file or member of a table, and the way to its bytes through any compression."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import IO, NamedTuple

from datamgr.catalog.tables import Layout
from datamgr.errors import UsageError
from datamgr.formats import archives, arrival, limits
from datamgr.formats.archives.streams import starts_like_bomb
from datamgr.formats.errors import FormatError, PointerError, cut_short
from datamgr.formats.known import GZIP, POINTERS, TAR, ZIP, Format, by_magic, by_suffix, format_of


class Note(NamedTuple):
    """What the user should know about how a file was read. It quotes no value."""

    text: str
    choices: tuple[tuple[str, str], ...] = ()  # a line for the recipe's table, and when it is the right one
    doubt: bool = False  # another reading is as likely, and gives another count


@dataclass(slots=True)
class Source:
    path: str  # of the file, or of the member in its archive
    name: str  # in a message
    size: int  # before any compression is undone
    open_stored: Callable[[], AbstractContextManager[io.BufferedReader]]
    layout: Layout
    notes: list[Note] | None = None  # None while rows are only read, which skips the slower checks
    is_one_of_many: bool = False  # one of so many files that each is likely to be a record
    trims_xml: bool = False  # drops the white space at the ends of an element's text
    _checked_for_bomb: bool = False
    _whole: bytes | None = None  # a small file, once checked: finding its form takes several readings

    @property
    def format(self) -> str:
        return self.layout.format or format_of(self.path) or ("json" if self.layout.rows_at else "")

    def add_note(self, text: str, *choices: tuple[str, str], doubt: bool = False) -> None:
        note = Note(text, choices, doubt)
        if self.notes is not None and note not in self.notes:
            self.notes.append(note)

    def add_doubt(self, text: str, *choices: tuple[str, str]) -> None:
        self.add_note(text, *choices, doubt=True)

    @property
    def encoding(self) -> str:
        try:
            return _codec(self.layout.encoding)
        except (LookupError, ValueError):
            raise UsageError(
                f"{self.name}: `encoding` is {self.layout.encoding!r}, which is no known text encoding. "
                "Use a name such as utf-8, utf-16, cp1252 or gb18030."
            ) from None

    @contextmanager
    def open(
        self, on_read: Callable[[int], None] | None = None, *, check_format: bool = True
    ) -> Iterator[io.BufferedReader]:
        """The unpacked bytes, if they can be this format. `on_read` is told of each part of `size`."""
        if self._whole is not None:
            if on_read:
                on_read(self.size)
            yield io.BufferedReader(io.BytesIO(self._whole), archives.BUFFER)
            return
        with self.open_stored() as stream:
            head = stream.peek()
            if on_read:
                stream = archives.stream_of(stream.read, lambda data: on_read(len(data)))
            if (found := by_magic(head)) and found.role == "compression":
                self._refuse_bomb(found, head)
                stream = archives.decompress(stream, found, self.name)
                head = stream.peek()
                found = by_magic(head)
            elif (named := by_suffix(self.path)) and named.role == "compression":
                require_format(head, self.path, self.name)
            if check_format:
                self._check_format(head, found)
                # What is unpacked cannot seek, and its length may be the packed one by chance.
                if len(head) == self.size < archives.BUFFER and stream.seekable():
                    self._whole = head
            yield stream

    def _check_format(self, head: bytes, found: Format | None) -> None:
        expected = self.format
        require_format(head, f"table.{expected}", self.name)
        if found is ZIP and expected not in ("", "xlsx", "xls"):
            raise FormatError(
                f"{self.name} is a zip or a workbook, not text. In the recipe's table, name the file "
                'inside it, as member = "*.csv" does, or set format = "xlsx".'
            )
        if found is TAR and expected:
            raise FormatError(
                f"{self.name} is a tar archive, whatever its name says. In the recipe's table, name the "
                'file inside it, as member = "*.csv" does.'
            )
        if expected != "lines" and head.startswith((b"```", codecs.BOM_UTF8 + b"```")):
            raise FormatError(f"{self.name} is wrapped in a Markdown code fence. Remove the ``` lines.")

    def _refuse_bomb(self, packing: Format, head: bytes) -> None:
        """Unpacking it once is quick, where a parser would take minutes to reach the limit."""
        small = self.size * limits.MOST_GROWTH <= limits.ANY_FILE_MAY_GROW_TO
        if not self._checked_for_bomb and (starts_like_bomb(head) if packing is GZIP else small):
            with self.open_stored() as stored:
                trial = archives.decompress(stored, packing, self.name)
                while trial.read(limits.MIB):
                    pass
        self._checked_for_bomb = True

    @contextmanager
    def open_text(self, newline: str = "") -> Iterator[IO[str]]:
        try:
            if self._whole is not None and not newline and self.encoding == "utf-8-sig":
                yield io.StringIO(self._whole.removeprefix(codecs.BOM_UTF8).decode(), "")
            else:
                with self.open() as stream:
                    yield io.TextIOWrapper(stream, self.encoding, newline=newline)
        except UnicodeError:
            raise self.wrong_encoding() from None

    def wrong_encoding(self) -> FormatError:
        return FormatError(
            f"{self.name} is not {self.encoding.removesuffix('-sig').upper()} text. If it has another "
            'encoding, name that in the recipe\'s table, such as encoding = "cp1252", "utf-16" or "gb18030".'
        )

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        with self.open() as stream:
            yield stream if stream.seekable() else archives.in_memory(stream, self.name)


@cache
def _codec(encoding: str) -> str:
    "".encode(encoding)  # refuses a codec that is not for text, such as zip
    codec = codecs.lookup(encoding).name
    return "utf-8-sig" if codec == "utf-8" else codec


def require_format(head: bytes, expected: str, name: str) -> None:
    """Raises if `head` cannot begin a file that is named like `expected`, such as a login page."""
    found = arrival.describe(head, expected)
    if found in POINTERS:
        raise PointerError(f"{name} is {found}. Get the file itself, as `{POINTERS[found]}` does.")
    if found and not head:
        raise cut_short(name, "it is empty")
    if found:
        raise FormatError(f"{name} is {found}. Get a fresh copy.")
