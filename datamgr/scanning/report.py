"""What a scan found. It says where and how much, and never what."""

from typing import Literal

from pydantic import Field

from datamgr.catalog.base import PassOrFail, Result

ScanUse = Literal["redistribute", "train"]
MOST_ALLOWED = 3  # records in one file; more are a copy, whoever says otherwise


class Place(Result):
    path: str
    member: str | None = None  # the way through any archives
    commit: str | None = None  # the first that had this content


class TableShare(Result):
    name: str
    found: int
    records: int  # distinct ones


class TableRows(Result):
    table: str
    rows: list[int]  # from 1, below the header. None are known of a table that is too long to index


class Leak(Place):
    dataset: str
    version: str
    levels: list[str]  # file, passage, rows, short-records
    location: str  # the first, in words
    locations: list[str]  # the first few
    amount: str  # in words
    records: int
    characters: int  # letters and digits
    tables: list[TableShare]  # for `train`
    rows: list[TableRows] = Field(default_factory=list)
    sha256: str | None  # of the file, by which a false alarm is allowed
    may_be_false_alarm: bool = False  # whether an allowance can cover its file
    allowance: str | None = None  # the reason of the file's allowance, even one that does not cover it


class Skipped(Place):
    reason: str


class Contamination(Result):
    """One evaluation-only dataset, over all the files together."""

    dataset: str
    version: str
    records: int
    tables: list[TableShare]


class ScanReport(PassOrFail):
    summary: str
    use: ScanUse
    strict: bool
    datasets: list[str]  # NAME@VERSION of each that was looked for
    files: int
    bytes: int
    findings: list[Leak]
    allowed: list[Leak]  # reviewed false alarms
    skipped: list[Skipped]
    contamination: list[Contamination]
    notes: list[str]
    not_indexed: list[str] = Field(default_factory=list)  # those of `datasets` with text that was not read
    unacknowledged: list[str] = Field(default_factory=list)  # those of them that fail the scan
    whole_only: list[str] = Field(default_factory=list)  # those with tables too long or too plain to index
    repinned: list[str] = Field(default_factory=list)  # their earlier text was not looked for
    by_hash: list[str] = Field(default_factory=list)  # others, of which only known files were looked for
