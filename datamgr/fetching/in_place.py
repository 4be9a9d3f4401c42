"""Candidates from a copy that the user already has, which is recorded where it lies."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from datamgr.catalog.origins import SourceSpec
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError, UsageError
from datamgr.fetching.judge import admit
from datamgr.fetching.locating import Located, size_of
from datamgr.fetching.plan import Candidate, Plan, Request
from datamgr.fetching.record import Recorder
from datamgr.sources.interface import RemoteFile
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_all, digest_file
from datamgr.store.holdings import Bystanders
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import path_digest, printable
from datamgr.workspace.listing import listing_digest
from datamgr.workspace.network import connect, open_client


def awaits_adoption(dataset: Dataset, source_id: str | None) -> bool:
    """Whether the source is hashes alone, as a lock file gives it, and no copy has been named yet."""
    source, held = dataset.source(source_id), dataset.holding
    return not (source.downloads or source.local_folder or (held and held.source == source.id))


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
    alone = workspace.store.files.of(dataset.ref) if bystanders and bystanders.everything else ()
    return next((Path(dataset.locate(file)) for file in alone if file.location), dataset.folder)


def judge_again(request: Request, recorder: Recorder) -> None:
    """The user's files whose change is to be taken, or whose pin came after they were recorded."""
    reason, pins = request.options.repin, recorder.expectations.pins

    def is_in_doubt(file: FileRecord) -> bool:
        if file.path in recorder.damaged:
            return bool(reason)
        pin = pins.get(file.path)
        return pin is not None and pin.sha256 != file.sha256 and file.evidence not in ("repinned", "locked")

    def candidates(records: list[FileRecord]) -> Iterator[Candidate]:
        for record in records:
            digest = digest_file(file := Path(recorder.dataset.locate(record)))
            if digest.problem == "missing" and reason:
                recorder.drop(record.path, reason)
            elif not digest.problem:
                listed = RemoteFile(record.path, record.url or "", role=record.role)
                yield Candidate(listed, file, digest.sha256, digest.bytes, digest.mtime_ns, record.location)

    theirs = (file for file in recorder.records.values() if file.location is not None)
    if files := [file for file in theirs if request.selection.includes(file) and is_in_doubt(file)]:
        data_paths = [file.path for file in recorder.records.values() if file.role == "data"]
        admit(request, recorder, candidates(files), data_paths)


def ask_for_tier(request: Request, recorder: Recorder) -> None:
    """A protected project can carry an open licence, so its page is asked where the folder sets no limit."""
    dataset, declared = recorder.dataset, None
    if dataset.shipped or dataset.restricted:
        return
    with suppress(DatamgrError), open_client(request.workspace, request.progress, retry=False) as client:
        declared = connect(request.workspace, request.source, client).declared()
    if declared:
        recorder.note_declared(declared)
    else:
        request.notes.warn(
            "its source could not be asked whether the project is open to all, so only the folder's own "
            f"licence was read. With a network, run: datamgr fetch {dataset.unambiguous_name} --refresh"
        )


class InPlace:
    def __init__(self, request: Request, recorder: Recorder, located: Located) -> None:
        self._request, self._held, self._located = request, recorder, located
        self.plan = Plan(located.offered, request.selection.of(located.offered))

    def obtain(self) -> None:
        request, held, located, reason = self._request, self._held, self._located, self._request.options.repin
        earlier, first = self._earlier_contents(), not held.records
        unrecorded = [file for file in self.plan.chosen if file.path not in held.records]
        new = [file for file in unrecorded if file.path in located.places]
        added = [] if earlier is None else [file.path for file in new if file.path not in earlier]
        if added and not reason:
            new = []
            for path in added:
                request.notes.find("extra", "has been added since the folder was recorded.", printable(path))
        left_behind = sorted((earlier or set()) - located.places.keys()) if held.replacing else []
        known = held.expectations.gone | located.places.keys()
        missing = [file.path for file in unrecorded if file.role == "data" and file.path not in known]
        missing += [] if reason else left_behind

        def is_sound(passed: list[Candidate]) -> bool:
            if added and passed:
                request.notes.event.added, request.notes.event.reason = len(added), reason
            if first and not request.notes.findings:
                self._check_listing(passed)
            # The copy that is held gives way only to one that is whole.
            old = request.dataset.holding
            would_lose = missing and held.replacing and old and old.complete
            return not (request.notes.findings or would_lose or (first and not passed))

        if admit(request, held, self._candidates(new), self.plan.data_paths, is_sound):
            for path in left_behind:
                held.drop(path, reason or "")
            if first:
                self._note_bystanders()
        for path in dict.fromkeys(missing):
            request.notes.find("missing", f"was not found in {located.given}.", path)

    def _earlier_contents(self) -> set[str] | None:
        """Where a folder says what the dataset is, a file that joins or leaves it later is a change."""
        old, store = self._request.dataset.holding, self._request.workspace.store
        whole = old is not None and old.complete and not old.include
        if not (old and whole and old.origin == "local" and old.source == self._request.source.id):
            return None
        files = store.files.of(old.dataset) if self._held.replacing else self._held.records.values()
        return {file.path for file in files if file.location is not None}

    def _candidates(self, new: Iterable[RemoteFile]) -> Iterator[Candidate]:
        request, located, theirs = self._request, self._located, self._held.holding.folder
        places = {file.path: f"{located.root}{os.sep}{located.places[file.path]}" for file in new}
        if unfit := next((path for path in places if printable(path) != path), None):
            raise UsageError(
                f"The name {printable(unfit)} is not valid text. Nothing was recorded. Rename the file."
            )
        if self._held.replacing and theirs:
            inside = os.path.realpath(request.dataset.managed) + os.sep
            if link := next((p for p in places.values() if os.path.realpath(p).startswith(inside)), None):
                raise UsageError(f"{link} is a link to the copy that it would replace. Nothing was changed.")
        sized = [(file, places[file.path], size_of(places[file.path])) for file in new]
        progress, task = request.progress, f"Checking {request.dataset.name}"
        with progress.task(task, sum(size for _, _, size in sized)):
            for file, digest in digest_all(sized, progress, task, jobs=request.options.jobs):
                if digest.problem:
                    request.notes.find("unreadable", f"cannot be read: {digest.problem}.", file.path)
                    continue
                place, location = Path(places[file.path]), located.places[file.path] if theirs else None
                yield Candidate(file, place, digest.sha256, digest.bytes, digest.mtime_ns, location)

    def _check_listing(self, passed: list[Candidate]) -> None:
        request, event = self._request, self._request.notes.event
        pin = next((pin for pin in request.dataset.pins.listings if pin.source == request.source.id), None)
        if pin is None or pin.sha256 == (found := listing_digest((c.listed.path, c.sha256) for c in passed)):
            return
        if request.options.repin:
            event.listing, event.expected, event.reason = found, pin.sha256, request.options.repin
        else:
            request.notes.find(
                "mismatch",
                f"the listing of {counted(len(passed), 'file')} does not have the expected digest: a file is "
                f"changed, missing, extra or named otherwise.\n  expected {pin.sha256}\n  found    {found}",
            )

    def _note_bystanders(self) -> None:
        ours, alone = {file.location for file in self._held.records.values()}, self._located.given.is_file()
        others = [path_digest(path) for path in self._located.present if path not in ours]
        if (others or alone) and self._held.holding.folder:
            self._held.note_bystanders(Bystanders(digests=others, everything=alone))
        if others:
            amount = counted(len(others), "other file")
            self._request.notes.warn(f"{amount} in the folder did not belong to it.")
