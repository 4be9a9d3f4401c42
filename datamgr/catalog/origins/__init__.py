"""A recipe's sources. Each kind answers here whatever can be known of it without a request."""

from typing import TYPE_CHECKING, Annotated, Literal, Union, get_args

from pydantic import BeforeValidator, Field

from datamgr.catalog.origins import local, projects, repositories, web  # noqa: F401 (they define the kinds)
from datamgr.catalog.origins.base import OFFICIAL, BaseSource, ChecksumList, Role

__all__ = ["OFFICIAL", "SPECS", "BaseSource", "ChecksumList", "KindName", "Role", "SourceSpec"]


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
