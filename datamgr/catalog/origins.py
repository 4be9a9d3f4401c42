"""A recipe's sources. Each kind answers here whatever can be known of it without a request."""

import os
import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from datamgr.catalog.addresses import Address, base_name, is_signed, redact
from datamgr.catalog.base import AnyCase, Name, RelativePath, Strict, check_relative_path
from datamgr.catalog.tables import MirrorTable

OFFICIAL = "official"
Role = Annotated[Literal["official", "authors-mirror", "third-party-mirror"], AnyCase]


class UrlFile(Strict):
    url: Address
    path: RelativePath | None = None
    licence: bool = False

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        try:
            check_relative_path(self.stored_as)
        except ValueError:
            raise ValueError(
                "its address does not end in a name that a file can have, so give `path`"
            ) from None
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
    tables: list[MirrorTable] = Field(default_factory=list)  # where they differ from the recipe's

    downloads: ClassVar[bool] = True  # or else its files are recorded where they lie
    lists_files: ClassVar[bool] = True  # when asked; the list may add a licence or checksums to the data
    names_subjects: ClassVar[bool] = False  # in the names of its files, even where the data is open
    has_card: ClassVar[bool] = False  # whose licence is an uploader's word, to be compared with the recipe's
    hosts_copies: ClassVar[bool] = False  # so that `add` takes it for a mirror of any source beside it

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        """Its keys in a recipe, `kind` aside, if what was given to `add` is of this kind."""
        return None

    @property
    def address(self) -> str:
        """Fit to show."""
        raise NotImplementedError

    @property
    def public_address(self) -> str | None:
        """For a lock file or an audit, which name no place on this machine."""
        return self.address if self.downloads else None

    @property
    def place(self) -> str | None:
        """Lineage's key for the project or repository, whatever its version."""
        return None

    @property
    def named_files(self) -> list[UrlFile]:
        """Every file, where the recipe spells them all out."""
        return []

    @property
    def wanted_files(self) -> list[str]:
        """The paths, or ends of paths, that the recipe picks from the source's own list."""
        return []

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
        """Or else a lock file gives its hashes alone, for `adopt` to meet."""
        return self.downloads


class UrlSource(BaseSource):
    kind: Literal["url"]
    files: Annotated[list[UrlFile], Field(min_length=1)]

    lists_files = False

    @property
    def address(self) -> str:
        return redact(self.files[0].url)

    @property
    def named_files(self) -> list[UrlFile]:
        return self.files

    def without_secrets(self) -> Self:
        files = [file.model_copy(update={"url": redact(file.url)}) for file in self.files]
        return self.model_copy(update={"files": files})

    @property
    def can_be_published(self) -> bool:
        return not any(is_signed(file.url) for file in self.files)


class LocalSource(BaseSource):
    kind: Literal["local"]
    folder: str = ""  # none where the recipe came from a lock file: `adopt` then names it

    downloads = False
    lists_files = False

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        path = os.path.expanduser(text)
        return {"folder": os.path.abspath(path)} if "://" not in text and os.path.exists(path) else None

    @property
    def address(self) -> str:
        return self.folder or "a copy that you adopt"

    @property
    def local_folder(self) -> str:
        return self.folder


class PhysioNetSource(BaseSource):
    kind: Literal["physionet"]
    slug: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
    version: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)*$")]

    names_subjects = True

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        start = r"physionet://|https://(?:www\.)?physionet\.org/(?:content|files)/"
        match = re.fullmatch(rf"(?i)(?:{start})(?P<slug>[^/]+)/(?P<version>[^/]+)/?", text)
        return match.groupdict() if match else None

    @property
    def address(self) -> str:
        return f"physionet://{self.slug}/{self.version}"

    @property
    def place(self) -> str:
        return f"physionet:{self.slug.lower()}"

    @property
    def checksum_list(self) -> ChecksumList:
        folder_url = f"https://physionet.org/files/{self.slug}/{self.version}/"
        return ChecksumList(self.slug, self.version, folder_url)


class HuggingFaceSource(BaseSource):
    kind: Literal["huggingface"]
    repo: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*/[A-Za-z0-9_][\w.-]*$")]
    revision: str = "main"
    files: list[str] = Field(default_factory=list)  # paths, or the ends of paths; none means all

    has_card = True
    hosts_copies = True

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        if match := re.fullmatch(r"(?i)hf://datasets/([^/@]+/[^/@]+)(?:@([^/]+))?(?:/(.*))?", text):
            keys = {"repo": match[1], "revision": match[2], "files": match[3] and [match[3]]}
            return {key: value for key, value in keys.items() if value}
        match = re.fullmatch(r"(?i)https://(?:huggingface|hf)\.co/datasets/(?P<repo>[^/@]+/[^/@?]+)/?", text)
        return match.groupdict() if match else None

    @property
    def address(self) -> str:
        return f"hf://datasets/{self.repo}" + ("" if self.revision == "main" else f"@{self.revision}")

    @property
    def place(self) -> str:
        return f"hub:{self.repo.lower()}"

    @property
    def wanted_files(self) -> list[str]:
        return self.files

    @property
    def asked_revision(self) -> str:
        return self.revision

    def at_revision(self, revision: str) -> Self:
        return self.model_copy(update={"revision": revision})


def _kind_in_any_case(source: object) -> object:
    if isinstance(source, dict) and isinstance(source.get("kind"), str):
        return {**source, "kind": source["kind"].strip().lower()}
    return source


_AnyKind = UrlSource | LocalSource | PhysioNetSource | HuggingFaceSource
SourceSpec = Annotated[_AnyKind, Field(discriminator="kind"), BeforeValidator(_kind_in_any_case)]
SPECS: dict[str, type[BaseSource]] = {
    get_args(spec.model_fields["kind"].annotation)[0]: spec for spec in get_args(_AnyKind)
}
if TYPE_CHECKING:
    KindName = str
else:
    KindName = Literal[*SPECS]
