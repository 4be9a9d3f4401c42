"""Run functions on several cores.

`multiprocessing` would run a caller's script again in each worker, and fails where a terminal UI has replaced
standard error. So a worker is a fresh interpreter that trades pickles over its own pipes, which also keeps
the key out of argument lists.
"""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from typing import TypeVar

from datamgr.errors import DatamgrError
from datamgr.parallel import default_jobs, submit_all
from datamgr.progress import Progress

T = TypeVar("T")

SMALL_JOB = 16 << 20  # bytes that take less time than workers take to start


def count_jobs(asked: int | None, size: int) -> int:
    return 1 if size < SMALL_JOB else asked or default_jobs()


def run_all(tasks: Iterable[Callable[[], T]], jobs: int, progress: Progress) -> Generator[T]:
    """Results in order, with only a few tasks in hand at a time. Tasks must pickle."""
    _keep_freed_memory()
    if jobs == 1:
        for task in tasks:
            progress.raise_if_cancelled()
            yield task()
        return
    # The processes are ended first, so that no thread is left waiting for one.
    with ThreadPoolExecutor(jobs) as threads, closing(_Workers()) as workers:
        for _, result in submit_all(
            tasks, lambda task: threads.submit(workers.run, task), 2 * jobs, progress
        ):
            yield result


@cache
def _keep_freed_memory() -> None:
    """glibc hands numpy's short-lived arrays back to the system, and faulting them in again is slow.

    Freeing one large block raises the size below which it keeps them.
    """
    bytes(30 << 20)


class _Workers:
    """A process for each thread that asks."""

    def __init__(self) -> None:
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        self._stopped = False

    def run(self, task: Callable[[], T]) -> T:
        with self._lock:
            if self._stopped:
                raise DatamgrError("The work was stopped.")
            if threading.get_ident() not in self._processes:
                self._processes[threading.get_ident()] = _start()
            process = self._processes[threading.get_ident()]
        assert process.stdin and process.stdout
        try:
            pickle.dump(task, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            result: T | BaseException = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise DatamgrError(
                "A worker process ended early, perhaps for lack of memory. Nothing was changed. "
                "Try again with --jobs 1."
            ) from None
        if isinstance(result, BaseException):
            raise result
        return result

    def close(self) -> None:
        with self._lock:
            self._stopped = True
        for process in self._processes.values():
            with suppress(OSError), process:
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    # -P: the folder being scanned may hold a file named like a module.
    command = [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"]
    settings = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=os.environ | settings
    )


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, and ends us
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    _keep_freed_memory()
    assert isinstance(requests, io.BufferedReader)
    while requests.peek(1):
        try:
            result = pickle.load(requests)()
        except Exception as error:
            result = error
        pickle.dump(result, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
