"""Fetch, prove, rebuild and audit medical AI datasets within their terms.

Every function works in the home that DATAMGR_HOME names, never prompts, and raises a `DatamgrError`.
"""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datamgr.errors import (
    AccessDeniedError,
    CheckFailedError,
    DatamgrError,
    NotAcceptedError,
    RefusedError,
    StoreError,
    TransferError,
    UsageError,
)
from datamgr.version import VERSION

# Operations are imported when called, so that `datamgr --help` loads none of them.
if TYPE_CHECKING:
    from datamgr.operations.outcome import FetchReport
    from datamgr.operations.verify import VerifyReport
    from datamgr.operations.workspace import Workspace

__version__ = VERSION
__all__ = [
    "AccessDeniedError",
    "CheckFailedError",
    "DatamgrError",
    "NotAcceptedError",
    "RefusedError",
    "StoreError",
    "TransferError",
    "UsageError",
    "fetch",
    "load",
    "path",
    "verify",
]


def fetch(
    *names: str,
    source: str | None = None,
    include: str | Sequence[str] = (),
    connections: int | None = None,
    repin: str | None = None,
) -> "FetchReport":
    """As `datamgr fetch`. Raises unless every dataset ends up held."""
    from datamgr.operations.fetch import fetch
    from datamgr.operations.options import FetchOptions

    patterns = [include] if isinstance(include, str) else include
    options = FetchOptions(source=source, include=patterns, connections=connections, repin=repin)
    with _workspace() as workspace:
        report = fetch(workspace, names, options)
    report.raise_if_failed()
    _warn(f"{dataset.name}: {text}" for dataset in report.datasets for text in dataset.warnings)
    return report


def path(name: str, table: str | None = None, *, use: str | None = None) -> Path:
    """The folder, or one table's file. With `use`, raises `RefusedError` unless the terms permit it."""
    from datamgr.operations import reading

    with _workspace() as workspace:
        place = reading.path(workspace, name, table, use)
    _warn(place.warnings)
    return Path(place.path)


def load(name: str, table: str | None = None, *, use: str | None = None) -> Iterator[dict[str, Any]]:
    """A table's rows, streamed, once its file has been checked against its hash."""
    from datamgr.operations import reading

    with _workspace() as workspace:
        rows, cautions = reading.load(workspace, name, table, use)
    _warn(cautions)
    return rows


def verify(*names: str, quick: bool = False, jobs: int | None = None) -> "VerifyReport":
    """As `datamgr verify`. Look at `.ok` and `.findings`."""
    from datamgr.operations.verify import verify

    with _workspace() as workspace:
        return verify(workspace, names, quick=quick, jobs=jobs)


def _workspace() -> "Workspace":
    from datamgr.operations.workspace import Workspace

    return Workspace(notify=lambda text: print(text, file=sys.stderr))


def _warn(texts: Iterable[str]) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=3)
