"""The Hugging Face Hub, with its CDN on an origin of its own.

with Hub() as hub:
    repo = hub.publish("org/name", {"all.csv": b"..."}, lfs=["all.csv"])
    ...  # HF_ENDPOINT=hub.url; repo.commit; hub.requests, hub.cdn.requests
"""

import hashlib
import json
import re
from contextlib import nullcontext
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from standins.files import FileServer
from standins.server import StandIn

TOKEN = "hf_madeUpToken0123456789"
EXPIRED_TOKEN = "hf_oauth_madeUpAndExpired"
NARROW_TOKEN = "hf_madeUpFineGrained"  # may not read gated repositories
_API = re.compile(r"/api/datasets/([^/]+/[^/]+)/(revision|tree)/([^/]+)()")
_FILE = re.compile(r"/datasets/([^/]+/[^/]+)/(resolve)/([^/]+)/(.+)")
_CACHE = re.compile(r"/api/resolve-cache/datasets/([^/]+/[^/]+)/()([^/]+)/(.+)")


def blob_id(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


@dataclass
class Repo:
    name: str
    commits: dict = field(default_factory=dict)  # commit: files
    branches: dict = field(default_factory=dict)  # name: commit
    lfs: set = field(default_factory=set)
    card: dict = field(default_factory=dict)
    gated: bool = False
    granted: bool = False  # whether TOKEN passes the gate
    private: bool = False
    disabled: bool = False
    xet_v2: bool = False  # its large files have a Xet hash in place of `lfs`

    @property
    def commit(self):
        return self.branches["main"]


class Hub(StandIn):
    def __init__(self, cdn=None, **options):
        super().__init__(**options)
        self._own_cdn = nullcontext() if cdn else FileServer(throttle=self.throttle)
        self.cdn = cdn or self._own_cdn  # one that is given is running already
        self.repos = {}
        self.renamed = {}  # old name: new
        self.page_size = 1000
        self.link_origin = None  # for `Link`; a mirror leaves the Hub's own there
        self.plain_proxy = False  # serves trees and files only, with no error codes
        self.rate_limited = 0  # how many more requests get 429
        self.window = 0  # seconds that a 429 says are left
        self.before = None  # called with each request first, and may answer or spoil it

    def __enter__(self):
        self._own_cdn.__enter__()
        return super().__enter__()

    def __exit__(self, *failure):
        self._own_cdn.__exit__(*failure)
        super().__exit__(*failure)

    def publish(self, name, files, *, lfs=(), branch="main", commit=None):
        """Make a commit. The card's licence is read from the front matter of README.md."""
        repo = self.repos.setdefault(name, Repo(name))
        commit = commit or blob_id(
            repr(sorted((path, blob_id(data)) for path, data in files.items())).encode()
        )
        repo.commits[commit], repo.branches[branch] = dict(files), commit
        repo.lfs |= set(lfs)
        if declared := re.search(rb"^license: (\S+)", files.get("README.md", b""), re.MULTILINE):
            repo.card["license"] = declared[1].decode()
        self.cdn.files |= {hashlib.sha256(files[path]).hexdigest(): files[path] for path in lfs}
        return repo

    def handle(self, request):
        if self.before:
            self.before(request)
        if request.status is not None:
            return
        token, target = request.headers["Authorization"], request.target.partition("?")[0]
        if re.fullmatch(r"/api/datasets/[^/]+/[^/]+", target):
            target += "/revision/main"
        route = _API.fullmatch(target) or _FILE.fullmatch(target) or _CACHE.fullmatch(target)
        if self.rate_limited:
            self.rate_limited -= 1
            self.reply(request, 429, "", {"RateLimit": f'"api";r=0;t={self.window}'})
        elif token == f"Bearer {EXPIRED_TOKEN}":
            self._error(request, 401, None, 'OAuth token has expired: "exp" claim timestamp check failed')
        elif token not in (None, f"Bearer {TOKEN}", f"Bearer {NARROW_TOKEN}"):
            self._error(request, 401, None, "Invalid credentials in Authorization header")
        elif target == "/api/whoami-v2" and not self.plain_proxy:
            self._json(request, {"type": "user", "name": "made-up"}, status=200 if token else 401)
        elif not route or (self.plain_proxy and route[2] == "revision"):
            self.reply(request, 404, "Not found")
        elif route[1] in self.renamed:
            self.reply(
                request, 307, "", {"Location": request.target.replace(route[1], self.renamed[route[1]])}
            )
        else:
            self._repo(request, *map(unquote, route.groups()), bool(token))

    def _repo(self, request, name, action, revision, path, has_token):
        repo = self.repos.get(name)
        if repo is None or (repo.private and not has_token):
            self._error(request, 404 if has_token else 401, "RepoNotFound", "Repository not found")
            return
        commit = repo.branches.get(revision, revision)
        shut_out = repo.gated and not (has_token and repo.granted)
        if repo.disabled:
            self._error(request, 403, None, "Access to this resource is disabled.")
        elif commit not in repo.commits:
            self._error(request, 404, "RevisionNotFound", "Invalid rev id")
        elif action == "revision":
            siblings = [{"rfilename": path} for path in repo.commits[commit]]
            self._json(request, {"id": name, "sha": commit, "cardData": repo.card, "siblings": siblings})
        elif action == "tree":
            self._tree(request, repo, commit, shut_out)
        elif repo.gated and request.headers["Authorization"] == f"Bearer {NARROW_TOKEN}":
            advice = "Please enable access to public gated repositories in your fine-grained token settings."
            self._error(request, 403, None, advice)
        elif shut_out and path != "README.md":
            self._error(request, 403 if has_token else 401, "GatedRepo", "Access is restricted.")
        elif path not in repo.commits[commit]:
            self._error(request, 404, "EntryNotFound", "Entry not found")
        else:
            self._file(request, repo, commit, path, cached=not action)

    def _tree(self, request, repo, commit, shut_out):
        files = repo.commits[commit]
        folders = {path[:at] for path in files for at, letter in enumerate(path) if letter == "/"}
        entries = [
            {"type": "directory", "path": path, "size": 0, "oid": "0" * 40} for path in sorted(folders)
        ]
        for path, content in sorted(files.items()):
            entries.append({"type": "file", "path": path, "size": len(content), "oid": blob_id(content)})
            if path in repo.lfs:
                digest = hashlib.sha256(content).hexdigest()
                pointer = f"oid sha256:{digest}\nsize {len(content)}\n".encode()
                lfs = {
                    "oid": "*" * 64 if shut_out else digest,
                    "size": len(content),
                    "pointerSize": len(pointer),
                }
                entries[-1] |= {"oid": blob_id(pointer), "lfs": lfs}
                if repo.xet_v2:
                    entries[-1]["xetHash"] = entries[-1].pop("lfs")["oid"][::-1]
        if request.query.get("recursive", "").lower() != "true":
            entries = [entry for entry in entries if "/" not in entry["path"]]
        start = int(request.query.get("cursor", 0))
        end = start + self.page_size
        link = f'<{self.link_origin or self.url}{request.path}?recursive=true&cursor={end}>; rel="next"'
        self._json(request, entries[start:end], {"Link": link if end < len(entries) else None})

    def _file(self, request, repo, commit, path, *, cached):
        content = repo.commits[commit][path]
        headers = {"X-Repo-Commit": commit}
        if path in repo.lfs:
            digest = hashlib.sha256(content).hexdigest()
            headers |= {"X-Linked-Etag": f'"{digest}"', "X-Linked-Size": len(content)}
            self.reply(
                request, 302, "", {**headers, "Location": f"{self.cdn.url_of(digest)}?Signature=s3cr3t"}
            )
        elif cached or self.plain_proxy:
            self.send_file(request, content, headers, etag=f'"{blob_id(content)}"')
        else:
            location = f"/api/resolve-cache/datasets/{repo.name}/{commit}/{quote(path)}"
            self.reply(request, 307, "", {**headers, "Location": location})

    def _json(self, request, value, headers=(), status=200):
        self.reply(request, status, json.dumps(value), {"Content-Type": "application/json", **dict(headers)})

    def _error(self, request, status, code, message):
        headers = {"X-Error-Code": None if self.plain_proxy else code, "X-Error-Message": message}
        self._json(request, {"error": message}, headers, status)
