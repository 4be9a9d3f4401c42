"""The guard's one port, on loopback. Connections come to it by the proxy settings, or are led to it.

It sees API keys. So no error that could quote a header or a body is ever shown, and nothing is logged here.
"""

import base64
import hmac
import json
import re
import secrets
import socket
import ssl
import time
from contextlib import suppress
from functools import partial

import h11

from datamgr.errors import UsageError
from datamgr.guarding.child.datamgr_hook import start_thread
from datamgr.guarding.judge import Judge
from datamgr.guarding.proxy.certificates import Authority
from datamgr.guarding.proxy.exchange import Exchange, Servers, split_address
from datamgr.guarding.proxy.upstream import Unreachable, Upstream
from datamgr.guarding.proxy.wire import Peer, hang_up, peek_hello, readable, relay
from datamgr.guarding.rules import Destination
from datamgr.transfer.routes import Origin, Routes

_HTTP = re.compile(rb"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|PROPFIND|MKCOL) (/|http)")
_TLS = b"\x16\x03"
_STRANGER_SECONDS = 30
_SILENCE_SECONDS = 0.3  # after which the server may be the one to speak first
_SWEEP_SECONDS = 0.5
_LONGEST_QUESTION = 1 << 16


class Proxy:
    def __init__(self, judge: Judge, authority: Authority, upstream: Upstream, routes: Routes) -> None:
        self.judge, self.authority, self.servers = judge, authority, Servers(upstream, routes)
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        self.listener.settimeout(_SWEEP_SECONDS)
        self._connections: set[_Connection] = set()
        self.closed = False
        self.port: int = self.listener.getsockname()[1]
        self.password = secrets.token_hex(16)
        self.url = f"http://datamgr:{self.password}@127.0.0.1:{self.port}"
        start_thread(self._accept)

    def close(self) -> None:
        self.closed = True
        hang_up(self.listener)
        self.listener.close()
        for connection in self._connections.copy():
            connection.exchange.hang_up()

    def knows(self, password: object) -> bool:
        return isinstance(password, str) and hmac.compare_digest(password.encode(), self.password.encode())

    def _accept(self) -> None:
        swept = time.monotonic()
        while not self.closed:
            try:
                start_thread(partial(self._serve, self.listener.accept()[0]))
            except TimeoutError:
                pass
            except (OSError, RuntimeError):  # out of files or threads for now, or closed
                time.sleep(0.05)
            if time.monotonic() > swept + _SWEEP_SECONDS:
                swept = time.monotonic()
                for connection in self._connections.copy():
                    connection.exchange.end_if_abandoned()

    def _serve(self, sock: socket.socket) -> None:
        # Whatever goes wrong, the connection ends, and so nothing more is sent.
        with sock, suppress(Exception):
            self._connections.add(connection := _Connection(self, sock))
            try:
                connection.serve()
            finally:
                self._connections.discard(connection)
                connection.exchange.close()


class _Connection:
    """Finds out what one connection from the program is for, and what it speaks."""

    def __init__(self, proxy: Proxy, sock: socket.socket) -> None:
        self._proxy, self._judge, self._sock = proxy, proxy.judge, sock
        self.exchange = Exchange(proxy.judge, proxy.servers, Peer(sock, h11.SERVER))

    def serve(self) -> None:
        self._sock.settimeout(_STRANGER_SECONDS)
        start = self._sock.recv(_LONGEST_QUESTION, socket.MSG_PEEK)
        if not start.startswith(b"{"):
            self._serve_as_proxy(needs_password=True)
            return
        # The program's own bytes may follow at once, and must be left for TLS to read.
        with self._sock.makefile("rb", buffering=0) as unbuffered:
            line = unbuffered.read(start.index(b"\n") + 1) if b"\n" in start else unbuffered.readline(1 << 16)
        if not self._proxy.knows((asked := json.loads(line)).get("password")):
            return
        self._sock.settimeout(None)
        if "to" not in asked:
            with self._sock.makefile("rb") as lines:
                while not self._proxy.closed:
                    self._sock.sendall(json.dumps(self._judge.question(asked)).encode() + b"\n")
                    asked = json.loads(lines.readline())
        elif self._judge.destinations.is_users_proxy(*asked["to"]):
            self._serve_as_proxy(needs_password=False)
        else:
            with suppress(Unreachable):
                self._intercept(asked["to"][0], asked["to"][1], is_led=True)

    def _serve_as_proxy(self, needs_password: bool) -> None:
        exchange = self.exchange
        while isinstance(request := exchange.program.receive(), h11.Request):
            if needs_password and not self._has_password(request):
                exchange.reply(407, "datamgr: this proxy serves one guarded program, and needs its password.")
                return
            self._sock.settimeout(None)
            if request.method == b"CONNECT":
                self._open_tunnel(request)
                return
            if not exchange.handle(request):
                return

    def _has_password(self, request: h11.Request) -> bool:
        scheme, _, given = dict(request.headers).get(b"proxy-authorization", b"").partition(b" ")
        with suppress(ValueError):
            password = base64.b64decode(given).decode().partition(":")[2]
            return scheme.lower() == b"basic" and self._proxy.knows(password)
        return False

    def _open_tunnel(self, request: h11.Request) -> None:
        exchange = self.exchange
        try:
            origin, _ = split_address(f"https://{request.target.decode()}")
        except UsageError:
            exchange.reply(400, "datamgr's guard opens a tunnel only to HOST:PORT.")
            return
        exchange.program.receive()
        exchange.program.send(h11.Response(status_code=200, headers=[], reason="OK"))
        exchange.program = Peer(self._sock, h11.SERVER)
        with suppress(Unreachable):
            self._intercept(origin.host, origin.port, is_led=False)

    def _intercept(self, host: str, port: int, is_led: bool) -> None:
        """A connection that was led here gives only an address. Its name is in what the client says first."""
        exchange, servers, to = self.exchange, self._proxy.servers, self._judge.destination(host, port)
        raw = Origin("tcp" if is_led else "https", host, port)
        if not readable([self._sock], _SILENCE_SECONDS) and not servers.routes.may_rewrite(host):
            server = exchange.connected(raw, bare=True)
            if self._sock not in readable([self._sock, server.sock], None):
                self._pass_unread(raw, to, "a protocol other than HTTP")
                return
        start = self._sock.recv(64, socket.MSG_PEEK)
        if start.startswith(_TLS):
            self._intercept_tls(raw, to, is_led)
        elif _HTTP.match(start):
            exchange.serve(Origin("http", host, port), to if is_led else None)
        elif start:
            self._pass_unread(raw, to, "a protocol other than HTTP")

    def _intercept_tls(self, raw: Origin, to: Destination, is_led: bool) -> None:
        exchange, servers, hello = self.exchange, self._proxy.servers, peek_hello(self._sock)
        origin = split_address(f"https://{hello.name}:{raw.port}")[0] if is_led and hello.name else raw
        origin = origin._replace(scheme="https")
        if is_led:  # its certificate will show that the server at this address has that name
            exchange.addresses[origin] = raw.host
        if is_led and not to.on_this_machine and to.place != "inside":
            # Bytes that are passed on unread have no such check, and so go by the name that is judged.
            raw, to = origin, self._judge.destination(origin.host, origin.port)
        if to.place == "inside" and not servers.routes.may_rewrite(origin.host):
            self._pass_unread(raw, to, "")
        elif hello.protocols and b"http/1.1" not in hello.protocols:
            self._pass_unread(raw, to, "gRPC, or another protocol that is not HTTP/1.1")
        elif to.on_this_machine and not exchange.can_verify(origin):
            self._pass_unread(raw, to, "TLS with a certificate of its own")
        else:
            context = self._proxy.authority.context_for(origin.host)
            try:
                sock = context.wrap_socket(self._sock, server_side=True)
            except OSError as error:
                if isinstance(error, ssl.SSLError) and "EOF" not in (error.reason or "EOF"):
                    why = "the program does not trust the guard. Give it the authorities in $SSL_CERT_FILE."
                    self._judge.refuse(to, why)
                raise
            exchange.program = Peer(sock, h11.SERVER)
            exchange.serve(origin, to if to.on_this_machine else None)

    def _pass_unread(self, origin: Origin, to: Destination, what: str) -> None:
        if not self._judge.stream([to], what, is_new=True):
            server = self.exchange.connected(origin, bare=True)
            relay(self.exchange.program, server, lambda: not self._judge.stream([to], what))
