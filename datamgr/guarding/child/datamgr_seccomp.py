"""Linux's seccomp user notification: another process's system calls wait here for an answer.

See seccomp_unotify(2). It needs Linux 5.6, and no privilege or namespace.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import struct
from contextlib import suppress

_NAMES = "open creat openat openat2 rename renameat renameat2 connect sendto sendmsg sendmmsg prctl seccomp"
_MACHINES = {
    "x86_64": (0xC000003E, (2, 85, 257, 437, 82, 264, 316, 42, 44, 46, 307, 157, 317)),
    "aarch64": (0xC00000B7, (None, None, 56, 437, None, 38, 276, 203, 206, 211, 269, 167, 277)),
}
_ARCH, _NUMBERS = _MACHINES.get(os.uname().machine, (0, ()))
CALLS = {name: number for name, number in zip(_NAMES.split(), _NUMBERS) if number}  # noqa: B905
_IO_URING_SETUP, _PIDFD_OPEN, _PIDFD_GETFD = 425, 434, 438
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NEW_LISTENER, _SPEC_ALLOW, _WAIT_KILLABLE = 8, 4, 32
_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 4, 36, 38
_LOAD, _EQUALS, _AT_LEAST, _ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_CALL = struct.Struct("QI4xi12x6Q")  # its id, the thread, the call's number and its arguments
_REPLY = struct.Struct("QqiI")
_SPAN = struct.Struct("PN")  # an iovec
_PAGE = 4096

_libc = ctypes.CDLL(None, use_errno=True)
_libc.process_vm_readv.argtypes = (ctypes.c_int, *(ctypes.c_char_p, ctypes.c_ulong) * 2, ctypes.c_ulong)
_path = ctypes.create_string_buffer(256)
_INTO_PATH = _SPAN.pack(ctypes.addressof(_path), len(_path))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _system_call(number: int, *arguments: int) -> int:
    return _checked(_libc.syscall(*map(ctypes.c_long, (number, *arguments, 0, 0, 0))))


def _program() -> bytes:
    """In classic BPF. A step is an operation, how far to jump if true and if false, and a value."""

    def when(number: int, *steps: tuple[int, int, int, int]) -> list[tuple[int, int, int, int]]:
        return [(_EQUALS, 0, len(steps), number), *steps]

    def argument(place: int, high: bool = False) -> tuple[int, int, int, int]:
        return _LOAD, 0, 0, 16 + 8 * place + 4 * high

    allow, notify, absent = ((_RETURN, 0, 0, action) for action in (_ALLOW, _NOTIFY, _FAIL | errno.ENOSYS))
    # Calls of another architecture have other numbers, and would pass unseen.
    steps = [
        (_LOAD, 0, 0, 4),
        (_EQUALS, 1, 0, _ARCH),
        absent,
        (_LOAD, 0, 0, 0),
        (_AT_LEAST, 0, 1, 1 << 30),
        absent,
    ]
    no_content = (_ANY_BIT, 0, 1, os.O_DIRECTORY | os.O_PATH)
    steps += when(CALLS["openat"], argument(2), no_content, allow, notify)
    no_address = argument(4), (_EQUALS, 0, 3, 0), argument(4, high=True), (_EQUALS, 0, 1, 0)
    steps += when(CALLS["sendto"], *no_address, allow, notify)
    # It opens and connects with no system call. Its users fall back on the usual ones.
    steps += when(_IO_URING_SETUP, absent)
    # It would hide the process's memory, and so its paths, from us. The call succeeds, and does nothing.
    steps += when(
        CALLS["prctl"], argument(0), (_EQUALS, 0, 1, _PR_SET_DUMPABLE), (_RETURN, 0, 0, _FAIL), allow
    )
    for name in CALLS.keys() - {"openat", "sendto", "prctl", "seccomp"}:
        steps += when(CALLS[name], notify)
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, allow])


def install_filter() -> int:
    """On this process and all that it starts. Returns the listener."""
    if not CALLS:
        raise OSError(errno.ENOSYS, "this processor is not known")
    _system_call(CALLS["prctl"], _PR_SET_NO_NEW_PRIVS, 1, 0)
    steps = ctypes.create_string_buffer(_program())
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps) // 8, ctypes.addressof(steps)))
    flags = _NEW_LISTENER | _SPEC_ALLOW
    try:
        return _system_call(CALLS["seccomp"], 1, flags | _WAIT_KILLABLE, ctypes.addressof(program))
    except OSError:  # before Linux 5.19
        return _system_call(CALLS["seccomp"], 1, flags, ctypes.addressof(program))


def adopt_orphans() -> None:
    """Yama lets only an ancestor read a process's memory, and a daemon would otherwise go to init."""
    _checked(_libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)))


def borrow(thread: int, descriptor: int) -> int:
    """A duplicate of another process's descriptor."""
    with open(f"/proc/{thread}/status", "rb") as status:
        process = _system_call(_PIDFD_OPEN, int(status.read().partition(b"\nTgid:")[2].split()[0]))
    try:
        return _system_call(_PIDFD_GETFD, process, descriptor)
    finally:
        os.close(process)


def read_memory(thread: int, address: int, size: int) -> bytes:
    into = ctypes.create_string_buffer(size)
    here, there = _SPAN.pack(ctypes.addressof(into), size), _SPAN.pack(address, size)
    _checked(_libc.process_vm_readv(thread, here, 1, there, 1, 0))
    return into.raw


def read_path(thread: int, address: int) -> str:
    """A page at a time, since the next may not be mapped. For one thread only: it reuses its buffer."""
    path = b""
    while len(path) < _PAGE:
        at = address + len(path)
        size = min(len(_path), _PAGE - at % _PAGE)
        _checked(_libc.process_vm_readv(thread, _INTO_PATH, 1, _SPAN.pack(at, size), 1, 0))
        path += (piece := _path.value[:size])
        if len(piece) < size:
            break
    return os.fsdecode(path)


class Listener:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        with suppress(OSError):  # from Linux 6.6, caller and answerer hand one core to and fro
            fcntl.ioctl(descriptor, _SET_FLAGS, 1)

    def receive(self) -> tuple[int, ...]:
        while True:
            try:
                return _CALL.unpack(fcntl.ioctl(self.descriptor, _RECEIVE, bytes(_CALL.size)))
            except (FileNotFoundError, InterruptedError):  # the caller has been killed
                os.sched_yield()

    def answer(self, call: int, failure: int | None) -> None:
        """None lets the call go on. Otherwise it ends with this errno, or with success for 0."""
        try:  # noqa: SIM105 (this runs for every open)
            fcntl.ioctl(self.descriptor, _SEND, _REPLY.pack(call, 0, -(failure or 0), failure is None))
        except OSError:
            pass
