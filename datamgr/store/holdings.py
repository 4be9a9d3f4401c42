"""What the manifest DB records about a held dataset, besides its files."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from datamgr.catalog import globs
from datamgr.catalog.base import Result
from datamgr.catalog.origins import Role
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.step import Used
from datamgr.catalog.tables import PLAIN_LAYOUT, Layout, Setting
from datamgr.catalog.terms import Link

READER = 4  # raise it whenever the same bytes could give another count


class Check(Result):
    """The latest look at the bytes on disk."""

    at: datetime
    by: str  # the command that looked
    quick: bool = False
    problems: dict[str, int] = {}  # findings, counted by kind


class Made(Result):
    """What is known of a dataset that a run made."""

    run: str
    stock: list[str] = []  # files such as a tokenizer, which restrict no other copy
    superseded_by: str | None = None  # what overwrote it. Its hashes stay, since a copy may outlive it
    base_models: list[str] = []  # of the Hub, as OWNER/NAME@COMMIT
    tested: list[str] = []  # datasets whose test data is in its weights


class Piece(Result):
    """A table of an output, or a file that is none."""

    name: str
    bytes: str  # a SHA-256
    data: str  # one that stays the same, however the data is stored
    rows: int | None


class Provenance(Result):
    """What went into an output. It names the project's files, so it is no part of an audit."""

    folder: str  # where the run started
    used: Used
    digests: dict[str, str]  # of what it read of each input
    pieces: list[Piece]  # none for a large output that is not rebuildable
    key: str = ""  # seals the pieces of a rebuildable one. Kept, so that `load` need open no input


class Holding(Result):
    dataset: str  # NAME@VERSION
    recipe: Recipe  # as it was, signed addresses redacted: the holding outlives its recipe file
    recipe_sha256: str
    lineage: list[Link]  # the terms under which it was obtained
    source: str
    source_role: Role = "official"
    origin: Literal["fetched", "adopted", "local"] = "fetched"  # the last two: supplied by the user
    folder: str | None = None  # the user's own, where it is recorded in place
    revision: str | None = None
    declared_licence: str | None = None  # by the source, which binds nobody to our conclusion
    licence_conflict: bool = False
    include: list[str] | None = None  # the patterns of a part; None for the whole
    complete: bool = False
    extent: str | None = None  # how much there is, where it is not all: "2 of 3 files"
    files: int = 0
    bytes: int = 0
    rows: int | None = None  # in the tables that are not built
    repins: int = 0
    obtained_at: datetime
    checked: Check | None = None
    verified_at: datetime | None = None  # when `verify` last read every byte and found nothing
    made: Made | None = None

    @property
    def has_stated_tier(self) -> bool:
        """Whether it is a PhysioNet project whose page has said who may have it."""
        return bool(self.recipe.official.checksum_list and self.declared_licence)


class BuildRecord(Result):
    builder: str
    version: int
    settings: dict[str, Setting] = {}
    inputs: dict[str, str]  # the SHA-256 of each input's file
    layouts: dict[str, Layout] = {}  # how each was read: a file can hold many tables
    oddities: dict[str, list[int]] = {}  # row numbers, by kind


class Schema(Result):
    types: dict[str, str]  # by column
    omitted: int = 0  # columns whose names could be content, or that are too many
    first_rows: int | None = None  # how many the types come from, if not from all


def _shared(layout: Layout) -> Layout:
    return PLAIN_LAYOUT if layout is PLAIN_LAYOUT or layout == PLAIN_LAYOUT else layout


@dataclass(frozen=True, slots=True, config={"defer_build": True})
class TableRecord:
    """A dataclass takes a fifth of a model's memory, and every file of a known format has one."""

    name: str
    file: str  # a glob, if it spans files
    file_sha256: str  # of their listing, if it spans files
    layout: Annotated[Layout, AfterValidator(_shared)]
    rows: int | None  # None where it could not be read
    blank_rows: int = 0
    warnings: list[str] = Field(default_factory=list)
    build: BuildRecord | None = None
    spans: int = 0  # how many files its glob matched
    # doubt: it can be read in two ways. unmatched: its recipe names what is not there.
    # part: only some of its files are held. misread: it was built from rows that were misread.
    # empty: its file has neither rows nor a header.
    state: Literal["doubt", "unmatched", "part", "misread", "empty"] | None = None
    reader: int = 1  # the version of the readers that counted it, or read its inputs
    schema: Schema | None = None

    def paths_among(self, paths: Collection[str]) -> list[str]:
        """Those of `paths` that it is read from."""
        if self.spans:
            return globs.matches(self.file, paths)
        return [self.file] if self.file in paths else []

    def lies_within(self, paths: Collection[str]) -> bool:
        return len(self.paths_among(paths)) >= max(self.spans, 1)


class Repin(Result):
    """A hash that this user took in place of the expected one."""

    source: str
    path: str
    sha256: str | None  # None where a missing file or article was acknowledged
    bytes: int | None = None
    was: str | None
    reason: str
    at: datetime


class Document(Result):
    """A source's own licence or agreement, as received."""

    kind: Literal["licence", "agreement"]
    name: str
    url: str | None
    sha256: str
    text: str
    at: datetime
    acknowledged: bool = True  # False for a changed text, until the terms are accepted again


UpstreamStatus = Literal["current", "newer", "changed", "gone", "unknown"]


class Upstream(Result):
    """What `outdated` last heard from a dataset's source."""

    at: datetime
    status: UpstreamStatus
    latest: str | None = None
    of: str = ""  # `mark` of the copy that was compared: a later fetch outdates the answer

    @staticmethod
    def mark(holding: Holding | None) -> str:
        return f"{holding.source} {holding.revision} {holding.bytes} {holding.repins}" if holding else ""


class AccountStanding(Result):
    """What PhysioNet showed of the account that logged in. None or empty is what could not be read."""

    at: datetime
    credentialing: str | None = None  # credentialed, pending or not credentialed
    since: date | None = None
    training: dict[str, list[str]] = {}  # courses by state; it shows no end date
    agreed_on: date | None = None  # this project's agreement, for this version
    review: str | None = None  # of a request to its authors

    @property
    def sentence(self) -> str:
        since = f" since {self.since}" if self.since else ""
        facts = [
            self.credentialing and self.credentialing + since,
            *(f"training {state}: {', '.join(courses)}" for state, courses in self.training.items()),
            f"this agreement signed on {self.agreed_on}" if self.agreed_on else None,
            self.review and f"the request to its authors {self.review}",
        ]
        return f"On {self.at.date()} PhysioNet showed of the account: {'; '.join(filter(None, facts))}."


class Evidence(Result):
    """Terms that a source or a copy showed to apply. They can be known before anything is held."""

    link: Link
    address: str  # of the recipe's official source: a recipe that names another is another dataset


class Examined(Result):
    """Marks a copy whose files have been searched for licences."""


class Trace(Result):
    """A sign that other terms bind a copy: another dataset's rows in it, or a licence above its folder."""

    id: str  # a SHA-256, by which `false-alarm allow` sets it aside
    lineage: list[Link]
    small_finds: list[str] = []  # its files, if allowances can cover them all


class Compared(Result):
    """What a copy has been searched for. Each entry is a digest of another dataset's files and terms."""

    content: str = ""  # `Files.digest` of the copy at that time
    whole: list[str] = []
    sampled: list[str] = []


class Retired(Result):
    """The hashes of a removed dataset, since a copy may outlive it."""

    lineage: list[Link]
    hashes: list[str]


class FalseAlarm(Result):
    sha256: str
    use: Literal["redistribute", "train"]
    reason: str
    at: datetime


class KeptIndex(Result):
    """What a scan needs to use the index of a removed dataset."""

    file: str  # its name
    stamp: str
    content: str  # `Files.digest` of the dataset
    tables: list[TableRecord]  # in the index's order


class StoragePlace(Result):
    """A folder that `[storage] data` has named."""

    folder: str
    mount: str  # the mount point that it lay under


class SpoolPlace(Result):
    """A folder that DATAMGR_SPOOL has named where the home could be written."""

    folder: str


class Bystanders(Result):
    """Files that were in an adopted folder already, and are no part of the dataset."""

    digests: list[str]  # of their paths, which are none of our business
    everything: bool = False  # a single file was adopted, so nothing beside it counts


class Deletion(Result):
    """A dataset was removed. Deleting files does not wipe a disk or reach its backups."""

    dataset: str  # NAME@VERSION
    at: datetime
    by: str  # the account that ran the command
    reason: str | None = None
    terms: list[str]
    lineage: list[Link] = []  # the terms that bound it; empty if they are lost
    recipe: Recipe | None = None  # as recorded with the copy
    files: int  # of the dataset itself, and of tables built from it
    restricted: bool = True
    bytes: int
    listing_sha256: str | None  # of the data files that had been recorded
    built_elsewhere: list[str]  # tables of other datasets that were deleted with it
    remains_in: str | None  # a folder that was recorded in place, and so was not deleted
    files_left: int  # in datamgr's own folder: they were never recorded, so they were not deleted
    other_files: int = 0  # its index, caches, quarantine and the like
    linked_away: int = 0  # their bytes remain under another name
    missing: int = 0  # recorded, and not there to delete
    followed: bool = False  # whether what outlives it is a finding. Earlier releases did not look


def lacks_tables(extent: str | None) -> bool:
    """A holding's record says only in its extent, such as "3 of 26 tables", that its source lacked some."""
    return extent is not None and extent.endswith(" tables")
