"""The parent of a watched program. The kernel brings it every open and connection, and it asks the guard.

It is a process of its own, so that opens never wait for the guard's other work. It also outlasts the guard:
without it, every open of a daemon that the program leaves would fail. Held data and the network are then
closed.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os
import queue
import signal
import socket
import stat
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datamgr.guarding.child import datamgr_link as link
    from datamgr.guarding.child import datamgr_seccomp as kernel
else:
    sys.path.insert(0, os.path.dirname(__file__))
    import datamgr_link as link
    import datamgr_seccomp as kernel

_HERE = -100  # AT_FDCWD
_OWN = (("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/"))
_NOT_THERE = (errno.EFAULT, errno.ESRCH, errno.EBADF, errno.ENOTSOCK, errno.ENOENT)

# None lets a call go on, and a number ends it. A function gives one of those, and may take its time.
Verdict = int | None | Callable[[], int | None]


class Watcher:
    def __init__(self, listener: kernel.Listener, guard: _Channel, settings: dict[str, Any]) -> None:
        self._guard = guard
        # Whether a file that is not held may open at once, with the guard only told of it.
        self._tells_only = not (settings["no_data"] or settings["outer"])
        self._listener, self._link = listener, link.Link(settings, keeps_connections=True)
        self._opens = link.Opens(self._link)
        self._slow: queue.SimpleQueue[tuple[int, Callable[[], int | None]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def serve(self) -> None:
        handlers: dict[str, Callable[..., Verdict]] = {
            "open": lambda thread, path, flags, *_: self._open(thread, _HERE, path, flags),
            "creat": lambda thread, path, *_: self._open(thread, _HERE, path, os.O_WRONLY),
            "openat": self._open,
            "openat2": lambda thread, at, path, how, *_: self._open(
                thread, at, path, *_read(thread, how, "Q")
            ),
            "rename": lambda thread, old, new, *_: self._rename(thread, _HERE, old, _HERE, new),
            "renameat": self._rename,
            "renameat2": self._rename,
            "connect": self._connect,
            "sendto": lambda thread, *arguments: self._send(thread, *arguments[4:]),
            "sendmsg": lambda thread, _, message, *__: self._send(thread, *_read(thread, message, "PI")),
            "sendmmsg": lambda thread, _, message, *__: self._send(thread, *_read(thread, message, "PI")),
        }
        by_number = {kernel.CALLS.get(name): handler for name, handler in handlers.items()}
        while True:
            call, thread, number, *arguments = self._listener.receive()
            self._answer(call, by_number[number], thread, *arguments)

    def _answer(self, call: int, decide: Callable[..., Verdict], *arguments: int) -> None:
        try:
            verdict = decide(*arguments)
        except Exception as error:  # what cannot be seen does not go on
            number = getattr(error, "errno", None)
            verdict = number if number in _NOT_THERE else errno.EACCES
        if not callable(verdict):
            self._listener.answer(call, verdict)
            return
        self._slow.put((call, verdict))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while True:
            self._answer(*self._slow.get())
            self._idle.release()

    def _open(self, thread: int, at: int, address: int, flags: int, *_: int) -> Verdict:
        named = kernel.read_path(thread, address)
        if named.endswith((".pyc", ".py")) and link.INSTALLED.search(named):
            self._opens.note_import(named)  # a Python may be started without the hook
            return None
        path, writes = _seen_from_here(thread, at, named), bool(flags & link.WRITES)
        is_link = False
        try:
            is_link = stat.S_ISLNK((status := os.lstat(path)).st_mode)
            status = os.stat(path) if is_link else status
        except OSError:
            status = None
        if self._opens.is_allowed(status, writes):
            return None
        names = [os.path.normpath(named)] if named.startswith("/") else []
        names += [_as_named(path), _real(path)] if is_link else [_real(path)]
        is_known = self._opens.is_up_to_date
        if is_known and not self._opens.needs_telling(names, writes, status):
            self._opens.allow(status, writes)
            return None
        question = link.question_of(names, status, flags)
        must_wait = self._opens.is_held(names) or (question["reads"] and self._opens.may_be_copy(names[-1]))
        if is_known and self._tells_only and not must_wait and _has_one_name(names[-1], status):
            self._guard.send(**question, at=link.file_clock())
            self._opens.mind_steps(question)
            self._opens.allow(status, writes)
            return None
        return partial(self._ask, thread, status, {**question, "reach": path})

    def _rename(self, thread: int, at: int, old: int, new_at: int, new: int, *_: int) -> Verdict:
        source = _as_named(_seen_from_here(thread, at, kernel.read_path(thread, old)))
        target = _as_named(_seen_from_here(thread, new_at, kernel.read_path(thread, new)))
        if not self._opens.needs_telling([source, target], writes=True, status=None):
            return None
        question = {**link.question_of([source], None, os.O_WRONLY), "moved_to": target}
        return partial(self._ask, thread, None, question)

    def _ask(self, thread: int, status: os.stat_result | None, question: dict[str, Any]) -> int | None:
        refusal = self._opens.refusal(status, question)
        return _refuse(thread, refusal) if refusal else None

    def _connect(self, thread: int, descriptor: int, address: int, size: int, *_: int) -> Verdict:
        place = _place(thread, address, size)
        if place is None or place in self._link.lasting:
            return None
        return partial(self._lead, thread, descriptor, *place)

    def _lead(self, thread: int, descriptor: int, host: str, port: int) -> int | None:
        with socket.socket(fileno=kernel.borrow(thread, descriptor)) as sock:
            if sock.family == socket.AF_UNIX:
                answer = self._link.way_to("unix", host, inode=os.fstat(sock.fileno()).st_ino)
            elif sock.type == socket.SOCK_STREAM:
                answer = self._link.way_to("tcp", host, port)
            else:
                if self._link.leads_out(host, port):
                    with suppress(OSError):
                        sock.shutdown(socket.SHUT_WR)
                return None
            if answer.get("way") != "guard":
                return _ending(thread, answer)
            try:
                self._link.lead_to_guard(sock, host, port)
            except OSError as error:
                return error.errno or errno.EACCES
            return 0

    def _send(self, thread: int, address: int, size: int) -> Verdict:
        place = _place(thread, address, size) if address else None
        if place is None or place in self._link.lasting:
            return None
        return lambda: _ending(thread, self._link.way_to("udp" if place[1] >= 0 else "unix", *place))


def _read(thread: int, address: int, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, kernel.read_memory(thread, address, struct.calcsize(layout)))


def _seen_from_here(thread: int, at: int, path: str) -> str:
    """The thread may have another folder or, in a container, another root."""
    if path.startswith("/"):
        for own, instead in _OWN:
            if path.startswith(own):
                return f"/proc/{thread}/{instead}{path[len(own) :]}"
        return f"/proc/{thread}/root{path}"
    at = ctypes.c_int(at).value
    return f"/proc/{thread}/cwd/{path}" if at == _HERE else f"/proc/{thread}/fd/{at}/{path}"


def _real(path: str) -> str:
    """The kernel follows links far quicker than `realpath`."""
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        folder, _, name = path.rstrip("/").rpartition("/")
        return os.path.join(_real(folder or "/"), name)
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _has_one_name(real: str, status: os.stat_result | None) -> bool:
    """Not so with a hard link, or in a container, where held data goes by a name that we do not know."""
    try:
        return status is None or (status.st_nlink == 1 and os.path.samestat(status, os.stat(real)))
    except OSError:
        return False


def _as_named(path: str) -> str:
    """A link's own place tells too, as in the Hub's cache."""
    folder, _, name = path.rstrip("/").rpartition("/")
    return os.path.join(_real(folder), name)


def _place(thread: int, address: int, size: int) -> tuple[str, int] | None:
    """A host and a port, or a Unix socket's path and -1. None for what leads nowhere, such as netlink."""
    data = kernel.read_memory(thread, address, min(size & 0xFFFFFFFF, 128))
    family, port = int.from_bytes(data[:2], sys.byteorder), int.from_bytes(data[2:4], "big")
    if family == socket.AF_INET:
        return socket.inet_ntop(family, data[4:8]), port
    if family == socket.AF_INET6:
        host = socket.inet_ntop(family, data[8:24])
        return host.removeprefix("::ffff:") if "." in host else host, port
    if family != socket.AF_UNIX:
        return None
    if data[2:3] == b"\0":
        return "@" + os.fsdecode(data[3:].rstrip(b"\0")), -1
    return _real(_seen_from_here(thread, _HERE, os.fsdecode(data[2:].partition(b"\0")[0]))), -1


def _ending(thread: int, answer: dict[str, Any]) -> int | None:
    if "refusal" in answer:
        return _refuse(thread, answer["refusal"]) if answer.get("untold") else errno.EACCES
    return None if answer["way"] == "direct" else errno.ECONNREFUSED


def _refuse(thread: int, why: str) -> int:
    """A system call can give only a number, so the reason goes to the caller's own standard error."""
    with suppress(OSError), open(kernel.borrow(thread, 2), "wb") as errors:
        errors.write(why.encode(errors="replace") + b"\n")
    return errno.EACCES


class _Channel:
    """Lines of JSON, between the guard and us, and between us and the program until it starts."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock, self._lines, self._sending = sock, sock.makefile("rb"), threading.Lock()

    def send(self, **message: Any) -> None:
        with self._sending, suppress(OSError):
            self.sock.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        return json.loads(self._lines.readline() or "{}")


def _become_the_program(parent: _Channel, mask: Any) -> None:
    """Until it is executed nobody answers, so nothing may be imported or opened here."""
    try:
        parent.send(listener=kernel.install_filter())
        if launch := parent.receive():
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # as Python has changed them
                signal.signal(number, signal.SIG_DFL)
            if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.execve(launch["program"], launch["arguments"], launch["environment"])
    except OSError as error:
        parent.send(errno=error.errno)
    finally:
        os._exit(126)


def _wait_for_all(program: int, guard: _Channel) -> None:
    with suppress(ChildProcessError):
        while True:
            process, status = os.wait()
            if process == program:
                guard.send(status=os.waitstatus_to_exitcode(status))
    os._exit(0)


def main() -> None:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # a scheduler signals us all
    guard = _Channel(socket.socket(fileno=int(sys.argv[1])))
    guard.sock.set_inheritable(False)
    kernel.adopt_orphans()
    ours, theirs = socket.socketpair()
    probe = ctypes.create_string_buffer(1)
    if not (program := os.fork()):
        ours.close()
        _become_the_program(_Channel(theirs), mask)
    theirs.close()
    child = _Channel(ours)
    try:
        if "errno" in (reply := child.receive()):
            raise OSError(reply["errno"], "")
        listener = kernel.Listener(kernel.borrow(program, reply["listener"]))
        kernel.read_memory(program, ctypes.addressof(probe), 1)
    except OSError as error:
        guard.send(errno=error.errno)
        return
    os.setpgid(0, 0)  # Ctrl-Z is for the job, and a daemon must still be answered
    # A pipe that the program was handed must close when the program closes it.
    kept, nowhere = {guard.sock.fileno(), ours.fileno(), listener.descriptor}, os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - kept - {nowhere}:
        os.dup2(nowhere, descriptor)
    os.chdir("/")
    guard.send(program=program)
    if not (launch := guard.receive()):
        return
    child.send(**launch)
    guard.send(**child.receive())
    threading.Thread(target=_wait_for_all, args=(program, guard), daemon=True).start()
    Watcher(listener, guard, link.read_settings(launch["environment"])).serve()


if __name__ == "__main__":
    main()
