"""Run a program as if nothing stood between it and whoever started us."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from datamgr.guarding.kernel_watch import KernelWatch

if TYPE_CHECKING:
    from datamgr.guarding.session import Guard

_NAMES = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU")
_WITNESS_SECONDS = 0.2
_WARM_AFTER_SECONDS = 0.2


def run_program(
    file: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    guard: "Guard",
    watch: KernelWatch | None,
) -> int:
    """Its exit status as a shell gives it: 128 + N where signal N ended it."""
    program = _Program()
    with program.taking_signals(), guard.files.examining():
        process: KernelWatch | subprocess.Popen[bytes]
        if watch:
            watch.on_open, guard.files.collect = guard.files.noted, watch.collect
            guard.reads.on_read = lambda: watch.end_connections(guard.judge.unix_sockets_to_end())
            guard.judge.destinations.root = watch.pid
            watch.start(file, command, environment)
            process = watch
        else:  # a launcher such as mpirun hands its program open descriptors
            process = subprocess.Popen(command, env=environment, close_fds=False)
            guard.judge.destinations.root = process.pid
        program.started(process)
        warming = threading.Timer(_WARM_AFTER_SECONDS, _open_indexes, [guard])
        warming.start()
        status = process.wait()
        warming.cancel()
        warming.join()
    if watch and watch.has_stragglers():
        guard.notes.append(
            "Some of its processes are still running. They can now reach no held data or network."
        )
    return status if status >= 0 else 128 - status


def _open_indexes(guard: "Guard") -> None:
    """While the program starts up, or its first request would wait for the engine's imports."""
    with suppress(Exception):  # that request meets it too, and is refused
        if (watchlist := guard.live.current()).guarded:
            watchlist.indexes()


class _Program:
    """Each signal must reach it once: Jupyter takes a second Ctrl-C for "quit now".

    A terminal or a scheduler signals every process, and `kill` only ours. An idle process beside the program
    tells the two apart, by dying of the first kind.
    """

    def __init__(self) -> None:
        self._process: KernelWatch | subprocess.Popen[bytes] | None = None
        self._witness = _witness()
        self._early: list[int] = []

    def started(self, process: "KernelWatch | subprocess.Popen[bytes]") -> None:
        self._process = process
        for number in self._early:
            process.send_signal(number)

    @contextmanager
    def taking_signals(self) -> Iterator[None]:
        main = threading.current_thread() is threading.main_thread()
        numbers = [getattr(signal, name) for name in _NAMES if main and hasattr(signal, name)]
        # What nohup has ignored, the program must inherit as ignored.
        before = {
            n: signal.signal(n, self._pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN
        }
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
            if self._witness:
                self._witness.communicate()

    def _pass_on(self, number: int, _: object) -> None:
        if self._process is None:
            self._early.append(number)
        elif witness := self._witness:
            with suppress(subprocess.TimeoutExpired):
                witness.wait(_WITNESS_SECONDS)
                witness.communicate()
                self._witness = _witness()
            if witness.returncode != -number:
                self._process.send_signal(number)


def _witness() -> subprocess.Popen[bytes] | None:
    """It ends when we do. Windows needs none, since its console signals every process."""
    if os.name != "posix":
        return None
    command = ["/bin/sh", "-c", "ulimit -c 0; read line"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env={})
