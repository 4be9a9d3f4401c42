"""The values that pass from one step of a fetch to the next, and which hash a file must have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from datamgr.catalog.pins import FilePin
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.fetching.options import FetchOptions, Locked, Selection
from datamgr.progress import Progress
from datamgr.sources.interface import RemoteFile
from datamgr.store.files import FileRecord, HashEvidence
from datamgr.store.hashing import Content
from datamgr.store.holdings import Holding, Repin, TableRecord
from datamgr.tables.compare.result import TableDiff
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding

WHOSE: dict[HashEvidence, str] = {
    "measured": "the catalog's pin",
    "reported": "the catalog's pin, which others reported",
    "stated": "the recipe's pin",
    "locked": "the lock file",
    "published": "the source's published hash",
    "repinned": "your own pin",
    "first-seen": "as first recorded",
    "built": "as built",
}


class Expected(NamedTuple):
    sha256: str
    bytes: int | None
    evidence: HashEvidence

    @property
    def overrides_source(self) -> bool:
        """Someone has looked and taken these bytes, so a published hash that differs is old news."""
        return self.evidence == "repinned"


@dataclass
class Expectations:
    pins: dict[str, FilePin]
    repins: Mapping[str, Repin]
    records: dict[str, FileRecord] = field(default_factory=dict)
    locked: Locked = field(default_factory=Locked)

    @property
    def gone(self) -> set[str]:
        """The paths that someone has acknowledged to be no longer there."""
        return set(filter(self.is_gone, self.repins))

    def is_gone(self, path: str) -> bool:
        return path in self.repins and self.repins[path].sha256 is None

    def of(self, path: str, published: str | None = None) -> Expected | None:
        """The first of: a lock file's hash, a repin, the catalog's pin, the held file's, the source's."""
        own = self._without_lock(path, published)
        locked = self.locked.files.get(path)
        if locked is None or (own and own.sha256 == locked and own.evidence != "first-seen"):
            return own
        return Expected(locked, None, "repinned" if path in self.locked.repins else "locked")

    def pinned(self, path: str, sha256: str) -> HashEvidence | None:
        """The catalog's evidence for these bytes, which is as good after a repin as before."""
        pin = self.pins.get(path)
        return pin.evidence if pin and pin.sha256 == sha256 and path not in self.locked.files else None

    def _without_lock(self, path: str, published: str | None) -> Expected | None:
        if (repin := self.repins.get(path)) and repin.sha256:
            return Expected(repin.sha256, repin.bytes, "repinned")
        if pin := self.pins.get(path):
            return Expected(pin.sha256, pin.bytes, pin.evidence)
        record = self.records.get(path)
        if published and not (record and record.sha256 != published):
            return Expected(published, None, "published")
        if record:
            return Expected(record.sha256, record.bytes, record.evidence if not published else "first-seen")
        return None


@dataclass
class Request:
    """One dataset to obtain, and how. `dataset` is as it stood at the start. Nothing here changes."""

    workspace: Workspace
    dataset: Dataset
    options: FetchOptions
    progress: Progress
    action: str = "fetch"  # or "adopt"

    def __post_init__(self) -> None:
        self.source = self.dataset.source(self.options.source)
        self.selection = Selection(self.options.include)

    def has_edited_source(self, holding: Holding) -> bool:
        return self.source.without_secrets() not in holding.recipe.sources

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
    place: Path | str  # text costs less to make, where there are many
    sha256: str
    bytes: int
    mtime_ns: int | None = None  # of a file that stays where it lies
    location: str | None = None  # its place in the user's folder
    via: str | None = None  # the address that a download asked, after any rewrite
    at: datetime | None = None
    content: Content = None  # until it is verified

    @property
    def file(self) -> Path:
        return Path(self.place)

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
