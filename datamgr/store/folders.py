"""Looking through data folders, and setting bytes aside."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from datamgr.store.home import Home

# Made by file managers and git on their own, and never data.
_LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".git"})
_SYNCED = ("dropbox", "onedrive", "google drive", "googledrive", "my drive", "icloud", "nextcloud")
_SYNCED_EXACTLY = ("box", "box sync", "cloudstorage", "mobile documents", "owncloud")
_MOUNTS = Path("/proc/self/mounts")
_THROWAWAY = ("overlay", "fuse.fuse-overlayfs", "aufs", "tmpfs", "ramfs")


def entries(
    folder: Path | str,
    *,
    follow_links: bool = False,
    skip: Callable[[str], bool] | None = None,
    on_error: Callable[[str, OSError], None] | None = None,
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything under a folder, shallowest first, each with its relative path in forward slashes.

    A name that `skip` accepts is neither given nor entered. A link back to a folder above it is not entered.
    A folder that cannot be listed raises, unless there is an `on_error` to take its path and the error.
    """
    pending = deque([("", os.fspath(folder), frozenset[str]())])
    while pending:
        prefix, directory, ancestors = pending.popleft()
        if follow_links:
            real = os.path.realpath(directory)
            if real in ancestors:
                continue
            ancestors |= {real}
        try:
            with os.scandir(directory) as listing:
                for entry in listing:
                    if skip and skip(entry.name):
                        continue
                    yield prefix + entry.name, entry
                    if _leads_to_folder(entry) if follow_links else entry.is_dir(follow_symlinks=False):
                        pending.append((f"{prefix}{entry.name}/", entry.path, ancestors))
        except OSError as error:
            if on_error is None:
                raise
            on_error(prefix[:-1], error)


def ignore_error(path: str, error: OSError) -> None:
    """An `on_error` for `entries`."""


def walk(folder: Path) -> Iterator[str]:
    """The relative path of every file of a dataset. Links are followed, and litter is left out.

    A folder within that cannot be listed is given as if it were a file, so that it is never passed over.
    """
    unreadable: list[str] = []

    def on_error(path: str, error: OSError) -> None:
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            return
        if not path:
            raise error
        unreadable.append(path)

    for path, entry in entries(folder, follow_links=True, skip=_is_litter_name, on_error=on_error):
        if not _leads_to_folder(entry):
            yield path
    yield from unreadable


def _leads_to_folder(entry: os.DirEntry[str]) -> bool:
    # `is_dir` raises on a link that leads to itself.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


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


def synced_folder(folder: Path) -> Path | None:
    """The folder around it that a cloud service copies, by its name."""
    real = Path(os.path.realpath(folder))  # `resolve` raises on a link that leads to itself
    for ancestor in (real, *real.parents):
        name = ancestor.name.lower()
        if name.startswith(_SYNCED) or name in _SYNCED_EXACTLY:
            return ancestor
    return None


def exposure(folder: Path) -> str | None:
    """How a folder's content could leave this machine by accident, if it could."""
    if synced := synced_folder(folder):
        return f"a cloud-synced folder ({synced})"
    real = Path(os.path.realpath(folder))
    tree = next((up for up in (real, *real.parents) if os.path.exists(up / ".git")), None)
    return f"a git work tree ({tree})" if tree else None


def is_throwaway(place: Path, home: Path) -> bool:
    """Whether it lies in memory or on a container's own disk, while the home lies on one that lasts."""
    return mount_of(place)[0] in _THROWAWAY and mount_of(home)[0] not in _THROWAWAY


def mount_of(path: Path) -> tuple[str, list[str]]:
    """The type and the options of its file system."""
    try:
        lines = [line.split() for line in os.fsdecode(_MOUNTS.read_bytes()).splitlines()]
    except OSError:  # only Linux has that list
        lines = []
    mounts = {fields[1].replace("\\040", " "): (fields[2], fields[3].split(",")) for fields in lines}
    real = Path(os.path.realpath(path))
    return next((mounts[up] for up in map(str, (real, *real.parents)) if up in mounts), ("", []))
