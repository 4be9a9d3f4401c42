"""The way from a file and a layout to a table's bytes, through a zip and gzip."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from datamgr.catalog.tables import Layout, find_path
from datamgr.errors import UsageError
from datamgr.formats import archives, arrival, limits
from datamgr.formats.errors import FormatError, NotFoundError, PointerError, cut_short
from datamgr.formats.known import GZIP, POINTER, ZIP, by_magic, by_suffix, format_of, is_known


@dataclass(frozen=True)
class Source:
    path: str  # of the file, or of the member in its archive
    name: str  # in a message
    size: int  # before any compression is undone
    open_stored: Callable[[], AbstractContextManager[io.BufferedReader]]
    layout: Layout

    @property
    def format(self) -> str:
        return self.layout.format or format_of(self.path) or ""

    @property
    def encoding(self) -> str:
        try:
            "".encode(self.layout.encoding)
        except (LookupError, ValueError):
            raise UsageError(
                f"{self.name}: `encoding` is {self.layout.encoding!r}, which is no known text encoding. "
                "Use a name such as utf-8, utf-16, cp1252 or gb18030."
            ) from None
        codec = codecs.lookup(self.layout.encoding).name
        return "utf-8-sig" if codec == "utf-8" else codec

    @contextmanager
    def open(self, on_read: Callable[[int], None] | None = None) -> Iterator[io.BufferedReader]:
        """The unpacked bytes. `on_read` is told of each part of `size` as it is read."""
        with ExitStack() as stack:
            stream = stack.enter_context(self.open_stored())
            head = stream.peek()
            if on_read:
                stream = archives.stream_of(stream.read, lambda data: on_read(len(data)))
            if by_magic(head) is GZIP:
                if archives.starts_like_bomb(head):
                    trial = archives.decompress(stack.enter_context(self.open_stored()), GZIP, self.name)
                    while trial.read(limits.MIB):
                        pass
                stream = archives.decompress(stream, GZIP, self.name)
                head = stream.peek()
            elif by_suffix(self.path) is GZIP:
                refuse_impostor(head, self.path, self.name)
            refuse_impostor(head, f"table.{self.format}", self.name)
            if head.removeprefix(codecs.BOM_UTF8).startswith(b"```"):
                raise FormatError(f"{self.name} is wrapped in a Markdown code fence. Remove the ``` lines.")
            yield stream

    @contextmanager
    def open_text(self) -> Iterator[io.TextIOWrapper]:
        with self.open() as stream:
            try:
                yield io.TextIOWrapper(stream, self.encoding, newline="")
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


def in_zip(archive: archives.Zip, path: str, layout: Layout) -> Source:
    size = archive.members[path].file_size
    return Source(path, f"{path} in {archive.name}", size, partial(archive.open, path), layout)


def refuse_impostor(head: bytes, expected: str, name: str) -> None:
    found = arrival.describe(head, expected)
    if found == POINTER.what:
        raise PointerError(f"{name} is {found}. Get the file itself, as `git lfs pull` does.")
    if found and not head:
        raise cut_short(name, "it is empty")
    if found:
        raise FormatError(f"{name} is {found}. Get a fresh copy.")


@contextmanager
def open_zip(file: Path, name: str) -> Iterator[archives.Zip]:
    with file.open("rb") as stream:
        refuse_impostor(stream.peek(), "archive.zip", name)
        yield archives.Zip(stream, name)


@contextmanager
def locate(file: Path, layout: Layout, name: str | None) -> Iterator[Source]:
    name = name or file.name
    with ExitStack() as stack:
        if layout.member or by_suffix(name) is ZIP:
            archive = stack.enter_context(open_zip(file, name))
            source = in_zip(archive, _find_member(archive, layout), layout)
        else:
            source = Source(
                name,
                name,
                file.stat().st_size,
                lambda: io.BufferedReader(io.FileIO(file), archives.BUFFER),
                layout,
            )
        if not source.format:
            raise FormatError(
                f"The name of {source.name} does not say how to read it. "
                "Set `format` in the recipe's table: csv, tsv, json, jsonl, xml, xlsx or parquet."
            )
        yield source


def _find_member(archive: archives.Zip, layout: Layout) -> str:
    if layout.member:
        found = find_path(layout.member.replace("\\", "/"), list(archive.members))
        what = f"named {layout.member}"
    else:
        found = [path for path in archive.members if is_known(path) or layout.format]
        what = "with rows"
    if len(found) != 1:
        count = f"{len(found)} members" if found else "no member"
        raise NotFoundError(
            f"{archive.name} has {count} {what}. Set `member` in the recipe's table to the path of one."
        )
    return found[0]
