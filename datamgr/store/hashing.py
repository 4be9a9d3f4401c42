"""SHA-256 of many files, through any `concurrent.futures.Executor`.

Workers are given paths and give back digests, so they can as well be on other machines.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from datamgr.errors import TransferError
from datamgr.progress import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Content = bytes | None  # of a small file, where that was asked for, which spares opening it again
_CHUNK = 2**18  # stays in a core's cache between being read and being hashed
# A task for each small file would cost more than hashing it.
BATCH_FILES = 1000
BATCH_BYTES = 32 * 2**20
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class Digest(NamedTuple):
    sha256: str  # empty where there is a problem
    bytes: int = 0
    mtime_ns: int = 0
    problem: str | None = None  # "missing", or why it cannot be read
    content: Content = None


def digest_file(
    path: str | Path, on_read: Callable[[int], None] | None = None, keep_small: bool = False
) -> Digest:
    try:
        descriptor = os.open(path, _OPEN_FLAGS)  # non-blocking, or a named pipe would hang
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                return Digest("", problem="not a regular file")
            sha256, size = hashlib.sha256(), 0
            wanted = min(_CHUNK, status.st_size + 1)
            while chunk := os.read(descriptor, wanted):
                sha256.update(chunk)
                size += len(chunk)
                if on_read and wanted == _CHUNK:
                    on_read(len(chunk))
                if size == status.st_size and len(chunk) < wanted:
                    break
            content = chunk if keep_small and len(chunk) == size else None
            return Digest(sha256.hexdigest(), size, status.st_mtime_ns, None, content)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        return Digest("", problem="missing")
    except OSError as error:
        return Digest("", problem=error.strerror or "unreadable")


def _digest_elsewhere(paths: list[str]) -> list[tuple[Any, ...]]:
    """What a worker runs. It may use the standard library alone, and gives back no class of ours."""
    return [tuple(digest_file(path)) for path in paths]


def size_and_time(path: str | Path) -> tuple[int, int]:
    """In whole seconds, which is all that some cluster file systems keep."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns // 10**9


def _checked(path: str, answer: tuple[Any, ...]) -> Digest:
    """A worker without the right mount finds no file there, or another. Neither says anything of ours."""
    digest = Digest(*answer)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return digest_file(path)
    if not digest.problem and (digest.bytes, digest.mtime_ns // 10**9) == size_and_time(path):
        return digest
    raise TransferError(
        f"A worker does not see a file as this machine does ({digest.problem or 'another size or time'}). "
        "The check is unfinished, and no data was changed. Every worker must be able to read the same "
        "files at the same paths, and nothing may be writing to them."
    )


def digest_all(
    files: Iterable[tuple[Item, str, int]],
    progress: Progress,
    task: str,
    *,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    keep_small: bool = False,
) -> Iterator[tuple[Item, Digest]]:
    """Each of `files` is an item, its path and its expected size. Results come as they are ready."""
    from concurrent.futures import ThreadPoolExecutor  # which `list` and `show` need not load

    from datamgr.parallel import MOST_REMOTE_TASKS, batches, default_jobs, submit_all

    stopped = False

    def on_read(amount: int) -> None:
        progress.raise_if_cancelled()
        if stopped:
            raise InterruptedError
        progress.advance(task, amount)

    def submit(batch: list[tuple[Item, str, int]]) -> "Future[list[Any]]":
        if executor:
            return executor.submit(_digest_elsewhere, [os.path.abspath(path) for _, path, _ in batch])
        return threads.submit(lambda: [digest_file(path, on_read, keep_small) for _, path, _ in batch])

    jobs = jobs or default_jobs()
    work = batches(files, itemgetter(2), BATCH_BYTES, BATCH_FILES)
    results = submit_all(work, submit, MOST_REMOTE_TASKS if executor else 2 * jobs, progress, in_order=False)
    with ThreadPoolExecutor(jobs) as threads, closing(results):
        try:
            for batch, digests in results:
                if executor:
                    digests = [_checked(path, d) for (_, path, _), d in zip(batch, digests, strict=True)]
                # A large file that was read here has been counted by `on_read`.
                progress.advance(task, sum(d.bytes for d in digests if executor or d.bytes + 1 < _CHUNK))
                yield from ((item, digest) for (item, _, _), digest in zip(batch, digests, strict=True))
        finally:
            stopped = True


def git_blob_sha1(file: Path) -> str:
    header = b"blob %d\0" % file.stat().st_size
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.sha1(header, usedforsecurity=False)).hexdigest()
