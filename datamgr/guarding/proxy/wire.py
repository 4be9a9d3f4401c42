"""One end of a connection: HTTP/1.1 by h11, the first message of TLS, or bytes that are passed on unread."""

import selectors
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import h11

from datamgr.guarding.child.datamgr_hook import start_thread

LONGEST_HEAD = 1 << 20
_BLOCK = 1 << 16
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # epoll costs three more calls


class Peer:
    def __init__(self, sock: socket.socket, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.sock = sock
        self.http = h11.Connection(role, max_incomplete_event_size=LONGEST_HEAD)
        sock.settimeout(None)  # a model may think for as long as the program cares to wait
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.sock.recv(_BLOCK))
        return event

    def body(self) -> Iterator[bytes]:
        """What is left of it, as it arrives. Trailers are dropped."""
        while self.http.their_state is h11.SEND_BODY and isinstance(event := self.receive(), h11.Data):
            yield event.data

    def send(self, *events: h11.Event) -> None:
        self.sock.sendall(b"".join(self.http.send(event) or b"" for event in events))

    def pass_on(self, head: h11.Event, to: "Peer", observe: Callable[[bytes | None], None]) -> None:
        """A message whose head has come. `observe` is shown each block of its body, and then None."""
        ready: list[h11.Event] = [head]
        while not isinstance(event := self.http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data):
                ready.append(h11.Data(event.data))
                observe(event.data)
                continue
            to.send(*ready)  # what came together goes together, and waits for nothing more
            ready = []
            self.http.receive_data(self.sock.recv(_BLOCK))
        observe(None)
        to.send(*ready, h11.EndOfMessage())

    def start_again(self) -> bool:
        """Whether the connection can carry another request."""
        if done := self.http.our_state is self.http.their_state is h11.DONE:
            self.http.start_next_cycle()
        return done

    @property
    def has_hung_up(self) -> bool:
        """Ask only while it is our turn to speak."""
        return bool(readable([self.sock], 0))


def readable(socks: list[socket.socket], seconds: float | None) -> list[object]:
    with _Selector() as selector:
        for sock in socks:
            selector.register(sock, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(seconds)]


class Hello(NamedTuple):
    name: str | None  # of the server that the client wants
    protocols: list[bytes]


def peek_hello(sock: socket.socket) -> Hello:
    """What a TLS client asks for (RFC 8446, 4.1.2). Its bytes are left to be read."""
    data = sock.recv(5, socket.MSG_PEEK | socket.MSG_WAITALL)
    length = 5 + int.from_bytes(data[3:5])
    for _ in range(3000):
        if len(data := sock.recv(length, socket.MSG_PEEK)) >= length:
            break
        time.sleep(0.01)
    at = 43  # past the record's head, the handshake's head, the version and the random bytes
    for width in (1, 2, 1):  # the session, the ciphers and the compressions
        at += width + int.from_bytes(data[at : at + width])
    extensions, at = {}, at + 2
    while at + 4 <= len(data):
        end = at + 4 + int.from_bytes(data[at + 2 : at + 4])
        extensions[int.from_bytes(data[at : at + 2])], at = data[at + 4 : end], end
    listed, protocols = extensions.get(16, b"")[2:], []
    while listed:
        protocols.append(listed[1 : 1 + listed[0]])
        listed = listed[1 + listed[0] :]
    return Hello(extensions.get(0, b"")[5:].decode("ascii").lower() or None, protocols)


def hang_up(sock: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    """Unlike closing, it wakes a thread that is reading."""
    with suppress(OSError):
        # Not `ssl`'s own method, after which a later write would go out in the clear.
        socket.socket.shutdown(sock, how)


def relay(program: Peer, server: Peer, may_send: Callable[[], bool]) -> None:
    """Bytes both ways, unread, until the server ends or `may_send` says no."""

    def copy(source: Peer, sink: Peer, may_go: Callable[[], bool]) -> bool:
        with suppress(OSError):
            data = source.http.trailing_data[0] or source.sock.recv(_BLOCK)
            while data and may_go():
                sink.sock.sendall(data)
                data = source.sock.recv(_BLOCK)
            return not data
        return False

    def copy_replies() -> None:
        copy(server, program, lambda: True)
        hang_up(program.sock)

    replies = start_thread(copy_replies)
    try:
        if copy(program, server, may_send) and not isinstance(server.sock, ssl.SSLSocket):
            hang_up(server.sock, socket.SHUT_WR)  # it may still wait for an answer
            replies.join(60)
    finally:
        hang_up(server.sock)
        hang_up(program.sock)
        replies.join()
