"""Inside a guarded Python: stop connections that go round the proxy, and tell the guard what is opened.

It uses the standard library of Python 3.8, and nothing of datamgr's.
"""

from __future__ import annotations

import errno
import ipaddress
import json
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

SETTINGS = "DATAMGR_GUARD"
UNREACHABLE = (
    "the guard has ended, or is on another machine. On a cluster, start one for each task: "
    "`srun datamgr run -- COMMAND`."
)
_INTERNET = (socket.AF_INET, socket.AF_INET6)

# While `exempt.on` is true a thread is the guard's own, and is not watched.
# It is kept where a second copy of this module, for a guard within a guard, finds it too.
exempt = vars(sys).setdefault("_datamgr_exempt", threading.local())
_hooks: dict[str, Hook] = vars(sys).setdefault("_datamgr_hooks", {})  # by the run's password


def install(settings: dict[str, Any]) -> Hook:
    """Once for each guard."""
    if settings["password"] not in _hooks:
        hook = _hooks[settings["password"]] = Hook(settings)
        sys.addaudithook(hook.audit)
    return _hooks[settings["password"]]


@contextmanager
def _unwatched() -> Iterator[None]:
    before, exempt.on = getattr(exempt, "on", False), True
    try:
        yield
    finally:
        exempt.on = before


def read_settings(environment: Mapping[str, str] = os.environ) -> dict[str, Any]:
    """Empty where there is no guard."""
    settings: dict[str, Any] = json.loads(environment.get(SETTINGS) or "{}")
    return settings


def ask(settings: dict[str, Any], question: dict[str, Any]) -> dict[str, Any]:
    """The answer may hold a `refusal`. Raises `OSError` if the guard is not there."""
    body = json.dumps(question).encode()
    head = (
        f"POST / HTTP/1.0\r\nProxy-Authorization: {settings['password']}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with _unwatched(), socket.socket() as line:
        line.settimeout(None)
        line.connect(("127.0.0.1", settings["port"]))
        line.sendall(head.encode() + body)
        reply = b"".join(iter(lambda: line.recv(1 << 16), b""))
    if not reply.startswith(b"HTTP/1.1 200 "):
        raise ConnectionResetError
    answer: dict[str, Any] = json.loads(reply.partition(b"\r\n\r\n")[2])
    if settings["outer"] and "stopped" not in question:  # what a step reads, the whole job has read
        answer = {**ask_or_do_without(settings["outer"], question), **answer, "enough": ()}
    return answer


def ask_or_do_without(settings: dict[str, Any], question: dict[str, Any]) -> dict[str, Any]:
    """About a read. With no guard to answer, it goes ahead unless the run depends on knowing of it."""
    try:
        return ask(settings, question)
    except OSError:
        return (
            {"refusal": f"datamgr cannot record what is read: {UNREACHABLE}"} if settings["must_ask"] else {}
        )


def plain_host(host: str) -> str:
    return host.lower().rstrip(".")


def _number(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class Inside:
    """The hosts that are no online service: this machine, and some names, `*.domains` and networks."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = list(entries)
        self.names = {"localhost", plain_host(socket.gethostname())}
        self._domains: tuple[str, ...] = ()
        self._networks = []
        for entry in map(plain_host, self.entries):
            if entry.startswith("*."):
                self._domains += (entry[1:],)
            elif _number(entry.partition("/")[0]):
                self._networks.append(ipaddress.ip_network(entry, strict=False))
            else:
                self.names.add(entry)

    def __contains__(self, host: str) -> bool:
        address = _number(host)
        if address is None:
            return plain_host(host) in self.names or plain_host(host).endswith(self._domains)
        if (
            address.is_loopback
            or address.is_unspecified
            or any(address in network for network in self._networks)
        ):
            return True
        # Some machines may bind any address, but only their own is the source of the route to itself.
        with suppress(OSError), socket.socket(_INTERNET[address.version == 6], socket.SOCK_DGRAM) as probe:
            probe.bind((str(address), 0))
            with socket.socket(probe.family, socket.SOCK_DGRAM) as route:
                route.connect((str(address), 9))  # sends nothing
                return _number(route.getsockname()[0]) == address
        return False


class Hook:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.active = True  # an audit hook cannot be removed
        self._settings = settings
        self._inside = Inside(settings["inside"])
        self._folders = tuple(os.path.join(folder, "") for folder in settings["folders"])
        self._enough: tuple[str, ...] = ()  # folders of which the guard has heard all that it needs
        self._looked_up: dict[str, None] = {}  # names inside, whose addresses are inside too
        self._addresses: set[str] = set()
        self._opened: set[str] = set()
        self._said: set[str] = set()
        self._checks: dict[str, Callable[..., None]] = {
            "open": self._open,
            "socket.getaddrinfo": self._look_up,
            "socket.connect": self._connect,
            "socket.sendto": self._send,
            "socket.sendmsg": self._send,
        }

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._checks and self.active and not getattr(exempt, "on", False):
            with _unwatched():
                self._checks[event](*arguments)

    def permits(self, host: str, port: int) -> bool:
        # The user's own proxy leads outside, wherever it is.
        for proxy, proxy_port in self._settings["proxies"]:
            if port == proxy_port and (plain_host(host) == proxy or host in _resolve(proxy)):
                return False
        if not host or host in self._addresses or host in self._inside:
            return True
        for name in [*reversed(list(self._looked_up)), *self._inside.names] if _number(host) else ():
            self._addresses.update(_resolve(name))
            if host in self._addresses:
                return True
        return False

    def _look_up(self, host: Any, port: Any, *_: Any) -> None:
        host = _text(host)
        if _number(host):
            return
        if host in self._inside:
            self._looked_up[host] = None
        # With no port, or for a node's longer name, it is left to the address that is then connected to.
        elif host and port and plain_host(host).partition(".")[0] not in self._inside.names:
            self._stop(host)

    def _connect(self, line: socket.socket, address: Any) -> None:
        # Dask and others learn their own address by pointing a UDP socket outwards, which sends nothing.
        if line.type != socket.SOCK_DGRAM:
            self._send(line, address)

    def _send(self, line: socket.socket, address: Any) -> None:
        if line.family in _INTERNET and address and not self.permits(_text(address[0]), address[1]):
            self._stop(_text(address[0]))

    def _stop(self, host: str) -> None:
        message = (
            f"datamgr stopped a connection to {host!a} that went round the guard's proxy. Nothing was sent. "
            "Let the client use the proxy that the environment names (aiohttp and httpx: trust_env=True), "
            "and make it after the guard has started. A host of your organisation belongs in "
            "`[guard] internal`."
        )
        self._say(message)  # aiohttp would show only a failed look-up
        with suppress(OSError):
            ask(self._settings, {"stopped": host})
        raise PermissionError(errno.EACCES, message)

    def _open(self, file: Any, mode: Any, flags: int) -> None:
        if isinstance(file, int) or flags & (os.O_WRONLY | os.O_TRUNC) or not self._folders:
            return
        named = os.path.abspath(os.fsdecode(file))
        if named in self._opened or named.startswith(self._enough):
            return
        paths = [path for path in (named, os.path.realpath(named)) if path.startswith(self._folders)]
        if not paths:
            return
        answer = ask_or_do_without(self._settings, {"opened": paths})
        if "refusal" in answer:
            raise PermissionError(errno.EACCES, answer["refusal"])
        self._enough += tuple(answer.get("enough", ()))
        self._opened.add(named)

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            with suppress(Exception):
                sys.stderr.write(message + "\n")


def _text(host: Any) -> str:
    return host.decode("latin-1") if isinstance(host, (bytes, bytearray)) else str(host or "")


def _resolve(name: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(name, None)}
    except (OSError, UnicodeError):
        return set()
