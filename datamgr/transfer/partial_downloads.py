"""A folder of unfinished downloads: what can be resumed, who may be writing to it, and the room left.

File locks do nothing on some cluster file systems, so a data file carries its writer in its name. It is
taken over, by an atomic rename, only if that writer let go of it or is known to be dead. Otherwise its
bytes are copied. No two processes ever write to one file.
"""

import contextlib
import errno
import functools
import hashlib
import os
import re
import shutil
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from datamgr import words
from datamgr.errors import CancelledError, TransferError
from datamgr.progress import Progress
from datamgr.transfer.partial_file import RELEASED, PartialFile, delete_with_journal, journal_of, read_journal

SMALLEST_CHECK_SHOWN = 64 * 2**20

IDLE_SECONDS = 300

_DATA_NAME = re.compile(r"(?P<prefix>[0-9a-f]{16})-[0-9a-f]{8}\.(?P<writer>free|[0-9a-f]{8}-\d{1,9})")
_JOURNAL_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}\.log")


class PartialDownloads:
    """Opens the files of one batch, and releases those that are still open when it ends."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self.folder, self._progress = folder, progress
        self._resumable = resumable_files(folder)
        self._lock = threading.Lock()
        self._open: set[PartialFile] = set()
        self._closed = False

    def fresh(self, key: str, identity: str) -> PartialFile:
        name = f"{name_prefix(key)}-{os.urandom(4).hex()}.{this_writer()}"
        return self._track(PartialFile(self.folder / name, identity))

    def resumed(self, key: str, identity: str) -> PartialFile:
        """The furthest that an earlier run got with this download, or else a new file."""
        files = self._resumable.get(name_prefix(key), [])
        progress = {file: _recorded_bytes(file, identity) for file in files}
        partial = None
        for file in sorted(files, key=lambda file: -progress[file]):
            if partial is None and progress[file]:
                partial = self._restore(file, key, identity, progress[file])
            delete_if_abandoned(file)
        return partial or self.fresh(key, identity)

    def release(self, partial: PartialFile, *, keep: bool = True) -> None:
        partial.release(keep=keep)
        self.stop_tracking(partial)

    def stop_tracking(self, partial: PartialFile) -> None:
        with self._lock:
            self._open.discard(partial)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._open:
                self._open.pop().release()

    def _track(self, partial: PartialFile) -> PartialFile:
        with self._lock:
            if self._closed:
                partial.release()
                raise CancelledError
            self._open.add(partial)
        return partial

    def _restore(self, file: Path, key: str, identity: str, recorded: int) -> PartialFile | None:
        taken = take_over(file)
        # Read again, since another process may have had the file since the survey.
        journal = read_journal(journal_of(file), identity)
        if journal is None:
            return None
        partial = PartialFile(taken, identity, exists=True) if taken else self.fresh(key, identity)
        partial.edition = journal.edition
        self._track(partial)
        task = f"{key} (checking what had arrived)"
        progress = self._progress if recorded > SMALLEST_CHECK_SHOWN else Progress()
        try:
            with progress.task(task, recorded):
                partial.restore(journal, lambda done: progress.advance(task, done), None if taken else file)
        except (FileNotFoundError, PermissionError):  # its writer has finished, and moved it away
            self.release(partial, keep=False)
            return None
        return partial


def _recorded_bytes(file: Path, identity: str) -> int:
    journal = read_journal(journal_of(file), identity)
    return sum(block.end - block.start for block in journal.blocks) if journal else 0


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


@functools.cache
def _machine() -> str:
    """Names the space in which a process id means something."""
    try:
        namespace = os.readlink("/proc/self/ns/pid")
    except OSError:
        namespace = ""
    return text_digest(socket.gethostname() + namespace)[:8]


def this_writer() -> str:
    return f"{_machine()}-{os.getpid()}"


def name_prefix(key: str) -> str:
    return text_digest(key)[:16]


def may_be_in_use(file: Path) -> bool:
    match = _DATA_NAME.fullmatch(file.name)
    if not match or match["writer"] == RELEASED:
        return False
    import psutil

    machine, _, process = match["writer"].partition("-")
    return machine != _machine() or psutil.pid_exists(int(process))


def take_over(file: Path) -> Path | None:
    with contextlib.suppress(OSError):
        if not may_be_in_use(file):
            return file.rename(file.with_suffix(f".{this_writer()}"))
    return None


def delete_if_abandoned(file: Path) -> None:
    """At worst this fails another process's download. It cannot spoil one."""
    with contextlib.suppress(OSError):
        if time.time() - file.stat().st_mtime > IDLE_SECONDS:
            delete_with_journal(file)
        elif taken := take_over(file):
            delete_with_journal(taken)


def resumable_files(folder: Path) -> dict[str, list[Path]]:
    """The resumable files by the prefix of their names, after clearing away those that can serve nobody."""
    found: dict[str, list[Path]] = defaultdict(list)
    files = list(folder.glob("*"))
    data = {file: match["prefix"] for file in files if (match := _DATA_NAME.fullmatch(file.name))}
    journals = {file for file in files if _JOURNAL_NAME.fullmatch(file.name)}
    for file, prefix in data.items():
        if journal_of(file) in journals:
            found[prefix].append(file)
        else:
            delete_if_abandoned(file)
    for journal in journals.difference(map(journal_of, data)):
        journal.unlink(missing_ok=True)
    return found


def drop_partials(folder: Path, keys: Iterable[str]) -> None:
    """For downloads whose bytes turned up elsewhere, and which nothing would ever resume."""
    found = resumable_files(folder)
    for key in keys:
        for file in found.get(name_prefix(key), ()):
            delete_if_abandoned(file)


class DiskError(TransferError):
    """The disk is at fault, so the other files would fail too."""


def require_space(folder: Path, bytes_needed: int) -> None:
    """Refuse a download that cannot fit. What `folder` holds of it already needs no more room."""
    held = 0
    for file in folder.glob("*"):
        with contextlib.suppress(OSError):
            if not may_be_in_use(file):  # one that may be is copied, not continued
                status = file.stat()
                # Ranges leave holes, which take no room yet.
                held += min(status.st_size, getattr(status, "st_blocks", status.st_size) * 512)
    require_free(folder, bytes_needed - held)


def require_free(folder: Path, needed: int) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    usage = shutil.disk_usage(existing)
    # Some network and FUSE mounts report no size at all.
    if usage.total and needed > usage.free:
        raise DiskError(
            f"There is not enough space in {existing}: the download needs {words.size(needed)} more, and "
            f"{words.size(usage.free)} is free. Free some space, or set DATAMGR_HOME to a larger disk, "
            "and run this command again."
        )


def disk_error(error: OSError, folder: Path) -> DiskError:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    cure = "Its disk is full: free some space" if is_full else "Check the folder and its disk"
    return DiskError(
        f"Could not write to {folder}: {error.strerror or error}. What can be resumed is kept. "
        f"{cure}, and run this command again."
    )
