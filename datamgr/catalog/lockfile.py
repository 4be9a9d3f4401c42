"""The lock file: what a set of datasets must be. It comes from anyone, so reading it trusts nothing."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

import tomli_w
from pydantic import AfterValidator, Field, model_validator

from datamgr.catalog.base import Name, RelativePath, Sha256, Strict
from datamgr.catalog.origins import SPECS, BaseSource, KindName, Role
from datamgr.catalog.pins import Count
from datamgr.catalog.reading import parse_toml, validate
from datamgr.catalog.recipe import Recipe, refuse_repeats
from datamgr.catalog.step import Step
from datamgr.catalog.terms import Terms
from datamgr.errors import UsageError

DEFAULT_NAME = "datamgr.lock"
MOST_BYTES = 16 * 2**20
MOST_DATASETS = 1000
MOST_NAMED_FILES = 10_000  # of one dataset; past that, a digest of the listing keeps the lock small
_HEADER = "# Written by `datamgr lock`. `datamgr rebuild` reproduces it; `datamgr verify --lock` checks it.\n"


def _one_line(text: str) -> str:
    """A line of its own in a CI log could pass for a result, or for a command to the runner."""
    if not text.split():
        raise ValueError("must not be blank")
    return " ".join(text.split())


Line = Annotated[str, Field(max_length=10_000), AfterValidator(_one_line)]
Pattern = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00-\x1f]+$")]
CaseId = Annotated[str, Field(pattern=r"^(0|-?[1-9][0-9]{0,17})$")]


class LockedFile(Strict):
    path: RelativePath
    role: Literal["data", "licence", "checksums", "built"] = "data"
    bytes: Count
    sha256: Sha256


class LockedListing(Strict):
    """Stands for the data files where their names are not given."""

    sha256: Sha256
    files: Count
    bytes: Count
    rows: Count | None = None
    hashes: list[Sha256] = []


class LockedTable(Strict):
    name: Line
    rows: Count | None = None
    file: RelativePath | None = None
    builder: Name | None = None
    builder_version: Count | None = None


class LockedPiece(Strict):
    """A table or a file of a rebuildable output. See workspace/provenance.py."""

    name: Sha256
    bytes: Sha256
    data: Sha256
    rows: Count | None = None


class LockedRepin(Strict):
    path: RelativePath | None = None  # None where names are not given
    sha256: Sha256 | None = None  # None where the file is gone
    was: Sha256 | None = None
    reason: Line


class LockedDataset(Strict):
    name: Name
    version: Name
    terms: list[Name]
    source: Name
    source_role: Role
    source_kind: KindName
    address: Line | None = None  # for the reader alone: requests go where the catalog's recipe says
    revision: Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[1-9][0-9]{0,11})$")] | None = None
    include: Annotated[list[Pattern], Field(max_length=1000)] = []
    unnamed_part: bool = False  # a part whose patterns could identify patients
    from_jama_raw: bool = False  # some cases lack paragraphs, so the built tables' bytes are their own
    listing: LockedListing | None = None
    files: list[LockedFile] = []
    tables: list[LockedTable] = []
    repins: list[LockedRepin] = []
    withdrawn: dict[CaseId, Line] = {}
    cases: dict[CaseId, Sha256] = {}
    step: Step | None = None
    pieces: list[LockedPiece] = []
    keyed_by: list[Sha256] = []  # the inputs' files that give the key to `pieces`

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def kind(self) -> type[BaseSource]:
        return SPECS[self.source_kind]

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        refuse_repeats("files", (file.path for file in self.files), fold=str)
        refuse_repeats("repins", (repin.path for repin in self.repins if repin.path), fold=str)
        if bool(self.step) != bool(self.pieces):
            raise ValueError("must have both `step` and `pieces`, or neither")
        if not (self.listing or self.files or self.pieces):
            raise ValueError("has neither `files` nor `listing`, so it would check nothing")
        hashes = {file.path: file.sha256 for file in self.files}
        for repin in self.repins:
            if repin.path and hashes.get(repin.path) != repin.sha256:
                raise ValueError(f"the repin of {repin.path} does not have the hash that `files` gives")
        return self


class Lock(Strict):
    format_version: Literal[1, 2] = 2
    datasets: Annotated[list[LockedDataset], Field(min_length=1, max_length=MOST_DATASETS)]
    recipes: Annotated[list[Recipe], Field(max_length=MOST_DATASETS)] = []
    terms: Annotated[list[Terms], Field(max_length=MOST_DATASETS)] = []

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        refuse_repeats("datasets", (dataset.ref for dataset in self.datasets))
        refuse_repeats("recipes", (recipe.ref for recipe in self.recipes))
        refuse_repeats("terms", (terms.id for terms in self.terms))
        for recipe in self.recipes:
            if any(source.local_folder for source in recipe.sources):
                raise ValueError(f"the recipe {recipe.ref} names a local folder, which a lock file may not")
            if recipe.step:
                raise ValueError(f"the recipe {recipe.ref} has a `step`, which belongs under `datasets`")
        return self


def as_toml(model: Strict, format_version: int = 1) -> bytes:
    document = model.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"format_version"})
    return tomli_w.dumps({"format_version": format_version, **document}).encode()


def render_lock(lock: Lock) -> bytes:
    """In the earliest format that can hold it, so that earlier releases read what they can."""
    return _HEADER.encode() + as_toml(lock, 2 if any(entry.step for entry in lock.datasets) else 1)


def parse_lock(data: bytes, origin: object) -> Lock:
    if len(data) > MOST_BYTES:
        raise UsageError(f"{origin}: is larger than a lock file's limit of {MOST_BYTES >> 20} MiB.")
    if re.search(rb"^<<<<<<< ", data, re.MULTILINE):
        raise UsageError(f"{origin}: has a merge conflict in it. Take one side, or run `datamgr lock` again.")
    document = parse_toml(data, origin)
    if "format_version" not in document:
        raise UsageError(f"{origin}: is not a datamgr lock file: it has no `format_version`.")
    return validate(Lock, document, origin)


def read_lock(file: Path) -> Lock:
    try:
        with file.open("rb") as stream:
            return parse_lock(stream.read(MOST_BYTES + 1), file)
    except FileNotFoundError:
        raise UsageError(f"There is no lock file {file}. `datamgr lock` writes one.") from None
    except OSError as error:
        raise UsageError(f"{file}: cannot be read: {error.strerror}.") from None
