"""A recipe's sources: the places that a dataset's files come from."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from datamgr.catalog.addresses import Address, base_name, redact
from datamgr.catalog.base import AnyCase, Name, RelativePath, Strict, check_relative_path
from datamgr.catalog.tables import MirrorTable

OFFICIAL = "official"
Role = Annotated[Literal["official", "authors-mirror", "third-party-mirror"], AnyCase]


class _Source(Strict):
    id: Name = OFFICIAL
    role: Role = "official"
    tables: list[MirrorTable] = Field(default_factory=list)  # where they differ from the recipe's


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


class UrlSource(_Source):
    kind: Literal["url"]
    files: Annotated[list[UrlFile], Field(min_length=1)]

    @property
    def address(self) -> str:
        return redact(self.files[0].url)


class LocalSource(_Source):
    kind: Literal["local"]
    folder: str = ""  # none where the recipe came from a lock file: `adopt` then names it

    @property
    def address(self) -> str:
        return self.folder or "a copy that you adopt"


class PhysioNetSource(_Source):
    kind: Literal["physionet"]
    slug: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
    version: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)*$")]

    @property
    def address(self) -> str:
        return f"physionet://{self.slug}/{self.version}"


class HuggingFaceSource(_Source):
    kind: Literal["huggingface"]
    repo: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*/[A-Za-z0-9_][\w.-]*$")]
    revision: str = "main"
    files: list[str] = Field(default_factory=list)  # paths, or the ends of paths; none means all

    @property
    def address(self) -> str:
        return f"hf://datasets/{self.repo}" + ("" if self.revision == "main" else f"@{self.revision}")


def _kind_in_any_case(source: object) -> object:
    if isinstance(source, dict) and isinstance(source.get("kind"), str):
        return {**source, "kind": source["kind"].strip().lower()}
    return source


SourceSpec = Annotated[
    UrlSource | LocalSource | PhysioNetSource | HuggingFaceSource,
    Field(discriminator="kind"),
    BeforeValidator(_kind_in_any_case),
]
