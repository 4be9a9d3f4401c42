"""Run a program as if nothing stood between it and whoever started us."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

_NAMES = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU")
_WITNESS_SECONDS = 0.2


def run_program(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Its exit status as a shell gives it: 128 + N where signal N ended it."""
    program = _Program()
    with program.taking_signals():
        # A launcher such as mpirun hands its program open descriptors.
        program.started(subprocess.Popen(command, env=environment, close_fds=False))
        status = program.wait()
    return status if status >= 0 else 128 - status


class _Program:
    """Each signal must reach it once: Jupyter takes a second Ctrl-C for "quit now".

    A terminal or a scheduler signals every process, and `kill` only ours. An idle process beside the program
    tells the two apart, by dying of the first kind.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._witness = _witness()
        self._early: list[int] = []

    def started(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        for number in self._early:
            process.send_signal(number)

    def wait(self) -> int:
        assert self._process
        return self._process.wait()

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
