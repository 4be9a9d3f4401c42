"""What git is about to commit, or ever has."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from datamgr.errors import UsageError
from datamgr.formats.archives import stream_of
from datamgr.leaks.decode.embedded import LARGEST_POINTER, SMALLEST_POINTER, pointer_in

MESSAGE = "(message)"  # in place of a path, for a commit or a tag
_SUBMODULE = b"160000"
_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--no-color", "--diff-filter=AMT")
_LOG = (
    "log", "--reverse", "--topo-order", "--full-history", "--root", "--diff-merges=separate",
    "--no-show-signature", "--format=%H", *_RAW,
)  # fmt: skip


class Blob(NamedTuple):
    repository: Path
    id: str
    path: str
    size: int
    commit: str | None = None
    file: Path | None = None  # what it stands for, if it is a pointer and Git LFS has that here


def _env() -> dict[str, str]:
    # A partial clone would otherwise download what it lacks.
    return os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


def run_git(folder: Path, *arguments: str, feed: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], input=feed, capture_output=True, env=_env())
    except FileNotFoundError:
        raise UsageError("This needs git, which is not installed or not on the PATH.") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
        raise UsageError(f"git could not read {folder}: {reason}. Run this in a repository, or name one.")
    return done.stdout


def _locate(path: Path) -> tuple[Path, str]:
    """The folder to run git in, and the part of the repository that `path` means."""
    path = path.absolute()
    folder = next(folder for folder in (path, *path.parents) if folder.is_dir())
    run_git(folder, "rev-parse", "--git-dir")
    return folder, path.relative_to(folder).as_posix()


def top_level(path: Path) -> Path:
    """A bare repository has none, and stands for itself."""
    return path.resolve() / _line(path, "rev-parse", "--show-cdup")


def hooks_folder(repository: Path) -> Path:
    """As git finds it, from a linked work tree or by `core.hooksPath`."""
    return repository / _line(repository, "rev-parse", "--git-path", "hooks")


def staged_blobs(path: Path) -> list[Blob]:
    """What is added or changed, as it is in git's index and not in the work tree."""
    folder, part = _locate(path)
    return _blobs(folder, run_git(folder, "--literal-pathspecs", "diff", "--cached", *_RAW, "--", part))


def history_blobs(path: Path) -> list[Blob]:
    """Every blob and message that a branch, tag or stash reaches, once, under the first commit to have it."""
    folder, part = _locate(path)
    if part == "." and not run_git(folder, "rev-parse", "--show-prefix").strip():
        return _reached(folder, "--all")
    return _blobs(folder, run_git(folder, "--literal-pathspecs", *_LOG, "--all", "--", part))


def pushed_blobs(folder: Path, remote: str, tips: Sequence[str], theirs: Sequence[str]) -> list[Blob]:
    """What `tips` would bring to a remote where they replace `theirs`, which is zeros for a new branch."""
    if not tips:
        return []
    if not all(one.strip("0") for one in theirs):
        # It is asked, since what git remembers may be of the private remote that had its name before.
        with suppress(UsageError):
            theirs = run_git(folder, "ls-remote", "--heads", "--", remote).decode().split()[::2]
    return _reached(folder, "--ignore-missing", *tips, "--not", *theirs, "--")


def _reached(folder: Path, *revisions: str) -> list[Blob]:
    # A tag may point straight at a blob or a tree, which no commit then names.
    objects = run_git(folder, "rev-list", "--objects", "--no-object-names", *revisions)
    return _blobs(folder, run_git(folder, *_LOG, *revisions), objects.decode().split())


def names(top: Path, *command: str) -> list[str]:
    """The paths that a git command lists."""
    return [os.fsdecode(name) for name in run_git(top, *command, "-z").split(b"\0") if name]


def _line(folder: Path, *command: str) -> str:
    return os.fsdecode(run_git(folder, *command).rstrip(b"\r\n"))


def is_shallow(path: Path) -> bool:
    return run_git(_locate(path)[0], "rev-parse", "--is-shallow-repository").strip() == b"true"


def _blobs(folder: Path, listing: bytes, others: Sequence[str] = ()) -> list[Blob]:
    named: dict[str, tuple[str, str | None]] = {}
    commit = None
    fields = iter(listing.split(b"\0"))
    for field in map(bytes.strip, fields):
        if field.startswith(b":"):
            _, mode, _, blob, _ = field.split()
            path = os.fsdecode(next(fields))
            if mode != _SUBMODULE:
                # Staged copies are each reported, since each must be taken out.
                named.setdefault(blob.decode() if commit else f"{blob.decode()} {path}", (path, commit))
        elif field:
            commit = field.decode()
    for other in others:
        named.setdefault(other, (other, None))
    ids = [name.partition(" ")[0] for name in named]
    facts = run_git(folder, "cat-file", "--batch-check", feed="".join(f"{id_}\n" for id_ in ids).encode())
    blobs = [
        Blob(folder, id_, MESSAGE, int(fact[2]), id_)
        if fact[1] in (b"commit", b"tag")
        else Blob(folder, id_, path, int(fact[2]) if fact[1] == b"blob" else 0, commit)
        for id_, (path, commit), fact in zip(
            ids, named.values(), map(bytes.split, facts.splitlines()), strict=True
        )
        if fact[1] != b"tree"
    ]
    return _with_large_files(folder, blobs)


def _with_large_files(folder: Path, blobs: list[Blob]) -> list[Blob]:
    if not any(SMALLEST_POINTER <= blob.size <= LARGEST_POINTER for blob in blobs):
        return blobs
    common = folder / _line(folder, "rev-parse", "--git-common-dir")
    objects = common / _line(folder, "config", "--default", "lfs", "lfs.storage") / "objects"
    if not objects.is_dir():
        return blobs
    with closing(BlobReader()) as reader:
        for number, blob in enumerate(blobs):
            if SMALLEST_POINTER <= blob.size <= LARGEST_POINTER:
                with suppress(OSError), reader.open(blob) as stream:
                    if pointer := pointer_in(stream.read()):
                        file = objects / pointer.sha256[:2] / pointer.sha256[2:4] / pointer.sha256
                        if file.stat().st_size == pointer.size:
                            blobs[number] = blob._replace(size=pointer.size, file=file)
    return blobs


class BlobReader:
    """One git process for each repository, however many blobs are read."""

    def __init__(self) -> None:
        self._processes: dict[Path, subprocess.Popen[bytes]] = {}

    @contextmanager
    def open(self, blob: Blob) -> Iterator[BinaryIO]:
        if blob.repository not in self._processes:
            command, pipe = ["git", "-C", str(blob.repository), "cat-file", "--batch"], subprocess.PIPE
            self._processes[blob.repository] = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=_env()
            )
        process = self._processes[blob.repository]
        assert process.stdin and process.stdout
        process.stdin.write(f"{blob.id}\n".encode())
        process.stdin.flush()
        facts = process.stdout.readline().split()
        if len(facts) != 3:
            self.close()
            raise OSError(0, "git does not have this object")
        stream, left = process.stdout, int(facts[2])

        def read(most: int) -> bytes:
            nonlocal left
            data = stream.read(min(most, left))
            if left and most and not data:
                raise OSError(0, "git stopped before the end of this object")
            left -= len(data)
            return data

        try:
            yield stream_of(read)
        finally:
            if left:
                self.close()
            else:
                process.stdout.read(1)

    def close(self) -> None:
        while self._processes:
            with self._processes.popitem()[1] as process:
                process.kill()
