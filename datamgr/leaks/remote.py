"""Scan on other machines that share the file system. They are sent paths, and give back no text."""

import hashlib
import io
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

from datamgr.errors import TransferError
from datamgr.leaks.index.file import Index
from datamgr.leaks.index.fingerprints import fingerprint_key
from datamgr.leaks.inputs import File, Input
from datamgr.leaks.match.probe import Search
from datamgr.leaks.scanner import TASK, Scanned, scan_inputs
from datamgr.parallel import MOST_REMOTE_TASKS, batches, submit_all
from datamgr.progress import Progress
from datamgr.store.hashing import BATCH_BYTES, BATCH_FILES, size_and_time

_OTHER_CODE = "does not have this version of datamgr. Install the same on every worker"
_OTHER_INDEX = "does not see the index as this machine does. Every worker must be able to read DATAMGR_HOME"
_OTHER_FILE = (
    "does not see a file as this machine does. Every worker must be able to read the same files at the same "
    "paths, and nothing may be writing to them"
)


class _Sender(pickle.Pickler):
    """Sends an index as its path and seal."""

    def persistent_id(self, obj: object) -> tuple[str, str] | None:
        return (os.path.abspath(obj.file), obj.seal) if isinstance(obj, Index) else None


class _Receiver(pickle.Unpickler):
    def persistent_load(self, pid: tuple[str, str]) -> Index:
        # Opened for each task, since a worker outlives an index that is built again or removed.
        file, seal = pid
        if (index := Index(Path(file))).seal != seal:
            raise ValueError("another index")
        return index


def scan_elsewhere(
    search: Search, inputs: Sequence[Input], executor: Executor, progress: Progress
) -> Iterator[Scanned]:
    """As `scan_inputs`, and in the same order."""
    sendable = replace(search, key=fingerprint_key(search.key))  # never the key that seals

    def submit(batch: list[Input]) -> Future[bytes | str]:
        _Sender(sent := io.BytesIO()).dump((sendable, list(map(_absolute, batch))))
        return executor.submit(_entry_point(), _code_digest(), sent.getvalue())

    work = batches(inputs, lambda item: item.size, BATCH_BYTES, BATCH_FILES)
    answers = submit_all(work, submit, MOST_REMOTE_TASKS, progress)
    with progress.task(TASK, sum(item.size for item in inputs)), closing(answers):
        for batch, answer in answers:
            yield from _checked(search, batch, answer)
            progress.advance(TASK, sum(item.size for item in batch))


def _entry_point() -> Callable[[str, bytes], bytes | str]:
    """Sent by value, so that a scheduler needs no datamgr, and a worker can say that it has none."""
    refusal = _OTHER_CODE

    def run(code: str, task: bytes) -> bytes | str:
        try:
            remote = __import__("datamgr.leaks.remote", fromlist=["serve"])
        except ImportError:
            return refusal
        answer: bytes | str = remote.serve(code, task)
        return answer

    return run


def serve(code: str, sent: bytes) -> bytes | str:
    """What a worker runs. It gives its results, or else why it has none."""
    if code != _code_digest():
        return _OTHER_CODE
    try:
        search, inputs = _Receiver(io.BytesIO(sent)).load()
    except (OSError, ValueError):
        return _OTHER_INDEX
    results = scan_inputs(search, inputs, jobs=1)
    return pickle.dumps([(scanned, _status(scanned.input)) for scanned in results])


def _checked(search: Search, batch: list[Input], answer: bytes | str) -> Iterator[Scanned]:
    """A worker without the right mount finds no file there, or another. Neither says anything of ours."""
    if isinstance(answer, str):
        raise _unfinished(answer)
    for item, (scanned, status) in zip(batch, pickle.loads(answer), strict=True):
        if status != _status(item):
            raise _unfinished(_OTHER_FILE)
        if scanned.sha256 is None:  # this machine may have the git or the permission that the worker lacked
            yield from scan_inputs(search, [item], jobs=1)
        else:
            yield replace(scanned, input=item)


def _unfinished(why: str) -> TransferError:
    return TransferError(f"A worker {why}. The scan is unfinished, and gave no result.")


def _status(item: Input) -> tuple[int, int] | None:
    return size_and_time(item.file) if isinstance(item, File) and os.path.isfile(item.file) else None


def _absolute(item: Input) -> Input:
    return item._replace(file=item.file.absolute()) if isinstance(item, File) else item


@cache
def _code_digest() -> str:
    """Other code would find other things, and two checkouts can have the same version number."""
    package = Path(__file__).parents[1]
    files = sorted(file for part in ("leaks", "formats") for file in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


_code_digest()  # now, since a worker keeps the code that it loaded through an upgrade
