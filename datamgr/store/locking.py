"""Locks between processes. The system drops them when a process dies."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamgr.errors import StoreError
from datamgr.progress import Progress
from datamgr.store.folders import mount_of

_NO_LOCKS = {
    errno.ENOSYS: "it is mounted without them. On Lustre, ask for the mount option `flock`",
    errno.EOPNOTSUPP: "it does not support them",
    errno.ENOLCK: "its lock service does not answer. On NFS, ask for lockd and statd, or for NFSv4",
}
# Mount options, of Lustre and then of NFS, under which every lock is granted and no other node sees it.
_ONE_NODE = ("localflock", "nolock", "local_lock=all", "local_lock=flock", "local_lock=posix")


def require_locks(file: Path, flags: int = os.O_RDONLY) -> None:
    """SQLite would report their lack as a failed disk, or wait as if for another command.

    Nothing else may lock `file`: closing it drops this process's locks on it.
    """
    if sys.platform == "win32":
        return
    import fcntl

    if option := next((one for one in mount_of(file)[1] if one in _ONE_NODE), None):
        cure = "On Lustre, ask for `flock` in its place" if option == "localflock" else "Ask for it without"
        raise _no_locks(file, f"it is mounted with `{option}`, so they hold on one node only. {cure}")
    descriptor = os.open(file, flags, 0o600)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            raise _no_locks(file, _NO_LOCKS[error.errno]) from None
    finally:
        os.close(descriptor)


def _no_locks(file: Path, cause: str) -> StoreError:
    return StoreError(
        f"The file system of {file.parent} gives no usable file locks: {cause}. Nothing was changed. Put "
        "DATAMGR_HOME on a file system that has locks; `[storage] data` can keep the data here. To only "
        "read, set DATAMGR_READONLY=1, which needs no lock."
    )


@contextmanager
def locked(file: Path, progress: Progress | None = None, waiting: str = "") -> Iterator[None]:
    from filelock import FileLock, Timeout

    require_locks(file.with_name("probe"), os.O_RDONLY | os.O_CREAT)
    lock = FileLock(file, mode=0o600)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            if progress:
                progress.raise_if_cancelled()
                if waiting:
                    progress.note(waiting)
                    waiting = ""
    try:
        yield
    finally:
        lock.release()
