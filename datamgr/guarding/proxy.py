"""A loopback proxy that holds each request until it has been judged.

It sees API keys. So no error that could quote a header or a body is ever shown, and nothing is logged here.
"""

import hmac
import json
import re
import secrets
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from html import escape
from itertools import chain
from typing import Any, Protocol

import h11

from datamgr.errors import UsageError
from datamgr.guarding.certificates import Authority
from datamgr.guarding.child.datamgr_hook import Inside, plain_host
from datamgr.guarding.contents import LARGEST_BODY, Message
from datamgr.guarding.upstream import Unreachable, Upstream, authority_of, basic, credentials_for
from datamgr.guarding.wire import Peer, hang_up, relay, start_thread
from datamgr.transfer.routes import Origin, Routes, origin_of

_ADDRESS = re.compile(r"(https?://(?:[\w.-]{1,254}|\[[0-9a-f:.]+\])(?::\d+)?)([/?].*)?", re.ASCII | re.I)
_FOR_THE_GUARD = (b"proxy-authorization", b"proxy-connection")
_STRANGER_SECONDS = 30
_LONGEST_REASON = 2000


class Judge(Protocol):
    """Each method may be called from any thread. What it returns is a refusal for the program to read."""

    def request(self, hosts: list[str], message: Message) -> str | None:
        """`hosts` are all that it goes by, and first the one that the program named."""

    def stream(self, hosts: list[str]) -> str | None:
        """More bytes, on a connection that cannot be read."""

    def refuse(self, host: str, why: str) -> str: ...

    def question(self, asked: dict[str, Any]) -> dict[str, Any]:
        """From the hook, or from datamgr's own functions in the program."""


class Proxy:
    def __init__(
        self, judge: Judge, authority: Authority, upstream: Upstream, routes: Routes, inside: Inside
    ) -> None:
        self.judge, self.authority, self.upstream = judge, authority, upstream
        self.routes, self.inside = routes, inside
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        self._listener.settimeout(None)
        self._visits: set[_Visit] = set()
        self.closed = False
        self.port: int = self._listener.getsockname()[1]
        password = secrets.token_hex(16)
        self.url = f"http://datamgr:{password}@127.0.0.1:{self.port}"
        self.password = basic("datamgr", password)  # as a header
        start_thread(self._accept)

    def close(self) -> None:
        self.closed = True
        hang_up(self._listener)
        self._listener.close()
        for visit in self._visits.copy():
            visit.hang_up()

    def _accept(self) -> None:
        while not self.closed:
            try:
                start_thread(partial(self._serve, self._listener.accept()[0]))
            except (OSError, RuntimeError):  # out of files or threads for now, or closed
                time.sleep(0.05)

    def _serve(self, sock: socket.socket) -> None:
        # Whatever goes wrong, the connection ends, and so nothing more is sent.
        with sock, suppress(Exception):
            self._visits.add(visit := _Visit(self, sock))
            try:
                visit.serve()
            finally:
                self._visits.discard(visit)
                visit.program.sock.close()
                visit.leave_server()


class _Visit:
    """One connection from the program, and the one to a server that goes with it."""

    def __init__(self, proxy: Proxy, sock: socket.socket) -> None:
        self.proxy, self.judge = proxy, proxy.judge
        self.program = Peer(sock, h11.SERVER)
        self._server: tuple[Origin, Peer] | None = None
        self._tunnel: Origin | None = None
        sock.settimeout(_STRANGER_SECONDS)

    def hang_up(self) -> None:
        hang_up(self.program.sock)
        if server := self._server:
            hang_up(server[1].sock)

    def leave_server(self) -> None:
        if server := self._server:
            self._server = None
            server[1].sock.close()

    def serve(self) -> None:
        while not self.proxy.closed and (request := self._next_request()):
            if not (self._tunnel or self._has_password(request)):
                text = "datamgr: this proxy serves one guarded program, and needs that run's password."
                self._reply(407, text)
                return
            self.program.sock.settimeout(None)
            try:
                if request.method == b"CONNECT" and not self._tunnel:
                    if self._open_tunnel(request):
                        continue
                elif request.target == b"/" and not self._tunnel:
                    answer = self.judge.question(json.loads(b"".join(self.program.body())))
                    self._send(200, "OK", "json", json.dumps(answer).encode())
                else:
                    self._handle(request)
            except Unreachable as error:
                self._reply(502, f"datamgr's guard could not reach the server: {error}.")
            except UsageError:
                self._reply(400, "datamgr's guard passes on only http:// and https:// addresses.")
            # Closing on unread bytes would reset the connection before the program had read the reply.
            for _ in self.program.body() if self.program.http.their_state is h11.SEND_BODY else ():
                pass
            if not self.program.start_again():
                return

    def _next_request(self) -> h11.Request | None:
        with suppress(h11.RemoteProtocolError):
            event = self.program.receive()
            if not isinstance(event, h11.Request):
                return None
            if event.http_version < b"2":
                return event
        if self._tunnel:
            self.judge.refuse(self._tunnel.host, "it is not HTTP/1.1, which is all that the guard reads.")
        return None

    def _has_password(self, request: h11.Request) -> bool:
        given = dict(request.headers).get(b"proxy-authorization", b"")
        return hmac.compare_digest(given, self.proxy.password.encode())

    def _open_tunnel(self, request: h11.Request) -> bool:
        """Whether there are now requests to read from it."""
        origin, _ = _split(f"https://{request.target.decode()}")
        self.program.receive()
        opened = h11.Response(status_code=200, headers=[], reason="OK")
        if origin.host in self.proxy.inside and not self.proxy.routes.may_rewrite(origin.host):
            self._server = origin, self.proxy.upstream.connect(origin, bare=True)
            self.judge.request([origin.host], Message())
            self.program.send(opened)
            relay(self.program, self._server[1], lambda: True)
            return False
        self.program.send(opened)
        sock = self.program.sock
        if sock.recv(1, socket.MSG_PEEK) == b"\x16":
            try:
                sock = self.proxy.authority.context_for(origin.host).wrap_socket(sock, server_side=True)
            except ssl.SSLError as error:
                if "ALERT" in (error.reason or ""):
                    why = "the program does not trust the guard. Let it read SSL_CERT_FILE."
                    self.judge.refuse(origin.host, why)
                raise
        else:
            origin = origin._replace(scheme="http")
        self.program, self._tunnel = Peer(sock, h11.SERVER), origin
        return True

    def _handle(self, request: h11.Request) -> None:
        url = request.target.decode()
        if self._tunnel:
            url = f"{self._tunnel.scheme}://{authority_of(self._tunnel)}{url}" if url[0] == "/" else ""
        named, path = _split(url)
        url = f"{named.scheme}://{authority_of(named)}{path}"
        origin, path = _split(rewritten := self.proxy.routes.rewritten(url))
        if rewritten != url and not origin.is_private:
            why = "[rewrite] would send it on by plain HTTP, with its keys. Rewrite to HTTPS or to loopback."
            self._reply(403, self.judge.refuse(named.host, why))
            return

        headers = [pair for pair in request.headers.raw_items() if pair[0].lower() not in _FOR_THE_GUARD]
        message = Message(request.target, headers)
        hosts = [named.host, origin.host]
        if rewritten != url or not message.header(b"host"):
            host = authority_of(origin).encode()
            headers = [(b"Host", host), *(pair for pair in headers if pair[0].lower() != b"host")]
        else:  # one address may serve many sites, and goes by this header
            hosts.append(_split(f"http://{message.header(b'host')}")[0].host)
        hosts = list(dict.fromkeys(map(plain_host, hosts)))

        rest = self._body()
        body = _gather(rest, message)
        if refusal := self.judge.request(hosts, message):
            self._reply(403, refusal, for_s3=bool(message.header(b"x-amz-content-sha256")))
            return
        if origin.scheme == "http" and (via := self.proxy.upstream.proxy_for(origin)):
            path, headers = f"http://{authority_of(origin)}{path}", headers + credentials_for(via)
        server = self._connected(origin)
        head = h11.Request(method=request.method, target=path, headers=headers)
        with suppress(OSError):  # a server may answer, and hang up, before it has read everything
            server.send(head)
            for data in chain([body] if body else [], rest):
                server.send(h11.Data(data))
            server.send(h11.EndOfMessage())
        self._pass_reply(server, hosts)

    def _body(self) -> Iterator[bytes]:
        if self.program.http.they_are_waiting_for_100_continue:
            self.program.send(h11.InformationalResponse(status_code=100, headers=[], reason="Continue"))
        yield from self.program.body()

    def _connected(self, origin: Origin) -> Peer:
        if self._server and (self._server[0] != origin or self._server[1].has_hung_up):
            self.leave_server()
        self._server = self._server or (origin, self.proxy.upstream.connect(origin))
        return self._server[1]

    def _pass_reply(self, server: Peer, hosts: list[str]) -> None:
        while isinstance(reply := server.receive(), h11.InformationalResponse):
            if reply.status_code == 101:
                self.program.send(reply)
                relay(self.program, server, lambda: not self.judge.stream(hosts))
                return
        assert isinstance(reply, h11.Response)
        headers = reply.headers.raw_items()
        self.program.send(h11.Response(status_code=reply.status_code, headers=headers, reason=reply.reason))
        for data in server.body():
            self.program.send(h11.Data(data))
        self.program.send(h11.EndOfMessage())
        if not server.start_again():
            self.leave_server()

    def _reply(self, status: int, text: str, *, for_s3: bool = False) -> None:
        """In the shapes that the SDKs show. urllib and `raise_for_status` show only the status line."""
        self.leave_server()
        body = json.dumps({"error": {"message": text, "type": "datamgr_guard"}, "message": text})
        if for_s3:
            body = f"<Error><Code>AccessDenied</Code><Message>{escape(text)}</Message></Error>"
        self._send(status, re.sub(r"[^ -~]", " ", text), "xml" if for_s3 else "json", body.encode())

    def _send(self, status: int, reason: str, kind: str, body: bytes) -> None:
        headers = [("Content-Type", f"application/{kind}"), ("Content-Length", str(len(body)))]
        headers += [("Proxy-Authenticate", 'Basic realm="datamgr"')] * (status == 407)
        self.program.send(h11.Response(status_code=status, headers=headers, reason=reason[:_LONGEST_REASON]))
        with suppress(h11.LocalProtocolError):  # a reply to HEAD has no body, and the connection then ends
            self.program.send(h11.Data(body), h11.EndOfMessage())


def _split(url: str) -> tuple[Origin, str]:
    """Strictly, so that the host that is judged is the one that is reached."""
    if not (found := _ADDRESS.fullmatch(url)):
        raise UsageError
    path = found[2] or "/"
    return origin_of(found[1]), path if path[0] == "/" else f"/{path}"


def _gather(chunks: Iterator[bytes], message: Message) -> bytes:
    """Read the body into `message`, unless it proves too large. Returns what was read."""
    held = bytearray()
    message.too_large = int(message.header(b"content-length") or 0) > LARGEST_BODY
    for data in () if message.too_large else chunks:
        held += data
        if len(held) > LARGEST_BODY:
            message.too_large = True
            break
    message.body = bytes(held)
    return message.body
