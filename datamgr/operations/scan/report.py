"""What a scan found. It says where and how much, and never what."""

from typing import Literal

from datamgr.catalog.base import Result

ScanUse = Literal["redistribute", "train"]


class Place(Result):
    path: str
    member: str | None = None  # the way through any archives
    commit: str | None = None  # the first that had this content


class TableShare(Result):
    name: str
    found: int
    records: int  # distinct ones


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
    sha256: str | None  # of the file, by which a false alarm is allowed

    @property
    def may_be_false_alarm(self) -> bool:
        """A whole file of a dataset never is."""
        return "file" not in self.levels


class Skipped(Place):
    reason: str


class Contamination(Result):
    """One evaluation-only dataset, over all the files together."""

    dataset: str
    version: str
    records: int
    tables: list[TableShare]


class ScanReport(Result):
    ok: bool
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

    @property
    def exit_status(self) -> int:
        return 0 if self.ok else 1
