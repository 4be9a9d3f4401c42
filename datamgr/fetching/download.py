"""Working out which of a source's files are needed, and bringing them in as candidates."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from datamgr.catalog.addresses import is_redacted, redact
from datamgr.errors import UsageError
from datamgr.fetching.changes import LARGEST_WANTED, comparable
from datamgr.fetching.expectations import WHOSE, Expected
from datamgr.fetching.judge import admit
from datamgr.fetching.plan import Candidate, Plan, Request
from datamgr.fetching.record import Recorder
from datamgr.fetching.routes import bring
from datamgr.sources.interface import RemoteFile
from datamgr.store import folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file
from datamgr.store.log import timestamp
from datamgr.terms.gate import require_accepted_as_found, require_retrieval_accepted
from datamgr.transfer import Client, Download, drop_partials
from datamgr.words import counted
from datamgr.workspace.network import connect

_OTHER_EDITION = (
    "It is another version or project, and nothing was downloaded. `datamgr remove` forgets it and leaves "
    "the folder as it is; then fetch or adopt the right one."
)


class Downloads:
    def __init__(self, request: Request, recorder: Recorder, client: Client) -> None:
        """Makes small requests at most, and proves access."""
        self._request, self._held, self._client = request, recorder, client
        self._options, self._expectations = request.options, recorder.expectations
        self.plan = None if self._is_all_held() else self._ask()

    def obtain(self) -> None:
        notes = self._request.notes
        if self.plan and self.plan.needed:
            # The copy that is held gives way only to one that is whole.
            whole = (lambda _: not (notes.failures or notes.findings)) if self._held.replacing else None
            admit(self._request, self._held, self._candidates(self.plan), self.plan.data_paths, whole)

    def _ask(self) -> Plan:
        request, options, holding = self._request, self._options, self._held.holding
        if request.source.lists_files:  # or else its listing costs no request
            self._require_accepted()
        # A branch moves, and a repair must not move with it.
        unchanged = request.source.without_secrets() in holding.recipe.sources and not options.refresh
        revision = (options.locked and options.locked.revision) or (unchanged and holding.revision)
        spec = request.source.at_revision(revision) if revision else request.source
        self._source = connect(request.workspace, spec, self._client)
        with request.progress.waiting(f"Asking for {request.dataset.name}"):
            if declared := self._source.declared():
                self._held.note_declared(declared)
                self._require_accepted()
            listing = self._source.listing()
        chosen = request.selection.of(listing.files)
        request.notes.warnings += listing.notes
        self._held.note_listing(listing)
        if self._is_another_edition(listing.files):
            return Plan(listing.files, chosen, other_edition=True)
        needed = [file for file in chosen if self._is_needed(file)]
        if self._may_mix_editions(needed):
            self._options = replace(options, refresh=True)
            needed = [file for file in chosen if self._is_needed(file)]
        needed = [file for file in needed if not self._is_known_to_differ(file)]
        if needed:
            self._require_accepted()
        if unsigned := next((file for file in needed if is_redacted(file.url)), None):
            raise UsageError(
                f"{unsigned.path} needs a signed address, which only a recipe keeps. Nothing was downloaded. "
                "Give it one with `datamgr add`, or `datamgr adopt` a copy."
            )
        listed = {file.path for file in listing.files}
        downloaded = (f for f in self._held.records.values() if f.role == "data" and f.location is None)
        if former := [file.path for file in downloaded if file.path not in listed]:
            request.notes.warn(
                f"it still holds {counted(len(former), 'file')} that its source no longer lists, such "
                f"as {former[0]}. To be rid of that, `datamgr remove` it and fetch it again."
            )
        return Plan(listing.files, chosen, needed)

    def _require_accepted(self) -> None:
        # Saved articles are matched by the link list, which does not come from the journal.
        if not self._options.saved:
            require_retrieval_accepted(self._request.workspace, self._request.dataset)
        if len((dataset := self._held.dataset).lineage) > len(self._request.dataset.lineage):
            require_accepted_as_found(self._request.workspace, dataset)

    def _is_all_held(self) -> bool:
        source, selection, held = self._request.source, self._request.selection, self._request.dataset.holding
        if held is None or self._held.replacing or self._options.refresh or not source.lists_files:
            return False
        theirs = (file for file in self._held.records.values() if file.role not in ("built", "page"))
        files, patterns = [file for file in theirs if selection.takes(file.path)], selection.patterns
        covered = held.include is None or (bool(patterns) and set(patterns) <= set(held.include))
        return (
            ((held.complete and covered) or selection.is_met_by([file.path for file in files]))
            and source.without_secrets() in held.recipe.sources
            and bool(files)
            and all(file.location is not None or self._is_as_expected(file) for file in files)
        )

    def _is_as_expected(self, file: FileRecord) -> bool:
        expected = self._expectations.of(file.path)
        return file.path not in self._held.damaged and expected is not None and expected.sha256 == file.sha256

    def _is_needed(self, file: RemoteFile) -> bool:
        record, refresh = self._held.records.get(file.path), self._options.refresh
        if record is None:
            return refresh or file.path not in self._expectations.gone
        if record.location is not None:
            return False
        if not self._is_as_expected(record):
            return True
        if file.sha256:
            return file.sha256 != record.sha256 and (refresh or record.evidence != "repinned")
        if file.other_hash:
            return refresh and file.disowns(Path(self._request.dataset.locate(record)), record.sha256)
        return refresh or (record.evidence == "first-seen" and record.url not in (None, redact(file.url)))

    def _may_mix_editions(self, needed: list[RemoteFile]) -> bool:
        """Whether to ask for the held files again too, since others are, or were, taken as they are now."""
        if self._options.repin and any(file.role == "data" for file in needed):
            return True
        repins = self._expectations.repins.values()
        latest = max((timestamp(repin.at) for repin in repins if repin.sha256 and repin.was), default="")
        theirs = (file for file in self._held.records.values() if file.role == "data")
        unfinished = not (self._held.was_complete or self._options.locked)
        return unfinished and any(f.accessed_at <= latest and f.evidence != "repinned" for f in theirs)

    def _is_another_edition(self, listed: list[RemoteFile]) -> bool:
        """Files in the user's folder cannot be replaced, so nothing else is fetched to lie beside them."""
        held, published = self._held, {file.path: file for file in listed}
        theirs = [f for f in held.records.values() if f.location is not None and f.path not in held.damaged]
        by_its_list, dataset = any(file.role == "checksums" for file in theirs), held.dataset

        def differs(file: FileRecord) -> bool:
            if (
                file.role != "data"
                or file.evidence == "repinned"
                or not self._request.selection.includes(file)
            ):
                return False
            there = published.get(file.path)
            return there.disowns(Path(dataset.locate(file)), file.sha256) if there else by_its_list

        if not (others := list(filter(differs, theirs))):
            return False
        unproven = any(file.evidence in ("published", "first-seen") for file in others)
        self._request.notes.find(
            "other-edition",
            f"the source lists other bytes, or none, for {counted(len(others), 'file')} of the adopted "
            "folder, this among them. "
            + (_OTHER_EDITION if unproven else "They have their pinned hashes, so the source has changed."),
            others[0].path,
        )
        return unproven

    def _is_known_to_differ(self, file: RemoteFile) -> bool:
        """Hours of downloading would only show what the source's own list shows now."""
        expected = self._expectations.of(file.path, file.sha256)
        if not file.sha256 or not expected or expected.sha256 == file.sha256 or file.role != "data":
            return False
        if self._options.repin or (expected.overrides_source and not self._options.refresh):
            return False
        held = comparable(self._request, self._held, file.path)
        if held and held.sha256 != file.sha256 and (file.bytes or held.bytes) <= LARGEST_WANTED:
            return False
        message = (
            "the source lists another SHA-256 for it, so it was not downloaded.\n"
            f"  expected {expected.sha256} ({WHOSE[expected.evidence]})\n"
            f"  listed   {file.sha256}\nThe file has probably changed upstream."
        )
        self._request.notes.find("mismatch", message, file.path)
        return True

    def _candidates(self, plan: Plan) -> Iterator[Candidate]:
        dataset, progress, home = self._request.dataset, self._request.progress, self._request.workspace.home
        quarantined = set(folders.walk(home.folder("quarantine", dataset.ref)))
        lying = () if self._held.replacing else folders.walk(dataset.managed)
        unrecorded = set(lying) - self._held.records.keys()
        wanted: dict[str, RemoteFile] = {}
        for file in plan.needed:
            if (quarantined or unrecorded) and (found := self._already_here(file, quarantined, unrecorded)):
                yield found
            else:
                wanted[file.path] = file
        if here := [file.path for file in plan.needed if file.path not in wanted]:
            drop_partials(home.folder("partial", dataset.ref), here)
        if not wanted:
            return
        with progress.waiting(f"Asking for {dataset.name}"):
            sized = self._source.sizes([self._with_known_size(file) for file in wanted.values()])
        # The judge gets no size that was only asked for: it says nothing of what the file should be.
        pairs = [(wanted[file.path], self._download(file)) for file in sized]
        yield from bring(self._request, self._source, self._client, pairs)

    def _known(self, file: RemoteFile) -> Expected | None:
        # A pin says nothing of what will arrive when the point is to take something else.
        return None if self._options.repin else self._expectations.of(file.path, file.sha256)

    def _with_known_size(self, file: RemoteFile) -> RemoteFile:
        """So that the source is not asked for it."""
        known = self._known(file) if file.bytes is None else None
        return replace(file, bytes=known.bytes) if known and known.bytes is not None else file

    def _download(self, file: RemoteFile) -> Download:
        known = None if file.sha256 else self._known(file)
        sha256 = known.sha256 if known else file.sha256
        return Download(file.path, file.url, file.bytes, sha256, self._source.access)

    def _already_here(
        self, file: RemoteFile, quarantined: set[str], unrecorded: set[str]
    ) -> Candidate | None:
        """The right bytes may be in quarantine, or have been moved in just before a kill."""
        dataset, expected = self._request.dataset, self._expectations.of(file.path, file.sha256)
        sha256 = file.sha256 if self._options.repin else expected.sha256 if expected else None
        if sha256 is None or (self._options.refresh and not file.sha256):
            return None
        places = [f"{dataset.managed}{os.sep}{file.path}"] if file.path in unrecorded else []
        if (name := folders.quarantine_name(file.path, sha256)) in quarantined:
            places.append(str(self._request.workspace.home.folder("quarantine", dataset.ref) / name))
        for place in places:
            if not os.path.islink(place) and (digest := digest_file(place)).sha256 == sha256:
                return Candidate(
                    file, Path(place), sha256, digest.bytes, via=self._client.rewritten(file.url)
                )
        return None
