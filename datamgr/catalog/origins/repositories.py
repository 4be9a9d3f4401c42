"""Git repositories, whose branches move and whose commits do not."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import Field, model_validator

from datamgr.catalog.base import Sha256, Strict
from datamgr.catalog.origins.base import GitHash, PicksFiles, link_keys, without_empty

_REPO = r"(?P<repo>[^/@]+/[^/@]+?)"
_PATH = r"(?:/(?P<path>.+))?"
_HUB = rf"(?:huggingface|hf)\.co/datasets/{_REPO}"
_HUB_REVISION = r"(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+)"
_GITHUB_REVISION = r"(?:refs/(?:heads|tags)/)?(?P<revision>[^/]+)"


class HuggingFaceSource(PicksFiles):
    kind: Literal["huggingface"]
    repo: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*/[A-Za-z0-9_][\w.-]*$")]
    revision: str = "main"
    files: list[str] = []

    has_card = True
    hosts_copies = True

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        keys = link_keys(
            text,
            rf"hf://datasets/{_REPO}(?:@{_HUB_REVISION})?{_PATH}",
            rf"{_HUB}(?:/(?:tree|blob|resolve|raw)/{_HUB_REVISION}{_PATH}|/viewer(?:/.*)?)?",
        )
        return keys and _with_files(keys)

    @classmethod
    def file_address(cls, text: str) -> str | None:
        match = re.fullmatch(r"(?i)(https?://[^/]+/datasets/[^/]+/[^/]+)/(blob|resolve|raw)/(.+)", text)
        return match and (f"{match[1]}/resolve/{match[3]}" if match[2] == "blob" else text)

    @property
    def address(self) -> str:
        return f"hf://datasets/{self.repo}" + ("" if self.revision == "main" else f"@{self.revision}")

    @property
    def place(self) -> str:
        return f"hub:{self.repo.lower()}"

    @property
    def asked_revision(self) -> str:
        return self.revision

    def at_revision(self, revision: str) -> Self:
        return self.model_copy(update={"revision": revision})


class Members(Strict):
    """The SHA-256 of the lines `SHA256  PATH`, sorted by path, of an archive's members that match."""

    match: str = "*"
    sha256: Sha256


class GitHubSource(PicksFiles):
    kind: Literal["github"]
    repo: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*/\.?[A-Za-z0-9_-][A-Za-z0-9_.-]*$")]
    revision: Annotated[str, Field(min_length=1)] = "HEAD"  # a branch, tag or commit
    commit: GitHash | None = None  # where that stood when it was pinned
    files: list[str] = []
    release: bool = False  # the assets of the release whose tag is `revision`, or of the latest
    archive: bool = False  # the whole tree in one download, kept as REPO.zip
    members: Members | None = None

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.archive and (self.release or self.files):
            raise ValueError("an `archive` is the whole tree, so it takes neither `release` nor `files`")
        if self.members and not self.archive:
            raise ValueError("`members` needs `archive = true`")
        return self

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        site, tag = rf"github\.com/{_REPO}", r"(?:refs/(?:heads|tags)/)?(?P<revision>.+)"
        if keys := link_keys(
            text,
            rf"{site}/releases(?:/latest(?:/download/(?P<path>[^/]+))?|/tag/{tag})?",
            rf"{site}/releases/download/{tag}/(?P<path>[^/]+)",
        ):
            return _with_files(keys) | {"release": True}
        if keys := link_keys(
            text,
            rf"{site}/archive/{tag}\.(?:zip|tar\.gz)",
            rf"(?:codeload\.)?{site}/(?:zip|tar\.gz|zipball|tarball)/{tag}",
        ):
            return keys | {"archive": True}
        keys = link_keys(
            text,
            rf"{site}(?:\.git|/(?:blob|tree|raw|commit)/{_GITHUB_REVISION}{_PATH})?",
            rf"raw\.githubusercontent\.com/{_REPO}/{_GITHUB_REVISION}{_PATH}",
        )
        return keys and _with_files(keys)

    @classmethod
    def file_address(cls, text: str) -> str | None:
        direct = r"raw\.|codeload\.|[^/]+/[^/]+/[^/]+/(raw|archive|releases.*/download)/|.*[?&]raw=(true|1)"
        if re.match(rf"(?i)https?://({direct})", text):
            return text
        match = re.fullmatch(r"(?i)https?://(?:www\.)?github\.com/([^/]+/[^/]+)/blob/([^?#]+).*", text)
        return f"https://raw.githubusercontent.com/{match[1]}/{match[2]}" if match else None

    @property
    def address(self) -> str:
        revision = self.revision if self.release else self.commit or self.revision
        if revision == "HEAD":
            return f"https://github.com/{self.repo}" + ("/releases/latest" if self.release else "")
        page = "releases/tag" if self.release else "tree"
        return f"https://github.com/{self.repo}/{page}/{quote(revision)}"

    def addresses(self) -> Iterator[tuple[str, str | None]]:
        # Which files a folder holds is not known here, so it counts as the whole repository.
        for path in self.files or [""]:
            if not self.release and re.fullmatch(r"[^*?\[]+\.[A-Za-z]\w*", path):
                yield f"https://raw.githubusercontent.com/{self.repo}/HEAD/{quote(path)}", path
            else:
                yield f"https://github.com/{self.repo}/archive/HEAD.zip", None

    @property
    def asked_revision(self) -> str:
        return self.commit or self.revision

    def other_hashes(self, path: str) -> dict[str, Any]:
        return {"members": self.members}

    def at_revision(self, revision: str) -> Self:
        return self.model_copy(update={"commit": revision})


def _with_files(keys: dict[str, Any]) -> dict[str, Any]:
    path = keys.pop("path", None)
    return without_empty(**keys, files=path and [path])
