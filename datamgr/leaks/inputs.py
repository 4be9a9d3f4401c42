"""What can be scanned, and which of it a scan is to read: files, bytes in memory, and git's blobs."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from datamgr.errors import UsageError
from datamgr.leaks import git
from datamgr.leaks.decode.pieces import Event, Members, Skip
from datamgr.leaks.decode.unpack import Unpacker, explain
from datamgr.leaks.git import Blob, BlobReader
from datamgr.store import folders

_SCISSORS = b" ------------------------ >8 ------------------------\n"


class File(NamedTuple):
    path: str
    file: Path
    size: int


class Bytes(NamedTuple):
    path: str
    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)


class Unopened(NamedTuple):
    path: str
    reason: str
    size: int = 0


Input = File | Bytes | Blob | Unopened


def files_under(paths: Iterable[Path]) -> Iterator[Input]:
    """Each file once. Links are followed, as a copy of the folder would follow them."""
    seen: set[tuple[str, str]] = set()
    real = cache(os.path.realpath)
    for named in paths:
        for item in _in_folder(named) if os.path.isdir(named) else [_file(named)]:
            folder, name = os.path.split(item.path)
            if (real(folder), name) not in seen:
                seen.add((real(folder), name))
                yield item


def _in_folder(folder: Path) -> list[Input]:
    found: dict[str, Input] = {}

    def on_error(path: str, error: OSError) -> None:
        found[path] = Unopened(str(folder / path), explain(error))

    for path, entry in folders.entries(folder, follow_links=True, skip=".git".__eq__, on_error=on_error):
        if not os.path.isdir(entry):
            found[path] = _file(folder / path)
    return [found[path] for path in sorted(found, key=lambda path: path.split("/"))]


def _file(path: Path) -> Input:
    try:
        status = path.stat()
    except OSError as error:
        return Unopened(str(path), explain(error))
    if stat.S_ISREG(status.st_mode):
        return File(str(path), path, status.st_size)
    return Unopened(str(path), "not a regular file")


def read_input(
    item: Input,
    blobs: BlobReader,
    on_read: Callable[[int], None] = lambda _: None,
    decodes: Callable[[Members], bool] = lambda _: True,
    texts: bool = True,
) -> Iterator[Event]:
    unpacker = Unpacker(item.size, on_read, decodes, texts)
    try:
        if isinstance(item, Unopened):
            yield Skip((), item.reason)
        elif isinstance(item, Bytes):
            yield from unpacker.read(io.BytesIO(item.data), item.path)
        elif item.file:
            name = item.file.name if isinstance(item, File) else item.path
            with item.file.open("rb", buffering=0) as stream:
                yield from unpacker.read(stream, name, file=item.file)
        elif isinstance(item, Blob):
            with blobs.open(item) as blob:
                yield from unpacker.read(blob, item.path)
    except OSError as error:
        yield Skip((), explain(error))


def inputs_of(paths: Sequence[Path], staged: bool, history: bool) -> Iterator[Input]:
    if staged and not history and os.environ.get("PRE_COMMIT"):
        return _for_pre_commit(paths)
    return _in_git(paths, staged, history) if staged or history else _on_disk(paths)


def message_in(file: Path) -> Input:
    """Less the diff that `git commit -v` puts below it, which may show a leak being taken out."""
    return Bytes(str(file), file.read_bytes().partition(_SCISSORS)[0])


def being_pushed(remote: str) -> list[Blob]:
    """As git tells a pre-push hook on standard input, or the pre-commit tool in its variables."""
    if branch := os.environ.get("PRE_COMMIT_LOCAL_BRANCH"):
        tip, remote = os.environ.get("PRE_COMMIT_TO_REF", branch), os.environ.get("PRE_COMMIT_REMOTE_URL", "")
        return git.pushed_blobs(Path.cwd(), remote, [tip], ["0"])
    lines = [line.rsplit(maxsplit=3) for line in sys.stdin.read().splitlines() if line]
    if any(len(line) != 4 or not (line[1] + line[3]).isalnum() for line in lines):
        raise UsageError(
            "--push reads what git gives a pre-push hook on standard input. Nothing was scanned."
        )
    tips = [line[1] for line in lines if line[1].strip("0")]  # zeros delete a branch
    return git.pushed_blobs(Path.cwd(), remote, tips, [line[3] for line in lines])


def _on_disk(paths: Sequence[Path]) -> Iterator[Input]:
    if not paths:
        raise UsageError("Name a file or folder to scan, or use --staged or --history in a repository.")
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no {path}. Nothing was scanned.")
    yield from files_under(paths)


def _in_git(paths: Sequence[Path], staged: bool, history: bool) -> Iterator[Input]:
    seen: set[Blob] = set()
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
        named = {top / name: Path(os.path.relpath(top / name)) for name in git.names(top, "ls-files")}
    blobs = list(_in_git(folders, True, False)) if folders or not paths else []
    others = named.keys() - {top / blob.path for blob in blobs}
    if others:
        blobs += [blob for blob in git.staged_blobs(top) if top / blob.path in others]
    yield from blobs
    modified = {top / name for name in git.names(top, "diff", "--name-only", "--no-renames")}
    as_staged = {top / blob.path for blob in blobs} - modified
    yield from files_under(path for whole, path in named.items() if whole not in as_staged and path.is_file())
