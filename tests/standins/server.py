"""A loopback HTTP/1.1 server for stand-ins to build on.

class Hello(StandIn):
    def handle(self, request):
        self.reply(request, 200, "hello", {"Content-Type": "text/plain"})

with Hello(tls=True) as server:
    ...  # server.url, server.ca_file, server.requests
"""

import contextlib
import hashlib
import io
import re
import socket
import socketserver
import ssl
import tempfile
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

BLOCK = 256 * 1024


@dataclass
class Request:
    method: str
    target: str  # as sent
    path: str  # percent-decoded, without the query
    query: dict[str, str]
    headers: Message  # names in any letter case; None where absent
    body: bytes
    connection: int  # the client's port
    status: int | None = None
    sent: int = 0  # bytes of the reply's body, so far
    # Set any of these before replying, to spoil the reply.
    cut_after: int | None = None
    stall_after: int | None = None
    flip_byte: int | None = None
    framing: str = "length"  # or "chunked", or "close"
    handler: BaseHTTPRequestHandler = field(default=None, repr=False)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def cookies(self):
        return {name: morsel.value for name, morsel in SimpleCookie(self.headers["Cookie"] or "").items()}


class StandIn:
    """`throttle` is bytes a second for each connection. A failure in `handle` is raised on leaving `with`."""

    def __init__(self, *, tls=False, throttle=None, host="127.0.0.1", names=()):
        self.tls, self.throttle, self.host, self.names = tls, throttle, host, names
        self.requests = []
        self.ca_file = None
        self.most_at_once = 0
        self.at_once = 0
        self.stopping = threading.Event()
        self._guard = threading.Lock()
        self._sockets = set()
        self._failures = []
        self._context = None

    def handle(self, request):
        self.reply(request, 404, "Not found")

    @property
    def bytes_sent(self):
        return sum(request.sent for request in self.requests)

    def reply(self, request, status=200, body=b"", headers=()):
        """`headers` is a mapping, or pairs where a name repeats. A value of None leaves the header out."""
        body = body.encode() if isinstance(body, str) else body
        self._send(request, status, headers, io.BytesIO(body), len(body))

    def send_file(self, request, content, headers=(), *, etag=True, ranges=True):
        """Serve bytes or a Path as nginx would. `etag` is True to derive one, a quoted string, or None."""
        content = content.encode() if isinstance(content, str) else content
        on_disk = isinstance(content, Path)
        size = content.stat().st_size if on_disk else len(content)
        if etag is True:
            stamp = f"{content.stat().st_mtime_ns:x}" if on_disk else hashlib.sha1(content).hexdigest()[:16]
            etag = f'"{stamp}-{size:x}"'
        headers = {
            "Content-Type": "application/octet-stream",
            "ETag": etag or None,
            "Accept-Ranges": "bytes" if ranges else None,
            **dict(headers),
        }
        status, start, end = 200, 0, size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers["Range"] or "")
        current = request.headers["If-Range"] in (None, headers["ETag"], headers.get("Last-Modified"))
        if ranges and wanted and current and size:
            start = int(wanted[1])
            if start >= size:
                self.reply(request, 416, b"", {"Content-Range": f"bytes */{size}"})
                return
            status, end = 206, min(size, int(wanted[2]) + 1 if wanted[2] else size)
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        with content.open("rb") if on_disk else io.BytesIO(content) as stream:
            stream.seek(start)
            self._send(request, status, headers, stream, end - start)

    def _send(self, request, status, headers, stream, length):
        handler = request.handler
        request.status = status
        handler.send_response(status)
        pairs = list(headers.items() if hasattr(headers, "items") else headers)
        if request.framing == "chunked":
            pairs.append(("Transfer-Encoding", "chunked"))
        elif request.framing == "close":
            pairs.append(("Connection", "close"))
        elif not any(name.lower() == "content-length" for name, _ in pairs):
            pairs.append(("Content-Length", length))
        for name, value in pairs:
            if value is not None:
                handler.send_header(name, str(value))
        handler.end_headers()
        if request.method != "HEAD":
            self._send_body(request, stream, length)

    def _send_body(self, request, stream, length):
        write, chunked = request.handler.wfile.write, request.framing == "chunked"
        stop = min(n for n in (length, request.cut_after, request.stall_after) if n is not None)
        began = time.monotonic()
        while request.sent < stop and not self.stopping.is_set():
            rate = self.throttle
            block = stream.read(min(stop - request.sent, min(BLOCK, int(rate / 20) + 1) if rate else BLOCK))
            if not block:
                break
            if request.flip_byte is not None and 0 <= request.flip_byte - request.sent < len(block):
                block = bytearray(block)
                block[request.flip_byte - request.sent] ^= 0xFF
            if rate:
                self.stopping.wait(began + (request.sent + len(block)) / rate - time.monotonic())
            request.sent += len(block)
            write(b"%x\r\n%b\r\n" % (len(block), block) if chunked else block)
        if request.sent < length:
            request.handler.close_connection = True
            if request.sent == request.stall_after:
                request.handler.rfile.read(1)  # until the client hangs up
        elif chunked:
            write(b"0\r\n\r\n")

    def _serve(self, handler):
        parts = urlsplit(handler.path)
        request = Request(
            handler.command,
            handler.path,
            unquote(parts.path),
            dict(parse_qsl(parts.query, keep_blank_values=True)),
            handler.headers,
            handler.rfile.read(int(handler.headers["Content-Length"] or 0)),
            handler.client_address[1],
            handler=handler,
        )
        with self._guard:
            self.requests.append(request)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            self.handle(request)
        except (ConnectionError, ssl.SSLError):
            handler.close_connection = True
        except Exception as error:
            self._failures.append(error)
            handler.close_connection = True
        finally:
            with self._guard:
                self.at_once -= 1
        if request.status is None:
            handler.close_connection = True

    def _connect(self, connection, address, server):
        with contextlib.suppress(OSError):
            if self._context:
                connection = self._context.wrap_socket(connection, server_side=True)
            self._sockets.add(connection)
            with connection:
                _Handler(connection, address, self)
        self._sockets.discard(connection)

    def __enter__(self):
        if self.tls:
            import trustme

            self._folder = tempfile.TemporaryDirectory()
            authority = trustme.CA()
            self.ca_file = Path(self._folder.name, "ca.pem")
            authority.cert_pem.write_to_path(self.ca_file)
            self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(self.host, "localhost", *self.names).configure_cert(self._context)
        self._server = _Server((self.host, 0), self._connect)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if self.tls else 'http'}://{self.host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._sockets):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        if self.tls:
            self._folder.cleanup()
        if self._failures and kind is None:
            raise self._failures[0]


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server._serve(self)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_CONNECT = do_GET

    def log_message(self, *_):
        pass
