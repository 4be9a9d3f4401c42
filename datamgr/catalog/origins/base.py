"""What every kind of source answers."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self
from urllib.parse import unquote

from pydantic import Field, model_validator

from datamgr.catalog.addresses import Address, base_name
from datamgr.catalog.base import AnyCase, Name, RelativePath, Strict, check_relative_path
from datamgr.catalog.tables import MirrorTable

OFFICIAL = "official"
Role = Annotated[Literal["official", "authors-mirror", "third-party-mirror"], AnyCase]
Md5 = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$"), AnyCase]
GitHash = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$"), AnyCase]


class UrlFile(Strict):
    url: Address
    path: RelativePath | None = None
    licence: bool = False
    md5: Md5 | None = None  # these two are for a file whose SHA-256 nobody has published
    git_sha1: GitHash | None = None
    generated: bool = False  # a zip that is made afresh for each request, so only its members are stable

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        try:
            check_relative_path(self.stored_as)
        except ValueError:
            message = "its address does not end in a name that a file can have, so give `path`"
            raise ValueError(message) from None
        return self

    @property
    def stored_as(self) -> str:
        return self.path or base_name(self.url)


class ChecksumList(NamedTuple):
    """A `SHA256SUMS.txt` that says what a project consists of, by which a copy on disk is known."""

    project: str
    version: str
    folder_url: str


class BaseSource(Strict):
    """The questions that the rest of datamgr asks, so that it never has to ask which kind a source is."""

    id: Name = OFFICIAL
    role: Role = "official"
    tables: list[MirrorTable] = []  # where they differ from the recipe's

    downloads: ClassVar[bool] = True  # or else its files are recorded where they lie
    lists_files: ClassVar[bool] = True  # when asked; the list may add a licence or checksums to the data
    names_subjects: ClassVar[bool] = False  # in the names of its files, even where the data is open
    has_card: ClassVar[bool] = False  # where the uploader states a licence, to compare with the recipe's
    hosts_copies: ClassVar[bool] = False  # so that `add` takes it for a mirror of any source beside it

    if TYPE_CHECKING:

        @property
        def kind(self) -> str: ...

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        """Its keys in a recipe, `kind` aside, if what was given to `add` is of this kind."""
        return None

    @classmethod
    def file_address(cls, text: str) -> str | None:
        """Where the bytes are, if a link of this kind names a single file."""
        return None

    @property
    def address(self) -> str:
        """With any secret masked, so that it can be shown."""
        raise NotImplementedError

    def is_at(self, address: str) -> bool:
        """Whether an address that was recorded is this source's."""
        return address == self.address

    @property
    def public_address(self) -> str | None:
        """For a lock file or an audit, which name no place on this machine."""
        return self.address if self.downloads else None

    @property
    def link(self) -> str | None:
        """The public address with nothing masked, for data that anyone may have."""
        return self.public_address

    @property
    def stated_hashes(self) -> list[str]:
        """Any SHA-256 that it gives for a file whose name is not yet known."""
        return []

    @property
    def place(self) -> str | None:
        """Lineage's key for the project or repository, whatever its version."""
        return None

    @property
    def named_files(self) -> list[UrlFile]:
        """Every file, where the recipe spells them all out."""
        return []

    def addresses(self) -> Iterator[tuple[str, str | None]]:
        """For lineage: each address of data, with the path that it is stored at if that is known."""
        return ((file.url, file.stored_as) for file in self.named_files if not file.licence)

    @property
    def wanted_files(self) -> list[str]:
        """The paths, ends of paths, folders or globs that the recipe picks from the source's own list."""
        return []

    def other_hashes(self, path: str) -> dict[str, Any]:
        """What the recipe gives in place of a file's SHA-256, by the names that `RemoteFile` has for them."""
        return {}

    @property
    def local_folder(self) -> str:
        return ""

    @property
    def checksum_list(self) -> ChecksumList | None:
        return None

    @property
    def asked_revision(self) -> str | None:
        """A branch, tag or commit, for a kind that has them."""
        return None

    def at_revision(self, revision: str) -> Self:
        return self

    def without_secrets(self) -> Self:
        """As the manifest DB may keep it."""
        return self

    @property
    def can_be_published(self) -> bool:
        """Whether a lock file may give its address. If not, it gives hashes alone, for `adopt` to check."""
        return self.downloads

    @property
    def grants_access(self) -> bool:
        """Whoever has its address can download, so a lock file gives it only for data that may be shared."""
        return False

    @property
    def by_hand(self) -> str:
        """Where to apply and what to download, for a source that only a person can ask."""
        return ""


class PicksFiles(BaseSource):
    """A source that lists its files, of which the recipe's `files` may pick some."""

    if TYPE_CHECKING:
        files: list[str]

    @property
    def wanted_files(self) -> list[str]:
        return self.files


def link_keys(text: str, *patterns: str) -> dict[str, Any] | None:
    """The named parts of the first pattern that fits a link, less its `https://www.` and query."""
    link = re.sub(r"(?i)^https?://(www\.)?|/*([?#].*)?$", "", text.strip())
    link = re.sub(r"(?i)(?<=refs)%2F(convert|pr)%2F", r"/\1/", link)
    for pattern in patterns:
        if match := re.fullmatch(pattern, link, re.IGNORECASE):
            return {key: unquote(value) for key, value in match.groupdict().items() if value}
    return None


def without_empty(**keys: object) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}
