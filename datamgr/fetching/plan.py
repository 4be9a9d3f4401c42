"""The values that pass from one step of a fetch to the next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.fetching.expectations import Expectations
from datamgr.fetching.options import FetchOptions, Selection
from datamgr.progress import Progress
from datamgr.sources.interface import RemoteFile
from datamgr.store.files import FileRecord, HashEvidence
from datamgr.store.holdings import Holding, Repin, TableRecord
from datamgr.tables.compare.result import TableDiff
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding


class Request:
    """One dataset to obtain, and how. `dataset` is as it stood at the start. Nothing here changes."""

    def __init__(
        self,
        workspace: Workspace,
        dataset: Dataset,
        options: FetchOptions,
        progress: Progress,
        action: str = "fetch",  # or "adopt"
    ) -> None:
        self.workspace, self.dataset, self.options, self.progress = workspace, dataset, options, progress
        self.source, self.selection = dataset.source(options.source), Selection(options.include)
        self.action = action

    def finding(self, kind: str, message: str, path: str | None = None) -> Finding:
        return Finding.about(self.dataset, kind, message, path)


class HeldCopy(NamedTuple):
    """A read-only view of the copy that is being recorded."""

    dataset: Dataset
    holding: Holding
    records: Mapping[str, FileRecord]
    damaged: Mapping[str, Finding]  # files that are not as recorded
    expectations: Expectations
    replacing: bool  # it takes the place of a copy from another source or folder
    was_complete: bool


class Plan(NamedTuple):
    offered: Sequence[RemoteFile]  # what the dataset consists of
    chosen: Sequence[RemoteFile]  # the part that was asked for
    needed: Sequence[RemoteFile] = ()  # of that, what must be downloaded
    refresh: bool = False  # the source is asked again for files that are held and intact
    other_edition: bool = False  # the user's folder is not what the source has

    @property
    def data_paths(self) -> list[str]:
        return [file.path for file in self.offered if file.role == "data"]


class Candidate(NamedTuple):
    """A file that is hashed, and not yet recorded: downloaded, found in the user's folder, or made here."""

    listed: RemoteFile
    file: Path
    sha256: str
    bytes: int
    mtime_ns: int | None = None  # of a file that stays where it lies
    location: str | None = None  # its place in the user's folder
    via: str | None = None  # the address that a download asked, after any rewrite
    at: datetime | None = None

    @property
    def stays(self) -> bool:
        return self.mtime_ns is not None


class Verified(NamedTuple):
    """A candidate that may be recorded, with the tables that were counted in it."""

    candidate: Candidate
    evidence: HashEvidence
    tables: Sequence[TableRecord]
    repin: Repin | None = None


class NotArrived(NamedTuple):
    path: str
    error: DatamgrError


# What a step has to say: text is a warning, and a dict gives fields of the log's event. A slow step yields
# its notes as it goes, so that they are reported even if it then fails.
Note = Finding | str | TableDiff | NotArrived | dict[str, Any]


@dataclass
class Notes:
    """The notes of one fetch, sorted by kind."""

    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    changes: list[TableDiff] = field(default_factory=list)
    not_arrived: list[NotArrived] = field(default_factory=list)
    logged: dict[str, Any] = field(default_factory=dict)

    def extend(self, notes: Iterable[Note]) -> None:
        for note in notes:
            self.add(note)

    def add(self, note: Note) -> None:
        match note:
            case Finding():
                self.findings.append(note)
            case str():
                self.warnings.append(note)
            case TableDiff():
                self.changes.append(note)
            case NotArrived():
                self.not_arrived.append(note)
            case dict():
                self.logged |= note
