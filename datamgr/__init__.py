"""Fetch, prove, rebuild and audit medical AI datasets within their terms.

Every function works in the home that DATAMGR_HOME names, never prompts, and raises a `DatamgrError`.
"""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
    disk_failure,
    not_text,
)
from datamgr.version import VERSION

# Operations are imported when called, so that `datamgr --help` loads none of them.
if TYPE_CHECKING:
    from datamgr.fetching.result import FetchReport
    from datamgr.operations.verify import VerifyReport
    from datamgr.tables.arrow.table import Table
    from datamgr.workspace import Workspace

# Python started in a checkout finds this folder before the installed package. The catalog and the terminal UI
# then lie beside it, and not inside.
if __name__ == "datamgr" and not os.path.isdir(os.path.join(__path__[0], "recipes")):
    __path__.append(os.path.dirname(__path__[0]))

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
    "guard",
    "load",
    "path",
    "table",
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
    from datamgr.fetching.options import FetchOptions
    from datamgr.operations.fetch import fetch

    if not names:
        raise UsageError("Name a dataset to fetch.")
    _require_positive("connections", connections)
    options = FetchOptions(source=source, include=_listed(include), connections=connections, repin=repin)
    with _workspace() as workspace:
        report = fetch(workspace, names, options)
    report.raise_if_failed()
    _warn(f"{dataset.name}: {text}" for dataset in report.datasets for text in dataset.warnings)
    return report


def path(
    name: str, table: str | None = None, *, use: str | Sequence[str] | None = None, guard: bool = True
) -> Path:
    """The folder, or one table's file. With `use`, raises `RefusedError` unless the terms permit it."""
    from datamgr.operations import reading

    with _workspace() as workspace:
        place = reading.path(workspace, name, table, use, guard)
    _warn(place.warnings)
    return Path(place.path)


def load(
    name: str, table: str | None = None, *, use: str | Sequence[str] | None = None, guard: bool = True
) -> Iterator[dict[str, Any]]:
    """A table's rows, streamed, once its file has been checked against its hash.

    Data that needs an agreement, or may not go online, starts `guard()` for the rest of the process, here and
    in `path` and `table`. `guard=False` leaves the process unguarded.
    """
    from datamgr.operations import reading

    with _workspace() as workspace:
        rows, cautions = reading.load(workspace, name, table, use, guard)
    _warn(cautions)
    return rows


def table(
    name: str,
    table: str | None = None,
    *,
    use: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    guard: bool = True,
) -> "Table":
    """As `load`, but typed, sized, indexable and picklable, with `to_pandas`, `to_arrow` and `to_hf`."""
    from datamgr.operations import reading

    wanted = None if columns is None else _listed(columns)
    with _workspace() as workspace:
        opened, cautions = reading.table(workspace, name, table, use, wanted, guard)
    _warn(cautions)
    return opened


def verify(*names: str, quick: bool = False, jobs: int | None = None) -> "VerifyReport":
    """As `datamgr verify`. Look at `.ok` and `.findings`."""
    from datamgr.operations.verify import verify

    _require_positive("jobs", jobs)
    with _workspace() as workspace:
        return verify(workspace, names, quick=quick, jobs=jobs)


@contextmanager
def guard(
    *,
    use: str | None = None,
    reads: str | Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    name: str | None = None,
    strict: bool = False,
    metrics: str | Sequence[str] = (),
    internal: str | Sequence[str] = (),
) -> Iterator[None]:
    """As `datamgr run`, for this process and those that it starts."""
    from datamgr.guarding.in_process import guard_this_process
    from datamgr.guarding.session import RunOptions
    from datamgr.workspace import Workspace

    folder = None if output is None else Path(output)
    options = RunOptions(use, _listed(reads), folder, name, strict, _listed(metrics), _listed(internal))
    with ExitStack() as stack:
        # Only the setting up: an OSError of the block's own must reach the caller as it is.
        with _explained():
            workspace = stack.enter_context(Workspace(notify=_tell))
            stack.enter_context(guard_this_process(workspace, options, _tell))
        yield


def _listed(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _require_positive(argument: str, count: int | None) -> None:
    if count is not None and count < 1:
        raise UsageError(f"`{argument}` must be 1 or more.")


@contextmanager
def _workspace() -> Iterator["Workspace"]:
    from datamgr.workspace import Workspace

    with _explained(), Workspace(notify=_tell) as workspace:
        yield workspace


def _tell(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise disk_failure(error) from None
    except UnicodeEncodeError:
        raise not_text() from None


def _warn(texts: Iterable[str]) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=3)
