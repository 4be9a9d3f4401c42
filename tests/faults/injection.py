"""What a doomed process does to itself: count its steps, and at the chosen one bring on the fault.

A step is a call that changes the disk or opens a connection, or the start or end of a transaction.
"""

import contextlib
import ctypes
import itertools
import os
import resource
import shutil
import signal
import sys
import threading

import sqlcipher3

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.truncate", "os.link"}
STATEMENTS = ("BEGIN", "COMMIT", "PRAGMA rekey")
CAPABILITIES_VERSION = 0x20080522


def watch_steps(on_step):
    """`on_step` gets the folder that is about to be written to, where that is known."""
    home, connect = os.environ["DATAMGR_HOME"], sqlcipher3.connect

    def audited(event, arguments):
        if event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            path = arguments[1 if event == "os.rename" else 0]
            on_step(None if isinstance(path, int) else os.path.dirname(os.fsdecode(path)))
        elif event == "socket.connect":
            on_step(None)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(lambda sql: sql.startswith(STATEMENTS) and on_step(home))
        return connection

    def counted(call):
        def step_and_call(*arguments):
            on_step(None)
            return call(*arguments)

        return step_and_call

    sqlcipher3.connect = traced
    os.write, os.pwrite, os.fsync = map(counted, (os.write, os.pwrite, os.fsync))
    sys.addaudithook(audited)


def arm(fault, tell):
    """`fault` has `kind` and `step`, and maybe `amount`, `disk` and `lasts`, a number of steps."""
    numbers, once, struck = itertools.count(1), threading.Lock(), []
    strike, own = STRIKES.get(fault.get("kind")), threading.local()
    if strike is make_read_only and os.geteuid() == 0:
        give_up_privileges()

    def on_step(folder):
        if getattr(own, "busy", False):
            return
        own.busy = True  # the steps that a fault itself takes do not count
        try:
            take_step(next(numbers), folder)
        finally:
            own.busy = False

    def take_step(number, folder):
        tell(number)
        due = strike and number >= fault["step"]
        if due and strike is make_read_only:
            due = folder and folder.startswith(fault["disk"] + os.sep) and os.path.isdir(folder)
        if due and once.acquire(blocking=False):
            strike(fault, folder)
            struck.append((number, folder))
        elif struck and fault.get("lasts") and number == struck[0][0] + fault["lasts"]:
            relent(fault, struck[0][1])

    watch_steps(on_step)


def give_up_privileges():
    """Root then obeys modes as anybody does. Another uid could not read a Python that lives under /root."""
    header, none = (ctypes.c_uint32 * 2)(CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, none):
        raise OSError(ctypes.get_errno(), "capset failed")


def kill(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def kill_soon(fault, _):
    """This one can land between steps, and inside SQLite."""
    timer = threading.Timer(fault["amount"], kill)
    timer.daemon = True
    timer.start()


def limit_file_size(fault, _):
    resource.setrlimit(resource.RLIMIT_FSIZE, (fault["amount"], resource.RLIM_INFINITY))


def kill_in_a_write(fault, _):
    """The system ends the process at the first write past an offset, which tears a commit or a file."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.CDLL(None).signal(signal.SIGXFSZ, None)  # Python would do this only on the main thread
    limit_file_size(fault, _)


def fill_disk(fault, _):
    if not os.path.ismount(fault["disk"]):
        limit_file_size(fault, _)
        return
    with open(os.path.join(fault["disk"], "ballast"), "wb") as ballast:
        for _ in range(3):  # other threads are writing too
            with contextlib.suppress(OSError):
                room = shutil.disk_usage(fault["disk"]).free - fault["amount"]
                os.posix_fallocate(ballast.fileno(), 0, max(room, 1))
                return


def make_read_only(_, folder):
    os.chmod(folder, 0o500)


def relent(fault, folder):
    """A fault that passes lets datamgr go on to record how things stand, which it may then get wrong."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    with contextlib.suppress(FileNotFoundError):
        if fault["kind"] == "read-only folder":
            os.chmod(folder, 0o700)
        else:
            os.remove(os.path.join(fault["disk"], "ballast"))


STRIKES = {
    "kill at a step": kill,
    "kill after a delay": kill_soon,
    "kill in a write": kill_in_a_write,
    "full disk": fill_disk,
    "read-only folder": make_read_only,
}
