"""The one writer of a dataset's folder and record. A verified file is moved, and then recorded.

Bytes that cannot be made again go to quarantine, and are never deleted.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from datamgr.catalog.addresses import redact
from datamgr.catalog.terms import Link, Terms
from datamgr.dataset import Dataset
from datamgr.fetching.options import Locked
from datamgr.fetching.plan import Candidate, Expectations, HeldCopy, Request, Verified
from datamgr.sources.interface import Listing, RemoteFile
from datamgr.store import arrivals, folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file
from datamgr.store.holdings import Holding, Repin, TableRecord
from datamgr.store.log import now, timestamp
from datamgr.store.private_files import make_private_folder
from datamgr.tables.files import files_among
from datamgr.terms import binding, evidence, licences
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import read_every_byte

_FLUSH_SECONDS = 1.0  # a transaction for each small file would cost more than fetching it
_LARGE_FILE = 2**24


@dataclass
class Written:
    """What a recorder has changed so far."""

    begun: bool = False  # anything at all
    torn: bool = False  # a change failed halfway, so the folder and the record may disagree
    changed_a_file: bool = False  # a download replaced other bytes
    replaced_copy: Path | None = None  # where the files of the earlier copy were set aside
    downloaded: list[FileRecord] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    repinned: list[str] = field(default_factory=list)
    built: list[str] = field(default_factory=list)


class Recorder:
    def __init__(self, request: Request, root: Path | None = None) -> None:
        """With `root`, the files stay there. Another source or folder replaces the copy that is held."""
        dataset, source, held = request.dataset, request.source, request.dataset.holding
        self._request, self._store, self._ref = request, request.workspace.store, dataset.ref
        self._home = request.workspace.home
        self._made_folders: set[str] = set()
        users_folder = str(root) if root and root != dataset.managed else None
        same_source = held is not None and held.source == source.id
        self.replacing = held is not None and not (same_source and (not root or held.folder == users_folder))
        self.holding = (
            held
            if held and not self.replacing
            else Holding(
                dataset=dataset.ref,
                recipe=dataset.recipe.without_secrets(),
                recipe_sha256=dataset.recipe.sha256,
                lineage=dataset.lineage,
                source=source.id,
                source_role=source.role,
                origin=("adopted" if source.downloads else "local") if root else "fetched",
                folder=users_folder,
                obtained_at=now(),
            )
        )
        self._was_complete = self.holding.complete
        # A copy in another folder is still held to the hashes that were recorded for the first.
        known = {file.path: file for file in self._store.files.of(dataset.ref)} if same_source else {}
        self.records = {} if self.replacing else known
        self.repins = {r.path: r for r in self._store.repins.all(dataset.ref) if r.source == source.id}
        pins = dataset.pins.files_at(source.id)
        self.expectations = Expectations(pins, self.repins, known, request.options.locked or Locked())
        self.damaged: dict[str, Finding] = {}  # files that are not as recorded, until they are mended
        self.hashed_everything = False
        self.written = Written()
        self._pending: list[tuple[FileRecord, Sequence[TableRecord]]] = []
        self._flushed_at = time.monotonic()

    @property
    def dataset(self) -> Dataset:
        """As it now stands."""
        return replace(self._request.dataset, holding=self.holding, lineage=self.holding.lineage)

    @property
    def held(self) -> HeldCopy:
        return HeldCopy(
            self.dataset,
            self.holding,
            self.records,
            self.damaged,
            self.expectations,
            self.replacing,
            self._was_complete,
        )

    @property
    def on_record(self) -> bool:
        """Whether this copy, and not only one that it is to replace, is in the manifest DB."""
        return self.written.begun or (self._request.dataset.holding is not None and not self.replacing)

    def hash_held_files(self) -> None:
        """Only those of the part that is asked for."""
        progress, jobs = self._request.progress, self._request.options.jobs
        if files := list(filter(self._request.selection.includes, self.records.values())):
            found = read_every_byte(self.dataset, files, progress, jobs=jobs)
            self.damaged |= found.damaged
            if found.touched:
                self.records.update((file.path, file) for file in found.touched)
                self._store.files.put(self._ref, found.touched)
        self.hashed_everything = len(files) == len(self.records)

    def record_recipe(self) -> None:
        """Only once the copy follows it: the next fetch does what differs from the recipe on record."""
        recipe = self._request.dataset.recipe
        self._update(recipe=recipe.without_secrets(), recipe_sha256=recipe.sha256)

    def record_terms(self, shown: Iterable[Terms]) -> None:
        self._bind(())
        dataset = self.dataset
        if new := evidence.learn(self._store, dataset, shown).lineage[len(dataset.lineage) :]:
            self._bind(new)
            self._update(licence_conflict=True)

    def record_declared(self, declared: str | None) -> None:
        workspace, dataset = self._request.workspace, self._request.dataset
        shown = list(evidence.declared(workspace.catalog, dataset, declared))
        self.record_terms(shown)
        unlabelled = {link.terms.id for link in self.holding.lineage if link.via == "recorded"}
        conflict = any(terms.id in unlabelled for terms in shown) or (
            self._request.source.has_card and licences.card_conflicts(workspace, dataset, declared)
        )
        self._update(declared_licence=declared, licence_conflict=conflict)

    def record_listing(self, listing: Listing) -> None:
        workspace, dataset, options = self._request.workspace, self._request.dataset, self._request.options
        self.record_declared(listing.declared_licence)
        if self.holding.revision is None or options.repin or options.locked:
            self._update(revision=listing.revision)
        if listing.standing:
            self._store.standings.append(self._ref, listing.standing)
        if terms := listing.agreement:
            licences.record(workspace, dataset, "agreement", "agreement", terms.url, terms.text.encode())

    def record_licence(self, candidate: Candidate) -> None:
        listed, request = candidate.listed, self._request
        if listed.role == "licence":
            with candidate.file.open("rb") as stream:
                url, content = redact(listed.url) or None, stream.read(licences.LONGEST_LICENCE)
            licences.record(request.workspace, request.dataset, "licence", listed.path, url, content)

    def keep(self, verified: Verified) -> None:
        candidate = verified.candidate
        listed, requested = candidate.listed, candidate.via
        path, url, earlier = listed.path, redact(listed.url) or None, self.records.get(listed.path)
        self.record_licence(candidate)
        self._begin()
        if (mtime_ns := candidate.mtime_ns) is None:
            with self._changing():
                mtime_ns = self._move_in(candidate, earlier)
        file = self.records[path] = FileRecord(
            path=path,
            role=listed.role,
            bytes=candidate.bytes,
            sha256=candidate.sha256,
            mtime_ns=mtime_ns,
            accessed_at=timestamp(candidate.at),
            evidence=verified.evidence,
            url=url,
            requested_url=redact(requested) if requested and requested not in (listed.url, url) else None,
            location=candidate.location,
        )
        if self.damaged.pop(path, None) and earlier and earlier.sha256 == file.sha256:
            self.written.restored.append(path)
        if requested:
            self.written.downloaded.append(file)
            self.written.changed_a_file |= earlier is not None and earlier.sha256 != file.sha256
        if file.role == "built":
            self.written.built += (table.name for table in verified.tables)
        self._pending.append((file, verified.tables))
        due = time.monotonic() - self._flushed_at > _FLUSH_SECONDS
        if verified.repin != self.repins.get(path):
            self.set_repin(path, verified.repin)
        elif due or file.role == "built" or file.bytes > _LARGE_FILE:
            self.flush()

    def keep_bytes(
        self, listed: RemoteFile, data: bytes, via: str | None = None, tables: Sequence[TableRecord] = ()
    ) -> None:
        """A journal's page or a table made here, of which no hash can be known beforehand."""
        with self.scratch_file() as file:
            file.write_bytes(data)
            made = Candidate(listed, file, hashlib.sha256(data).hexdigest(), len(data), via=via)
            self.keep(Verified(made, "built" if listed.role == "built" else "first-seen", tables))

    @contextmanager
    def scratch_file(self) -> Iterator[Path]:
        folder = self._home.make_folder("partial", self._ref) / "scratch"
        shutil.rmtree(folder, ignore_errors=True)  # left by a kill
        make_private_folder(folder)
        try:
            yield folder / "new"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def quarantine(self, candidate: Candidate) -> Path:
        path, sha256 = candidate.listed.path, candidate.sha256
        return folders.quarantine(self._home, self._ref, candidate.file, path, sha256)

    def mark_gone(self, path: str, reason: str) -> None:
        """Record the user's reason for doing without a file."""
        self._begin()
        was = self.records.pop(path, None) or self.expectations.pins.get(path)
        self.damaged.pop(path, None)
        source, sha256 = self._request.source.id, was.sha256 if was else None
        repin = Repin(source=source, path=path, sha256=None, was=sha256, reason=reason, at=now())
        with self._changing(), self._store.db.transaction():
            self._store.files.delete(self._ref, path)
            self.set_repin(path, repin)

    def discard(self, path: str) -> None:
        """A file that was made here, and is no longer wanted."""
        self.damaged.pop(path, None)
        self._clear(path, self.records.pop(path))
        self.flush()
        self._store.files.delete(self._ref, path)

    def set_repin(self, path: str, repin: Repin | None) -> None:
        key = f"{self._request.source.id}:{path}"
        with self._changing(), self._store.db.transaction():
            self.flush()
            if repin:
                self._store.repins.put(self._ref, repin, key)
                self.repins[path] = repin
                self.written.repinned.append(path)
            else:
                self._store.repins.delete(self._ref, key)
                del self.repins[path]

    def set_tables(self, paths: Collection[str], tables: Iterable[TableRecord] = ()) -> list[TableRecord]:
        """Replace the tables of these files, drop those of bytes that are no longer held, and give all."""
        self.flush()
        with self._store.db.transaction():
            held, new = self._store.tables.all(self._ref), {table.name: table for table in tables}
            kept = {t.name: t for t in held if t.file not in paths and files_among(self.records, t)}
            self._store.replace_tables(self._ref, {table.name for table in held} - kept.keys(), new.values())
        return self._request.dataset.in_recipe_order(list((kept | new).values()))

    def save(self, **changes: Any) -> None:
        """Change the holding, and store it with whatever files wait."""
        self._bind(())
        self._update(**changes)
        with self._store.db.transaction():
            self.flush()
            self._store.holdings.put(self._ref, self.holding)

    def flush(self) -> None:
        store, request = self._store, self._request
        pending, self._pending = self._pending, []
        if pending:
            files = [file for file, _ in pending]
            hashes = ((file.path, file.sha256) for file in files if file.role == "data")
            self._bind(binding.carried_by_content(request.workspace.catalog, request.dataset.recipe, hashes))
            with self._changing(), store.db.transaction():
                store.files.put(self._ref, files)
                store.tables.put_many(self._ref, ((t.name, t) for _, tables in pending for t in tables))
                store.holdings.put(self._ref, self.holding)
        self._flushed_at = time.monotonic()

    def _move_in(self, candidate: Candidate, earlier: FileRecord | None) -> int:
        """Put verified bytes in their place, and give their modification time."""
        path = candidate.listed.path
        target = f"{self._request.dataset.managed}{os.sep}{path}"
        if (parent := os.path.dirname(target)) not in self._made_folders:
            self._home.make_folder("data", self._ref)
            make_private_folder(Path(parent))
            self._made_folders.add(parent)
        arrivals.note(self._home, self._ref, path)
        if str(candidate.file) != target:
            self._clear(path, earlier, candidate.sha256)
            shutil.move(candidate.file, target)
        os.chmod(target, 0o600)
        return os.stat(target).st_mtime_ns

    def _clear(self, path: str, record: FileRecord | None = None, incoming_sha256: str | None = None) -> None:
        if not os.path.lexists(file := f"{self._request.dataset.managed}{os.sep}{path}"):
            return
        sha256 = digest_file(file).sha256
        was_made_here = record and record.role in ("built", "page") and record.sha256 == sha256
        if was_made_here or sha256 == incoming_sha256:
            os.unlink(file)
        else:
            folders.quarantine(self._home, self._ref, Path(file), path, sha256)

    def _update(self, **changes: Any) -> None:
        self.holding = self.holding.model_copy(update=changes)

    def _bind(self, links: Iterable[Link]) -> None:
        """Add terms that turn out to apply."""
        self._update(lineage=binding.extended(self._request.dataset.lineage, [*self.holding.lineage, *links]))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.written.torn = True
            raise

    def _begin(self) -> None:
        """Before anything changes, so that a kill never leaves a half-changed dataset that shows as whole."""
        if self.written.begun:
            return
        store, ref, old = self._store, self._ref, self._request.dataset.holding
        if old and self.replacing:
            store.holdings.put(ref, old.model_copy(update={"complete": False, "verified_at": None}))
            ours = [file.path for file in store.files.of(ref) if file.location is None]
            for path in ours:
                self._clear(path)
            if ours:
                self.written.replaced_copy = self._home.folder("quarantine", ref)
        with store.db.transaction():
            if self.replacing:
                store.forget(ref, keep=("repin",))
            self.save(complete=False, verified_at=None)
        self.written.begun = True
