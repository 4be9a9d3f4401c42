"""The connections to one origin: how they are made, and how many may be busy."""

from __future__ import annotations

import logging
import os
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING

from datamgr.errors import CancelledError, UsageError
from datamgr.transfer.retrying import POLL_SECONDS
from datamgr.transfer.routes import Origin

if TYPE_CHECKING:
    import httpx

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR")
RECOVERY_SECONDS = 60.0

# Its debug lines quote cookies and signed redirects. A program must ask for them by name.
if logging.getLogger("httpcore").level == logging.NOTSET:
    logging.getLogger("httpcore").setLevel(logging.INFO)


def ssl_context_from_environment() -> ssl.SSLContext:
    """Every bundle that is named counts: conda sets one variable, and the user another."""
    import httpx

    named = [(name, path) for name in CA_VARIABLES if (path := os.environ.get(name))]
    if not named:
        return httpx.create_ssl_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name, path in named:
        try:
            if name == "SSL_CERT_DIR" or os.path.isdir(path):
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
        except OSError:
            raise UsageError(
                f"{name} names {path}, which is not a readable file of PEM certificates. Mend or unset it."
            ) from None
    return context


def proxy_for(origin: Origin) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(origin.scheme) or proxies.get("all")
    if not proxy or goes_direct(origin, proxies.get("no", "")):
        return None
    # macOS and Windows keep their exceptions in the system's settings.
    if "no" not in proxies and proxy_bypass(f"{origin.host}:{origin.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def goes_direct(origin: Origin, no_proxy: str) -> bool:
    """NO_PROXY lists names with their subdomains, addresses, ranges or `*`, apart by commas or spaces."""
    # A proxy would reach its own loopback, and would see secrets that are sent there unencrypted.
    return origin.is_loopback or any(_covers(entry, origin) for entry in re.findall(r"[^,\s]+", no_proxy))


def _covers(entry: str, origin: Origin) -> bool:
    with suppress(ValueError):  # as in curl, no name is looked up
        return ip_address(origin.host) in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    name = entry.lower().lstrip("*.").removesuffix(f":{origin.port}").strip("[]")
    return entry == "*" or f".{origin.host}".endswith(f".{name}")


class Host:
    """Lends each request a transport of one connection.

    A pool shared by threads polls every idle socket on every request, and can close one that another
    thread has just taken. `httpx.Client` would also keep cookies, and log signed addresses.
    """

    def __init__(self, origin: Origin, most: int, ssl_context: Callable[[], ssl.SSLContext]) -> None:
        self.proxy = proxy_for(origin)
        self._most = self._limit = most
        self._secure = origin.scheme == "https"
        self._ssl_context = ssl_context
        self._changed = threading.Condition()
        self._idle: list[httpx.HTTPTransport] = []
        self._busy = 0
        self._quiet_until = self._limited_at = 0.0
        self._closed = False

    @contextmanager
    def connection(self, stop: threading.Event) -> Iterator[httpx.HTTPTransport]:
        with self._changed:
            while not self._has_room() and not stop.is_set():
                self._changed.wait(POLL_SECONDS)
            if stop.is_set() or self._closed:
                raise CancelledError
            transport = self._idle.pop() if self._idle else self._connect()
            self._busy += 1
        try:
            yield transport
        finally:
            with self._changed:
                self._busy -= 1
                if self._closed or self._busy + len(self._idle) >= self._limit:
                    transport.close()
                else:
                    self._idle.append(transport)
                self._changed.notify()

    def slow_down(self, seconds: float) -> None:
        """Called while holding the connection that the host turned away as too busy."""
        with self._changed:
            self._limit = max(1, min(self._limit, self._busy) - 1)
            self._limited_at = time.monotonic()
            self._quiet_until = max(self._quiet_until, self._limited_at + seconds)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _has_room(self) -> bool:
        now = time.monotonic()
        if self._limit < self._most and now > max(self._limited_at, self._quiet_until) + RECOVERY_SECONDS:
            self._limit += 1
            self._limited_at = now
        return self._busy < self._limit and now >= self._quiet_until

    def _connect(self) -> httpx.HTTPTransport:
        import httpx

        # Loading the authorities takes longer than a small download, and plain HTTP needs none.
        ssl_context = self._ssl_context() if self._secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            proxy = None
            if self.proxy:
                secure = self.proxy.startswith("https:")
                proxy = httpx.Proxy(self.proxy, ssl_context=self._ssl_context() if secure else None)
            return httpx.HTTPTransport(verify=ssl_context, proxy=proxy)
        except (ValueError, ImportError, httpx.InvalidURL):
            raise UsageError(
                "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a usable address. Give one such as "
                "http://proxy.example.org:3128; a SOCKS proxy needs the socksio package."
            ) from None
