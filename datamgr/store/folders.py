"""Looking through data folders, and setting bytes aside."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from datamgr.store.home import Home

# Made by file managers and git on their own, and never data.
_LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".git"})
_SYNCED = ("dropbox", "onedrive", "google drive", "googledrive", "my drive", "icloud drive", "nextcloud")
_SYNCED_EXACTLY = ("box", "box sync", "cloudstorage", "mobile documents", "owncloud")


def walk(folder: Path) -> Iterator[str]:
    """Every file's relative path, with forward slashes. Links are followed, but not round in a circle.

    A folder within that cannot be listed is given as if it were a file, so that it is never passed over.
    """
    pending = [("", str(folder), frozenset[str]())]
    while pending:
        prefix, directory, ancestors = pending.pop()
        real = os.path.realpath(directory)
        if real in ancestors:
            continue
        try:
            entries = os.scandir(directory)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            if not prefix:
                raise
            yield prefix[:-1]
            continue
        with entries:
            for entry in entries:
                if _is_litter_name(entry.name):
                    continue
                # `is_dir` raises on a link that leads to itself.
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    pending.append((f"{prefix}{entry.name}/", entry.path, ancestors | {real}))
                else:
                    yield prefix + entry.name


def is_litter(path: str) -> bool:
    """Whether `walk` passes over it."""
    return any(map(_is_litter_name, path.split("/")))


def _is_litter_name(name: str) -> bool:
    # Excel keeps ~$book.xlsx beside a workbook for as long as that is open.
    return name in _LITTER or (name.startswith("~$") and name.lower().endswith((".xlsx", ".xlsm")))


def quarantine(home: Home, dataset: str, file: Path, path: str, sha256: str) -> Path:
    """Keep bytes that failed a check: they may have taken hours to arrive."""
    target = home.make_folder("quarantine", dataset) / quarantine_name(path, sha256)
    shutil.move(file, target)
    if not target.is_symlink():
        target.chmod(0o700 if target.is_dir() else 0o600)
    return target


def quarantine_name(path: str, sha256: str) -> str:
    return f"{sha256[:16] or os.urandom(8).hex()}-{path.rpartition('/')[2][-60:]}"


def exposure(folder: Path) -> str | None:
    """How a folder's content could leave this machine by accident, if it could."""
    real = Path(os.path.realpath(folder))  # `resolve` raises on a link that leads to itself
    for ancestor in (real, *real.parents):
        name = ancestor.name.lower()
        if name.startswith(_SYNCED) or name in _SYNCED_EXACTLY:
            return f"a cloud-synced folder ({ancestor})"
        if os.path.exists(ancestor / ".git"):
            return f"a git work tree ({ancestor})"
    return None
