"""Which version a bare name means to a program that reads or cites data: the one in its lock file."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from datamgr.catalog.catalog import matching, unordered
from datamgr.catalog.lockfile import DEFAULT_NAME, Lock, LockedDataset, read_lock
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, UsageError
from datamgr.paths import expanded
from datamgr.workspace import Workspace

VARIABLE = "DATAMGR_LOCK"


class Choice(NamedTuple):
    name: str  # for `Workspace.dataset`
    warnings: list[str]
    file: Path | None = None  # these three where a lock decided
    lock: Lock | None = None
    entry: LockedDataset | None = None


def chosen(workspace: Workspace, name: str) -> tuple[Dataset, Choice]:
    """The dataset to read, and how it was chosen."""
    choice = choose(workspace, name)
    if choice.entry is None:
        return workspace.dataset(choice.name), choice
    held = workspace.store.holdings.datasets()
    if not matching(choice.name, held):
        message = f"{choice.file} names {choice.name}, which is not held. Run `datamgr rebuild` to get it"
        if others := matching(name, held):
            raise CheckFailedError(f"{message}, or ask for {others[-1]} by that name.")
        if not matching(choice.name, workspace.catalog.recipes):
            raise UsageError(f"{message}.")
    return workspace.dataset(choice.name), choice


def choose(workspace: Workspace, name: str, file: Path | None = None) -> Choice:
    """`file` is a lock to go by, in place of the one in force."""
    if "@" in name and file is None:
        return Choice(name, [])
    held, known = workspace.versions(name, workspace.store.holdings.datasets())
    usual = held or known
    file, lock, warnings = (file, lock_at(file), []) if file else _current_lock(len(usual) > 1)
    entries = {entry.ref: entry for entry in lock.datasets} if lock else {}
    if not (locked := matching(name, entries)):
        doubt = unordered(usual)
        return Choice(usual[-1], [*warnings, doubt]) if doubt else Choice(name, warnings)
    ref = locked[-1]
    if len(locked) > 1:
        warnings.append(f"{file} names {', '.join(locked)}. {ref} is taken; name the one that you mean.")
    elif usual and usual[-1].lower() != ref.lower():
        warnings.append(f"{name} means {ref} here, as {file} says, and not {usual[-1]}.")
    return Choice(ref, warnings, file, lock, entries[ref])


def lock_at(file: Path) -> Lock:
    try:
        status = file.stat()
    except OSError:
        return read_lock(file)  # which says why not
    return _parsed(file.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)
def _parsed(file: Path, stamp: object) -> Lock:
    return read_lock(file)


def _current_lock(several: bool) -> tuple[Path | None, Lock | None, list[str]]:
    """A lock that was asked for must be readable. One that was only found must not stop the program."""
    if (setting := os.environ.get(VARIABLE)) is not None:
        if not setting:
            return None, None, []
        named = expanded(setting)
        named = named / DEFAULT_NAME if os.path.isdir(named) else named
        try:
            return named, lock_at(named), []
        except UsageError as error:
            raise error.amend(f"{VARIABLE}: ") from None
    if (file := _nearest()) is None:
        return None, None, []
    if os.name == "posix" and {file.lstat().st_uid, file.stat().st_uid} != {os.geteuid()}:
        warning = f"{file} belongs to another account, so it is not obeyed. To obey it, set {VARIABLE} to it."
        return None, None, [warning] if several else []
    try:
        return file, lock_at(file), []
    except UsageError as error:
        return None, None, [f"The lock file is not obeyed. {error}"]


def _nearest() -> Path | None:
    try:
        here = Path.cwd()
    except OSError:  # it has been deleted
        return None
    return next(filter(os.path.isfile, (folder / DEFAULT_NAME for folder in (here, *here.parents))), None)
