"""The place of a run's output: checked before the run, and made private after it."""

import os
import re
import shlex
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self, get_args

from datamgr.catalog.base import check_name
from datamgr.catalog.catalog import matching
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError, UsageError, require_text
from datamgr.leaks.git import run_git
from datamgr.store import events, folders
from datamgr.store.home import Area
from datamgr.store.private_files import write_private
from datamgr.workspace import Workspace

_RESERVED = 8 << 20  # bytes
_IGNORE_ALL = b"# Restricted, as datamgr has recorded.\n*\n"


@dataclass(frozen=True)
class Output:
    path: Path
    name: str
    before: dict[str, tuple[int, int]]  # the size and time of each file that was there
    reserve: IO[bytes]  # holds room for the record, since checkpoints can fill a disk

    @classmethod
    def checked(cls, workspace: Workspace, path: Path | None, name: str | None) -> Self | None:
        """Before the run, so that a mistake does not come to light after days of training."""
        if path is None and name is None:
            return None
        if path is None or name is None:
            raise UsageError("Give --output PATH and --as NAME together. Nothing was run.")
        workspace.home.require_writable("`run --output`")
        try:
            check_name(name)
        except ValueError as error:
            raise UsageError(f"--as takes a name with no version: {error}. Nothing was run.") from None
        made = {entry.dataset for entry in workspace.store.log.events(action=events.RunMade.action)}
        same = versions_of(workspace, name)
        recipes = (workspace.catalog.recipes.get(ref) for ref in same)
        if made.isdisjoint(same) and not all(recipe and recipe.may_be_made for recipe in recipes):
            raise UsageError(f"{name} is a dataset that no run made. Choose another name. Nothing was run.")
        path = Path(os.path.abspath(os.path.expanduser(path)))
        require_text(str(path))
        real = Path(os.path.realpath(path))
        if Path.cwd().is_relative_to(real):
            raise UsageError(f"--output {path} would take in the folder that you work in. Nothing was run.")
        home = workspace.home
        taken = {"datamgr's home": home.root}
        taken |= {f"datamgr's {area} folder": home.folder(area, "") for area in get_args(Area)}
        for dataset in workspace.held():
            if dataset.made:
                continue
            place, others = dataset.folder, workspace.store.bystanders.get(dataset.ref)
            if others and others.everything and (only := workspace.store.files.page(dataset.ref, limit=1)):
                place = Path(dataset.locate(only[0]))  # a single file was recorded
            taken[f"the files of {dataset.name}"] = place
        for what, place in taken.items():
            if real.is_relative_to(place.resolve()) or place.resolve().is_relative_to(real):
                raise UsageError(
                    f"--output {path} overlaps {what}. Choose a place of its own. Nothing was run."
                )
        name, before = same[-1].partition("@")[0] if same else name, sizes_and_times(path)
        reserve = tempfile.TemporaryFile(dir=home.root)  # noqa: SIM115
        with suppress(OSError, AttributeError):
            os.posix_fallocate(reserve.fileno(), 0, _RESERVED)
        return cls(path, name, before, reserve)

    @property
    def restating_command(self) -> str:
        return f"datamgr run --reads NAME --output {shlex.quote(str(self.path))} --as {self.name} -- true"

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def files(self) -> list[str]:
        return [str(self.folder / path) for path in sizes_and_times(self.path)]


def versions_of(workspace: Workspace, name: str) -> list[str]:
    """Those that were removed too, so that a number is never used twice."""
    store = workspace.store
    return matching(name, {*workspace.catalog.recipes, *store.holdings.datasets(), *store.log.datasets()})


def sizes_and_times(path: Path) -> dict[str, tuple[int, int]]:
    files = {path.name: path} if path.is_file() else {name: path / name for name in folders.walk(path)}
    statuses = (
        (name, file.stat())
        for name, file in sorted(files.items())
        # A folder that cannot be listed is kept, so that it is not passed over.
        if (os.path.isfile(file) or os.path.isdir(file)) and not _is_our_ignore_file(file)
    )
    return {name: (status.st_size, status.st_mtime_ns) for name, status in statuses}


def protect(dataset: Dataset, output: Path, files: Iterable[str]) -> list[str]:
    """A restricted output is owner-only, and ignores itself in git. Gives warnings."""
    ignore, real = output / ".gitignore", Path(os.path.realpath(output))
    try:
        if not dataset.restricted:
            if _is_our_ignore_file(ignore):
                ignore.unlink()
            return []
        for path in {real, *(Path(os.path.realpath(file)) for file in files)}:
            # What a link leads to is not the run's, and neither is a file with a second name.
            if path.is_relative_to(real) and (path.is_dir() or path.stat().st_nlink == 1):
                path.chmod(stat.S_IMODE(path.stat().st_mode) & 0o700)
        if output.is_dir() and not os.path.lexists(ignore):
            write_private(ignore, _IGNORE_ALL)
        elif not _is_our_ignore_file(ignore):
            _exclude(real)
    except OSError as error:
        return [f"{dataset.ref} is restricted, and could not be made private: {error.strerror}."]
    if exposed := folders.exposure(dataset.folder):
        return [f"{dataset.ref} is restricted, and it lies in {exposed}. Take care that it is not passed on."]
    return []


def _is_our_ignore_file(file: Path) -> bool:
    return file.name == ".gitignore" and os.path.isfile(file) and file.read_bytes() == _IGNORE_ALL


def _exclude(path: Path) -> None:
    """For a single file, or a folder with a .gitignore of its own."""
    with suppress(DatamgrError):  # it lies in no repository
        answer = run_git(path.parent, "rev-parse", "--show-prefix", "--git-path", "info/exclude")
        prefix, exclude = os.fsdecode(answer).split("\n")[:2]
        line = os.fsencode("\n/" + re.sub(r"[]*?\\ []", r"\\\g<0>", prefix + path.name) + "\n")
        (file := path.parent / exclude).parent.mkdir(exist_ok=True)
        if not (file.exists() and line in file.read_bytes()):
            with file.open("ab") as stream:
                stream.write(line)
