"""What can be scanned: files, bytes in memory, and git's blobs."""

import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from datamgr.leaks.decode.unpack import Event, Members, Skip, Unpacker, explain
from datamgr.leaks.git import Blob, BlobReader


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
    pending = [(path, True) for path in reversed(list(paths))]
    while pending:
        path, named = pending.pop()
        if (whole := os.path.abspath(path)) in seen:
            continue
        seen.add(whole)
        try:
            status = path.stat()
            if stat.S_ISREG(status.st_mode):
                yield File(str(path), path, status.st_size)
            elif not stat.S_ISDIR(status.st_mode):
                yield Unopened(str(path), "not a regular file")
            elif path.is_symlink() and not named:
                yield Unopened(str(path), "a link to a folder, which is followed only if you name it")
            else:
                inside = sorted((name for name in os.listdir(path) if name != ".git"), reverse=True)
                pending += [(path / name, False) for name in inside]
        except OSError as error:
            yield Unopened(str(path), explain(error))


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
