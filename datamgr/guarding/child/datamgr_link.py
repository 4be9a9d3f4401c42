"""The way from a guarded program to its guard, for the Python hook and for the kernel watch.

A question is a line of JSON, and so is its answer. This folder uses Python 3.8's standard library alone.
"""

from __future__ import annotations

import errno
import json
import os
import re
import selectors
import socket
import stat
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

SETTINGS = "DATAMGR_GUARD"
GONE = (
    "its guard has ended, or is on another machine. Keep the command in the foreground, or start a guard for "
    "each task: `srun datamgr run -- COMMAND`."
)
INSTALLED = re.compile(
    r"/(site|dist)-packages/|/node_modules/|/lib(64)?/python\d|/__pycache__/|\.so(\.\d+)*$"
    r"|^(/usr(/local)?)?/(lib|lib64|libexec|s?bin|share|include|etc|cuda[^/]*|sys|proc)/"
)
# Hugging Face's datasets begins to load a table, or has finished one or a map of it.
CACHE_STEP = re.compile(r"_builder\.lock$|\.incomplete$|/cache-[^/]+\.arrow$")
WRITES = os.O_WRONLY | os.O_RDWR
_PACKAGE = re.compile(r".*/(site|dist)-packages/(__pycache__/)?\w+")
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::ffff:127.0.0.1"}
_MOST_REMEMBERED = 2_000_000
_MOST_ASKED = 200  # files of one kind beside a copy. The rest open at once, and the guard is told
_COARSE_CLOCK = 5


def file_clock() -> int:
    """Now, by the clock that times files. On Linux that lags the usual one by up to a tick."""
    return time.clock_gettime_ns(_COARSE_CLOCK) if sys.platform == "linux" else time.time_ns()


def read_settings(environment: Any = os.environ) -> dict[str, Any]:
    """Empty where there is no guard."""
    settings: dict[str, Any] = json.loads(environment.get(SETTINGS) or "{}")
    return settings


def question_of(names: list[str], status: os.stat_result | None, flags: int) -> dict[str, Any]:
    """What the guard is told of an open. `names` are the file's, and last its real one."""
    reads = bool(status) and not flags & (os.O_WRONLY | os.O_TRUNC)
    fresh = not (status and status.st_size) or bool(flags & os.O_TRUNC)
    return {"opened": names, "reads": reads, "writes": bool(flags & WRITES), "fresh": fresh}


class Link:
    def __init__(self, settings: dict[str, Any], keeps_connections: bool = False) -> None:
        self.settings, self._keeps_connections = settings, keeps_connections
        self.outer = Link(settings["outer"]) if settings["outer"] else None  # of a run within a run
        self.lasting: set[tuple[str, int]] = {("127.0.0.1", settings["port"])}  # places that are always open
        self._idle: list[socket.socket] = []

    def ask(self, question: dict[str, Any]) -> dict[str, Any] | None:
        """None if the guard is not there. An answer may hold a `refusal`, for the program to read."""
        try:
            sock = self._connection()
            sock.sendall(self._line(question))
            with sock.makefile("rb") as replies:
                answer: dict[str, Any] = json.loads(replies.readline())
        except (OSError, ValueError):
            return None
        if self._keeps_connections:
            self._idle.append(sock)
        else:  # a program may close descriptors that it does not know of
            sock.close()
        return answer

    def report(self, question: dict[str, Any]) -> dict[str, Any] | None:
        """Of a read, which the runs around this one must know of too."""
        answer = self.ask(question)
        if answer is not None and self.outer:
            outer = self.outer.report(question)
            return None if outer is None else {**outer, **answer, "enough": None}
        return answer

    def way_to(self, kind: str, host: str, port: int = 0, **more: Any) -> dict[str, Any]:
        """Its `way` is "direct", "guard" or "nobody", unless there is a refusal."""
        if (host, port) in self.lasting:
            return {"way": "direct"}
        answer = self.ask({"connect": kind, "host": host, "port": port, **more})
        if answer is None:
            return {"refusal": f"datamgr stopped a connection to {host!a}: {GONE}", "untold": kind != "unix"}
        if answer.get("lasting"):
            self.lasting.add((host, port))
        return answer

    def leads_out(self, host: str, port: int) -> bool:
        """Programs learn their own address by pointing a UDP socket outwards. It must then send nothing."""
        return self.way_to("route", host, port).get("way") != "direct"

    def lead_to_guard(self, sock: socket.socket, host: str, port: int) -> None:
        """Connect the program's own socket to the guard, and say where it was meant to lead."""
        if sock.family == socket.AF_INET6 and sock.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY):
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        # The base class, since a socket for TLS would start its handshake.
        plain: Any = socket.socket.__base__
        failure = plain.connect_ex(sock, (_LOOPBACK[sock.family], self.settings["port"]))
        if failure in (errno.EINPROGRESS, errno.EWOULDBLOCK):
            with selectors.DefaultSelector() as selector:
                selector.register(sock, selectors.EVENT_WRITE)
                selector.select(30)
            failure = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if failure:
            raise OSError(failure, os.strerror(failure))
        plain.sendall(sock, self._line({"to": [host, port]}))

    def _connection(self) -> socket.socket:
        try:
            return self._idle.pop()
        except IndexError:
            sock = socket.socket()
            sock.settimeout(None)
            sock.connect(("127.0.0.1", self.settings["port"]))
            return sock

    def _line(self, message: dict[str, Any]) -> bytes:
        return json.dumps({"password": self.settings["password"], **message}).encode() + b"\n"


class Opens:
    """Which opens the guard must hear of. What it has allowed stands until the home's record changes."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.folders: tuple[str, ...] = (os.sep,)  # where held data lies: anywhere, until that is known
        with suppress(OSError), open(link.settings["folders"]) as listed:
            self.folders = tuple(json.load(listed))
        self._imports: set[str] = set()
        self._allowed: set[object] = set()
        self._enough: dict[str, set[int]] = {}  # by kind, the stamps of held files that it need not hear of
        self._with_copies: set[str] = set()  # folders
        self._asked: Counter[str] = Counter()
        self._copies_version: object = None
        self._stamp: object = None
        self._revision: object = None

    def note_import(self, path: str) -> None:
        """For a run with an output. Of an installed package, its folder tells enough."""
        if file := self._link.settings.get("imports"):
            package = _PACKAGE.match(path)
            if (line := package[0] if package else path) not in self._imports:
                self._imports.add(line)
                with suppress(OSError), open(file, "ab") as stream:
                    stream.write(os.fsencode(line.replace("-packages/__pycache__/", "-packages/")) + b"\n")

    def is_allowed(self, status: os.stat_result | None, writes: bool) -> bool:
        """The quick test, for a file that has been opened before, or is not there."""
        if status is None:
            return not writes
        if not stat.S_ISREG(status.st_mode):
            return True
        return not writes and _identity(status) in self._allowed and self.is_up_to_date

    @property
    def is_up_to_date(self) -> bool:
        return self._now() == self._stamp

    def is_held(self, names: Sequence[str]) -> bool:
        return any(name.startswith(self.folders) for name in names)

    def may_be_copy(self, path: str) -> bool:
        return path.rpartition(os.sep)[0] in self._with_copies and self._asked[kind_of(path)] < _MOST_ASKED

    def mind_steps(self, question: dict[str, Any]) -> None:
        """The guard must hear of all that each step opens, even if an earlier one opened it too."""
        names = question["opened"][-1], question.get("moved_to") or ""
        if question["writes"] and any(map(CACHE_STEP.search, names)):
            self._allowed, self._enough = set(), {}

    def needs_telling(self, names: Sequence[str], writes: bool, status: os.stat_result | None) -> bool:
        """`names` are one file's, and last its real one."""
        if not self.is_held(names) and INSTALLED.search(names[-1]):
            return False
        stamp = status and stamp_of(status.st_size, status.st_mtime_ns)
        return writes or not any(stamp in self._enough.get(kind_of(name), ()) for name in names)

    def allow(self, status: os.stat_result | None, writes: bool) -> None:
        if len(self._allowed) > _MOST_REMEMBERED:
            self._allowed.clear()
        if status and not writes:
            self._allowed.add(_identity(status))

    def refusal(self, status: os.stat_result | None, question: dict[str, Any]) -> str | None:
        names = question["opened"]
        self._catch_up()
        writes, revision = question["writes"], self._revision
        if not self.needs_telling(names, writes, status):
            return None
        answer = self._link.report(question)
        self.mind_steps(question)
        if answer is None:  # nothing can be sent now, so only held data is closed
            if not (question["reads"] and self.is_held(names)):
                return None
            return f"datamgr cannot let held data be opened: {GONE}"
        if "refusal" not in answer and revision == self._revision:
            self.allow(status, writes)
            self._asked[kind_of(names[-1])] += 1
            self._enough.update((kind, set(stamps)) for kind, stamps in (answer.get("enough") or {}).items())
        return answer.get("refusal")

    def _catch_up(self) -> None:
        stamp = self._now()
        if stamp != self._stamp:
            answer = self._link.report({"since": self._revision, "copies": self._copies_version})
            if answer is None or answer["revision"] != self._revision:
                self._allowed, self._enough, self._asked = set(), {}, Counter()
            if answer and "with_copies" in answer:
                self._copies_version, self._with_copies = answer["copies"], set(answer["with_copies"])
            if answer and "folders" in answer:
                self._revision, self.folders = answer["revision"], tuple(answer["folders"])
            self._stamp = stamp

    def _now(self) -> object:
        try:  # the minute too, since an acceptance expires with no write
            return os.stat(self._link.settings["database"]).st_mtime_ns, time.time() // 60
        except OSError:
            return time.time() // 60


def _identity(status: os.stat_result) -> object:
    return status.st_dev, status.st_ino, status.st_ctime_ns


def stamp_of(size: int, mtime_ns: int) -> int:
    return mtime_ns << 64 | size


def kind_of(path: str) -> str:
    """Its folder and its ending."""
    folder, _, name = path.rpartition(os.sep)
    return f"{folder}{os.sep}*.{name.rpartition('.')[2]}"
