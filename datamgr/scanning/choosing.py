"""Which files and blobs a scan is to read."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from datamgr.errors import UsageError
from datamgr.leaks import git
from datamgr.leaks.inputs import Input, Unopened, files_under


def inputs_of(paths: Sequence[Path], staged: bool, history: bool) -> Iterator[Input]:
    if staged and not history and os.environ.get("PRE_COMMIT"):
        return _for_pre_commit(paths)
    return _in_git(paths, staged, history) if staged or history else _on_disk(paths)


def _on_disk(paths: Sequence[Path]) -> Iterator[Input]:
    if not paths:
        raise UsageError("Name a file or folder to scan, or use --staged or --history in a repository.")
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no {path}. Nothing was scanned.")
    yield from files_under(paths)


def _in_git(paths: Sequence[Path], staged: bool, history: bool) -> Iterator[Input]:
    seen: set[git.Blob] = set()
    for path in paths or [git.top_level(Path.cwd())]:
        blobs = (git.staged_blobs(path) if staged else []) + (git.history_blobs(path) if history else [])
        if not blobs and not path.exists():
            raise UsageError(f"There is no {path}, on disk or in git. Nothing was scanned.")
        yield from (blob for blob in blobs if blob not in seen)
        seen.update(blobs)
        if history and git.is_shallow(path):
            yield Unopened(
                str(path), "a shallow clone lacks the earlier commits: run `git fetch --unshallow`"
            )


def _for_pre_commit(paths: Sequence[Path]) -> Iterator[Input]:
    """With --all-files, --files or --from-ref, the pre-commit tool asks about files that are not staged."""
    top = git.top_level(Path.cwd()).resolve()
    named = {Path(os.path.abspath(path)): path for path in paths if path.is_file()}
    folders = [path for path in paths if not path.is_file()]
    if not paths and "GIT_INDEX_FILE" not in os.environ:  # no names are passed, and no commit is under way
        named = {top / name: Path(os.path.relpath(top / name)) for name in git.tracked(top)}
    blobs = list(_in_git(folders, True, False)) if folders or not paths else []
    others = named.keys() - {top / blob.path for blob in blobs}
    if others:
        blobs += [blob for blob in git.staged_blobs(top) if top / blob.path in others]
    yield from blobs
    as_staged = {top / blob.path for blob in blobs} - {top / name for name in git.modified(top)}
    yield from files_under(path for whole, path in named.items() if whole not in as_staged and path.is_file())
