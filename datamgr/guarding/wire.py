"""One end of an HTTP/1.1 connection: h11 on a socket."""

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

import h11

from datamgr.guarding.child.datamgr_hook import exempt

Headers = list[tuple[bytes, bytes]]
LONGEST_HEAD = 1 << 20
_BLOCK = 1 << 18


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
        """As it arrives. Trailers are dropped."""
        while isinstance(event := self.receive(), h11.Data):
            yield event.data

    def send(self, *events: h11.Event) -> None:
        self.sock.sendall(b"".join(self.http.send(event) or b"" for event in events))

    def start_again(self) -> bool:
        """Whether the connection can carry another request."""
        if done := self.http.our_state is self.http.their_state is h11.DONE:
            self.http.start_next_cycle()
        return done

    @property
    def has_hung_up(self) -> bool:
        """Between requests, a server has nothing else to say."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.sock, selectors.EVENT_READ)
            return bool(selector.select(0))


def start_thread(work: Callable[[], None]) -> threading.Thread:
    def run() -> None:
        exempt.on = True
        work()

    thread = threading.Thread(target=run, name="datamgr guard", daemon=True)
    thread.start()
    return thread


def hang_up(sock: socket.socket) -> None:
    """Unlike closing, it wakes a thread that is reading."""
    with suppress(OSError):
        # Not `ssl`'s own method, after which a later write would go out in the clear.
        socket.socket.shutdown(sock, socket.SHUT_RDWR)


def relay(program: Peer, server: Peer, may_send: Callable[[], bool]) -> None:
    """Bytes both ways, unread, until one side ends or `may_send` says no."""

    def copy(source: Peer, sink: Peer, may_go: Callable[[], bool]) -> None:
        try:
            with suppress(OSError):
                data = source.http.trailing_data[0] or source.sock.recv(_BLOCK)
                while data and may_go():
                    sink.sock.sendall(data)
                    data = source.sock.recv(_BLOCK)
        finally:
            hang_up(source.sock)
            hang_up(sink.sock)

    replies = start_thread(lambda: copy(server, program, lambda: True))
    copy(program, server, may_send)
    replies.join()
