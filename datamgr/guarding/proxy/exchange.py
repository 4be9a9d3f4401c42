"""HTTP between the program and a server. Each request is held until it has been judged."""

import io
import json
import re
import time
from collections import OrderedDict
from contextlib import suppress
from functools import lru_cache
from html import escape
from urllib.parse import urljoin

import h11

from datamgr.errors import UsageError
from datamgr.guarding.destinations import addresses_of
from datamgr.guarding.judge import Judge
from datamgr.guarding.proxy.upstream import Unreachable, Upstream, authority_of, credentials_for
from datamgr.guarding.proxy.wire import Peer, hang_up, relay
from datamgr.guarding.requests import contents
from datamgr.guarding.requests.contents import Headers, Message
from datamgr.guarding.rules import Destination
from datamgr.transfer.routes import Origin, Routes, origin_of

_ADDRESS = re.compile(r"(https?://(?:[\w.-]{1,254}|\[[0-9a-f:.]+\])(?::\d+)?)([/?].*)?", re.ASCII | re.I)
_SIGNED_ADDRESS = re.compile(rb'"(https://[^"]*[Ss]ig(?:nature)?=[^"]*)"')
_LONGEST_REASON = 2000
_SMALL_BODY = 1 << 20
_MOST_GIVEN = 10_000
_IDLE_SECONDS = 0.05  # no server closes a connection sooner than this after its reply


class Servers:
    """The way to servers, and the addresses that they have given the program."""

    def __init__(self, upstream: Upstream, routes: Routes) -> None:
        self.upstream, self.routes = upstream, routes
        # A redirect's target. With a metrics host, an address at which it takes its uploads.
        self.given: OrderedDict[tuple[Origin, str], Destination | None] = OrderedDict()

    def remember(self, url: str, for_host: Destination | None = None) -> None:
        with suppress(UsageError, KeyError):
            self.given[split_address(url.partition("#")[0])] = for_host
            if len(self.given) > _MOST_GIVEN:
                self.given.popitem(last=False)


class Exchange:
    """One connection from the program, and the one to a server that goes with it."""

    def __init__(self, judge: Judge, servers: Servers, program: Peer) -> None:
        self._judge, self._servers, self.program = judge, servers, program
        self.addresses: dict[Origin, str] = {}  # where to reach a server, if not by its name
        self._server: tuple[tuple[Origin, bool], Peer] | None = None
        self._tunnel: Origin | None = None
        self._reached: Destination | None = None  # where it was led, if it gave only an address
        self._places: dict[tuple[str, int], Destination] = {}
        self._awaits_reply = False
        self._replied_at = 0.0

    def serve(self, origin: Origin, reached: Destination | None) -> None:
        self._tunnel, self._reached = origin, reached
        while True:
            try:
                request = self.program.receive()
            except h11.RemoteProtocolError:
                break
            if isinstance(request, h11.Request) and request.http_version >= b"2":
                break
            if not (isinstance(request, h11.Request) and self.handle(request)):
                return
        to = reached or self._place(origin.host, origin.port)
        cure = f"If this is your organisation's own host, add `--internal {to.label}`."
        self._judge.refuse(to, f"it is not HTTP/1.1, which is all that the guard reads. {cure}")

    def handle(self, request: h11.Request) -> bool:
        """Whether the connection can carry another."""
        try:
            self._forward(request)
        except Unreachable as error:
            self.reply(502, f"datamgr's guard could not reach the server: {error}.")
        except UsageError:
            self.reply(400, "datamgr's guard passes on only http:// and https:// addresses.")
        # Closing on unread bytes would reset the connection before the program had read the reply.
        for _ in self.program.body():
            pass
        return self.program.start_again()

    def connected(self, origin: Origin, bare: bool = False) -> Peer:
        if self._server:
            idle = time.monotonic() > self._replied_at + _IDLE_SECONDS
            if self._server[0] != (origin, bare) or (idle and not bare and self._server[1].has_hung_up):
                self._leave_server()
        if not self._server:
            address = None if bare else self.addresses.get(origin)
            self._server = (origin, bare), self._servers.upstream.connect(origin, bare, address)
            self._replied_at = time.monotonic()
        return self._server[1]

    def can_verify(self, origin: Origin) -> bool:
        try:
            self.connected(origin)
        except Unreachable:
            return False
        self._leave_server()  # TLS 1.3's tickets would look like a hang-up
        return True

    def end_if_abandoned(self) -> None:
        """From another thread. A client that has timed out would otherwise keep a thread and two sockets."""
        with suppress(OSError, ValueError):
            if self._awaits_reply and self.program.has_hung_up and self._awaits_reply:
                self.hang_up()

    def hang_up(self) -> None:
        hang_up(self.program.sock)
        if server := self._server:
            hang_up(server[1].sock)

    def close(self) -> None:
        self.program.sock.close()
        self._leave_server()

    def _leave_server(self) -> None:
        if server := self._server:
            self._server = None
            server[1].sock.close()

    def _forward(self, request: h11.Request) -> None:
        headers = _without(request.headers.raw_items(), b"proxy-authorization", b"proxy-connection")
        message = Message(request.method, request.target, headers)
        named, message.target = self._asked_for(message)
        url = f"{named.scheme}://{authority_of(named)}{message.target.decode()}"
        origin, path = split_address(rewritten := self._servers.routes.rewritten(url))
        places = self._places_on_the_way(named, origin, message)
        if rewritten != url and not origin.is_private:
            why = "[rewrite] would send it on by plain HTTP, with its keys. Rewrite to HTTPS or to loopback."
            self.reply(403, self._judge.refuse(places[0], why))
            return
        if rewritten != url or not message.header(b"host"):
            headers = [(b"Host", authority_of(origin).encode()), *_without(headers, b"host")]

        given = (named, message.target.decode()) in self._servers.given
        if tracker := self._servers.given.get((named, message.target.decode())):
            places = [tracker]
        self._hold_body(message, places[0])
        refusal = self._judge.request(places, message, given)
        if not refusal:
            if origin.scheme == "http" and (via := self._servers.upstream.proxy_for(origin)):
                path, headers = f"http://{authority_of(origin)}{path}", headers + credentials_for(via)
            if places[0].place == "metrics":  # its reply is read for addresses
                headers = _without(headers, b"accept-encoding")
            head = h11.Request(method=request.method, target=path, headers=headers)
            refusal = self._send(self.connected(origin), head, message, places)
        if refusal:
            self.reply(403, refusal, for_s3=bool(message.header(b"x-amz-content-sha256")))
        else:
            del message
            self._pass_reply(url, places, request.method == b"GET" and places[0].place == "outside")

    def _asked_for(self, message: Message) -> tuple[Origin, bytes]:
        target, tunnel = message.target.decode(), self._tunnel
        if tunnel and tunnel.scheme == "http" and self._reached and not self._reached.on_this_machine:
            # Its Host header names it, if the name has the address that it dialled.
            with suppress(UsageError):
                claimed = split_address(f"http://{message.header(b'host')}")[0]
                if claimed.port == tunnel.port and tunnel.host in addresses_of(claimed.host):
                    self.addresses[claimed], tunnel = tunnel.host, claimed
        if tunnel:
            target = f"{tunnel.scheme}://{authority_of(tunnel)}{target}" if target[0] == "/" else ""
        origin, path = split_address(target)
        return origin, path.encode()

    def _places_on_the_way(self, named: Origin, origin: Origin, message: Message) -> list[Destination]:
        if self._reached and self._reached.on_this_machine:
            return [self._reached]
        places, host = [self._place(named.host, named.port)], message.header(b"host")
        if origin != named:
            if not origin.is_loopback:  # the config has said what that listener stands for
                places.append(self._place(origin.host, origin.port))
        elif host and host != authority_of(named) and not places[0].on_this_machine:
            # One address may serve many sites, and goes by this header.
            places.append(self._place(split_address(f"http://{host}")[0].host, named.port))
        return list(dict.fromkeys(places))

    def _place(self, host: str, port: int) -> Destination:
        if (to := self._places.get((host, port))) is None or to.on_this_machine:
            to = self._places[host, port] = self._judge.destination(host, port)
        return to

    def _hold_body(self, message: Message, to: Destination) -> None:
        """Read the body into `message`, unless it cannot or need not be checked."""
        if self.program.http.they_are_waiting_for_100_continue:
            self.program.send(h11.InformationalResponse(status_code=100, headers=[], reason="Continue"))
        held = io.BytesIO()
        length, most = int(message.header(b"content-length") or 0), contents.LARGEST_BODY
        may_be_large = length > _SMALL_BODY or message.header(b"transfer-encoding")
        if may_be_large and not self._judge.has_anything_to_look_for():
            most = _SMALL_BODY
        too_large = f"its body is over {most >> 20} MiB"
        if length > most:
            message.unheld = too_large
            return
        try:
            for block in self.program.body():
                if held.write(block) and held.tell() > most:
                    message.unheld = too_large
                    break
            message.body = held.getvalue()
        except MemoryError:
            held.close()
            self._judge.refuse(to, "the guard ran out of memory. Nothing was sent.")
            raise

    def _send(
        self, server: Peer, head: h11.Request, message: Message, places: list[Destination]
    ) -> str | None:
        with suppress(OSError):  # a server may answer, and hang up, before it has read everything
            if not message.unheld and len(message.body) < _SMALL_BODY:
                server.send(head, h11.Data(message.body), h11.EndOfMessage())
                return None
            server.send(head)
            for start in range(0, len(message.body), 1 << 20):
                server.send(h11.Data(message.body[start : start + (1 << 20)]))
            for block in self.program.body():
                if refusal := self._judge.stream(places, str(message.unheld)):
                    return refusal
                server.send(h11.Data(block))
            server.send(h11.EndOfMessage())
        return None

    def _pass_reply(self, url: str, places: list[Destination], is_download: bool) -> None:
        assert self._server
        server, body = self._server[1], bytearray()
        self._awaits_reply = self.program.http.their_state is not h11.SEND_BODY
        while isinstance(reply := server.receive(), h11.InformationalResponse):
            if reply.status_code == 101:
                self._awaits_reply = False
                self.program.send(reply)
                relay(self.program, server, lambda: not self._judge.stream(places, "a WebSocket"))
                return
        assert isinstance(reply, h11.Response)
        if 300 <= reply.status_code < 400 and (location := dict(reply.headers).get(b"location")):
            self._servers.remember(urljoin(url, location.decode("latin-1")))

        download = self._judge.download() if is_download else None

        def observe(block: bytes | None) -> None:
            if download:
                download(block)
            if block is None:
                self._awaits_reply = False  # before the last bytes, after which the client may speak again
                for address in _SIGNED_ADDRESS.findall(body):
                    with suppress(ValueError):
                        self._servers.remember(json.loads(b'"%b"' % address), places[0])
            elif places[0].place == "metrics" and len(body) < 1 << 20:
                body.extend(block)

        if reply.http_version != b"1.1":  # which is all that h11 will send
            reply = h11.Response(status_code=reply.status_code, headers=reply.headers, reason=reply.reason)
        server.pass_on(reply, self.program, observe)
        self._replied_at = time.monotonic()
        if not server.start_again():
            self._leave_server()

    def reply(self, status: int, text: str, *, for_s3: bool = False) -> None:
        """In the shapes that the SDKs show. urllib and `raise_for_status` show only the status line."""
        self._leave_server()
        body = json.dumps({"error": {"message": text, "type": "datamgr_guard"}, "message": text}).encode()
        if for_s3:
            body = f"<Error><Code>AccessDenied</Code><Message>{escape(text)}</Message></Error>".encode()
        headers = [
            ("Content-Type", f"application/{'xml' if for_s3 else 'json'}"),
            ("Content-Length", str(len(body))),
        ]
        if status == 407:  # git and R give the password only now, and must be told to connect afresh
            headers += [("Proxy-Authenticate", 'Basic realm="datamgr"'), ("Connection", "close")]
        reason = re.sub(r"[^ -~]", " ", text)[:_LONGEST_REASON]
        self.program.send(h11.Response(status_code=status, headers=headers, reason=reason))
        with suppress(h11.LocalProtocolError):  # a reply to HEAD has no body, and the connection then ends
            self.program.send(h11.Data(body), h11.EndOfMessage())


def _without(headers: Headers, *names: bytes) -> Headers:
    return [pair for pair in headers if pair[0].lower() not in names]


def split_address(url: str) -> tuple[Origin, str]:
    """Strictly, so that the host that is judged is the one that is reached."""
    if not (found := _ADDRESS.fullmatch(url)):
        raise UsageError
    path = found[2] or "/"
    return _origin(found[1]), path if path[0] == "/" else f"/{path}"


_origin = lru_cache(1024)(origin_of)
