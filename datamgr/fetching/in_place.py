"""A copy that the user already has, which is recorded where it lies. Nothing in their folder is written."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from datamgr.catalog.origins import SourceSpec
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError, UsageError
from datamgr.fetching.locating import Located, size_of
from datamgr.fetching.plan import Candidate, HeldCopy, Note, Plan, Request, Verified
from datamgr.fetching.prerequisites import awaits_adoption
from datamgr.network import connect, open_client
from datamgr.sources.interface import RemoteFile
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_all, digest_file
from datamgr.store.holdings import Bystanders
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import path_digest, printable
from datamgr.workspace.listing import listing_digest


class FolderChanges(NamedTuple):
    new: list[RemoteFile]  # to be verified and recorded
    added: int  # how many joined the folder after it was recorded
    left_behind: list[str]  # in the copy that this replaces, and not here
    missing: list[str]
    findings: list[Finding]


def local_place(workspace: Workspace, dataset: Dataset, source: SourceSpec) -> Path:
    """The recipe's folder or, where it names none, what was adopted."""
    if source.local_folder:
        file = workspace.catalog.files.get(dataset.ref, workspace.home.config)
        return file.parent / os.path.expanduser(source.local_folder)
    if awaits_adoption(dataset, source.id):
        raise UsageError(
            f"its recipe has hashes and no address. Get a copy, then run: datamgr adopt {dataset.ref} PATH"
        )
    bystanders = workspace.store.bystanders.get(dataset.ref)
    if bystanders and bystanders.everything:  # a single file was adopted
        for record in workspace.store.files.of(dataset.ref):
            if record.location:
                return Path(dataset.locate(record))
    return dataset.folder


def files_in_doubt(request: Request, held: HeldCopy) -> list[FileRecord]:
    """The user's files whose change `--repin` is to take, or whose pin came after they were recorded."""

    def is_in_doubt(file: FileRecord) -> bool:
        if file.path in held.damaged:
            return bool(request.options.repin)
        pin = held.expectations.pins.get(file.path)
        return pin is not None and pin.sha256 != file.sha256 and file.evidence not in ("repinned", "locked")

    adopted = (file for file in held.records.values() if file.location is not None)
    return [file for file in adopted if request.selection.includes(file) and is_in_doubt(file)]


def hash_again(dataset: Dataset, records: list[FileRecord]) -> tuple[list[Candidate], list[str]]:
    """The files as they are now, and the paths of those that are missing."""
    found, missing = [], []
    for record in records:
        digest = digest_file(file := Path(dataset.locate(record)))
        if digest.problem == "missing":
            missing.append(record.path)
        elif not digest.problem:
            listed = RemoteFile(record.path, record.url or "", role=record.role)
            found.append(
                Candidate(listed, file, digest.sha256, digest.bytes, digest.mtime_ns, record.location)
            )
    return found, missing


def compare_folder(request: Request, held: HeldCopy, plan: Plan, located: Located) -> FolderChanges:
    """The folder's files beside those on record, by name alone."""
    earlier, reason = _earlier_contents(request, held), request.options.repin
    unrecorded = [file for file in plan.chosen if file.path not in held.records]
    new = [file for file in unrecorded if file.path in located.places]
    added = [] if earlier is None else [file.path for file in new if file.path not in earlier]
    left_behind = sorted(earlier - located.places.keys()) if earlier and held.replacing else []
    known = held.expectations.gone | located.places.keys()
    missing = [file.path for file in unrecorded if file.role == "data" and file.path not in known]
    if reason:
        return FolderChanges(new, len(added), left_behind, missing, [])
    message = "has been added since the folder was recorded."
    extra = [request.finding("extra", message, printable(path)) for path in added]
    missing = list(dict.fromkeys(missing + left_behind))
    return FolderChanges([] if added else new, len(added), left_behind, missing, extra)


def hash_files(
    request: Request, held: HeldCopy, located: Located, files: list[RemoteFile]
) -> Iterator[Candidate | Note]:
    places = {file.path: f"{located.root}{os.sep}{located.places[file.path]}" for file in files}
    is_users_folder = bool(held.holding.folder)  # or else it is datamgr's own, after a lost manifest DB
    if unfit := next((path for path in places if printable(path) != path), None):
        raise UsageError(
            f"The name {printable(unfit)} is not valid text. Nothing was recorded. Rename the file."
        )
    if held.replacing and is_users_folder:
        inside = os.path.realpath(request.dataset.managed) + os.sep
        if link := next((p for p in places.values() if os.path.realpath(p).startswith(inside)), None):
            raise UsageError(f"{link} is a link to the copy that it would replace. Nothing was changed.")
    sized = [(file, places[file.path], size_of(places[file.path])) for file in files]
    progress, task = request.progress, f"Checking {request.dataset.name}"
    with progress.task(task, sum(size for _, _, size in sized)):
        for file, digest in digest_all(sized, progress, task, jobs=request.options.jobs):
            if digest.problem:
                yield request.finding("unreadable", f"cannot be read: {digest.problem}.", file.path)
                continue
            place, location = Path(places[file.path]), located.places[file.path] if is_users_folder else None
            yield Candidate(file, place, digest.sha256, digest.bytes, digest.mtime_ns, location)


def check_listing(request: Request, passed: Sequence[Verified]) -> list[Note]:
    """Hold the folder to the one digest that a lock file gives in place of its files' names."""
    pin = next((pin for pin in request.dataset.pins.listings if pin.source == request.source.id), None)
    if pin is None:
        return []
    found = listing_digest((one.candidate.listed.path, one.candidate.sha256) for one in passed)
    if found == pin.sha256:
        return []
    if request.options.repin:
        return [{"listing": found, "expected": pin.sha256, "reason": request.options.repin}]
    message = (
        f"the listing of {counted(len(passed), 'file')} does not have the expected digest: a file is "
        f"changed, missing, extra or named otherwise.\n  expected {pin.sha256}\n  found    {found}"
    )
    return [request.finding("mismatch", message)]


def record_bystanders(request: Request, held: HeldCopy, located: Located) -> list[str]:
    """The folder's other files, so that `verify` does not call them extra. Gives a warning of them."""
    ours, is_one_file = {file.location for file in held.records.values()}, located.given.is_file()
    others = [path_digest(path) for path in located.present if path not in ours]
    if (others or is_one_file) and held.holding.folder:
        bystanders = Bystanders(digests=others, everything=is_one_file)
        request.workspace.store.bystanders.put(request.dataset.ref, bystanders)
    return [f"{counted(len(others), 'other file')} in the folder did not belong to it."] if others else []


def ask_for_declared(request: Request) -> str | None:
    """The licence and tier of access that the source states, if it can be reached."""
    with suppress(DatamgrError), open_client(request.workspace, request.progress, retry=False) as client:
        return connect(request.workspace, request.source, client).declared()
    return None


def _earlier_contents(request: Request, held: HeldCopy) -> set[str] | None:
    """Where a folder says what the dataset is, a file that joins or leaves it later is a change."""
    old = request.dataset.holding
    if old is None or not old.complete or old.include:
        return None
    if old.origin != "local" or old.source != request.source.id:
        return None
    files = request.workspace.store.files.of(old.dataset) if held.replacing else held.records.values()
    return {file.path for file in files if file.location is not None}
