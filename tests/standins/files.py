"""A static file server that can be told to misbehave.

with FileServer({"a/b.csv": b"..."}) as server:
    server.cut("a/b.csv", after=1000)  # the next request for it
    server.fail(None, 503, retry_after=1, times=2)  # the next two, for any file
    server.corrupt("a/b.csv", times=None)  # every one
    ...  # server.url_of("a/b.csv")
"""

import gzip
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from standins.server import StandIn


@dataclass
class Fault:
    path: str | None
    times: int | None
    skip: int
    apply: object  # takes the request, and may answer it


class FileServer(StandIn):
    def __init__(self, files=None, **options):
        super().__init__(**options)
        self.files = {} if files is None else files  # path: bytes, text or Path
        self.headers = {}  # path: extra headers
        self.ranges = True  # False ignores Range
        self.etags = True  # False sends no validator
        self.gzip_labelled = set()  # sent as stored, yet with Content-Encoding: gzip
        self.gzip_in_transit = set()  # compressed on the way, whatever was asked for
        self.faults = []
        self._choosing = threading.Lock()

    def url_of(self, path):
        return f"{self.url}/{quote(path.lstrip('/'))}"

    def requests_for(self, path):
        return [request for request in self.requests if request.path.lstrip("/") == path.lstrip("/")]

    def inject(self, path, apply, *, times=1, skip=0):
        """Spoil `times` requests (None: all) for `path` (None: any), after letting `skip` of them by."""
        self.faults.append(Fault(path and path.lstrip("/"), times, skip, apply))

    def cut(self, path=None, after=0, **when):
        self.inject(path, lambda request: setattr(request, "cut_after", after), **when)

    def stall(self, path=None, after=0, **when):
        self.inject(path, lambda request: setattr(request, "stall_after", after), **when)

    def corrupt(self, path=None, at=0, **when):
        self.inject(path, lambda request: setattr(request, "flip_byte", at), **when)

    def frame(self, path, framing, *, times=None, skip=0):
        """Send no length: `framing` is "chunked" or "close"."""
        self.inject(path, lambda request: setattr(request, "framing", framing), times=times, skip=skip)

    def fail(self, path=None, status=500, *, retry_after=None, body=b"", **when):
        headers = {"Retry-After": retry_after}
        self.inject(path, lambda request: self.reply(request, status, body, headers), **when)

    def redirect(self, path, to, status=302, *, times=None, skip=0):
        headers = {"Location": to}
        self.inject(path, lambda request: self.reply(request, status, b"", headers), times=times, skip=skip)

    def handle(self, request):
        self.serve(request, request.path.lstrip("/"))

    def serve_for(self, request, path, headers=(), **options):
        """Answer a request that another stand-in took, with this one's files and faults."""
        self.requests.append(request)
        self.serve(request, path, headers, **options)

    def serve(self, request, path, headers=(), **options):
        with self._choosing:
            for fault in self.faults:
                if fault.path not in (None, path) or fault.times == 0:
                    continue
                if fault.skip:
                    fault.skip -= 1
                    continue
                if fault.times is not None:
                    fault.times -= 1
                fault.apply(request)
                if request.status is not None:
                    return
        content = self.files.get(path, self.files.get(f"/{path}"))
        headers = dict(headers) | dict(self.headers.get(path, {}))
        if content is None:
            self.reply(request, 404, "Not found")
        elif path in self.gzip_in_transit:
            plain = content.read_bytes() if isinstance(content, Path) else content
            if request.framing == "length":
                request.framing = "chunked"
            headers |= {"Content-Encoding": "gzip", "ETag": 'W/"compressed"'}
            self.reply(request, 200, gzip.compress(plain, 1, mtime=0), headers)
        else:
            if path in self.gzip_labelled:
                headers["Content-Encoding"] = "gzip"
            options = {"etag": self.etags or None, "ranges": self.ranges} | options
            self.send_file(request, content, headers, **options)
