"""A restricted output is owner-only, and ignores itself in git."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.leaks.git import run_git
from datamgr.store import folders
from datamgr.store.private_files import write_private

_IGNORE_ALL = b"# Restricted, as datamgr has recorded.\n*\n"


def protect(dataset: Dataset, output: Path, files: Iterable[str]) -> list[str]:
    """Gives warnings."""
    ignore, real = output / ".gitignore", Path(os.path.realpath(output))
    try:
        if not dataset.restricted:
            if is_our_ignore_file(ignore):
                ignore.unlink()
            return []
        for path in {real, *(Path(os.path.realpath(file)) for file in files)}:
            # What a link leads to is not the run's, and neither is a file with a second name.
            if path.is_relative_to(real) and (path.is_dir() or path.stat().st_nlink == 1):
                path.chmod(stat.S_IMODE(path.stat().st_mode) & 0o700)
        if output.is_dir() and not os.path.lexists(ignore):
            write_private(ignore, _IGNORE_ALL)
        elif not is_our_ignore_file(ignore):
            _exclude(real)
    except OSError as error:
        return [f"{dataset.ref} is restricted, and could not be made private: {error.strerror}."]
    if exposed := folders.exposure(dataset.folder):
        return [f"{dataset.ref} is restricted, and it lies in {exposed}. Take care that it is not passed on."]
    return []


def is_our_ignore_file(file: Path) -> bool:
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
