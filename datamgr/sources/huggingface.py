"""A dataset repository on the Hugging Face Hub, at one commit."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urljoin, urlsplit

import httpx
from pydantic import BaseModel, Field, RootModel

from datamgr.catalog.addresses import check_address
from datamgr.catalog.origins.repositories import HuggingFaceSource
from datamgr.errors import (
    AccessDeniedError,
    DatamgrError,
    GoneError,
    LoginNeededError,
    Requirement,
    TransferError,
    UsageError,
)
from datamgr.sources import answers
from datamgr.sources.answers import Answer, TokenAccess, ask, at, parse, setting, spdx_id
from datamgr.sources.interface import Credential, Listing, News, RemoteFile, Source, Statement
from datamgr.sources.names import chosen_paths, role_of
from datamgr.transfer import Client
from datamgr.words import counted

HUGGINGFACE = "huggingface"
HOW_TO_LOG_IN = "run `datamgr login huggingface` or set HF_TOKEN"

_BUDGET = re.compile(r"\br\s*=\s*0\s*;\s*t\s*=\s*([0-9]{1,9})")
_BAD_TOKEN = re.compile(r"Invalid credentials in Authorization header|token (has|is) expired")

MOST_PAGES = 5_000
MOST_RENAMINGS = 5

_CARD_LICENCE = re.compile(r"---\r?\n(?:(?!---).*\n)*?license:([^#\n]*(?:\n *- .*)*)")
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def _error_text(response: httpx.Response) -> str:
    return f"{response.headers.get('X-Error-Message', '')} {response.text[:2000]}"


def token_not_accepted(endpoint: str) -> LoginNeededError:
    return answers.token_not_accepted("The Hugging Face Hub", HUGGINGFACE, f"{endpoint}/settings/tokens")


class HubAccess(TokenAccess):
    def __init__(self, endpoint: str, token: str | None, spec: HuggingFaceSource, source: Source) -> None:
        super().__init__(endpoint, HUGGINGFACE, token, source)
        self._repo, self._revision, self._page = spec.repo, spec.revision, f"{endpoint}/datasets/{spec.repo}"

    def rejects_token(self, response: httpx.Response) -> bool:
        return response.status_code == 401 and bool(_BAD_TOKEN.search(_error_text(response)))

    def wait_hint(self, response: httpx.Response) -> float | None:
        spent = _BUDGET.search(response.headers.get("RateLimit", ""))
        return int(spent[1]) + 1 if spent else None

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        status, code = response.status_code, response.headers.get("X-Error-Code")
        message = response.headers.get("X-Error-Message", "")
        if code == "EgressLimitReached":
            return TransferError(f"The Hub's download allowance for {self._repo} is used up. Try later.")
        if status == 429:
            return answers.rate_limited("The Hub", HOW_TO_LOG_IN, self, response)
        if self.rejects_token(response) or (status == 401 and self.rejected and not self._headers):
            return token_not_accepted(self.origin)
        if status == 403 and "enable access to public gated repositories" in _error_text(response):
            problem = "is gated, and your fine-grained token may not read gated repositories"
            step = "Enable access to public gated repositories in the token's settings"
            return self._denied("token", problem, step, f"{self.origin}/settings/tokens")
        if code == "GatedRepo" and self._headers:
            step = "Ask for access or see whether your request is pending"
            return self._denied("gated", "is gated, and your token has not been granted access", step)
        if code == "GatedRepo":
            denied = self._denied("gated", "is gated, and no token was found", "Ask for access")
            return LoginNeededError(str(denied), HUGGINGFACE, denied.requirements)
        if message.startswith("Access to this resource is disabled"):
            return self._denied("disabled", "is disabled, so nobody can download it", "Read the notice")
        if code == "RevisionNotFound":
            return GoneError(
                f"The Hub's dataset {self._repo} has no revision {self._revision!r}. Name a branch, tag or "
                f"commit that is listed at {self._page}"
            )
        if code == "RepoNotFound" or status == 401:
            return self.missing_or_private()
        if status == 403 and not code:  # a proxy of the Hub may drop the header that gives the cause
            return self._denied("gated", "is probably gated: no cause came with the 403", "Ask for access")
        return None

    def missing_or_private(self) -> AccessDeniedError:
        """The Hub answers both alike, so that private names stay private."""
        return self._denied("missing", "is missing (not found) or private", "Check its name")

    def _denied(self, code: str, problem: str, step: str, url: str = "") -> AccessDeniedError:
        url = url or self._page
        advice = "use a token that can read it" if self._headers else HOW_TO_LOG_IN
        more = f"\nUnless it is public, {advice}." if code in ("gated", "missing") else ""
        message = f"The Hub's dataset {self._repo} {problem}.\n{step} at {url}{more}"
        return AccessDeniedError(message, [Requirement(code, f"The dataset {problem}. {step}", url)])


class _Revision(BaseModel):
    id: str | None = None
    sha: str = Field(pattern=r"^[0-9a-f]{40}$")
    tags: list[str] = Field(default_factory=list)
    license: str | list[str] | None = at("cardData.license")
    license_name: str | None = at("cardData.license_name")
    title: object = at("cardData.pretty_name")
    parents: object = at("cardData.source_datasets")

    def licence(self) -> str | None:
        names = [self.license] if isinstance(self.license, str) else self.license
        names = names or [tag.removeprefix("license:") for tag in self.tags if tag.startswith("license:")]
        return ", ".join((self.license_name or name) if name == "other" else name for name in names) or None


class _Lfs(BaseModel):
    oid: str


class _Entry(BaseModel):
    type: str
    path: str
    size: int | None = Field(None, ge=0)
    oid: str = ""
    lfs: _Lfs | None = None
    xet_hash: str | None = at("xetHash")

    @property
    def is_only_in_xet(self) -> bool:
        """As large files of Xet V2 repositories are. Neither `oid` nor the Xet hash is one to check by."""
        return bool(self.xet_hash) and not self.lfs


def hub_endpoint() -> str:
    if _is_switched_on("HF_HUB_OFFLINE"):
        raise TransferError(
            "HF_HUB_OFFLINE is set, so the Hugging Face Hub was not asked. Unset it to go on."
        )
    try:
        return check_address(setting("HF_ENDPOINT").rstrip("/") or "https://huggingface.co")
    except ValueError as error:
        raise UsageError(f"HF_ENDPOINT {error}.") from None


def _is_switched_on(variable: str) -> bool:
    return setting(variable).lower() in ("1", "on", "yes", "true")


def _token_in_file() -> str:
    home = setting("HF_HOME") or Path(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    file = os.path.expandvars(os.path.expanduser(setting("HF_TOKEN_PATH") or Path(home, "token")))
    try:
        return Path(file).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        # On a cluster HF_HOME is often shared, and the token in it is somebody else's.
        return ""


class HuggingFace(Source):
    _spec: HuggingFaceSource
    access: HubAccess

    def __init__(self, spec: HuggingFaceSource, client: Client, credential: Credential) -> None:
        self._spec, self._client, self._endpoint = spec, client, hub_endpoint()
        self._api = f"{self._endpoint}/api/datasets/{spec.repo}"
        self.access = HubAccess(self._endpoint, credential.token, spec, self)

    @staticmethod
    def from_environment() -> Credential | None:
        if _is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
            return None
        token = setting("HF_TOKEN") or setting("HUGGING_FACE_HUB_TOKEN") or _token_in_file()
        return Credential(token) if token else None

    @staticmethod
    def check_credential(credential: Credential, client: Client) -> bool:
        hub = hub_endpoint()
        return answers.check_token(client, hub, "/api/whoami-v2", credential.token, token_not_accepted(hub))

    def listing(self) -> Listing:
        revision = self._revision(self._spec.revision)
        if _HASH.fullmatch(self._spec.revision.lower()):
            self._require_commit(self._spec.revision.lower(), revision.sha)
        entries = self._chosen(revision.sha)
        # A gated repository lists its files and shows its card to anyone; only asking for data tells.
        largest = max(entries, key=lambda entry: (not _is_public(entry.path), entry.size or 0))
        answer = self._head(revision.sha, largest.path)
        self._require_commit(revision.sha, answer.headers.get("X-Repo-Commit", revision.sha))
        files = [self._file(revision.sha, entry) for entry in entries]
        notes = self.access.notes("The Hub")
        if unhashed := sum(entry.is_only_in_xet for entry in entries):
            notes.append(f"the Hub gives no SHA-256 for {counted(unhashed, 'file')} in Xet, only a size.")
        if revision.id and revision.id.lower() != self._spec.repo.lower():
            notes.append(f"the Hub has renamed {self._spec.repo} to {revision.id!r}.")
        return Listing(files, revision=revision.sha, declared_licence=revision.licence(), notes=notes)

    def statement(self) -> Statement:
        asked = self._spec.revision
        # The Hub's own Parquet copy has no card, and it is rewritten without its history.
        revision = self._revision("main" if asked.startswith("refs/convert/") else asked)
        sources = revision.parents if isinstance(revision.parents, list) else [revision.parents]
        names = [str(name).removeprefix("extended|") for name in sources if name]
        return Statement(
            keys={"revision": revision.sha} if asked == "main" else {},
            licence=spdx_id(revision.licence()),
            title=str(revision.title or ""),
            parents=[
                f"hf://datasets/{name}" if name.count("/") == 1 else name
                for name in names
                if name not in ("original", "extended", "other")
            ],
            notes=["That is its uploader's word, who may not be its author."] if revision.licence() else [],
        )

    def news(self, revision: str | None) -> News:
        asked = self._spec.revision
        try:
            latest = self._revision("main" if _HASH.fullmatch(asked) else asked).sha
        except AccessDeniedError as error:
            if {need.code for need in error.requirements} & {"missing", "disabled"}:
                raise GoneError(str(error)) from None
            raise
        held = revision or (asked if _HASH.fullmatch(asked) else latest)
        entries = self._chosen(held)
        newer = held != latest
        if newer:
            with suppress(GoneError):  # the files have left the branch, which is news too
                newer = _data(entries) != _data(self._chosen(latest))
        # A gated repository hides its hashes from those who are shut out.
        files = [
            self._file(held, e) if not e.lfs or _HASH.fullmatch(e.lfs.oid) else RemoteFile(e.path, "", e.size)
            for e in entries
        ]
        return News(files, latest if newer else held, newer)

    def _revision(self, revision: str) -> _Revision:
        name = quote(revision, safe="")
        if response := self._get(f"{self._api}/revision/{name}"):
            return self._parse(_Revision, response.content)
        # Some proxies serve only trees and files. Any file names the commit, and the card is a file.
        some_file = self._chosen(name)[0].path
        commit = self._head(name, some_file).headers.get("X-Repo-Commit", "")
        card = self._get(self._url(commit or name, "README.md"))
        declared = _CARD_LICENCE.match(card.text) if card else None
        tags = [f"license:{word}" for word in re.findall(r"\w[\w.+-]*", declared[1] if declared else "")]
        return self._parse(_Revision, json.dumps({"sha": commit, "tags": tags}).encode())

    def _require_commit(self, asked: str, given: str) -> None:
        if given != asked:
            raise TransferError(
                f"{self._endpoint} was asked for {self._spec.repo} at the commit {asked}, and answered with "
                f"{given[:64]!r}. Nothing was downloaded. Check HF_ENDPOINT and any proxy."
            )

    def _tree(self, commit: str) -> Iterator[_Entry]:
        query, seen = "recursive=true&expand=false", set[str]()
        while query not in seen and len(seen) < MOST_PAGES:
            seen.add(query)
            response = self._get(f"{self._api}/tree/{commit}?{query}")
            if response is None:
                raise self.access.missing_or_private()
            entries = self._parse(RootModel[list[_Entry]], response.content).root
            yield from (entry for entry in entries if entry.type == "file")
            if "next" not in response.links:
                return
            # Only the cursor is taken: through a mirror, the link still names the Hub itself.
            query = urlsplit(response.links["next"]["url"]).query
        raise TransferError(f"The Hub's list of the files of {self._spec.repo} does not end. Try later.")

    def _chosen(self, commit: str) -> list[_Entry]:
        entries = list(self._tree(commit))
        where = f"The Hub's dataset {self._spec.repo} at {self._spec.revision}"
        chosen = chosen_paths((entry.path for entry in entries), self._spec.files, where)
        return [entry for entry in entries if entry.path in chosen]

    def _file(self, commit: str, entry: _Entry) -> RemoteFile:
        url = self._url(commit, entry.path)
        if entry.is_only_in_xet:
            return RemoteFile(entry.path, url, entry.size, role=role_of(entry.path), by_size=True)
        # For an LFS file, `oid` is the hash of the pointer and not of the content.
        digest = entry.lfs.oid if entry.lfs else entry.oid
        if not _HASH.fullmatch(digest):
            raise TransferError(f"The Hub lists a file of {self._spec.repo} with no hash to check it by.")
        sha256, git_sha1 = (digest, None) if entry.lfs else (None, digest)
        return RemoteFile(entry.path, url, entry.size, sha256, git_sha1, role_of(entry.path))

    def _url(self, commit: str, path: str, renamed: str = "") -> str:
        return f"{self._endpoint}/datasets/{renamed or self._spec.repo}/resolve/{commit}/{quote(path)}"

    def _head(self, revision: str, path: str) -> httpx.Response:
        # Not followed: the Hub's own answer has the commit, and a CDN's signature may cover GET alone.
        url = self._url(revision, path)
        for _ in range(MOST_RENAMINGS):
            response = ask(self._client, "HEAD", url, self.access, follow_redirects=False)
            moved = urljoin(url, response.headers.get("Location", ""))
            # A renamed repository redirects anyone, gated or not, so that answer proves nothing.
            renamed = re.search(r"/datasets/([^/]+/[^/]+)/resolve/", urlsplit(moved).path)
            if not (response.has_redirect_location and renamed) or "X-Repo-Commit" in response.headers:
                break
            url = self._url(revision, path, renamed[1])
        if response.is_error:
            raise self._client.error_for(response, url, self.access)
        return response

    def _get(self, url: str) -> httpx.Response | None:
        """None for a 404 with no reason given, as proxies of the Hub send."""
        response = ask(self._client, "GET", url, self.access)
        if response.status_code == 404 and response.headers.get("X-Error-Code") in (None, "EntryNotFound"):
            return None
        if response.status_code != 200:
            raise self._client.error_for(response, url, self.access)
        return response

    def _parse(self, model: type[Answer], answer: bytes) -> Answer:
        message = f"{self._endpoint} did not describe {self._spec.repo} as the Hub does"
        return parse(model, answer, message, "Check HF_ENDPOINT and any proxy.")


def _is_public(path: str) -> bool:
    return path in ("README.md", ".gitattributes") or role_of(path) == "licence"


def _data(entries: list[_Entry]) -> set[tuple[str, str]]:
    return {(entry.path, entry.oid) for entry in entries if entry.path not in ("README.md", ".gitattributes")}
