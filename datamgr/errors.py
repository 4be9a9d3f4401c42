"""Every failure that a user should read, each with its exit status.

A message says what happened, what state things are in, and what to do. It never holds dataset content or a
secret, because it is also written to the log.
"""

import errno
from collections.abc import Sequence
from typing import NamedTuple, Self


class DatamgrError(Exception):
    exit_status = 5

    def amend(self, before: str = "", after: str = "") -> Self:
        """Add what only the caller knows, such as the dataset's name or the state that things are in."""
        self.args = (f"{before}{self}" + (f"\n{after}" if after else ""),)
        return self

    def describe(self) -> dict[str, object]:
        return {"message": str(self), "exit_status": self.exit_status}


class CheckFailedError(DatamgrError):
    """A check found something: a mismatch, an incomplete set, a difference or a leak."""

    exit_status = 1


class UsageError(DatamgrError):
    """A bad call, recipe or config."""

    exit_status = 2


class RefusedError(DatamgrError):
    """The terms do not permit this."""

    exit_status = 3


class NotAcceptedError(RefusedError):
    def __init__(self, message: str, datasets: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.datasets = list(datasets)


class Requirement(NamedTuple):
    """Something that a source asks of an account, and where the person can see to it."""

    code: str
    text: str
    url: str | None = None


class AccessDeniedError(DatamgrError):
    exit_status = 4

    def __init__(self, message: str, requirements: Sequence[Requirement] = ()) -> None:
        super().__init__(message)
        self.requirements = list(requirements)

    def describe(self) -> dict[str, object]:
        return super().describe() | {"requirements": [need._asdict() for need in self.requirements]}


class LoginNeededError(AccessDeniedError):
    """There is no credential for the service, or the one given is wrong."""

    def __init__(self, message: str, service: str = "", requirements: Sequence[Requirement] = ()) -> None:
        super().__init__(message, requirements)
        self.service = service


class TransferError(DatamgrError):
    """The network, the source or the disk failed."""

    exit_status = 5


class GoneError(TransferError):
    """The source says that it has no such dataset, version or file."""


class StoreError(DatamgrError):
    """The manifest DB is locked or damaged."""

    exit_status = 6


class StoreLockedError(StoreError):
    """No key at hand opens the manifest DB."""

    def __init__(self, message: str, *, takes_passphrase: bool = False) -> None:
        super().__init__(message)
        self.takes_passphrase = takes_passphrase


class CancelledError(DatamgrError):
    """The user stopped the work. What had arrived is kept."""

    exit_status = 130

    def __init__(self, message: str = "Stopped. What had arrived is kept.") -> None:
        super().__init__(message)


def not_text() -> UsageError:
    """It does not quote the text, which may be a secret."""
    return UsageError(
        "A path or an argument is not valid text in this locale. The record is as it was. "
        "Set PYTHONUTF8=1 or, if the name is not UTF-8, rename it."
    )


def require_text(text: str) -> None:
    """The record is UTF-8, and cannot hold the stray bytes that Python keeps as surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise not_text() from None


def output_failure(error: OSError) -> TransferError:
    return TransferError(
        f"The output could not be written: {error.strerror or error}. Whatever the command did is done."
    )


def disk_failure(error: OSError) -> TransferError:
    where = f"{error.filename}: " if error.filename else ""
    cure = (
        "Run it where that can be written"
        if error.errno == errno.EROFS
        else "Mend that and run this command again"
    )
    return TransferError(f"{where}{error.strerror or error}. The record is as it was. {cure}.")
