"""The guard's end of the kernel watch. `child/datamgr_watcher.py` is the other, and the program's parent."""

import errno
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_WATCHER = Path(__file__).with_name("child") / "datamgr_watcher.py"
_STRAGGLER_SECONDS = 2  # helpers, such as wandb's, end just after their program


class KernelWatch:
    """Make it early: it starts up while the guard does."""

    def __init__(self) -> None:
        self._sock, theirs = socket.socketpair()
        theirs.set_inheritable(True)
        with theirs:  # a launcher such as mpirun hands its program open descriptors
            command = [sys.executable, "-I", "-S", str(_WATCHER), str(theirs.fileno())]
            self._watcher = subprocess.Popen(command, close_fds=False)
        self.pid = self._watcher.pid
        self.on_open: Callable[[dict[str, Any]], None] = lambda question: None
        self._unread, self._receiving = b"", threading.Lock()
        self._replies: deque[dict[str, Any]] = deque()
        self._ended = False
        self._program = 0

    def problem(self) -> str | None:
        """Why the kernel will not watch, if it will not."""
        reply = self._reply()
        self._program = reply.get("program", 0)
        if self._program:
            return None
        if reply.get("errno") == errno.EBUSY:
            return "it is within another watched run or sandbox"
        return f"this kernel or container does not allow it ({os.strerror(reply.get('errno', errno.ENOSYS))})"

    def start(self, program: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        launch = {"program": program, "arguments": list(command), "environment": dict(environment)}
        self._sock.sendall(json.dumps(launch).encode() + b"\n")
        if failure := self._reply().get("errno"):
            raise OSError(failure, os.strerror(failure))

    def send_signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            if self._program:
                os.kill(self._program, number)

    def wait(self) -> int:
        status = self._reply().get("status")
        if status is None:  # the watcher was killed, and with it every open of the program's fails
            self.send_signal(9)
        self._program = 0
        return -9 if status is None else int(status)

    def has_stragglers(self) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._watcher.wait(_STRAGGLER_SECONDS)
        return self._watcher.returncode is None

    def collect(self) -> None:
        """Take in all that the watcher has sent. It tells of an open before it lets that go ahead."""
        with self._receiving, suppress(BlockingIOError):
            while not self._ended:
                try:
                    data = self._sock.recv(1 << 16, socket.MSG_DONTWAIT)
                except ConnectionError:
                    data = b""
                self._ended = not data
                *lines, self._unread = (self._unread + data).split(b"\n")
                for message in map(json.loads, lines):
                    (self.on_open if "opened" in message else self._replies.append)(message)

    def end_connections(self, inodes: Collection[int]) -> None:
        """Those to Unix sockets, which do not go through the guard."""
        import psutil

        from datamgr.guarding.child.datamgr_seccomp import borrow

        for process in psutil.Process(self.pid).children(recursive=True) if inodes else ():
            with suppress(OSError):
                for link in Path(f"/proc/{process.pid}/fd").iterdir():
                    with suppress(OSError):
                        if link.is_socket() and link.stat().st_ino in inodes:
                            with socket.socket(fileno=borrow(process.pid, int(link.name))) as sock:
                                sock.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._sock.close()

    def _reply(self) -> dict[str, Any]:
        """Empty once the watcher has gone."""
        from datamgr.guarding.proxy.wire import readable

        while not (self._replies or self._ended):
            readable([self._sock], 0.05)  # another thread may take the reply in
            time.sleep(0.003)  # or each open would wake us
            self.collect()
        return self._replies.popleft() if self._replies else {}
