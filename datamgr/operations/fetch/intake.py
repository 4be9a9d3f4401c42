"""One dataset's files on their way into the record. Each is checked, then moved, then recorded."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from datamgr.catalog.addresses import redact
from datamgr.catalog.lineage import Link, carried_by_content
from datamgr.catalog.origins import SourceSpec, UrlSource
from datamgr.catalog.recipe import Recipe
from datamgr.operations.fetch.admission import Admission
from datamgr.operations.fetch.expectations import Expectations
from datamgr.operations.fetch.options import FetchOptions
from datamgr.progress import Progress
from datamgr.store import arrivals, folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file
from datamgr.store.holdings import Holding, Repin, TableRecord
from datamgr.store.log import now
from datamgr.store.private_files import make_private_folder
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.findings import Finding
from datamgr.workspace.tables import TablePlan

_FLUSH_SECONDS = 1.0  # a transaction for each small file would cost more than fetching it
_LARGE_FILE = 2**24


class Intake:
    def __init__(
        self,
        workspace: Workspace,
        dataset: Dataset,
        source: SourceSpec,
        options: FetchOptions,
        progress: Progress,
        *,
        origin: Literal["fetched", "adopted", "local"] = "fetched",
        folder: Path | None = None,
    ) -> None:
        """With `folder`, the files stay there. Another source or folder replaces the copy that is held."""
        self.workspace, self.dataset, self.source = workspace, dataset, source
        self.options, self.progress = options, progress
        held = dataset.holding
        moved = origin != "fetched" and held is not None and held.folder != (folder and str(folder))
        self.replacing = held is not None and (held.source != source.id or moved)
        self.holding = held if held and not self.replacing else self._new_holding(origin, folder)
        self.records = {} if self.replacing else {f.path: f for f in workspace.store.files.of(dataset.ref)}
        repins = {r.path: r for r in workspace.store.repins.all(dataset.ref) if r.source == source.id}
        # A copy in another folder is still held to the hashes that were recorded for the first.
        known = {f.path: f for f in workspace.store.files.of(dataset.ref)} if moved else self.records
        same_source = held is not None and held.source == source.id
        self.expectations = Expectations(
            dataset.pins.files_at(source.id), repins, known if same_source else self.records, options.locked
        )
        self.damaged: dict[str, Finding] = {}  # recorded files that are not as recorded, until mended
        self.findings: list[Finding] = []
        self.warnings: list[str] = []
        self.downloaded: list[FileRecord] = []
        self.restored: list[str] = []
        self.repinned: list[str] = []
        self.built: list[str] = []
        self.log_detail: dict[str, Any] = {}
        self.begun = False
        self.torn = False  # a change failed halfway, so disk, record and `records` may disagree
        self._pending: list[tuple[FileRecord, Sequence[TableRecord]]] = []
        self._flushed_at = time.monotonic()
        self._folders: set[str] = set()

    def admission(self, paths: Sequence[str]) -> Admission:
        plan = TablePlan(self.dataset.recipe, self.source, paths)
        self.warnings += plan.warnings
        return Admission(self.dataset, self.source.id, self.expectations, plan, self.options.repin)

    def current(self) -> Dataset:
        """The dataset as it now stands."""
        return replace(self.dataset, holding=self.holding, lineage=self.holding.lineage)

    def update(self, **changes: Any) -> None:
        self.holding = self.holding.model_copy(update=changes)

    def bind(self, links: Iterable[Link]) -> None:
        """Add terms that turn out to apply."""
        lineage = list(self.dataset.lineage)
        for link in [*self.holding.lineage, *links]:
            if all((link.dataset, link.terms.id) != (k.dataset, k.terms.id) for k in lineage):
                lineage.append(link.model_copy(update={"via": "recorded"}) if link.via == "own" else link)
        self.update(lineage=lineage)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = self.workspace.home.make_folder("partial", self.dataset.ref) / "scratch"
        shutil.rmtree(folder, ignore_errors=True)  # left by a kill
        make_private_folder(folder)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def move_in(self, file: Path, path: str, sha256: str) -> int:
        """Put checked bytes in their place, and give their modification time."""
        self._begin()
        target = f"{self.dataset.managed}{os.sep}{path}"
        if (parent := os.path.dirname(target)) not in self._folders:
            self.workspace.home.make_folder("data", self.dataset.ref)
            make_private_folder(Path(parent))
            self._folders.add(parent)
        arrivals.note(self.workspace.home, self.dataset.ref, path)
        if str(file) != target:
            with self._changing():
                if os.path.lexists(target):
                    self._set_aside(Path(target), path, sha256)
                shutil.move(file, target)
        os.chmod(target, 0o600)
        return os.stat(target).st_mtime_ns

    def record(
        self, file: FileRecord, tables: Sequence[TableRecord] = (), repin: Repin | None = None
    ) -> None:
        self._begin()
        earlier = self.records.get(file.path)
        if self.damaged.pop(file.path, None) and earlier and earlier.sha256 == file.sha256:
            self.restored.append(file.path)
        self.records[file.path] = file
        self._pending.append((file, tables))
        if repin != self.expectations.repins.get(file.path):
            self._flush_with_repin(file.path, repin)
        elif file.bytes > _LARGE_FILE or time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self.flush()

    def drop(self, path: str, reason: str) -> None:
        """Acknowledge that a file is gone."""
        self._begin()
        was = self.records.pop(path, None) or self.expectations.pins.get(path)
        self.damaged.pop(path, None)
        repin = Repin(
            source=self.source.id,
            path=path,
            sha256=None,
            was=was.sha256 if was else None,
            reason=reason,
            at=now(),
        )
        with self._changing(), self.workspace.store.db.transaction():
            self.workspace.store.files.delete(self.dataset.ref, [path])
            self._flush_with_repin(path, repin)

    def flush(self) -> None:
        store, ref = self.workspace.store, self.dataset.ref
        pending, self._pending = self._pending, []
        if pending:
            files = [file for file, _ in pending]
            hashes = ((file.path, file.sha256) for file in files if file.role == "data")
            self.bind(carried_by_content(self.workspace.catalog, self.dataset.recipe, hashes))
            with self._changing(), store.db.transaction():
                store.files.put(ref, files)
                store.tables.put_many(ref, ((table.name, table) for _, tables in pending for table in tables))
                store.holdings.put(ref, self.holding)
        self._flushed_at = time.monotonic()

    def _flush_with_repin(self, path: str, repin: Repin | None) -> None:
        store, key = self.workspace.store, f"{self.source.id}:{path}"
        with self._changing(), store.db.transaction():
            self.flush()
            if repin:
                store.repins.put(self.dataset.ref, repin, key)
                self.expectations.repins[path] = repin
                self.repinned.append(path)
            else:
                store.repins.delete(self.dataset.ref, key)
                del self.expectations.repins[path]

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
        store, ref = self.workspace.store, self.dataset.ref
        self.bind(())
        self.update(complete=False, verified_at=None)
        old = self.dataset.holding
        if old and self.replacing:
            store.holdings.put(ref, old.model_copy(update={"complete": False, "verified_at": None}))
            ours = [file for file in store.files.of(ref) if file.location is None]
            for file in ours:
                if os.path.lexists(self.dataset.locate(file)):
                    self._set_aside(Path(self.dataset.locate(file)), file.path, "")
            if ours:
                kept = self.workspace.home.folder("quarantine", ref)
                self.warnings.append(f"the copy that this replaces is kept in {kept}, until you delete it.")
        with store.db.transaction():
            if self.replacing:
                store.forget(ref, keep=("repin",))
            store.holdings.put(ref, self.holding)
        self.begun = True

    def _set_aside(self, file: Path, path: str, incoming_sha256: str) -> None:
        digest, record = digest_file(file), self.records.get(path)
        rebuilt = record is not None and record.role in ("built", "page") and record.sha256 == digest.sha256
        if rebuilt or (digest.sha256 and digest.sha256 == incoming_sha256):
            file.unlink()
        else:
            folders.quarantine(self.workspace.home, self.dataset.ref, file, path, digest.sha256)

    def _new_holding(self, origin: Literal["fetched", "adopted", "local"], folder: Path | None) -> Holding:
        return Holding(
            dataset=self.dataset.ref,
            recipe=without_secrets(self.dataset.recipe),
            recipe_sha256=self.dataset.recipe.sha256,
            lineage=self.dataset.lineage,
            source=self.source.id,
            source_role=self.source.role,
            origin=origin,
            folder=str(folder) if folder else None,
            obtained_at=now(),
        )


def without_secrets(recipe: Recipe) -> Recipe:
    sources = [
        source.model_copy(
            update={"files": [f.model_copy(update={"url": redact(f.url)}) for f in source.files]}
        )
        if isinstance(source, UrlSource)
        else source
        for source in recipe.sources
    ]
    return recipe.model_copy(update={"sources": sources})
