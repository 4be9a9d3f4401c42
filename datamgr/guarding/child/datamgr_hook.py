"""Inside a guarded Python: trust the guard and, where the kernel does not watch, do its work."""

from __future__ import annotations

import errno
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from datamgr.guarding.child.datamgr_link import INSTALLED, WRITES, Link, Opens, question_of
else:
    from datamgr_link import INSTALLED, WRITES, Link, Opens, question_of

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_MOST_REMEMBERED = 100_000

# These are kept where a second copy of this module, for a guard within a guard, finds them too.
exempt = vars(sys).setdefault("_datamgr_exempt", threading.local())  # `on` in the guard's own threads
_hooks: dict[str, Hook] = vars(sys).setdefault("_datamgr_hooks", {})  # by the run's password


def install(settings: dict[str, Any]) -> Hook:
    """Once for each guard."""
    if not _hooks:
        sys.addaudithook(_audit)
        _lead_connections()
        _Adapter.install()
    if settings["password"] not in _hooks:
        with unwatched():
            _hooks[settings["password"]] = Hook(settings)
    return _hooks[settings["password"]]


@contextmanager
def unwatched() -> Iterator[None]:
    before, exempt.on = getattr(exempt, "on", False), True
    try:
        yield
    finally:
        exempt.on = before


def start_thread(work: Callable[[], None]) -> threading.Thread:
    """The hook passes over it if it passes over the thread that starts it."""
    is_exempt = getattr(exempt, "on", False)

    def run() -> None:
        exempt.on = is_exempt
        work()

    thread = threading.Thread(target=run, name="datamgr guard", daemon=True)
    thread.start()
    return thread


def _innermost() -> Hook | None:
    if getattr(exempt, "on", False):
        return None
    active = [hook for hook in list(_hooks.values()) if hook.active]
    return active[-1] if active else None


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _CHECKS and (hook := _innermost()):
        exempt.on = True  # `unwatched` would cost each open as much again
        try:
            getattr(hook, _CHECKS[event])(*arguments)
        finally:
            exempt.on = False


class Hook:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.active = True  # an audit hook cannot be removed
        self.link = Link(settings)
        self.watched: bool = settings["watched"]
        self._opens = Opens(self.link)
        self._opened: set[str] = set()  # names that are left to the kernel from now on
        self._opens.note_import(f"python/{sys.version.split()[0]}")

    def opening(self, file: Any, mode: Any, flags: int, moved_to: str | None = None) -> None:
        if isinstance(file, int) or (isinstance(file, str) and file in self._opened):
            return
        self._check_open(file, flags, moved_to)
        if self.watched and isinstance(file, str) and len(self._opened) < _MOST_REMEMBERED:
            self._opened.add(file)

    def _check_open(self, file: Any, flags: int, moved_to: str | None) -> None:
        named, writes = os.fsdecode(file), bool(flags & WRITES)
        if named.endswith((".pyc", ".py")) and INSTALLED.search(named):
            self._opens.note_import(named)
            return
        named = os.path.abspath(named)
        # The kernel would refuse too, but only here can the error say why.
        if self.watched and (writes or not named.startswith(self._opens.folders)):
            return
        try:
            status = os.stat(named)
        except (OSError, ValueError):
            status = None
        if not moved_to and self._opens.is_allowed(status, writes):
            return
        is_known = self.watched and self._opens.is_up_to_date
        if is_known and not self._opens.needs_telling([named], writes, status):
            return
        question = question_of([named, os.path.realpath(named)], status, flags)
        if refusal := self._opens.refusal(status, {**question, "moved_to": moved_to}):
            raise PermissionError(errno.EACCES, refusal)

    def renaming(self, old: Any, new: Any, *_: Any) -> None:
        if not self.watched:
            self.opening(old, None, os.O_WRONLY, os.path.realpath(os.fsdecode(new)))

    def way_for(self, sock: socket.socket, address: Any) -> str:
        if self.watched or not address:
            return "direct"
        if sock.family in _INTERNET:
            kind = "tcp" if sock.type == socket.SOCK_STREAM else "udp"
            answer = self.link.way_to(kind, _text(address[0]) or "127.0.0.1", address[1])
        elif sock.family == getattr(socket, "AF_UNIX", None):
            path = _text(address)
            answer = self.link.way_to("unix", f"@{path[1:]}" if path[0] == "\0" else os.path.realpath(path))
        else:
            return "direct"
        if "refusal" in answer:
            raise PermissionError(errno.EACCES, answer["refusal"])
        if answer["way"] == "nobody":
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
        return str(answer["way"])

    def connecting(self, sock: socket.socket, address: Any) -> None:
        """By a way other than `socket.socket`'s own methods, which lead to the guard."""
        if sock.type == socket.SOCK_STREAM:
            self.sending(sock, address)

    def sending(self, sock: socket.socket, address: Any) -> None:
        if self.way_for(sock, address) != "direct":
            raise PermissionError(errno.EACCES, "datamgr stopped a connection that went round the guard.")

    def connect(self, sock: socket.socket, address: Any) -> bool:
        """Whether it has been led to the guard, and so is connected."""
        if sock.type != socket.SOCK_STREAM and sock.family in _INTERNET:
            if not self.watched and self.link.leads_out(_text(address[0]), address[1]):
                socket.socket.connect(sock, address)
                with suppress(OSError):
                    sock.shutdown(socket.SHUT_WR)
                return True
        elif self.way_for(sock, address) == "guard":
            self.link.lead_to_guard(sock, _text(address[0]), address[1])
            return True
        return False


_CHECKS = {
    "open": "opening",
    "os.rename": "renaming",
    "socket.connect": "connecting",
    "socket.sendto": "sending",
    "socket.sendmsg": "sending",
}


def _lead_connections() -> None:
    plain: Any = socket.socket.connect, socket.socket.connect_ex

    def connect(sock: socket.socket, address: Any) -> None:
        hook = _innermost()
        with unwatched():
            if not (hook and hook.connect(sock, address)):
                plain[0](sock, address)

    def connect_ex(sock: socket.socket, address: Any) -> int:
        hook = _innermost()
        with unwatched():
            try:
                return 0 if hook and hook.connect(sock, address) else int(plain[1](sock, address))
            except (PermissionError, ConnectionError) as error:
                return error.errno or errno.EACCES

    setattr(socket.socket, "connect", connect)  # noqa: B010
    setattr(socket.socket, "connect_ex", connect_ex)  # noqa: B010


def _trust_the_guard(ssl: Any) -> None:
    """Even in a client that was made earlier, or that has authorities of its own."""

    def trusting(wrap: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(wrap)
        def wrapped(context: Any, *arguments: Any, **options: Any) -> Any:
            hook = _innermost()
            if hook and context.check_hostname and getattr(context, "_datamgr_trusts", None) is not hook:
                ssl.SSLContext.load_verify_locations(context, cadata=hook.link.settings["authority"])
                context._datamgr_trusts = hook
            return wrap(context, *arguments, **options)

        return wrapped

    for name in ("wrap_socket", "wrap_bio"):
        setattr(ssl.SSLContext, name, trusting(getattr(ssl.SSLContext, name)))


def _use_the_proxy(aiohttp: Any) -> None:
    """It ignores the proxy unless it is told otherwise, and on uvloop it connects in native code."""
    start = aiohttp.ClientSession.__init__

    @wraps(start)
    def started(session: Any, *arguments: Any, **options: Any) -> None:
        start(session, *arguments, **({**options, "trust_env": True} if _innermost() else options))

    aiohttp.ClientSession.__init__ = started


class _Adapter:
    """Changes each of these modules once it has been imported."""

    changes: dict[str, Callable[[Any], None]] = {"ssl": _trust_the_guard, "aiohttp": _use_the_proxy}  # noqa: RUF012

    @classmethod
    def install(cls) -> None:
        for name in cls.changes.keys() & sys.modules.keys():
            cls.changes.pop(name)(sys.modules[name])
        sys.meta_path.insert(0, cls)

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in cls.changes:
            return None
        finders = (finder for finder in sys.meta_path if finder is not cls and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_change(module: Any) -> None:
                execute(module)
                if module.__name__ in cls.changes:
                    cls.changes.pop(module.__name__)(module)

            spec.loader.exec_module = execute_and_change
        return spec


def _text(host: Any) -> str:
    return os.fsdecode(bytes(host)) if isinstance(host, (bytes, bytearray)) else str(host or "")
