"""Working out which of a source's files are needed, and bringing them in."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from datamgr.catalog.addresses import redact
from datamgr.catalog.origins import HuggingFaceSource, SourceSpec, UrlSource
from datamgr.errors import DatamgrError, TransferError, UsageError
from datamgr.operations.fetch.admission import NOT_DATA, Admission, Admitted, Candidate
from datamgr.operations.fetch.expectations import WHOSE
from datamgr.operations.fetch.intake import Intake, without_secrets
from datamgr.sources.interface import Listing, RemoteFile, Source
from datamgr.store import folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file, git_blob_sha1
from datamgr.store.log import timestamp
from datamgr.transfer import Arrival, Client, Download, download_all, drop_partials, require_space
from datamgr.words import counted
from datamgr.workspace import licences
from datamgr.workspace.findings import Finding
from datamgr.workspace.gate import require_retrieval_accepted
from datamgr.workspace.network import connect
from datamgr.workspace.selection import Selection

SOURCE_ROLES = ("data", "licence", "checksums")


class Retrieval:
    def __init__(self, intake: Intake, selection: Selection, client: Client) -> None:
        self.intake, self.selection, self.client = intake, selection, client
        self.offered: list[RemoteFile] | None = None  # None where the source did not have to be asked
        self.chosen: list[RemoteFile] = []
        self.failures: list[tuple[str, DatamgrError]] = []
        self._needed: list[RemoteFile] = []
        self._replaced = False
        self._source: Source | None = None

    def plan(self) -> None:
        """Makes small requests at most, and proves access."""
        intake = self.intake
        if self._is_all_held():
            return
        if not isinstance(intake.source, UrlSource):  # whose listing costs no request
            self._require_accepted()
        self._source = connect(intake.workspace, self._at_revision(), self.client)
        with intake.progress.waiting(f"Asking for {intake.dataset.name}"):
            listing = self._source.listing()
        self.offered, self.chosen = listing.files, self.selection.of(listing.files)
        self._note_what_it_declares(listing)
        needed = [file for file in self.chosen if self._is_needed(file)]
        self._needed = [file for file in needed if not self._is_known_to_differ(file)]
        if self._needed:
            self._require_accepted()
        if unsigned := next((file for file in self._needed if file.url.endswith("?redacted")), None):
            raise UsageError(
                f"{unsigned.path} needs a signed address, which only a recipe keeps. Nothing was downloaded. "
                "Give it one with `datamgr add`, or `datamgr adopt` a copy."
            )
        listed = {file.path for file in listing.files}
        downloaded = (f for f in intake.records.values() if f.role == "data" and f.location is None)
        if former := [file.path for file in downloaded if file.path not in listed]:
            intake.warnings.append(
                f"it still holds {counted(len(former), 'file')} that its source no longer lists, such "
                f"as {former[0]}. To be rid of that, `datamgr remove` it and fetch it again."
            )

    def _require_accepted(self) -> None:
        # Saved articles are matched by the link list, which does not come from the journal.
        if not self.intake.options.saved:
            require_retrieval_accepted(self.intake.workspace, self.intake.dataset)

    def download(self) -> None:
        intake = self.intake
        paths = [file.path for file in self.offered or () if file.role == "data"]
        admission = intake.admission(paths) if self._needed else None
        if admission is None:
            return
        admitted = (
            (candidate, verdict, arrival)
            for candidate, arrival in self._candidates()
            if (verdict := self._judged(admission, candidate))
        )
        if intake.replacing:
            # The copy that is held gives way only to one that is whole.
            admitted = (entry for entry in list(admitted))
        for candidate, verdict, arrival in admitted:
            if intake.replacing and (self.failures or intake.findings):
                self._quarantine(candidate)
            else:
                self._keep(candidate, verdict, arrival)
        intake.flush()

    @property
    def left_a_mixture(self) -> bool:
        """Whether some files may have been brought to a new edition, while others are still of the old."""
        intake, held = self.intake, self.intake.dataset.holding
        arrived = {file.path for file in intake.downloaded}
        behind = any(file.role == "data" and file.path not in arrived for file in self._needed)
        return behind and (self._replaced or held is None or not held.complete)

    def _is_all_held(self) -> bool:
        intake, held = self.intake, self.intake.dataset.holding
        if held is None or intake.replacing or intake.options.refresh or isinstance(intake.source, UrlSource):
            return False
        files = [
            f for f in intake.records.values() if f.role in SOURCE_ROLES and self.selection.takes(f.path)
        ]
        patterns = self.selection.patterns
        covered = held.include is None or (bool(patterns) and set(patterns) <= set(held.include))
        return (
            ((held.complete and covered) or self.selection.is_met_by([file.path for file in files]))
            and intake.source in without_secrets(held.recipe).sources
            and bool(files)
            and all(file.location is not None or self._is_as_expected(file) for file in files)
        )

    def _is_as_expected(self, file: FileRecord) -> bool:
        expected = self.intake.expectations.of(file.path)
        return (
            file.path not in self.intake.damaged and expected is not None and expected.sha256 == file.sha256
        )

    def _at_revision(self) -> SourceSpec:
        """A branch moves, and a repair must not move with it."""
        spec, options, holding = self.intake.source, self.intake.options, self.intake.holding
        unchanged = spec in holding.recipe.sources and not options.refresh
        revision = (options.locked and options.locked.revision) or (unchanged and holding.revision)
        if revision and isinstance(spec, HuggingFaceSource):
            return spec.model_copy(update={"revision": revision})
        return spec

    def _note_what_it_declares(self, listing: Listing) -> None:
        intake, declared = self.intake, listing.declared_licence
        workspace, dataset = intake.workspace, intake.dataset
        intake.warnings += listing.notes
        carried = licences.carried_by_declaration(workspace.catalog, dataset, declared)
        intake.bind(carried)
        conflict = bool(carried) or (
            intake.holding.licence_conflict and declared == intake.holding.declared_licence
        )
        if isinstance(intake.source, HuggingFaceSource):
            conflict = licences.card_conflicts(workspace, dataset, declared)
        intake.update(declared_licence=declared, licence_conflict=conflict)
        if intake.holding.revision is None or intake.options.repin or intake.options.locked:
            intake.update(revision=listing.revision)
        if agreement := listing.agreement:
            licences.record(
                workspace, dataset, "agreement", "agreement", agreement.url, agreement.text.encode()
            )

    def _is_needed(self, file: RemoteFile) -> bool:
        intake, refresh = self.intake, self.intake.options.refresh
        record = intake.records.get(file.path)
        if record is None:
            acknowledged = intake.expectations.repins.get(file.path)
            return refresh or acknowledged is None or acknowledged.sha256 is not None
        if record.location is not None:
            return False
        if not self._is_as_expected(record):
            return True
        if file.sha256:
            return file.sha256 != record.sha256 and (refresh or record.evidence != "repinned")
        if file.git_sha1:
            return refresh and git_blob_sha1(Path(intake.dataset.locate(record))) != file.git_sha1
        return refresh or (record.evidence == "first-seen" and record.url not in (None, redact(file.url)))

    def _is_known_to_differ(self, file: RemoteFile) -> bool:
        """Hours of downloading would only show what the source's own list shows now."""
        expected = self.intake.expectations.of(file.path, file.sha256)
        if not file.sha256 or not expected or expected.sha256 == file.sha256 or file.role != "data":
            return False
        if self.intake.options.repin or (expected.overrides_source and not self.intake.options.refresh):
            return False
        message = (
            "the source lists another SHA-256 for it, so it was not downloaded.\n"
            f"  expected {expected.sha256} ({WHOSE[expected.evidence]})\n"
            f"  listed   {file.sha256}\nThe file has probably changed upstream."
        )
        self.intake.findings.append(Finding.about(self.intake.dataset, "mismatch", message, file.path))
        return True

    def _candidates(self) -> Iterator[tuple[Candidate, Arrival | None]]:
        intake, home = self.intake, self.intake.workspace.home
        quarantined = set(folders.walk(home.folder("quarantine", intake.dataset.ref)))
        unrecorded = (
            set() if intake.replacing else set(folders.walk(intake.dataset.managed)) - intake.records.keys()
        )
        wanted: dict[str, RemoteFile] = {}
        for file in self._needed:
            if (quarantined or unrecorded) and (found := self._already_here(file, quarantined, unrecorded)):
                yield found, None
            else:
                wanted[file.path] = file
        if here := [file.path for file in self._needed if file.path not in wanted]:
            drop_partials(home.folder("partial", intake.dataset.ref), here)
        if not wanted or self._source is None:
            return
        partial = home.make_folder("partial", intake.dataset.ref)
        with intake.progress.waiting(f"Asking for {intake.dataset.name}"):
            downloads = [self._download(file) for file in self._source.sizes(list(wanted.values()))]
        require_space(partial, sum(download.bytes or 0 for download in downloads))
        with closing(download_all(self.client, downloads, partial, intake.progress)) as results:
            for result in results:
                path = result.download.key
                if isinstance(result, Arrival):
                    yield Candidate(wanted[path], result.file, result.sha256, result.bytes), result
                else:
                    self.failures.append((path, result.error))

    def _download(self, file: RemoteFile) -> Download:
        expected = self.intake.expectations.of(file.path, file.sha256)
        # A pin says nothing of what will arrive when the point is to take something else.
        known = None if self.intake.options.repin else expected
        size = file.bytes if file.bytes is not None or known is None else known.bytes
        access = self._source.access if self._source else None
        return Download(file.path, file.url, size, file.sha256 or (known.sha256 if known else None), access)

    def _already_here(
        self, file: RemoteFile, quarantined: set[str], unrecorded: set[str]
    ) -> Candidate | None:
        """The right bytes may be in quarantine, or have been moved in just before a kill."""
        intake = self.intake
        expected = intake.expectations.of(file.path, file.sha256)
        sha256 = file.sha256 if intake.options.repin else expected.sha256 if expected else None
        if sha256 is None or (intake.options.refresh and not file.sha256):
            return None
        places = [f"{intake.dataset.managed}{os.sep}{file.path}"] if file.path in unrecorded else []
        if (name := folders.quarantine_name(file.path, sha256)) in quarantined:
            places.append(str(intake.workspace.home.folder("quarantine", intake.dataset.ref) / name))
        for place in places:
            if not os.path.islink(place) and (digest := digest_file(place)).sha256 == sha256:
                return Candidate(file, Path(place), sha256, digest.bytes)
        return None

    def _judged(self, admission: Admission, candidate: Candidate) -> Admitted | None:
        intake, listed = self.intake, candidate.listed
        verdict = admission.judge(candidate)
        if (
            isinstance(verdict, Admitted)
            and intake.options.repin
            and self._may_be_damaged(candidate, verdict)
        ):
            message = (
                "does not have the hash that the source lists for it, so the download may be damaged. "
                "Run this command again: if the same bytes arrive twice, they are taken."
            )
            verdict = Finding.about(intake.dataset, "mismatch", message, listed.path)
        if listed.role == "licence" and not (isinstance(verdict, Finding) and verdict.kind == NOT_DATA):
            licences.record_file(
                intake.workspace, intake.dataset, candidate.file, listed.path, redact(listed.url)
            )
        if isinstance(verdict, Admitted):
            return verdict
        message = f"{verdict.message} What arrived is kept at {self._quarantine(candidate)}."
        if verdict.kind == NOT_DATA:
            self.failures.append((listed.path, TransferError(f"{listed.path}: {message}")))
        else:
            intake.findings.append(verdict.model_copy(update={"message": message}))
        return None

    def _may_be_damaged(self, candidate: Candidate, verdict: Admitted) -> bool:
        """`--repin` takes what the source has now, and not an accident of one download."""
        listed, intake = candidate.listed, self.intake
        if listed.sha256:
            disowned = listed.sha256 != candidate.sha256
        else:
            disowned = bool(listed.git_sha1) and listed.git_sha1 != git_blob_sha1(candidate.file)
        earlier = intake.workspace.home.folder("quarantine", intake.dataset.ref)
        seen = (earlier / folders.quarantine_name(listed.path, candidate.sha256)).exists()
        return disowned and verdict.repin is not None and not seen

    def _quarantine(self, candidate: Candidate) -> Path:
        home, ref = self.intake.workspace.home, self.intake.dataset.ref
        return folders.quarantine(home, ref, candidate.file, candidate.listed.path, candidate.sha256)

    def _keep(self, candidate: Candidate, verdict: Admitted, arrival: Arrival | None) -> None:
        listed, url = candidate.listed, redact(candidate.listed.url)
        earlier = self.intake.records.get(listed.path)
        self._replaced |= earlier is not None and earlier.sha256 != candidate.sha256
        requested = arrival.requested_url if arrival else self.client.rewritten(listed.url)
        record = FileRecord(
            path=listed.path,
            role=listed.role,
            bytes=candidate.bytes,
            sha256=candidate.sha256,
            mtime_ns=self.intake.move_in(candidate.file, listed.path, candidate.sha256),
            accessed_at=timestamp(arrival.accessed_at if arrival else None),
            evidence=verdict.evidence,
            url=url,
            requested_url=None if requested in (listed.url, url) else redact(requested),
        )
        self.intake.record(record, verdict.tables, verdict.repin)
        self.intake.downloaded.append(record)
