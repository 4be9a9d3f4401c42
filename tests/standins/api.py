"""An online service that answers as OpenAI, Anthropic, the Hub and S3 do, and a proxy of the user's own."""

import contextlib
import json
import os
import select
import socket
import subprocess
import threading

from standins.server import StandIn

MESSAGE = {"role": "assistant", "content": "Fine."}


class Api(StandIn):
    """A streamed reply gives its second part only after a request for /more."""

    def __init__(self, **options):
        super().__init__(**{"tls": True} | options)
        self.more = threading.Event()

    @property
    def received(self):
        return b"\n".join(f"{r.target}\n{r.headers}\n".encode() + r.body for r in self.requests)

    def handle(self, request):
        if request.headers["Transfer-Encoding"]:
            stream = request.handler.rfile
            while size := int(stream.readline(), 16):
                request.body += stream.read(size + 2)[:-2]
            stream.readline()
        if request.path == "/more":
            self.more.set()
        if request.headers["Upgrade"]:
            self._echo(request)
        elif b'"stream":true' in request.body.replace(b" ", b""):
            self._stream(request)
        elif request.method == "PUT":
            self.reply(request, 200)
        else:
            self.reply(request, 200, json.dumps(self._answer(request)), {"Content-Type": "application/json"})

    def _answer(self, request):
        if "/preupload/" in request.path:
            files = json.loads(request.body)["files"]
            return {
                "files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]
            }
        commit = {"commitUrl": "https://service.test/lab/model/commit/1", "commitOid": "1" * 40}
        return {"choices": [{"message": MESSAGE}], "content": [{"type": "text", "text": "Fine."}], **commit}

    def _stream(self, request):
        handler, request.status = request.handler, 200
        handler.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        for word in ("first", "second"):
            event = f"data: {json.dumps({'choices': [{'delta': {'content': word}}]})}\n\n".encode()
            handler.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
            assert self.more.wait(60), "the first part was held back"
        handler.wfile.write(b"0\r\n\r\n")

    def _echo(self, request):
        request.handler.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        while line := request.handler.rfile.readline():
            request.body += line
            request.handler.wfile.write(line)


class OwnProxy(StandIn):
    """It takes every tunnel to one stand-in, whatever the host, and answers plain requests itself."""

    def __init__(self, behind):
        super().__init__()
        self.behind = behind

    def handle(self, request):
        if request.method != "CONNECT":
            self.reply(request, 200, "From the proxy")
            return
        near = request.handler.connection
        with socket.create_connection((self.behind.host, self.behind.port)) as far:
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                ready = select.select([near, far], [], [])[0][0]
                if not (data := ready.recv(1 << 16)):
                    return
                (far if ready is near else near).sendall(data)


class Sink:
    """Takes any protocol, by TCP, UDP or a Unix socket, and keeps the bytes."""

    def __init__(self, host, kind=socket.SOCK_STREAM, greeting=b""):
        self.host, self.kind, self.greeting, self.received = host, kind, greeting, b""

    def __enter__(self):
        is_unix = self.host.startswith("/")
        self._sock = socket.socket(socket.AF_UNIX if is_unix else socket.AF_INET, self.kind)
        self._sock.bind(self.host if is_unix else (self.host, 0))
        self.port = self._sock.getsockname()[1]
        if self.kind == socket.SOCK_STREAM:
            self._sock.listen()
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(OSError):
            self._sock.shutdown(socket.SHUT_RDWR)
        self._sock.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while self.kind == socket.SOCK_STREAM:
                with self._sock.accept()[0] as connection, contextlib.suppress(OSError):
                    connection.sendall(self.greeting)
                    while data := connection.recv(1 << 16):
                        self.received += data
                        connection.sendall(b"ok\n")
            while data := self._sock.recv(1 << 16):
                self.received += data


class GitHost(StandIn):
    """git's own server, for the repositories in a folder."""

    def __init__(self, folder, **options):
        super().__init__(**options)
        self.folder = folder

    def handle(self, request):
        settings = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "lab",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": request.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": request.headers["Git-Protocol"] or "",
        }
        reply = subprocess.check_output(
            ["git", "http-backend"], input=request.body, env=os.environ | settings
        )
        head, _, body = reply.partition(b"\r\n\r\n")
        self.reply(request, 200, body, [line.split(": ", 1) for line in head.decode().splitlines()])
