"""The way on from the guard: the one that the program would have taken, and with the same checks."""

import base64
import socket
import ssl
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from datamgr.cached import cached_property
from datamgr.errors import UsageError
from datamgr.guarding.proxy.certificates import trusted_by
from datamgr.guarding.proxy.wire import Peer
from datamgr.guarding.requests.contents import Headers
from datamgr.transfer.hosts import goes_direct
from datamgr.transfer.routes import Origin

CONNECT_SECONDS = 60
_FIRST_TRY_SECONDS = 5


class Unreachable(Exception):
    """Its message is for the program, and quotes nothing that was sent."""


def authority_of(origin: Origin, *, always_port: bool = False) -> str:
    host = f"[{origin.host}]" if ":" in origin.host else origin.host
    usual = origin.port == (443 if origin.scheme == "https" else 80)
    return host if usual and not always_port else f"{host}:{origin.port}"


class Upstream:
    def __init__(self, environment: Mapping[str, str]) -> None:
        def setting(name: str) -> str:
            return environment.get(name, environment.get(name.upper(), "")).strip()

        self.trusted = trusted_by(environment)
        self._trusted_folder = environment.get("SSL_CERT_DIR") or None
        self._lock = threading.Lock()
        self._no_proxy = setting("no_proxy")
        named = {scheme: setting(f"{scheme}_proxy") or setting("all_proxy") for scheme in ("http", "https")}
        self.proxies = {scheme: _parse_proxy(address) for scheme, address in named.items() if address}

    def proxy_for(self, origin: Origin) -> SplitResult | None:
        proxy = self.proxies.get(origin.scheme)
        return None if proxy and goes_direct(origin, self._no_proxy) else proxy

    def connect(self, origin: Origin, bare: bool = False, address: str | None = None) -> Peer:
        """With `bare`, a tunnel on which the program does its own TLS. `address` is tried before the name."""
        proxy = self.proxy_for(origin)
        try:
            with ExitStack() as unfinished:
                sock = unfinished.enter_context(_dial(origin, proxy, address))
                if proxy and origin.scheme == "https":
                    _tunnel(Peer(sock, h11.CLIENT), origin, proxy)
                if origin.scheme == "https" and not bare:
                    sock.settimeout(CONNECT_SECONDS)
                    with self._lock:  # many connections start at once, and loading authorities is slow
                        context = self._checking
                    sock = context.wrap_socket(sock, server_hostname=origin.host.rstrip("."))
                unfinished.pop_all()
        except ssl.SSLCertVerificationError as error:
            raise Unreachable(
                f"its certificate is not trusted ({error.verify_message}). Add its authority to SSL_CERT_FILE"
            ) from None
        except (OSError, UnicodeError, h11.ProtocolError) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise Unreachable(f"{reason}, by way of your proxy" if proxy else reason) from None
        return Peer(sock, h11.CLIENT)

    @cached_property
    def _checking(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.trusted:
            context.load_verify_locations(cadata=self.trusted.decode("ascii", "ignore"))
        if self._trusted_folder:
            context.load_verify_locations(capath=self._trusted_folder)
        context.set_alpn_protocols(["http/1.1"])
        return context


def _dial(origin: Origin, proxy: SplitResult | None, address: str | None) -> socket.socket:
    if proxy:
        return socket.create_connection((proxy.hostname, proxy.port or 80), CONNECT_SECONDS)
    # The program was told that it had connected, and so will not try the name's other addresses by itself.
    with suppress(OSError):
        if address:
            return socket.create_connection((address, origin.port), _FIRST_TRY_SECONDS)
    return socket.create_connection((origin.host, origin.port), CONNECT_SECONDS)


def credentials_for(proxy: SplitResult) -> Headers:
    if proxy.username is None:
        return []
    login = unquote(f"{proxy.username}:{proxy.password or ''}")
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(login.encode()))]


def _tunnel(peer: Peer, origin: Origin, proxy: SplitResult) -> None:
    target = authority_of(origin, always_port=True).encode()
    headers = [(b"Host", target), *credentials_for(proxy)]
    peer.send(h11.Request(method="CONNECT", target=target, headers=headers), h11.EndOfMessage())
    reply = peer.receive()
    if peer.http.our_state is not h11.SWITCHED_PROTOCOL:
        raise Unreachable(f"your proxy answered {getattr(reply, 'status_code', 'nothing')}")


def _parse_proxy(address: str) -> SplitResult:
    with suppress(ValueError):
        proxy = urlsplit(address if "://" in address else f"http://{address}")
        if proxy.scheme == "http" and proxy.hostname and proxy.port != 0:
            return proxy
    raise UsageError(
        "The guard can pass requests on only to an http:// proxy, and HTTP_PROXY, HTTPS_PROXY or ALL_PROXY "
        "names something else. Nothing was run."
    )
