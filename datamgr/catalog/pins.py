"""A reference manifest: what should arrive, and how well that is known. Never content."""

from typing import Annotated, Literal

from pydantic import Field

from datamgr.catalog.base import AnyCase, Name, RelativePath, Sha256, Strict
from datamgr.catalog.origins import OFFICIAL
from datamgr.catalog.recipe import Recipe

# measured: computed from the real bytes. reported: others quote it. stated: the recipe's author gave it.
Evidence = Annotated[Literal["measured", "reported", "stated"], AnyCase]
Count = Annotated[int, Field(ge=0)]
# Of a whole recipe: the best evidence that it has, and "measured" only if nothing rests on less.
OverallEvidence = Literal["measured", "partly measured", "reported", "stated", "unknown"]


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
    files: list[FilePin] = []
    listings: list[ListingPin] = []
    tables: list[TablePin] = []
    repeats: dict[str, str] = {}  # a table = the one whose records it has again

    def files_at(self, source_id: str) -> dict[str, FilePin]:
        return {pin.path: pin for pin in self.files if pin.source == source_id}

    def overall_evidence(self, recipe: Recipe) -> OverallEvidence:
        """How well the official source's data is known."""
        source, licences = recipe.official, recipe.licence_files
        files = {path: pin.evidence for path, pin in self.files_at(source.id).items() if path not in licences}
        rows = {pin.name: pin.evidence for pin in self.tables}
        known: set[str | None] = {*files.values(), *(rows.get(table.name) for table in recipe.tables)}
        for file in source.named_files:
            if file.stored_as not in files and not file.licence:
                known.add("stated" if file.md5 or file.git_sha1 else None)
        if recipe.journal:  # its articles have no official copy
            known.add(None)
        if "measured" in known:
            return "measured" if len(known) == 1 else "partly measured"
        return "reported" if "reported" in known else "stated" if "stated" in known else "unknown"

    def table(self, name: str) -> TablePin | None:
        return next((pin for pin in self.tables if pin.name == name), None)
