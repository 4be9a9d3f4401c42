"""The one writer of a dataset's record. A file that was admitted is moved, and then recorded."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from datamgr.catalog.addresses import redact
from datamgr.catalog.lineage import Link
from datamgr.catalog.terms import Terms
from datamgr.dataset import Dataset
from datamgr.fetching.expectations import Expectations
from datamgr.fetching.folder import Folder
from datamgr.fetching.plan import Admitted, Candidate, Request
from datamgr.sources.interface import Listing
from datamgr.store.files import FileRecord
from datamgr.store.holdings import Bystanders, Holding, Repin, TableRecord
from datamgr.store.log import now, timestamp
from datamgr.tables.files import files_among
from datamgr.tables.plan import TablePlan
from datamgr.terms import binding, evidence, licences
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import read_every_byte

FLUSH_SECONDS = 1.0  # a transaction for each small file would cost more than fetching it
_LARGE_FILE = 2**24


class Recorder:
    """Its attributes say how things stand. Only its own methods change them."""

    def __init__(self, request: Request, root: Path | None = None) -> None:
        """With `root`, the files stay there. Another source or folder replaces the copy that is held."""
        dataset, source, held = request.dataset, request.source, request.dataset.holding
        self._request, self._store, self._ref = request, request.workspace.store, dataset.ref
        self.folder = Folder(request.workspace.home, dataset.ref)
        theirs = str(root) if root and root != dataset.managed else None
        same_source = held is not None and held.source == source.id
        self.replacing = held is not None and not (same_source and (not root or held.folder == theirs))
        self.holding = (not self.replacing and held) or Holding(
            dataset=dataset.ref,
            recipe=dataset.recipe.without_secrets(),
            recipe_sha256=dataset.recipe.sha256,
            lineage=dataset.lineage,
            source=source.id,
            source_role=source.role,
            origin="fetched" if not root else "adopted" if source.downloads else "local",
            folder=theirs,
            obtained_at=now(),
        )
        self.was_complete = self.holding.complete
        # A copy in another folder is still held to the hashes that were recorded for the first.
        known = {file.path: file for file in self._store.files.of(dataset.ref)} if same_source else {}
        self._records = {} if self.replacing else known
        self._repins = {r.path: r for r in self._store.repins.all(dataset.ref) if r.source == source.id}
        pins = dataset.pins.files_at(source.id)
        self.expectations = Expectations(pins, self._repins, known, request.options.locked)
        self._damaged: dict[str, Finding] = {}
        self.records: Mapping[str, FileRecord] = self._records
        self.damaged: Mapping[str, Finding] = self._damaged  # not as recorded, until mended
        self.downloaded: list[FileRecord] = []
        self.restored: list[str] = []
        self.repinned: list[str] = []
        self.built: list[str] = []
        self.read_everything = self.begun = self.changed_a_file = False
        self.torn = False  # a change failed halfway, so disk, record and `records` may disagree
        self.table_plan: TablePlan | None = None
        self._pending: list[tuple[FileRecord, Sequence[TableRecord]]] = []
        self._flushed_at = time.monotonic()

    @property
    def dataset(self) -> Dataset:
        """As it now stands."""
        return replace(self._request.dataset, holding=self.holding, lineage=self.holding.lineage)

    @property
    def on_record(self) -> bool:
        return self.begun or (self._request.dataset.holding is not None and not self.replacing)

    def take_stock(self) -> None:
        """Hash the held files that are asked for."""
        progress, jobs = self._request.progress, self._request.options.jobs
        if files := list(filter(self._request.selection.includes, self.records.values())):
            total = sum(file.bytes for file in files)
            found = read_every_byte(self.dataset, files, progress, total=total, jobs=jobs)
            self._damaged |= found.damaged
            if found.touched:
                self._records.update((file.path, file) for file in found.touched)
                self._store.files.put(self._ref, found.touched)
        self.read_everything = len(files) == len(self.records)

    def note_terms(self, shown: Iterable[Terms]) -> None:
        self._bind(())
        dataset = self.dataset
        if new := evidence.learn(self._store, dataset, shown).lineage[len(dataset.lineage) :]:
            self._bind(new)
            self._update(licence_conflict=True)

    def note_declared(self, declared: str | None) -> None:
        workspace, dataset = self._request.workspace, self._request.dataset
        shown = list(evidence.declared(workspace.catalog, dataset, declared))
        self.note_terms(shown)
        unlabelled = {link.terms.id for link in self.holding.lineage if link.via == "recorded"}
        conflict = any(terms.id in unlabelled for terms in shown) or (
            self._request.source.has_card and licences.card_conflicts(workspace, dataset, declared)
        )
        self._update(declared_licence=declared, licence_conflict=conflict)

    def note_listing(self, listing: Listing) -> None:
        workspace, dataset, options = self._request.workspace, self._request.dataset, self._request.options
        self.note_declared(listing.declared_licence)
        if self.holding.revision is None or options.repin or options.locked:
            self._update(revision=listing.revision)
        if listing.standing:
            self._store.standings.append(self._ref, listing.standing)
        if terms := listing.agreement:
            licences.record(workspace, dataset, "agreement", "agreement", terms.url, terms.text.encode())

    def note_licence(self, candidate: Candidate) -> None:
        listed, request = candidate.listed, self._request
        if listed.role == "licence":
            url = redact(listed.url) or None
            licences.record_file(request.workspace, request.dataset, candidate.file, listed.path, url)

    def note_bystanders(self, bystanders: Bystanders) -> None:
        self._store.bystanders.put(self._ref, bystanders)

    def keep(self, candidate: Candidate, verdict: Admitted) -> None:
        listed, requested = candidate.listed, candidate.via
        path, url, earlier = listed.path, redact(listed.url) or None, self.records.get(listed.path)
        self.note_licence(candidate)
        self._begin()
        if (mtime_ns := candidate.mtime_ns) is None:
            with self._changing():
                mtime_ns = self.folder.move_in(candidate.file, path, candidate.sha256, earlier)
        file = self._records[path] = FileRecord(
            path=path,
            role=listed.role,
            bytes=candidate.bytes,
            sha256=candidate.sha256,
            mtime_ns=mtime_ns,
            accessed_at=timestamp(candidate.at),
            evidence=verdict.evidence,
            url=url,
            requested_url=redact(requested) if requested and requested not in (listed.url, url) else None,
            location=candidate.location,
        )
        if self._damaged.pop(path, None) and earlier and earlier.sha256 == file.sha256:
            self.restored.append(path)
        if requested:
            self.downloaded.append(file)
            self.changed_a_file |= earlier is not None and earlier.sha256 != file.sha256
        self.built += (table.name for table in candidate.tables)
        self._pending.append((file, verdict.tables))
        due = time.monotonic() - self._flushed_at > FLUSH_SECONDS
        if verdict.repin != self._repins.get(path):
            self.set_repin(path, verdict.repin)
        elif due or file.role == "built" or file.bytes > _LARGE_FILE:
            self.flush()

    def drop(self, path: str, reason: str) -> None:
        """Acknowledge that a file is gone."""
        self._begin()
        was = self._records.pop(path, None) or self.expectations.pins.get(path)
        self._damaged.pop(path, None)
        source, sha256 = self._request.source.id, was.sha256 if was else None
        repin = Repin(source=source, path=path, sha256=None, was=sha256, reason=reason, at=now())
        with self._changing(), self._store.db.transaction():
            self._store.files.delete(self._ref, [path])
            self.set_repin(path, repin)

    def discard(self, path: str) -> None:
        """A file that was made here, and is no longer wanted."""
        self._damaged.pop(path, None)
        self.folder.clear(path, self._records.pop(path))
        self.flush()
        self._store.files.delete(self._ref, [path])

    def set_repin(self, path: str, repin: Repin | None) -> None:
        key = f"{self._request.source.id}:{path}"
        with self._changing(), self._store.db.transaction():
            self.flush()
            if repin:
                self._store.repins.put(self._ref, repin, key)
                self._repins[path] = repin
                self.repinned.append(path)
            else:
                self._store.repins.delete(self._ref, key)
                del self._repins[path]

    @property
    def tables_changed(self) -> bool:
        """A recipe's tables can change while its files do not."""
        earlier, now = self.holding.recipe, self._request.source
        then = next((source for source in earlier.sources if source.id == now.id), now)
        return earlier.tables_at(then) != self._request.dataset.recipe.tables_at(now)

    def plan_tables(self, data_paths: Sequence[str]) -> TablePlan:
        """The latest plan is kept, since it counts the tables that span files as those are judged."""
        held = [] if self.replacing or self.tables_changed else self._store.tables.all(self._ref)
        self.table_plan = TablePlan(self._request.dataset, self._request.source, data_paths, held)
        return self.table_plan

    def replace_tables(self, dropped: Iterable[str], tables: Iterable[TableRecord]) -> None:
        with self._store.db.transaction():
            for name in dropped:
                self._store.tables.delete(self._ref, name)
            self._store.tables.put_many(self._ref, ((table.name, table) for table in tables))

    def set_tables(self, paths: Collection[str], tables: Iterable[TableRecord] = ()) -> list[TableRecord]:
        """Replace the tables of these files, drop those of bytes that are no longer held, and give all."""
        self.flush()
        with self._store.db.transaction():
            kept = {}
            for table in self._store.tables.all(self._ref):
                if table.file not in paths and files_among(self.records, table):
                    kept[table.name] = table
                else:
                    self._store.tables.delete(self._ref, table.name)
            new = {table.name: table for table in tables}
            self._store.tables.put_many(self._ref, new.items())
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
            self.torn = True
            raise

    def _begin(self) -> None:
        """Before anything changes, so that a kill never leaves a half-changed dataset that shows as whole."""
        if self.begun:
            return
        store, ref, old, notes = self._store, self._ref, self._request.dataset.holding, self._request.notes
        if old and self.replacing:
            store.holdings.put(ref, old.model_copy(update={"complete": False, "verified_at": None}))
            ours = [file.path for file in store.files.of(ref) if file.location is None]
            for path in ours:
                self.folder.clear(path)
            if ours:
                kept = self._request.workspace.home.folder("quarantine", ref)
                notes.warn(f"the copy that this replaces is kept in {kept}, until you delete it.")
        with store.db.transaction():
            if self.replacing:
                store.forget(ref, keep=("repin",))
            self.save(complete=False, verified_at=None)
        self.begun = True
