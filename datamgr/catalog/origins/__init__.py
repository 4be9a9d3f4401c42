"""A recipe's sources. Each kind answers here whatever can be known of it without a request."""

from typing import TYPE_CHECKING, Annotated, Literal, Union, get_args

from pydantic import BeforeValidator, Field

from datamgr.catalog.origins.base import OFFICIAL, BaseSource, ChecksumList, Role, UrlFile
from datamgr.catalog.origins.local import LocalSource
from datamgr.catalog.origins.projects import FigshareSource, PhysioNetSource, ZenodoSource
from datamgr.catalog.origins.repositories import GitHubSource, HuggingFaceSource, Members
from datamgr.catalog.origins.web import DriveFolderSource, LinksSource, UrlSource

__all__ = [
    "OFFICIAL",
    "SPECS",
    "BaseSource",
    "ChecksumList",
    "DriveFolderSource",
    "FigshareSource",
    "GitHubSource",
    "HuggingFaceSource",
    "KindName",
    "LinksSource",
    "LocalSource",
    "Members",
    "PhysioNetSource",
    "Role",
    "SourceSpec",
    "UrlFile",
    "UrlSource",
    "ZenodoSource",
]


def _kind_in_any_case(source: object) -> object:
    if isinstance(source, dict) and isinstance(source.get("kind"), str):
        return {**source, "kind": source["kind"].strip().lower()}
    return source


def _kinds(base: type[BaseSource]) -> dict[str, type[BaseSource]]:
    field = base.model_fields.get("kind")
    own = {get_args(field.annotation)[0]: base} if field else {}
    return own | {kind: spec for child in base.__subclasses__() for kind, spec in _kinds(child).items()}


SPECS = _kinds(BaseSource)
if TYPE_CHECKING:
    KindName = str
    SourceSpec = BaseSource
else:
    KindName = Literal[*SPECS]
    _AnyKind = Union[*SPECS.values()]
    SourceSpec = Annotated[_AnyKind, Field(discriminator="kind"), BeforeValidator(_kind_in_any_case)]
