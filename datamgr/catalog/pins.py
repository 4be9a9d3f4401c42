"""A reference manifest: what should arrive, and how well that is known. Never content."""

from typing import Annotated, Literal

from pydantic import Field

from datamgr.catalog.base import AnyCase, Name, RelativePath, Sha256, Strict
from datamgr.catalog.origins import OFFICIAL

# measured: computed from the real bytes. reported: others quote it. stated: the recipe's author gave it.
Evidence = Annotated[Literal["measured", "reported", "stated"], AnyCase]
Count = Annotated[int, Field(ge=0)]


class FilePin(Strict):
    path: RelativePath
    source: Name = OFFICIAL
    sha256: Sha256
    bytes: Count | None = None
    evidence: Evidence = "stated"


class ListingPin(Strict):
    """One digest of a local folder's files, whose names could identify patients."""

    source: Name = OFFICIAL
    sha256: Sha256


class TablePin(Strict):
    name: str
    rows: Count
    evidence: Evidence = "stated"


class Pins(Strict):
    format_version: Literal[1] = 1
    name: Name
    version: Name = "1"
    files: list[FilePin] = Field(default_factory=list)
    listings: list[ListingPin] = Field(default_factory=list)
    tables: list[TablePin] = Field(default_factory=list)
    repeats: dict[str, str] = Field(default_factory=dict)  # a table = the one whose records it has again

    def files_at(self, source_id: str) -> dict[str, FilePin]:
        return {pin.path: pin for pin in self.files if pin.source == source_id}

    def table(self, name: str) -> TablePin | None:
        return next((pin for pin in self.tables if pin.name == name), None)
