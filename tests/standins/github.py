"""GitHub: git's list of refs, the REST API, raw and LFS files, releases, and archives made afresh."""

import hashlib
import io
import itertools
import zipfile

from standins.hub import blob_id
from standins.sites import Site

REPO = "made-up/questions"
SITE = f"https://github.com/{REPO}"
TOKEN = "ghp_madeUpToken0123456789"


def _pointer(content):
    digest = hashlib.sha256(content).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n".encode()


class GitHub(Site):
    hosts = (
        *("github.com", "api.github.com", "codeload.github.com"),
        *("raw.githubusercontent.com", "media.githubusercontent.com"),
    )
    routes = (
        (r"api\.github\.com/.*", "_meter"),
        (r"raw\.githubusercontent\.com/.*", "_meter_raw"),
        (rf"api\.github\.com/repos/{REPO}/releases", "_all_releases"),
        (r"api\.github\.com/(?:rate_limit|repos/" + REPO + ")", "_about"),
        (rf"api\.github\.com/repos/{REPO}/commits/(.+)", "_commit"),
        (rf"api\.github\.com/repos/{REPO}/git/trees/(\w+)", "_tree"),
        (rf"api\.github\.com/repos/{REPO}/releases/(?:latest|tags/(.+))", "_release"),
        (rf"github\.com/{REPO}\.git/info/refs", "_refs"),
        (rf"github\.com/{REPO}/releases/download/(.+)", "_asset"),
        (rf"github\.com/{REPO}/archive/(.+)\.zip", "_to_codeload"),
        (rf"codeload\.github\.com/{REPO}/zip/(.+)", "_archive"),
        (rf"(raw)\.githubusercontent\.com/{REPO}/([^/]+)/(.+)", "_raw"),
        (rf"(media)\.githubusercontent\.com/media/{REPO}/([^/]+)/(.+)", "_raw"),
    )

    def __init__(self, store):
        super().__init__(store)
        self.commits, self.refs, self.releases = {}, {}, {}
        self.licence = "MIT"
        self.allowance = 60  # anonymous requests to the API
        self.raw_refusals = 0  # how many more anonymous requests for a raw file get 429
        self.prereleases = set()  # of tags
        self.most_entries = 100_000
        self.links = set()  # paths that are symbolic links
        self._trees = {}
        self._archives = itertools.count()

    def push(self, files, *, branch="main", lfs=()):
        blobs = {path: _pointer(data) if path in lfs else data for path, data in files.items()}
        blobs |= {".gitattributes": b"*.csv filter=lfs\n"} if lfs else {}
        commit = blob_id(repr(sorted((path, blob_id(data)) for path, data in blobs.items())).encode())
        self.commits[commit] = self._trees[commit] = blobs
        self.refs[f"refs/heads/{branch}"] = commit
        self.store.files |= {f"raw/{commit}/{path}": data for path, data in blobs.items()}
        self.store.files |= {f"media/{commit}/{path}": files[path] for path in lfs}
        return commit

    def release(self, tag, assets):
        self.refs[f"refs/tags/{tag}"] = self.push({"README.md": tag.encode()})
        self.releases[tag] = assets
        self.store.files |= {f"assets/{tag}/{name}": content for name, content in assets.items()}

    def _resolve(self, ref):
        names = (ref, f"refs/heads/{ref.replace('HEAD', 'main')}", f"refs/tags/{ref}")
        found = [self.refs[name] for name in names if name in self.refs]
        return next(iter(found + [commit for commit in self.commits if commit.startswith(ref)]), None)

    def _meter(self, request):
        token = request.headers["Authorization"]
        self.allowance -= token is None
        if token not in (None, f"Bearer {TOKEN}"):
            self.json(request, {"message": "Bad credentials"}, 401)
        elif token is None and self.allowance < 0:
            headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "4102444800"}
            self.json(request, {"message": "API rate limit exceeded"}, 403, headers)

    def _meter_raw(self, request):
        token = request.headers["Authorization"]
        if token not in (None, f"Bearer {TOKEN}"):
            self.reply(request, 404, "404: Not Found")
        elif token is None and self.raw_refusals:
            self.raw_refusals -= 1
            self.reply(request, 429, "429: Too Many Requests")

    def _about(self, request):
        licence = self.licence and {"spdx_id": self.licence}
        self.json(request, {"default_branch": "main", "description": "Made-up questions", "license": licence})

    def _commit(self, request, ref):
        commit = self._resolve(ref)
        self.reply(request, 200, commit) if commit else self.json(request, {"message": "No commit"}, 422)

    def _tree(self, request, sha):
        blobs = self._trees.get(sha) or self.commits.get(self._resolve(sha))
        if blobs is None:
            return
        entries = []
        for folder in sorted({path[:at] for path in blobs for at, mark in enumerate(path) if mark == "/"}):
            inside = {p.removeprefix(f"{folder}/"): v for p, v in blobs.items() if p.startswith(f"{folder}/")}
            self._trees[tree := blob_id(f"{sha}{folder}".encode())] = inside
            entries.append({"path": folder, "mode": "040000", "type": "tree", "sha": tree})
        for path, data in sorted(blobs.items()):
            mode = "120000" if path in self.links else "100644"
            entries.append(
                {"path": path, "mode": mode, "type": "blob", "sha": blob_id(data), "size": len(data)}
            )
        entries = [entry for entry in entries if "recursive" in request.query or "/" not in entry["path"]]
        cut = len(entries) > self.most_entries
        self.json(request, {"sha": sha, "tree": entries[: self.most_entries], "truncated": cut})

    def _release(self, request, tag):
        tag = tag or next((one for one in reversed(self.releases) if one not in self.prereleases), None)
        if tag in self.releases:
            self.json(request, self._described(tag))

    def _all_releases(self, request):
        self.json(request, [self._described(tag) for tag in reversed(self.releases)])

    def _described(self, tag):
        assets = [
            {"name": name, "size": len(data), "digest": f"sha256:{hashlib.sha256(data).hexdigest()}"}
            for name, data in self.releases[tag].items()
        ]
        day = f"{2020 + list(self.releases).index(tag)}-01-01T00:00:00Z"
        return {"tag_name": tag, "assets": assets, "prerelease": tag in self.prereleases, "published_at": day}

    def _refs(self, request):
        lines = [f"{self.refs['refs/heads/main']} HEAD\0symref=HEAD:refs/heads/main"]
        for name, commit in sorted(self.refs.items()):
            annotated = [f"{blob_id(name.encode())} {name}", f"{commit} {name}^{{}}"]
            lines += annotated if name.startswith("refs/tags/") else [f"{commit} {name}"]
        packets = "".join(f"{len(line.encode()) + 5:04x}{line}\n" for line in lines)
        headers = {"Content-Type": "application/x-git-upload-pack-advertisement"}
        self.reply(request, 200, f"001e# service=git-upload-pack\n0000{packets}0000", headers)

    def _asset(self, request, path):
        self.redirect(request, f"{self.store.url_of(f'assets/{path}')}?sig=s3cr3t")

    def _raw(self, request, host, ref, path):
        self.store.serve_for(request, f"{host}/{self._resolve(ref)}/{path}")

    def _to_codeload(self, request, ref):
        self.redirect(request, f"https://codeload.github.com/{REPO}/zip/{ref}")

    def _archive(self, request, ref):
        """Other bytes each time, in chunks, with no ranges."""
        if commit := self._resolve(ref):
            packed, number = io.BytesIO(), next(self._archives)
            with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1 + number % 9) as archive:
                archive.comment = b"%d" % number
                for path, data in sorted(self.commits[commit].items(), reverse=number % 2 == 1):
                    archive.writestr(f"questions-{ref.rpartition('/')[2]}/{path}", data)
            self.store.files["codeload"], request.framing = packed.getvalue(), "chunked"
            self.store.serve_for(request, "codeload", etag=None, ranges=False)
