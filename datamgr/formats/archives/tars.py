"""Tar archives. A compressed one can only be read forwards, so a few members at a time are held."""

import io
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import IO

from datamgr.formats import limits
from datamgr.formats.archives.members import Archive, Member
from datamgr.formats.archives.streams import stream_of
from datamgr.formats.errors import FormatError, cut_short, damaged, past_limit

GATHERED = 64 * limits.MIB
_LONGEST_HEADER = 16 * limits.MIB

Opener = Callable[[], AbstractContextManager[io.BufferedReader]]


def tar_members(stream: IO[bytes]) -> Iterator[Member]:
    """Each can be opened only until the next is asked for."""
    # Without ignore_zeros, a damaged header would pass for the end of the archive.
    with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as archive:
        for entry in filter(tarfile.TarInfo.isfile, archive):
            yield Member(entry.name, entry.size, partial(archive.extractfile, entry))


class _Forwards:
    """What tarfile needs of a file. It takes any bad header for the end, so the last read is kept."""

    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        self._stream, self._name, self._at = stream, name, 0
        self.last, self.ran_out = b"", False

    def tell(self) -> int:
        return self._at

    def seek(self, position: int) -> None:
        if not self._at <= position < 1 << 43:
            raise damaged(self._name, "a tar")
        if self._stream.seekable():
            self._at = self._stream.seek(position)
        while self._at < position and self.take(min(position - self._at, limits.MIB)):
            pass

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_HEADER:
            raise damaged(self._name, "a tar")
        self.last = self.take(size)
        self.ran_out = len(self.last) < size
        return self.last

    def take(self, size: int) -> bytes:
        data = self._stream.read(size)
        self._at += len(data)
        return data


class Tar(Archive):
    def __init__(self, open_unpacked: Opener, name: str) -> None:
        """Reads it to the end, so a cut one is refused here."""
        super().__init__(name)
        self._open_unpacked, self._stack = open_unpacked, ExitStack()
        self._reader: _Forwards | None = None
        self._offsets: dict[str, int] = {}
        self._gathered: dict[str, bytes] = {}
        with open_unpacked() as stream:
            self._seekable = stream.seekable()
            self._list(stream)
        self._expected = list(self.sizes)

    def _list(self, stream: io.BufferedReader) -> None:
        reader, entries = _Forwards(stream, self.name), 0
        while True:  # once for each of several that were joined end to end
            try:
                with tarfile.TarFile(fileobj=reader, encoding="utf-8", errors="backslashreplace") as archive:  # type: ignore[arg-type]
                    while entry := archive.next():
                        if (entries := entries + 1) > limits.MOST_TAR_MEMBERS:
                            raise past_limit(self.name, f"it has over {limits.MOST_TAR_MEMBERS:,} members")
                        self._add(entry)
                        archive.members.clear()  # type: ignore[attr-defined]
            except (tarfile.TarError, ValueError, IndexError, RecursionError):
                raise self._fault(reader) from None
            if reader.last != bytes(tarfile.BLOCKSIZE):
                raise self._fault(reader)
            while (ahead := stream.peek()) and not ahead[0]:
                reader.take(len(ahead) - len(ahead.lstrip(b"\0")))
            if not ahead:
                return

    def _fault(self, reader: _Forwards) -> FormatError:
        if reader.ran_out:
            return cut_short(self.name, "its tar stream stops before its end mark")
        return damaged(self.name, "a tar")

    def _add(self, entry: tarfile.TarInfo) -> None:
        if entry.isdir():
            return
        fault = None if entry.isfile() and not entry.issparse() else "is a link, or no plain file"
        if path := self._admit(entry.name, entry.size, fault):
            self._offsets[path] = entry.offset_data

    def expect(self, paths: Sequence[str]) -> None:
        if not self._gathered.keys() >= set(paths) and len(paths) > 1:
            self._expected = list(paths)

    def close(self) -> None:
        self._stack.close()
        self._reader, self._gathered = None, {}

    @contextmanager
    def open(self, path: str) -> Iterator[io.BufferedReader]:
        left = self.sizes[path]
        if not self._seekable and left <= GATHERED:
            if path not in self._gathered:
                self._gather(path)
            yield io.BufferedReader(io.BytesIO(self._gathered[path]))
            return

        def read(size: int) -> bytes:
            nonlocal left
            data = reader.take(min(size, left))
            left -= len(data)
            return data

        with self._open_unpacked() as stream:
            reader = _Forwards(stream, self.name)
            reader.seek(self._offsets[path])
            yield stream_of(read)

    def _gather(self, first: str) -> None:
        coming = self._expected[self._expected.index(first) :] if first in self._expected else [first]
        batch, room = [], GATHERED
        for path in coming:
            if (room := room - self.sizes[path]) < 0:
                break
            batch.append(path)
        batch.sort(key=self._offsets.__getitem__)
        if not self._reader or self._reader.tell() > self._offsets[batch[0]]:
            self.close()
            self._reader = _Forwards(self._stack.enter_context(self._open_unpacked()), self.name)
        self._gathered = {}
        for path in batch:
            self._reader.seek(self._offsets[path])
            self._gathered[path] = self._reader.take(self.sizes[path])
