"""A GitHub repository at one commit: some of its files, the whole as an archive, or a release's assets."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
from pydantic import BaseModel, Field, RootModel

from datamgr.cached import cached_property
from datamgr.catalog.origins.repositories import GitHubSource
from datamgr.errors import DatamgrError, GoneError, TransferError
from datamgr.sources import answers
from datamgr.sources.answers import GITHUB, RAW, Answer, RawAccess, TokenAccess, at, get, parse
from datamgr.sources.generated import repack
from datamgr.sources.interface import Credential, Listing, News, RemoteFile, Source, Statement
from datamgr.sources.names import chosen_files, chosen_paths, role_of, safe_name
from datamgr.transfer import Access, Client
from datamgr.transfer.auth import Repacker

API = "https://api.github.com"
SITE = "https://github.com"
MEDIA = "https://media.githubusercontent.com/media"
MOST_TREES = 2000

_REF = re.compile(rb"([0-9a-f]{40}) ([^\0\n]+)")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_POINTER = re.compile(rb"version https://git-lfs\.\S+\noid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n")
_POINTER_SIZES = range(126, 141)
_NO_FILE = {"120000": "symbolic link", "160000": "submodule"}


def parse_refs(advertisement: bytes) -> dict[str, str]:
    """Commits by full name, `HEAD` among them. An annotated tag gives the commit that it points to.

    They come by git's own protocol, which costs none of the API's allowance.
    """
    refs, start = {}, 0
    while re.fullmatch(rb"[0-9a-f]{4}", length := advertisement[start : start + 4]):
        end = start + max(int(length, 16), 4)
        if match := _REF.match(advertisement, start + 4, end):
            refs[match[2].decode(errors="replace").removesuffix("^{}")] = match[1].decode()
        start = end
    return refs


class GitHubAccess(TokenAccess):
    def __init__(self, repo: str, token: str | None, source: Source) -> None:
        super().__init__(API, GITHUB, token, source)
        self._repo = repo

    def repacker(self, url: str) -> Repacker | None:
        is_archive = url.startswith(f"{SITE}/{self._repo}/archive/")
        return partial(repack, top=self._repo.partition("/")[2]) if is_archive else None

    def wait_hint(self, response: httpx.Response) -> float | None:
        is_spent = response.headers.get("x-ratelimit-remaining") == "0"
        return wait + 1 if is_spent and (wait := answers.seconds_to_reset(response)) is not None else None

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        limited = self.wait_hint(response) is not None or b"rate limit" in response.content
        if response.status_code == 429 or (response.status_code == 403 and limited):
            return answers.rate_limited("GitHub", answers.GITHUB_LOGIN, self, response)
        if response.status_code in (404, 409, 422):
            return GoneError(
                f"GitHub has no public repository {self._repo}, or it has no such branch, tag, commit or "
                f"release. Check the link against {SITE}/{self._repo}"
            )
        return None


class _Entry(BaseModel):
    path: str
    mode: str
    type: str
    sha: str = Field(pattern=r"^[0-9a-f]{40}$")
    size: int | None = Field(None, ge=0)


class _Tree(BaseModel):
    tree: list[_Entry]
    truncated: bool = False


class _Asset(BaseModel):
    name: str
    size: int | None = Field(None, ge=0)
    digest: str | None = None


class _Release(BaseModel):
    tag_name: str
    assets: list[_Asset]
    prerelease: bool = False
    published_at: str | None = None  # in UTC; a draft has none


class _Repository(BaseModel):
    description: str | None = None
    licence: str | None = at("license.spdx_id")


class _Checkout(NamedTuple):
    commit: str
    revision: str
    files: list[str]


class GitHub(Source):
    _spec: GitHubSource
    access: GitHubAccess

    def __init__(self, spec: GitHubSource, client: Client, credential: Credential) -> None:
        super().__init__(spec, client, credential)
        self.access = GitHubAccess(spec.repo, credential.token, self)
        self._raw, self._trees = RawAccess(self), 0

    def access_for(self, url: str) -> Access:
        return self._raw if url.startswith(f"{RAW}/") else self.access

    @staticmethod
    def from_environment() -> Credential | None:
        return Credential(token) if (token := answers.github_token()) else None

    @staticmethod
    def check_credential(credential: Credential, client: Client) -> bool:
        refusal = answers.token_not_accepted("GitHub", GITHUB, f"{SITE}/settings/tokens")
        return answers.check_token(client, API, "/rate_limit", credential.token, refusal)

    def listing(self) -> Listing:
        spec, notes = self._spec, list[str]()
        if spec.release:
            release = self._release(spec.commit)
            commit, files = self._refs.get(f"refs/tags/{release.tag_name}"), self._assets(release)
        elif spec.archive:
            commit = self._checkout(spec.commit).commit
            name, url = f"{spec.repo.partition('/')[2]}.zip", f"{SITE}/{spec.repo}/archive/{commit}.zip"
            files = [RemoteFile(name, url, members=spec.members)]
        else:
            checkout = self._checkout(spec.commit)
            commit, files = checkout.commit, self._files(checkout, notes)
        return Listing(files, revision=commit, notes=notes + self.access.notes("GitHub"))

    def statement(self) -> Statement:
        about, spec, version = self._get(_Repository, ""), self._spec, None
        if spec.release:
            version = self._release(spec.commit).tag_name
            keys: dict[str, Any] = {"revision": version}
        else:
            checkout = self._checkout(spec.commit)
            keys = {"revision": checkout.revision, "commit": checkout.commit, "files": checkout.files}
            version = checkout.revision if f"refs/tags/{checkout.revision}" in self._refs else None
        licence = "a licence of its own" if about.licence == "NOASSERTION" else about.licence
        note = "That is the repository's licence today. It may be meant for its code alone: read its README."
        return Statement(keys, licence, version, about.description or "", notes=[note] if licence else [])

    def news(self, revision: str | None) -> News:
        spec = self._spec
        if spec.release:
            release = self._release(revision or spec.commit)
            if release.prerelease:  # which GitHub never calls the latest
                recent = self._get(RootModel[list[_Release]], "/releases").root
                latest = max([release, *recent], key=lambda one: one.published_at or "")
            else:
                latest = self._get(_Release, "/releases/latest")
            return News(self._assets(release), latest.tag_name, latest.tag_name != release.tag_name)
        checkout = self._checkout(revision or spec.commit)
        branch = self._refs.get(f"refs/heads/{checkout.revision}") or self._refs.get("HEAD", checkout.commit)
        if spec.archive:
            self._commit(checkout.commit)
            return News(None, branch, branch != checkout.commit)
        files = self._files(checkout, [])
        newer = branch != checkout.commit
        if newer:
            with suppress(GoneError):  # the files have left the branch, which is news too
                newer = _content(files) != _content(self._files(checkout._replace(commit=branch), []))
        return News(files, branch if newer else checkout.commit, newer)

    def _size(self, file: RemoteFile) -> tuple[str, int | None]:
        return file.path, None  # only an archive has none, and that is sent without a length

    @cached_property
    def _refs(self) -> dict[str, str]:
        url = f"{SITE}/{self._spec.repo}.git/info/refs?service=git-upload-pack"
        response = self._client.request("GET", url)
        if response.status_code in (401, 404):  # git is asked for a login where the repository is missing
            raise GoneError(f"GitHub has no public repository {self._spec.repo}. Check the link.")
        if response.status_code != 200:
            raise self._client.error_for(response, url)
        return parse_refs(response.content)

    def _checkout(self, pinned: str | None) -> _Checkout:
        """A link does not say where a branch's name ends and the path begins: only the refs do."""
        revision, files = self._spec.revision, self._spec.files
        if _COMMIT.fullmatch(revision) or (pinned and (revision == "HEAD" or not files)):
            return _Checkout(pinned or revision, revision, files)
        parts = files[0].split("/") if files else []
        for count in range(len(parts) + 1):
            name = "/".join([revision, *parts[:count]])
            spellings = (name, f"refs/heads/{name}", f"refs/tags/{name}")
            if ref := next((full for full in spellings if full in self._refs), None):
                within = [f"{revision}/{file}".removeprefix(name).lstrip("/") for file in files]
                return _Checkout(pinned or self._refs[ref], name, within if all(within) else [])
        return _Checkout(pinned or self._commit(revision), revision, files)

    def _commit(self, revision: str) -> str:
        answer = self._ask(f"/commits/{quote(revision)}", "application/vnd.github.sha")
        if not _COMMIT.fullmatch(commit := answer.decode(errors="replace").strip()):
            raise TransferError(f"GitHub did not name a commit for {revision!r}. Check any proxy.")
        return commit

    def _release(self, pinned: str | None) -> _Release:
        if self._spec.revision != "HEAD":
            return self._get(_Release, f"/releases/tags/{quote(self._spec.revision, safe='')}")
        if pinned is None:
            return self._get(_Release, "/releases/latest")
        for ref, commit in self._refs.items():
            if commit == pinned and ref.startswith("refs/tags/"):
                with suppress(GoneError):
                    return self._get(_Release, f"/releases/tags/{quote(ref[len('refs/tags/') :], safe='')}")
        raise GoneError(f"GitHub's {self._spec.repo} no longer has a release at the commit {pinned}.")

    def _assets(self, release: _Release) -> list[RemoteFile]:
        folder, files = f"{SITE}/{self._spec.repo}/releases/download/{quote(release.tag_name)}", []
        for asset in release.assets:
            digest = re.fullmatch(r"sha256:([0-9a-f]{64})", asset.digest or "")
            url = f"{folder}/{quote(asset.name)}"
            files.append(RemoteFile(safe_name(asset.name), url, asset.size, digest[1] if digest else None))
        return chosen_files(files, self._spec.files, f"The release {release.tag_name!r} of {self._spec.repo}")

    def _files(self, checkout: _Checkout, notes: list[str]) -> list[RemoteFile]:
        entries = {e.path: e for e in self._walk(checkout.commit, "", checkout.files) if e.type != "tree"}
        where = f"GitHub's {self._spec.repo} at {checkout.commit[:12]}"
        # A link gives the whole path: where that file is gone, a namesake in another folder is other data.
        chosen = chosen_paths(entries, checkout.files, where, ends=False)
        has_lfs = any(path.endswith(".gitattributes") for path in entries)
        files = []
        for entry in (entries[path] for path in sorted(chosen)):
            if entry.mode in _NO_FILE:
                notes.append(f"{entry.path} is a {_NO_FILE[entry.mode]}, and was left out.")
                continue
            place, role = f"{self._spec.repo}/{checkout.commit}/{quote(entry.path)}", role_of(entry.path)
            small, url = has_lfs and entry.size in _POINTER_SIZES, f"{RAW}/{place}"
            if small and (pointer := _POINTER.fullmatch(get(self._client, url, self._raw).content)):
                sha256 = pointer[1].decode()
                files.append(RemoteFile(entry.path, f"{MEDIA}/{place}", int(pointer[2]), sha256, role=role))
            else:
                files.append(RemoteFile(entry.path, url, entry.size, None, entry.sha, role))
        if not any(file.role == "data" for file in files):
            raise GoneError(f"GitHub's {self._spec.repo} has no file to download there. {' '.join(notes)}")
        return files

    def _walk(self, sha: str, prefix: str, wanted: list[str]) -> Iterator[_Entry]:
        """A list that is cut is taken a level at a time, and only where the wanted paths lead."""
        self._trees += 1
        if self._trees > MOST_TREES:
            raise TransferError(f"{self._spec.repo} has too many folders to list. Link to one of them.")
        whole = self._get(_Tree, f"/git/trees/{sha}?recursive=1")
        level = self._get(_Tree, f"/git/trees/{sha}") if whole.truncated else whole
        if level.truncated:
            raise TransferError(f"GitHub cannot list a folder of {self._spec.repo}. Use its archive's link.")
        tops = {f"{prefix}{entry.path}" for entry in level.tree}
        below = [path for path in wanted if path.startswith(prefix)]
        steps = {prefix + path.removeprefix(prefix).partition("/")[0] for path in below}
        for entry in level.tree:
            entry.path = prefix + entry.path
            yield entry
            is_wanted = entry.path in steps or not steps or steps - tops
            if whole.truncated and entry.type == "tree" and is_wanted:
                yield from self._walk(entry.sha, f"{entry.path}/", below)

    def _get(self, model: type[Answer], path: str) -> Answer:
        return parse(model, self._ask(path), f"GitHub did not describe {self._spec.repo} as it should")

    def _ask(self, path: str, accept: str = "application/vnd.github+json") -> bytes:
        return get(self._client, f"{API}/repos/{self._spec.repo}{path}", self.access, accept).content


def _content(files: list[RemoteFile]) -> set[tuple[str, str | None]]:
    return {(file.path, file.sha256 or file.git_sha1) for file in files}
