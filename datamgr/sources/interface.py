"""What every kind of source gives to `fetch`."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from datamgr.catalog.origins import BaseSource
from datamgr.catalog.origins.repositories import Members
from datamgr.catalog.recipe import Citation
from datamgr.errors import AccessDeniedError, TransferError
from datamgr.sources.generated import members_digest
from datamgr.store.files import FileRole
from datamgr.store.hashing import git_blob_sha1
from datamgr.store.holdings import AccountStanding
from datamgr.transfer import Access, Client
from datamgr.transfer.replies import content_length

MOST_SIZE_REQUESTS = 32
SIZE_REQUESTS_AT_ONCE = 4


@dataclass(frozen=True, slots=True)
class RemoteFile:
    path: str  # within the dataset's folder; already checked to be safe
    url: str  # before any rewrite
    bytes: int | None = None
    sha256: str | None = None  # as the source publishes it
    git_sha1: str | None = None  # git's hash of the blob
    role: FileRole = "data"
    md5: str | None = None
    members: Members | None = None  # of an archive whose own bytes vary
    by_size: bool = False  # its source vouches for `bytes` and for no hash; otherwise that is only a hint

    @property
    def other_hash(self) -> str | None:
        """What a publisher gives in place of a SHA-256. It is checked, and never recorded."""
        return self.git_sha1 or self.md5 or (self.members.sha256 if self.members else None)

    def fails_its_hash(self, file: Path, sha256: str) -> bool:
        """Whether the source publishes a hash that these bytes do not have."""
        if self.sha256:
            return self.sha256 != sha256
        if self.by_size:
            return file.stat().st_size != self.bytes
        if self.members:
            return members_digest(file, self.members.match) != self.members.sha256
        if self.git_sha1:
            return git_blob_sha1(file) != self.git_sha1
        with file.open("rb") as stream:
            md5 = partial(hashlib.md5, usedforsecurity=False)
            return bool(self.md5) and hashlib.file_digest(stream, md5).hexdigest() != self.md5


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
    standing: AccountStanding | None = None


@dataclass(frozen=True)
class Statement:
    """What a source says of its dataset, for `add`."""

    keys: dict[str, Any]  # for the recipe's source table: they pin the version that was described
    licence: str | None = None  # an SPDX id where there is one, or else the source's own words
    version: str | None = None
    title: str = ""
    citation: Citation | None = None
    parents: list[str] = field(default_factory=list)  # links, DOIs or names
    publishes_parents: bool = False  # so that the licence it gives this dataset is its to give
    access: str | None = None  # its tier, where that is not open to all, whatever the licence
    signed_for: bool = False  # that tier takes an agreement with PhysioNet
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class News:
    """How a source stands today, for `outdated`."""

    files: list[RemoteFile] | None  # of the version in hand; None where they cannot be listed cheaply
    latest: str | None = None
    newer: bool = False
    unchecked: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # by a hash that only the kind can compare
    gone: str = ""  # why the version in hand is no more, in words that name no file


@dataclass(frozen=True)
class Shortcut:
    """A quicker way to a source's files, which are held to the hashes that the source itself lists."""

    name: str
    folder: str  # the address that their paths are under
    access: Access | None


@dataclass(frozen=True)
class Credential:
    token: str | None = field(default=None, repr=False)
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)


class Source(ABC):
    """The half of a kind that makes requests. The other half is its spec, in `catalog/origins/`."""

    access: Access | None = None  # signs its downloads, and explains a refusal of one
    saved_login: Callable[[str], Credential | None] = staticmethod(lambda service: None)

    def __init__(self, spec: BaseSource, client: Client, credential: Credential) -> None:
        self._spec, self._client = spec, client

    @abstractmethod
    def listing(self) -> Listing:
        """The files on offer. Proves access with small requests only, or raises `AccessDeniedError`."""

    def access_for(self, url: str) -> Access | None:
        """For a kind whose files lie on several hosts."""
        return self.access

    def statement(self) -> Statement | None:
        """None for a kind that states no terms."""
        return None

    def news(self, revision: str | None) -> News:
        """`revision` is the held copy's. Downloads no data, and raises `GoneError` for what is no more."""
        return News(self.listing().files)

    def declared(self) -> str | None:
        """Its licence and tier of access, for a kind that shows them before anything is asked for."""
        return None

    def shortcut(self, mode: Literal["auto", "pay"]) -> Shortcut | None:
        """None for a kind that has none. Raises where it has, saying what keeps this user from it."""
        return None

    def sizes(self, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        """The same files in the same order, with `bytes` filled in as far as a few requests can."""
        unknown = list(islice((file for file in files if file.bytes is None), MOST_SIZE_REQUESTS))
        with ThreadPoolExecutor(SIZE_REQUESTS_AT_ONCE) as pool:
            return with_sizes(files, dict(pool.map(self._size, unknown)))

    @staticmethod
    def completed(keys: dict[str, Any], client: Client) -> dict[str, Any]:
        """With whatever a recipe needs that a link left out."""
        return keys

    @staticmethod
    def from_environment() -> Credential | None:
        return None

    @staticmethod
    def check_credential(credential: Credential, client: Client) -> bool:
        """True if the service took it, False if it gave no verdict. Raises `LoginNeededError` if wrong."""
        return False

    @staticmethod
    def account_standing(credential: Credential, client: Client) -> AccountStanding | None:
        """What the service shows of the account, once `check_credential` has logged in."""
        return None

    def _size(self, file: RemoteFile) -> tuple[str, int | None]:
        try:
            response = self._client.request("HEAD", file.url, access=self.access_for(file.url), retry=False)
        except (TransferError, AccessDeniedError):
            return file.path, None  # the download will meet the same trouble, and explain it
        exact = response.status_code == 200 and "Content-Encoding" not in response.headers
        # Some servers answer every HEAD with a length of 0.
        return file.path, (content_length(response) or None) if exact else None


def with_sizes(files: Sequence[RemoteFile], sizes: dict[str, int | None]) -> list[RemoteFile]:
    return [
        replace(file, bytes=sizes[file.path]) if file.bytes is None and file.path in sizes else file
        for file in files
    ]
