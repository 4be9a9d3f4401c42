"""Room on the disk."""

import contextlib
import errno
import shutil
from pathlib import Path

from datamgr.errors import TransferError
from datamgr.transfer.leftovers import may_be_in_use

_FULL = {errno.ENOSPC, errno.EDQUOT}


class DiskError(TransferError):
    """No other file would fare better."""


def require_space(folder: Path, bytes_needed: int) -> None:
    """Refuse a download that cannot fit. What `folder` holds of it already needs no more room."""
    held = 0
    for file in folder.iterdir() if folder.is_dir() else ():
        with contextlib.suppress(OSError):
            if not may_be_in_use(file):  # one that may be is copied, not continued
                status = file.stat()
                # Ranges leave holes, which take no room yet.
                held += min(status.st_size, getattr(status, "st_blocks", status.st_size) * 512)
    require_free(folder, bytes_needed - held)


def require_free(folder: Path, needed: int) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    usage = shutil.disk_usage(existing)
    # Some network and FUSE mounts report no size at all.
    if usage.total and needed > usage.free:
        from rich.filesize import decimal

        raise DiskError(
            f"There is not enough space in {existing}: the download needs {decimal(needed)} more, and "
            f"{decimal(usage.free)} is free. Free some space, or set DATAMGR_HOME to a larger disk, "
            "and run this command again."
        )


def disk_error(error: OSError, folder: Path) -> DiskError:
    reason = error.strerror or str(error)
    if error.errno in _FULL:
        return DiskError(
            f"The disk that holds {folder} is full ({reason}). What can be resumed is kept. "
            "Free some space and run this command again."
        )
    return DiskError(
        f"Could not write to {folder}: {reason}. What can be resumed is kept. "
        "Check the folder and its disk, and run this command again."
    )
