"""Comparing what is on disk with what was recorded. Nothing here writes to a data folder."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError
from datamgr.progress import Progress
from datamgr.store import folders
from datamgr.store.files import FileRecord, path_digest
from datamgr.store.hashing import Digest, digest_all
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass
class Inspection:
    damaged: dict[str, Finding] = field(default_factory=dict)  # by path
    touched: list[FileRecord] = field(default_factory=list)  # the same bytes, with a new time
    retimed: set[str] = field(default_factory=set)  # those damaged of which only the time is known to differ


def require_not_superseded(dataset: Dataset) -> None:
    if dataset.made and dataset.made.superseded_by:
        raise CheckFailedError(
            f"{dataset.ref} is no longer there: {dataset.made.superseded_by} overwrote it."
        )


def read_every_byte(
    dataset: Dataset,
    files: Iterable[FileRecord],
    progress: Progress,
    *,
    jobs: int | None = None,
    executor: "Executor | None" = None,
) -> Inspection:
    found, files, task = Inspection(), list(files), f"Checking {dataset.name}"
    with progress.task(task, sum(file.bytes for file in files)):
        located = ((file, dataset.locate(file), file.bytes) for file in files)
        for file, digest in digest_all(located, progress, task, jobs=jobs, executor=executor):
            if digest.sha256 != file.sha256:
                found.damaged[file.path] = _difference(dataset, file, digest)
            elif digest.mtime_ns != file.mtime_ns:
                found.touched.append(file._replace(mtime_ns=digest.mtime_ns))
    return found


def compare_size_and_time(dataset: Dataset, files: Iterable[FileRecord]) -> Inspection:
    found = Inspection()
    for file in files:
        try:
            status = os.stat(dataset.locate(file))
        except (FileNotFoundError, NotADirectoryError):
            found.damaged[file.path] = _difference(dataset, file, Digest("", problem="missing"))
        except OSError as error:
            found.damaged[file.path] = _difference(dataset, file, Digest("", problem=error.strerror))
        else:
            if (status.st_size, status.st_mtime_ns) != (file.bytes, file.mtime_ns):
                what = "size" if status.st_size != file.bytes else "modification time"
                message = f"its {what} is not as recorded."
                found.damaged[file.path] = Finding.about(dataset, "changed", message, file.path)
                if status.st_size == file.bytes:
                    found.retimed.add(file.path)
    return found


def extra_files(workspace: Workspace, dataset: Dataset, files: Iterable[FileRecord]) -> list[Finding]:
    managed, in_place = set(), set()
    for file in files:
        if file.location is None:
            managed.add(file.path)
        else:
            in_place.add(file.location)
    bystanders = workspace.store.bystanders.get(dataset.ref)
    try:
        extra = [path for path in folders.walk(dataset.managed) if path not in managed]
        if dataset.folder != dataset.managed and not (bystanders and bystanders.everything):
            excused = set(bystanders.digests if bystanders else ())
            unknown = (path for path in own_files(workspace, dataset.folder) if path not in in_place)
            extra += [path for path in unknown if path_digest(path) not in excused]
    except OSError as error:
        return [Finding.about(dataset, "unreadable", f"its folder cannot be listed: {error.strerror}.")]
    return [_unexpected(dataset, path) for path in sorted(extra)]


def _unexpected(dataset: Dataset, path: str) -> Finding:
    if os.path.isdir(dataset.folder / path):
        return Finding.about(dataset, "unreadable", "is a folder that cannot be listed.", printable(path))
    message = "is in the folder, but is not part of the dataset."
    return Finding.about(dataset, "extra", message, printable(path))


def licence_changes(workspace: Workspace, dataset: Dataset) -> list[Finding]:
    return [
        Finding.about(
            dataset,
            "licence-changed",
            f"the source's {document.kind} text has changed since it was first recorded. Read both with "
            f"`datamgr show {dataset.unambiguous_name} --licence`, "
            f"then run `datamgr accept {dataset.unambiguous_name}`.",
            document.name,
        )
        for document in workspace.store.documents.all(dataset.ref)
        if not document.acknowledged
    ]


def own_files(workspace: Workspace, folder: Path) -> Iterator[str]:
    """The files of a user's folder, less the store's, should the home lie inside it."""
    home = workspace.home.root
    if not home.is_relative_to(folder):
        return folders.walk(folder)
    inside = f"{home.relative_to(folder).as_posix()}/"
    return (path for path in folders.walk(folder) if not path.startswith(inside))


def printable(path: str) -> str:
    """A file's name need not be valid UTF-8, and a report must be."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _difference(dataset: Dataset, file: FileRecord, digest: Digest) -> Finding:
    if digest.problem == "missing":
        return Finding.about(dataset, "missing", "is missing.", file.path)
    if digest.problem:
        return Finding.about(dataset, "unreadable", f"cannot be read: {digest.problem}.", file.path)
    message = f"has changed: SHA-256 {digest.sha256}, where {file.sha256} was recorded."
    return Finding.about(dataset, "changed", message, file.path)
