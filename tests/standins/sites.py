"""What the stand-ins for Drive, Zenodo, figshare and GitHub share: one port for several real host names.

The bytes of files lie in `store`, a running FileServer, whose faults therefore apply to them alone.
"""

import json
import re
from urllib.parse import unquote

from standins.server import StandIn

HTML = {"Content-Type": "text/html; charset=utf-8"}


class Site(StandIn):
    hosts = ()
    routes = ()  # (pattern over HOST/PATH, name of the method that takes its groups)

    def __init__(self, store):
        super().__init__()
        self.store = store
        self.before = None  # called with each request first, and may answer it

    @property
    def rewrite(self):
        return {f"https://{host}/": f"{self.url}/{host}/" for host in self.hosts}

    def asked(self, host):
        return [request for request in self.requests if request.path.startswith(f"/{host}/")]

    def handle(self, request):
        if self.before:
            self.before(request)
        for pattern, method in self.routes:
            match = re.fullmatch(pattern, request.target[1:].partition("?")[0])
            if match and request.status is None:
                getattr(self, method)(request, *(group and unquote(group) for group in match.groups()))
        if request.status is None:
            self.json(request, {"message": "Not Found"}, 404)

    def json(self, request, value, status=200, headers=()):
        self.reply(request, status, json.dumps(value), {"Content-Type": "application/json", **dict(headers)})

    def redirect(self, request, to, status=302):
        self.reply(request, status, "", {"Location": to})

    def landing_page(self, request, *_):
        self.reply(request, 200, "<!DOCTYPE html><html><title>A landing page</title></html>", HTML)
