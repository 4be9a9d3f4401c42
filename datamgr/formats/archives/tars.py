"""Tar archives. A compressed one can only be read forwards, so a few members at a time are held."""

import io
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

from datamgr.formats import limits
from datamgr.formats.archives.members import Archive, Member
from datamgr.formats.archives.streams import stream_of, with_our_errors
from datamgr.formats.errors import cut_short, damaged, past_limit

_CACHE_BYTES = 64 * limits.MIB
_LONGEST_HEADER = 16 * limits.MIB

Opener = Callable[[], AbstractContextManager[io.BufferedReader]]


class _ForwardReader:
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

    def skip_padding(self) -> bool:
        """Returns whether anything follows it."""
        while (ahead := self._stream.peek()) and not ahead[0]:
            self.take(len(ahead) - len(ahead.lstrip(b"\0")))
        return bool(ahead)


def tar_members(stream: io.BufferedReader, name: str) -> Iterator[Member]:
    """Its plain files. Those beyond a damaged header are still given, before the damage is raised."""

    def open_entry(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> io.BufferedReader:
        content, broken = archive.extractfile(entry), damaged(name, "a tar")
        assert content is not None
        return stream_of(with_our_errors(content, broken, broken))

    for archive, entry in _entries(stream, name, past_damage=True):
        if entry.isfile():
            yield Member(entry.name, partial(open_entry, archive, entry), entry.size)


def _entries(
    stream: io.BufferedReader, name: str, *, past_damage: bool = False
) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    reader, count, is_damaged = _ForwardReader(stream, name), 0, False
    while True:  # once for each of several tars that were joined end to end
        try:
            with tarfile.TarFile(fileobj=reader, encoding="utf-8", errors="backslashreplace") as archive:  # type: ignore[arg-type]
                while entry := archive.next():
                    if (count := count + 1) > limits.MOST_TAR_MEMBERS:
                        raise past_limit(name, f"it has over {limits.MOST_TAR_MEMBERS:,} members")
                    yield archive, entry
                    archive.members.clear()  # type: ignore[attr-defined]  # or tarfile keeps them all
            is_damaged |= reader.last != bytes(tarfile.BLOCKSIZE)
        except (tarfile.TarError, ValueError, IndexError, RecursionError):
            is_damaged = True
        if reader.ran_out:
            raise cut_short(name, "its tar stream stops before its end mark")
        if (is_damaged and not past_damage) or not reader.skip_padding():
            break
        if is_damaged:
            reader.take(-reader.tell() % tarfile.BLOCKSIZE)  # a header can only begin a block
    if is_damaged:
        raise damaged(name, "a tar")


class Tar(Archive):
    def __init__(self, open_unpacked: Opener, name: str) -> None:
        """Reads it to the end, so a cut one is refused here."""
        super().__init__(name)
        self._open_unpacked, self._stack = open_unpacked, ExitStack()
        self._reader: _ForwardReader | None = None
        self._offsets: dict[str, int] = {}
        self._cache: dict[str, bytes] = {}
        with open_unpacked() as stream:
            self._seekable = stream.seekable()
            for _, entry in _entries(stream, name):
                fault = None if entry.isfile() and not entry.issparse() else "is a link, or no plain file"
                if not entry.isdir() and (path := self._admit(entry.name, entry.size, fault)):
                    self._offsets[path] = entry.offset_data
        self._expected = list(self.sizes)

    def expect(self, paths: Sequence[str]) -> None:
        if not self._cache.keys() >= set(paths) and len(paths) > 1:
            self._expected = list(paths)

    def close(self) -> None:
        self._stack.close()
        self._reader, self._cache = None, {}

    @contextmanager
    def open(self, path: str) -> Iterator[io.BufferedReader]:
        left = self.sizes[path]
        if not self._seekable and left <= _CACHE_BYTES:
            if path not in self._cache:
                self._fill_cache(path)
            yield io.BufferedReader(io.BytesIO(self._cache[path]))
            return

        def read(size: int) -> bytes:
            nonlocal left
            data = reader.take(min(size, left))
            left -= len(data)
            return data

        with self._open_unpacked() as stream:
            reader = _ForwardReader(stream, self.name)
            reader.seek(self._offsets[path])
            yield stream_of(read)

    def _fill_cache(self, first: str) -> None:
        """Reads `first` and those expected after it into memory, in one pass."""
        coming = self._expected[self._expected.index(first) :] if first in self._expected else [first]
        batch, room = [], _CACHE_BYTES
        for path in coming:
            if (room := room - self.sizes[path]) < 0:
                break
            batch.append(path)
        batch.sort(key=self._offsets.__getitem__)
        if not self._reader or self._reader.tell() > self._offsets[batch[0]]:
            self.close()
            self._reader = _ForwardReader(self._stack.enter_context(self._open_unpacked()), self.name)
        self._cache = {}
        for path in batch:
            self._reader.seek(self._offsets[path])
            self._cache[path] = self._reader.take(self.sizes[path])
