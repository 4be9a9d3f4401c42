"""Locks between processes. The system drops them when a process dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamgr.progress import Progress


@contextmanager
def locked(file: Path, progress: Progress | None = None, waiting: str = "") -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(file, mode=0o600)
    while True:
        try:
            lock.acquire(timeout=0.5)
            break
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
