"""One file on its way: written at any offset, hashed in order, and journalled for the next run.

The journal is one line of JSON, then a line `START END CRC32` for each block, appended after the block is
written. Nothing is synced: a block that a power cut lost fails its CRC, and is fetched again.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from isal.isal_zlib import crc32

from datamgr.errors import CancelledError, TransferError
from datamgr.transfer.replies import Edition

FORMAT_VERSION = 1
LARGEST_BLOCK = 16 * 2**20

_BLOCK = re.compile(rb"^(\d{1,18}) (\d{1,18}) (\d{1,10})\n", re.MULTILINE)

# A kill loses no more than this much of each connection's work.
BLOCK_BYTES = 2 * 2**20
BLOCK_SECONDS = 2.0
READ_BYTES = 2**20
RELEASED = "free"  # in a file's name, where its writer would be


class Block(NamedTuple):
    start: int
    end: int
    crc: int


class Journal(NamedTuple):
    edition: Edition
    blocks: list[Block]


def read_journal(file: Path, identity: str) -> Journal | None:
    """None if it is damaged, or is about another download."""
    try:
        with file.open("rb") as stream:
            header = json.loads(stream.readline(4096))
            if header["format_version"] > FORMAT_VERSION:
                raise TransferError(
                    f"A newer datamgr began a download in {file.parent}. It is untouched. "
                    "Upgrade datamgr, or delete that folder to start afresh."
                )
            edition = Edition(*(header[name] for name in Edition._fields))
            blocks = sorted(Block(*map(int, numbers)) for numbers in _BLOCK.findall(stream.read()))
            is_sound = isinstance(edition.validator, str | None)
            if header["identity"] != identity or not (isinstance(size := edition.size, int) and is_sound):
                return None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None
    return Journal(edition, [b for b in blocks if b.start < b.end <= min(size, b.start + LARGEST_BLOCK)])


def open_private(file: Path, mode: str) -> io.FileIO:
    return io.FileIO(file, mode, opener=lambda path, flags: os.open(path, flags, 0o600))


def write_fully(stream: io.FileIO, data: bytes) -> None:
    """A disk that is filling up takes part of a write, and fails only the next."""
    written = stream.write(data)
    while written < len(data):
        written += stream.write(data[written:])


class PartialFile:
    """Once it is closed every write raises, so a thread that was left behind can do no harm."""

    def __init__(self, file: Path, identity: str, *, exists: bool = False) -> None:
        self.file = file
        self.edition: Edition | None = None  # set if what arrives can be resumed
        self.restored = 0
        self.gaps: list[tuple[int, int]] = []
        self.hashes_on_write = True
        self.hashed = 0
        self._digest = hashlib.sha256()
        self._identity = identity
        self._lock = threading.RLock()
        self._stream = open_private(file, "r+" if exists else "x+")
        self._journalled = exists
        self._written = 0
        self._unrecorded: dict[int, tuple[Block, float]] = {}  # by where each ends
        self._released = False

    def restore(self, journal: Journal, advance: Callable[[int], None], origin: Path | None = None) -> None:
        """Take the blocks that are still sound, from this file or by copying them from `origin`."""
        # The last byte is always asked for, so that the source confirms the edition.
        last = (journal.edition.size or 1) - 1
        covered = 0
        self.hashes_on_write = False
        with origin.open("rb") if origin else contextlib.nullcontext() as other:
            for block in journal.blocks:
                start, end = max(block.start, covered), min(block.end, last)
                if start >= end:
                    continue
                if other:
                    other.seek(block.start)
                length = block.end - block.start
                data = other.read(length) if other else self._read(block.start, length)
                if len(data) != length or crc32(data) != block.crc:
                    continue
                data = data[start - block.start : end - block.start]
                if other:
                    self.write(start, data)
                if start == self.hashed:
                    self._hash(data)
                if start > covered:
                    self.gaps.append((covered, start))
                covered = end
                self.restored += end - start
                advance(length)
        self.gaps.append((covered, last + 1))
        self.hashes_on_write = True
        with self._lock:
            if self._open().seek(0, os.SEEK_END) > last + 1:
                self._stream.truncate(last + 1)

    def write(self, offset: int, data: bytes) -> None:
        with self._lock:
            stream = self._open()
            stream.seek(offset)
            write_fully(stream, data)
            if self.hashes_on_write and offset == self.hashed:
                self._hash(data)
            if self.edition:
                self._add_to_block(offset, data, self.edition)

    def checkpoint(self, end: int) -> None:
        """Record the block that ends here, since its connection has no more to add."""
        with self._lock:
            if self._journalled and not self._stream.closed and end in self._unrecorded:
                self._record(self._unrecorded.pop(end)[0])

    def hash_up_to(self, end: int) -> None:
        """For one thread at a time, and only over bytes that have all arrived."""
        while self.hashed < end:
            data = self._read(self.hashed, min(READ_BYTES, end - self.hashed))
            if not data:
                raise OSError("the partial file shrank while it was being written")
            self._hash(data)

    def finish(self, size: int) -> str:
        self.hash_up_to(size)
        with self._lock:
            self._open().close()
        return self._digest.hexdigest()

    def drop_journal(self) -> None:
        """Give up resuming, and leave the data file to whoever has it."""
        with self._lock:
            self.edition = None
            if self._journalled:
                self._journalled = False
                with contextlib.suppress(OSError):
                    journal_of(self.file).unlink()

    def release(self, *, keep: bool = True) -> None:
        """Leave what can be resumed to the next run, and delete what cannot."""
        with self._lock:
            self.edition = self.edition if keep else None
            if self._released:
                return
            self._released = True
            with contextlib.suppress(OSError):
                self._stream.close()
            if self.edition:
                with contextlib.suppress(OSError):  # on a full disk, the last blocks go unrecorded
                    for block, _ in self._unrecorded.values():
                        self._record(block)
            if self.edition and self._journalled:
                with contextlib.suppress(OSError):
                    self.file.rename(self.file.with_suffix(f".{RELEASED}"))
                    return
            delete_with_journal(self.file)

    def _open(self) -> io.FileIO:
        if self._stream.closed:
            raise CancelledError
        return self._stream

    def _read(self, offset: int, length: int) -> bytes:
        with self._lock:
            stream = self._open()
            stream.seek(offset)
            return stream.read(length)

    def _hash(self, data: bytes) -> None:
        self._digest.update(data)
        self.hashed += len(data)

    def _add_to_block(self, offset: int, data: bytes, edition: Edition) -> None:
        now = time.monotonic()
        block, began = self._unrecorded.pop(offset, (Block(offset, offset, 0), now))
        block = Block(block.start, offset + len(data), crc32(data, block.crc))
        self._written += len(data)
        # Blocks grow with the file, so that a small one loses little too.
        due = block.end - block.start >= min(BLOCK_BYTES, self._written // 8) or now - began >= BLOCK_SECONDS
        came_whole = block.start == 0 and block.end == edition.size
        if due and not came_whole:
            self._record(block)
        else:
            self._unrecorded[block.end] = block, began

    def _record(self, block: Block) -> None:
        assert self.edition
        line = b"\n%d %d %d\n" % block  # the first line end parts it from one that a kill left unfinished
        if not self._journalled:
            header = {"format_version": FORMAT_VERSION, "identity": self._identity, **self.edition._asdict()}
            line = json.dumps(header).encode() + b"\n" + line
        with open_private(journal_of(self.file), "a") as stream:
            self._journalled = True
            write_fully(stream, line)


def journal_of(file: Path) -> Path:
    return file.with_suffix(".log")


def delete_with_journal(file: Path) -> None:
    for path in (journal_of(file), file):
        with contextlib.suppress(OSError):
            path.unlink()
