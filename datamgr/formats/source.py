"""The way from a file and a layout to a table's bytes, through a zip and gzip."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from datamgr.catalog.tables import Layout, find_path
from datamgr.errors import UsageError
from datamgr.formats import archives, arrival, limits
from datamgr.formats.errors import FormatError, NotFoundError, PointerError, cut_short, past_limit
from datamgr.formats.names import format_of, is_known, suffix


@dataclass(frozen=True)
class Source:
    file: Path
    file_name: str
    layout: Layout
    format: str
    member: str | None = None
    archive: archives.Zip | None = None

    @property
    def name(self) -> str:
        return f"{self.member} in {self.file_name}" if self.member else self.file_name

    @property
    def size(self) -> int:
        """In bytes, before any gzip is unpacked."""
        if self.archive and self.member:
            return self.archive.members[self.member].file_size
        return self.file.stat().st_size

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

    def _open_stored(self, stack: ExitStack) -> io.BufferedReader:
        if self.archive and self.member:
            return stack.enter_context(self.archive.open(self.member))
        return stack.enter_context(io.BufferedReader(io.FileIO(self.file), archives.BUFFER))

    @contextmanager
    def open(self, on_read: Callable[[int], None] | None = None) -> Iterator[io.BufferedReader]:
        """The unpacked bytes. `on_read` is told of each part of `size` as it is read."""
        with ExitStack() as stack:
            stream = self._open_stored(stack)
            head = stream.peek()
            stored_name = self.member or self.file_name
            if on_read:
                stream = archives.counting(stream, on_read)
            if head.startswith(arrival.GZIP):
                if archives.starts_like_bomb(head):
                    trial = archives.open_gzip(self._open_stored(stack), self.name)
                    while trial.read(limits.MIB):
                        pass
                stream = archives.open_gzip(stream, self.name)
                head = stream.peek()
            elif suffix(stored_name) == ".gz":
                refuse_impostor(head, stored_name, self.name)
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
        """For the formats that are read from the end. Restricted data must not reach a temporary file."""
        with self.open() as stream:
            if stream.seekable():
                yield stream
                return
            held = io.BytesIO()
            while chunk := stream.read(limits.MIB):
                held.write(chunk)
                if held.tell() > limits.LARGEST_IN_MEMORY:
                    most = limits.LARGEST_IN_MEMORY // limits.MIB
                    raise past_limit(self.name, f"it can only be unpacked in memory, and is over {most} MiB")
            held.seek(0)
            yield held

    def at(self, member: str) -> "Source":
        return replace(self, member=member, format=self.layout.format or format_of(member) or "")


def refuse_impostor(head: bytes, expected: str, name: str) -> None:
    found = arrival.describe(head, expected)
    if found == arrival.POINTER:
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
        source = Source(file, name, layout, layout.format or format_of(name) or "")
        if layout.member or suffix(name) == ".zip":
            archive = stack.enter_context(open_zip(file, name))
            source = replace(source, archive=archive).at(_find_member(archive, layout))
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
