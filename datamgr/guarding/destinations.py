"""Where a host and port lead: inside the run, to another listener on this machine, or outside."""

import ipaddress
import os
import re
import socket
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil

from datamgr.catalog.hosts import covers
from datamgr.guarding.child.datamgr_link import SETTINGS
from datamgr.guarding.environment import job_id, job_nodes
from datamgr.guarding.rules import Destination, Place

Address = tuple[str, int]
LOCALHOST = "localhost"
_DNS = 53
# They look up names, accounts and secrets, or drive the screen, a GPU or the job. None relays data.
_SYSTEM_SOCKET = re.compile(
    r"/run/(nscd|systemd|dbus|munge|avahi|nslcd|samba|pcscd|slurm|nvidia)|^/var/(lib/sss|spool/slurm)|/dev/log$"
    r"|\.(X11|ICE)-unix/|^/run/user/\d+/(bus|wayland|pulse|pipewire|keyring|gnupg|gcr|openssh_agent)"
    r"|^@(/tmp/dbus|cuda|nvidia|/tmp/nccl)|/nvidia-mps/|/agent\.\d+$|/S\.(gpg-agent|keyboxd)|/pmix|/mDNSResponder"
)


class Destinations:
    def __init__(
        self, internal: list[str], metrics: list[str], proxies: list[Address], environment: Mapping[str, str]
    ) -> None:
        self._internal, self._metrics, self._proxies = internal, metrics, proxies
        self._nodes = {node.lower().rstrip(".") for node in job_nodes(environment)}
        self._job = _job_of(environment)
        self._own_names = {LOCALHOST, socket.gethostname().lower()}
        self._listeners: dict[Address, psutil.Process] = {}  # the run's own, as last seen
        self.root = os.getpid()  # this process and those below it are the run's own

    def of(self, host: str, port: int) -> Destination:
        """A listener of the run's own is not told from another's: ask `is_own` first."""
        host = host.lower().rstrip(".")
        is_here = host in self._own_names or _is_own_address(host)
        names = {host, *self._own_names, "127.0.0.1", "::1"} if is_here else {host}
        place: Place = "local" if is_here else "outside"
        is_node = host in self._nodes and not is_here
        if is_node or any(covers(entry, name, port) for entry in self._internal for name in names):
            place = "inside"
        elif any(covers(entry, name, port) for entry in self._metrics for name in names):
            place = "metrics"
        return Destination(LOCALHOST if is_here else host, port, place, is_here)

    def of_address(self, host: str, port: int, permitted: Iterable[str] = ()) -> Destination:
        """As `of`, where the program gave only an address. It may be that of a host that we know by name."""
        to = self.of(host, port)
        if to.place != "outside" or not _number(host):
            return to
        named = [entry.partition(":")[0] for entry in self._internal if re.match(r"\w[^/]*$", entry)]
        for name in [*named, *permitted, *self._nodes]:
            if not _number(name) and host in addresses_of(name):
                return self.of(name, port)
        if self._nodes or any(entry.startswith("*") for entry in self._internal):
            with suppress(OSError):
                name = socket.gethostbyaddr(host)[0].lower()
                if host in addresses_of(name):  # or whoever owns the address could claim any name
                    short = name.partition(".")[0]
                    return self.of(short if short in self._nodes else name, port)
        return to

    def is_users_proxy(self, host: str, port: int) -> bool:
        names = (name for name, its_port in self._proxies if its_port == port)
        return any(host == name or host in addresses_of(name) for name in names)

    def of_unix_socket(self, path: str) -> Destination:
        trusted = path in self._internal or any(
            Path(path).is_relative_to(os.path.realpath(entry)) for entry in self._internal if entry[0] == "/"
        )
        unused = path[0] != "@" and not os.path.exists(path)
        inside = trusted or unused or _SYSTEM_SOCKET.search(path) or self.is_own(path, -1)
        return Destination(path, -1, "inside" if inside else "local", True)

    def is_own(self, host: str, port: int) -> bool:
        """Whether the run, or another guarded task of its job, listens there. A Unix socket's port is -1."""
        known = self._listeners.get((host, port))
        if known and _listens(known, host, port):
            return True
        family: list[psutil.Process] = []
        with suppress(psutil.Error):
            root = psutil.Process(self.root)
            family = [*root.children(recursive=True), root]
        process = next((process for process in family if _listens(process, host, port)), None)
        if process is None and self._job and (other := listener_at(host, port)):
            with suppress(psutil.Error):
                if SETTINGS in other.environ() and _job_of(other.environ()) == self._job:
                    process = other
        if process:
            self._listeners[host, port] = process
        return process is not None


def is_name_server(host: str, port: int) -> bool:
    with suppress(OSError):
        return port == _DNS and host in Path("/etc/resolv.conf").read_text().split()
    return False


def is_listening(host: str, port: int) -> bool:
    with suppress(psutil.Error):
        if any(_is_at(one, host, port) for one in psutil.net_connections("tcp")):
            return True
    # A firewall's rule may lead the port elsewhere, and macOS lists others' sockets only for root.
    with suppress(OSError), socket.create_connection((host, port), 5):
        return True
    return False


def listener_at(host: str, port: int) -> psutil.Process | None:
    """None unless this account may see it."""
    with suppress(psutil.Error):
        for one in psutil.net_connections("unix" if port < 0 else "tcp"):
            if one.pid and _is_at(one, host, port):
                return psutil.Process(one.pid)
    return None


def addresses_of(name: str) -> frozenset[str]:
    return _looked_up(name, time.monotonic() // 60)


@lru_cache(4096)
def _looked_up(name: str, minute: float) -> frozenset[str]:
    try:
        return frozenset(str(found[4][0]) for found in socket.getaddrinfo(name, None))
    except (OSError, UnicodeError):
        return frozenset()


def _listens(process: psutil.Process, host: str, port: int) -> bool:
    try:
        if port >= 0:
            return any(_is_at(one, host, port) for one in process.net_connections("tcp"))
        bound = (str(one.laddr) for one in process.net_connections("unix") if one.laddr)
        return any(
            host in (at.rstrip("@"), os.path.realpath(os.path.join(process.cwd(), at))) for at in bound
        )
    except psutil.Error:
        return False


def _is_at(connection: Any, host: str, port: int) -> bool:
    if port < 0:
        return bool(connection.laddr == host)
    if connection.status != psutil.CONN_LISTEN or connection.laddr.port != port:
        return False
    bound, asked = _number(connection.laddr.ip), _number(host)
    assert bound
    if asked is None or asked.is_unspecified:
        return bound.is_unspecified or bound.is_loopback or connection.laddr.ip in addresses_of(host)
    return bound == asked or (bound.is_unspecified and bound.version >= asked.version)


def _job_of(environment: Mapping[str, str]) -> str | None:
    return job_id(environment) or environment.get("MASTER_PORT")


def _number(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(4096)
def _is_own_address(host: str) -> bool:
    if (address := _number(host)) is None:
        return False
    if address.is_loopback or address.is_unspecified:
        return True
    return any(_number(one.address) == address for card in psutil.net_if_addrs().values() for one in card)
