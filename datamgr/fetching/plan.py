"""The values that pass from one step of a fetch to the next."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.fetching.options import FetchOptions
from datamgr.fetching.selection import Selection
from datamgr.progress import Progress
from datamgr.sources.interface import RemoteFile
from datamgr.store import events
from datamgr.store.files import HashEvidence
from datamgr.store.holdings import Repin, TableRecord
from datamgr.tables.compare.result import TableDiff
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding


class Notes:
    """What the steps have to tell. They only ever add to it."""

    def __init__(self, dataset: Dataset, event: events.Fetched) -> None:
        self._dataset, self.event = dataset, event
        self.findings: list[Finding] = []
        self.warnings: list[str] = []
        self.changes: list[TableDiff] = []
        self.warn = self.warnings.append
        self.failures: list[tuple[str, DatamgrError]] = []  # files that did not arrive

    def find(self, kind: str, message: str, path: str | None = None) -> None:
        self.findings.append(Finding.about(self._dataset, kind, message, path))


class Request:
    """One dataset to obtain, and how."""

    def __init__(
        self, workspace: Workspace, dataset: Dataset, options: FetchOptions, progress: Progress, adopts: bool
    ) -> None:
        self.workspace, self.dataset, self.options, self.progress = workspace, dataset, options, progress
        self.source, self.selection = dataset.source(options.source), Selection(options.include)
        self.notes = Notes(dataset, events.Adopted() if adopts else events.Fetched())
        self.action = self.notes.event.action


class Plan(NamedTuple):
    offered: Sequence[RemoteFile]  # what the dataset consists of
    chosen: Sequence[RemoteFile]  # the part that was asked for
    needed: Sequence[RemoteFile] = ()  # of that, what must be downloaded
    other_edition: bool = False  # the user's folder is not what the source has

    @property
    def data_paths(self) -> list[str]:
        return [file.path for file in self.offered if file.role == "data"]


class Candidate(NamedTuple):
    """Bytes that ask to be recorded: downloaded, found in the user's folder, or made here."""

    listed: RemoteFile
    file: Path
    sha256: str
    bytes: int
    mtime_ns: int | None = None  # of a file that stays where it lies
    location: str | None = None  # its place in the user's folder
    via: str | None = None  # the address that a download asked, after any rewrite
    at: datetime | None = None
    tables: Sequence[TableRecord] = ()  # of a file that was made here

    @property
    def stays(self) -> bool:
        return self.mtime_ns is not None


class Admitted(NamedTuple):
    evidence: HashEvidence
    tables: Sequence[TableRecord]
    repin: Repin | None = None
