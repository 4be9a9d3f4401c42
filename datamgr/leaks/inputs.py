"""What can be scanned: files, bytes in memory, and git's blobs."""

import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from datamgr.leaks.decode.unpack import Event, Members, Skip, Unpacker, explain
from datamgr.leaks.git import Blob, BlobReader
from datamgr.store import folders


class File(NamedTuple):
    path: str
    file: Path
    size: int


class Bytes(NamedTuple):
    path: str
    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)


class Unopened(NamedTuple):
    path: str
    reason: str
    size: int = 0


Input = File | Bytes | Blob | Unopened


def files_under(paths: Iterable[Path]) -> Iterator[Input]:
    """Each file once. Links to files are followed, as a copy of the folder would follow them."""
    seen: set[str] = set()
    for named in paths:
        for item in _in_folder(named) if os.path.isdir(named) else [_file(named)]:
            if (absolute := os.path.abspath(item.path)) not in seen:
                seen.add(absolute)
                yield item


def _in_folder(folder: Path) -> list[Input]:
    found: dict[str, Input] = {}

    def on_error(path: str, error: OSError) -> None:
        found[path] = Unopened(str(folder / path), explain(error))

    for path, entry in folders.entries(folder, skip=lambda name: name == ".git", on_error=on_error):
        if not entry.is_dir(follow_symlinks=False):
            found[path] = _file(folder / path)
    return [found[path] for path in sorted(found, key=lambda path: path.split("/"))]


def _file(path: Path) -> Input:
    try:
        status = path.stat()
    except OSError as error:
        return Unopened(str(path), explain(error))
    if stat.S_ISREG(status.st_mode):
        return File(str(path), path, status.st_size)
    if stat.S_ISDIR(status.st_mode):
        return Unopened(str(path), "a link to a folder, which is followed only if you name it")
    return Unopened(str(path), "not a regular file")


def read_input(
    item: Input,
    blobs: BlobReader,
    on_read: Callable[[int], None] = lambda _: None,
    decodes: Callable[[Members], bool] = lambda _: True,
    texts: bool = True,
) -> Iterator[Event]:
    unpacker = Unpacker(item.size, on_read, decodes, texts)
    try:
        if isinstance(item, Unopened):
            yield Skip((), item.reason)
        elif isinstance(item, File):
            with item.file.open("rb", buffering=0) as stream:
                yield from unpacker.read(stream, item.file.name, file=item.file)
        elif isinstance(item, Blob) and item.large_file:
            with item.large_file.open("rb", buffering=0) as stream:
                yield from unpacker.read(stream, item.path, file=item.large_file)
        else:
            with blobs.open(item) if isinstance(item, Blob) else io.BytesIO(item.data) as stream:
                yield from unpacker.read(stream, item.path)
    except OSError as error:
        yield Skip((), explain(error))
