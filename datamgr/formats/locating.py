"""From a table's files and its layout to its sources: the files themselves, or members of them."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from datamgr.catalog import globs
from datamgr.catalog.tables import PLAIN_LAYOUT, Layout, find_path, spans
from datamgr.formats.archives import BUFFER, Archive
from datamgr.formats.archives.members import REPEATED
from datamgr.formats.archives.sevenzips import SevenZip
from datamgr.formats.archives.tars import Tar
from datamgr.formats.archives.zips import Zip
from datamgr.formats.errors import AbsentError, FormatError, NotFoundError
from datamgr.formats.known import (
    SEVEN_ZIP,
    TAR,
    by_magic,
    by_suffix,
    format_of,
    is_archive,
    is_known,
    needs_extra,
)
from datamgr.formats.source import Source, require_format

MANY = 20  # in a table of this many files, each is likely to be one record


class File:
    """A file on disk. As an archive it stays open until closed, so that its tables share one listing."""

    __slots__ = ("_archive", "_stream", "content", "name", "path")

    def __init__(self, path: Path | str, name: str | None = None, content: bytes | None = None) -> None:
        """`name` is its path in the dataset, which says how to read it. `content` spares opening it."""
        self.path, self.name, self.content = path, name or os.path.basename(path), content
        self._archive: Archive | None = None
        self._stream: io.BufferedReader | None = None

    def source(self, layout: Layout) -> Source:
        size = os.stat(self.path).st_size if self.content is None else len(self.content)
        return Source(self.name, self.name, size, self._open, layout)

    def _open(self) -> io.BufferedReader:
        return io.BufferedReader(
            io.FileIO(self.path) if self.content is None else io.BytesIO(self.content), BUFFER
        )

    def archive(self) -> Archive:
        if self._archive is None:
            self.close()
            self._stream = stream = self._open()
            head = stream.peek()
            found = by_magic(head)
            if found is SEVEN_ZIP:
                self._archive = SevenZip(stream, self.name)
            elif found is TAR or (found and found.role == "compression") or by_suffix(self.name) is TAR:
                if not found or found.text:
                    require_format(head, "archive.tar", self.name)
                self._archive = Tar(partial(self.source(PLAIN_LAYOUT).open, check_format=False), self.name)
            else:
                try:
                    self._archive = Zip(stream, self.name)
                except FormatError as error:
                    if type(error) is FormatError:  # merely "damaged": say what it is instead, if known
                        require_format(head, self.name if is_archive(self.name) else "a.zip", self.name)
                    raise
        return self._archive

    @property
    def is_open_archive(self) -> bool:
        return self._archive is not None

    def member(self, path: str, layout: Layout) -> Source:
        archive = self.archive()
        return Source(
            path, f"{path} in {self.name}", archive.sizes[path], partial(archive.open, path), layout
        )

    def close(self) -> None:
        if self._archive:
            self._archive.close()
        if self._stream:
            self._stream.close()
        self._archive = self._stream = None

    def __enter__(self) -> "File":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


# Where a table is: one file, or all of its files in order.
Location = Path | Sequence[File]


def files_at(place: Location, name: str | None = None) -> Sequence[File]:
    return [File(place, name)] if isinstance(place, Path) else place


def sources_of(place: Location, layout: Layout, name: str | None = None) -> Iterator[Source]:
    """Each can be opened until the next is asked for."""
    files, absent = files_at(place, name), []
    for file in files:
        with file:
            try:
                found = sources_in(file, layout, len(files))
            except AbsentError as error:
                absent.append(error)
                continue
            yield from found
    if absent and len(absent) == len(files):
        raise absent[0]


def sources_in(file: File, layout: Layout, files: int = 1, *, in_any_order: bool = False) -> list[Source]:
    """`files` is how many the table has."""
    if layout.member or (is_archive(file.name) and (layout.format != "files" or files == 1)):
        archive = file.archive()
        paths = _find_members(archive, layout)
        if in_any_order:  # as stored, in which one pass reads a compressed tar
            paths = list(filter(set(paths).__contains__, archive.sizes))
        archive.expect(paths)
        sources = [file.member(path, layout) for path in paths]
    else:
        sources = [file.source(layout)]
    for source in sources:
        source.is_one_of_many = max(files, len(sources)) >= MANY
        if not (source.format or layout.aligned):
            raise FormatError(
                f"The name of {source.name} does not say how to read it. Set `format` in the recipe's "
                "table: csv, tsv, json, jsonl, xml, xlsx, xls, parquet, arrow, xpt, sas7bdat, dta, sav, "
                "rdata, lines or files."
            )
    return sources


@contextmanager
def aligned_sources(files: Sequence[File], layout: Layout) -> Iterator[dict[str, Source]]:
    """By the column that each gives."""
    with ExitStack() as stack:
        lines = layout.model_copy(update={"format": "lines"})
        found = {
            s.path: s for file in files for s in sources_in(stack.enter_context(file), lines, len(files))
        }
        chosen = {}
        for column, wanted in layout.aligned.items():
            paths = find_path(wanted, list(found))
            if len(paths) != 1:
                raise NotFoundError(
                    f"{len(paths) or 'None'} of the table's files match {wanted}, where one must. "
                    f"Mend `aligned.{column}` in the recipe's table."
                )
            chosen[column] = found[paths[0]]
        yield chosen


def _find_members(archive: Archive, layout: Layout) -> list[str]:
    paths = list(archive.sizes)
    wanted = layout.member or ("*" if layout.format == "files" or layout.aligned else "")
    if wanted:
        wanted = wanted.replace("\\", "/").removeprefix("./")
        found = [wanted] if wanted in archive.sizes else find_path(wanted, paths)
        with suppress(UnicodeError):  # a recipe may spell the name as zipfile misreads it, in cp437
            found = found or find_path(wanted.encode("cp437").decode(), paths)
        skipped = find_path(wanted, list(archive.skipped))
        if found:  # the other matches will do, unless it is unclear which of two members is meant
            skipped = [path for path in skipped if archive.skipped[path] == REPEATED]
        if skipped:
            raise NotFoundError(
                f"{archive.name}: its member {skipped[0][:200]!r} {archive.skipped[skipped[0]]}, so it is "
                "not read. Unpack the archive yourself and use that folder."
            )
        if found and spans(wanted, found):
            return found
        what = f"{'that matches' if globs.is_glob(wanted) else 'named'} {wanted}"
    else:
        found = [path for path in paths if layout.format or (is_known(path) and format_of(path))]
        found = [path for path in found if not needs_extra(path)] or found
        what = "with rows"
    if len(found) != 1:
        count = f"{len(found)} members" if found else "no member"
        raise (NotFoundError if found else AbsentError)(
            f"{archive.name} has {count} {what}. Set `member` in the recipe's table to the path of one, "
            "or to a glob."
        )
    return found
