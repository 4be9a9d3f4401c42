"""What every kind of source gives to `fetch`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from datamgr.transfer import Access


@dataclass(frozen=True, slots=True)
class RemoteFile:
    path: str  # within the dataset's folder; already checked to be safe
    url: str  # before any rewrite
    bytes: int | None = None
    sha256: str | None = None  # as the source publishes it
    git_sha1: str | None = None  # the Hub's hash of a file that is not in LFS
    role: Literal["data", "licence", "checksums"] = "data"


@dataclass(frozen=True)
class Agreement:
    """The text of an agreement that is not among the files."""

    url: str
    text: str


@dataclass(frozen=True)
class Listing:
    files: list[RemoteFile]
    revision: str | None = None
    declared_licence: str | None = None
    agreement: Agreement | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Credential:
    token: str | None = field(default=None, repr=False)
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)


class Source(Protocol):
    @property
    def access(self) -> Access | None:
        """What signs this source's downloads, and explains a refusal of one."""

    def listing(self) -> Listing:
        """The files on offer. Proves access with small requests only, or raises `AccessDeniedError`."""

    def sizes(self, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        """The same files in the same order, with `bytes` filled in as far as a few requests can."""
