"""Why a file cannot be read as rows.

A library's own message may quote the content, so none is passed on, even as a cause.
"""

from datamgr.errors import CheckFailedError
from datamgr.formats import limits


class FormatError(CheckFailedError):
    """The bytes are not what the file's name or layout says."""


class TruncatedError(FormatError):
    """The file ends before its format says that it should."""


class UnsafeError(FormatError):
    """A decompression bomb, an XML entity, or input past a stated limit."""


class NotFoundError(FormatError):
    """There is no such sheet, member, element or column."""


class AbsentError(NotFoundError):
    """One file lacks what holds the rows, which others of its table may have."""


class NotReadError(FormatError):
    """The file may be sound, but it needs a library that is missing, or a step by the user."""


class SplitError(NotReadError):
    """One part of an archive that was split into several files."""


class PointerError(FormatError):
    """A pointer of Git LFS or git-annex stands where the data should be."""


def cut_short(name: str, sign: str) -> TruncatedError:
    return TruncatedError(f"{name} is cut short: {sign}. Get a complete copy.")


def damaged(name: str, kind: str) -> FormatError:
    return FormatError(f"{name} is damaged: it cannot be read as {kind}. Get a fresh copy.")


def past_limit(name: str, excess: str) -> UnsafeError:
    return UnsafeError(
        f"{name} was refused: {excess}, which is past the limit. Check that it is the file you expect."
    )


def bomb(name: str) -> UnsafeError:
    return past_limit(
        name, f"like a decompression bomb, it unpacks to over {limits.MOST_GROWTH} times its size"
    )
