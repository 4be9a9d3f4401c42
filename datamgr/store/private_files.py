"""Owner-only files and folders, written so that a kill leaves the old state or the new."""

import glob
import os
import tempfile
from pathlib import Path


def make_private_folder(folder: Path) -> None:
    """`mkdir(parents=True)` would give the parents the default mode."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_private(file: Path, data: bytes) -> None:
    make_private_folder(file.parent)
    descriptor, temporary = tempfile.mkstemp(dir=file.parent, prefix=_temporary_prefix(file))
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(descriptor)
        os.replace(temporary, file)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise
    sync_folder(file.parent)


def delete_unfinished_copies(file: Path) -> None:
    """Those that a kill left. Only for a caller whose lock keeps every other writer of `file` out."""
    for copy in file.parent.glob(f"{glob.escape(_temporary_prefix(file))}*"):
        copy.unlink(missing_ok=True)


def _temporary_prefix(file: Path) -> str:
    return f".tmp-{file.name[:40]}-"


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_open_to_others(path: Path) -> bool:
    """Windows keeps access in lists that the mode does not show, so nothing is claimed there."""
    return os.name == "posix" and bool(path.stat().st_mode & 0o077)
