"""What to download, and how it turned out."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from datamgr.errors import DatamgrError
from datamgr.transfer.auth import Access


@dataclass(frozen=True, slots=True)
class Download:
    key: str  # the file's path in the dataset, and its progress label
    url: str = field(repr=False)  # before any rewrite; it may be signed
    # Hints for planning and resuming. Comparing them with what arrives is the caller's job.
    bytes: int | None = None
    sha256: str | None = None
    access: Access | None = None


@dataclass(frozen=True, slots=True)
class Arrival:
    download: Download
    file: Path  # in the partial folder, for the caller to move away
    sha256: str
    bytes: int
    requested_url: str  # after any rewrite and before any redirect, redacted
    accessed_at: datetime
    resumed_from: int  # bytes that an earlier run had fetched


@dataclass(frozen=True, slots=True)
class Failure:
    download: Download
    error: DatamgrError
