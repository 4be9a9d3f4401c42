"""`rebuild`: get what a lock file names, and say exactly where the result differs from it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import computed_field

from datamgr.builders.registry import NAMES, get_builder
from datamgr.catalog.base import Result
from datamgr.catalog.catalog import Catalog
from datamgr.catalog.lockfile import LockedDataset, read_lock, render_lock
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.fetching.options import FetchOptions, Locked
from datamgr.fetching.prerequisites import awaits_adoption
from datamgr.fetching.result import Obtained
from datamgr.jama.options import check_journal_options
from datamgr.jama.records import case_digests
from datamgr.lockfiles.catalog import plan_additions, write_additions
from datamgr.lockfiles.compare import Comparison, Deviation, contradictions, deviations, finding
from datamgr.lockfiles.counts import with_counts
from datamgr.operations.fetch import fetch
from datamgr.operations.lock import describe
from datamgr.operations.verify_lock import chosen_entries
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.store.hashing import Digest
from datamgr.store.holdings import Repin
from datamgr.store.log import now
from datamgr.terms.binding import from_lock, lineage_of
from datamgr.terms.gate import require_usable, to_accept
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding


class Rebuilt(Result):
    name: str
    version: str
    ok: bool
    notes: list[str]
    obtained: Obtained | None = None  # None where nothing was fetched


class RebuildReport(Result):
    lock: str
    datasets: list[Rebuilt]
    findings: list[Finding]
    deviations: list[Deviation]
    added: list[str]  # recipes that were taken from the lock file

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.exit_status

    @property
    def exit_status(self) -> int:
        return max([int(bool(self.findings)), *(d.obtained.exit_status for d in self.datasets if d.obtained)])


class Rebuild:
    """In two steps, so that a face can ask for acceptances once the lock's recipes are in the catalog."""

    def __init__(
        self,
        workspace: Workspace,
        lock_file: Path,
        names: Sequence[str],
        options: FetchOptions | None,
        note: Callable[[str], None],
    ) -> None:
        self.workspace, self.lock_file, self.options = workspace, lock_file, options or FetchOptions()
        lock = read_lock(expanded(lock_file))
        self.digest = hashlib.sha256(render_lock(lock)).hexdigest()
        with workspace.logged_on_failure(events.Rebuilt(lock=self.digest), None):
            additions = plan_additions(workspace, lock)
            trial = additions.over(workspace.catalog)
            self.entries = _parents_first(trial, lock.datasets, chosen_entries(lock, names))
            if any(trial.recipes[ref].journal for ref in self.entries):
                check_journal_options(self.options, self.options.include)
            write_additions(workspace, additions)
        self.added = [recipe.ref for recipe in additions.recipes]
        self.carried = {recipe.ref for recipe in lock.recipes}
        for warning in additions.warnings:
            note(f"Warning: {warning}")
        for recipe in additions.recipes:
            note(f"Added {recipe.ref} to your catalog ({recipe.terms}; from {recipe.official.address}).")

    def awaiting_acceptance(self) -> list[Dataset]:
        """Children first: accepting one covers its whole lineage."""
        return to_accept(self.workspace, [self.workspace.dataset(ref) for ref in reversed(self.entries)])

    def run(self, progress: Progress | None = None) -> RebuildReport:
        workspace, progress = self.workspace, progress or Progress()
        require_usable(workspace, [workspace.dataset(ref) for ref in self.entries], "rebuild")
        rebuilt: dict[str, Rebuilt] = {}
        findings: list[Finding] = []
        for ref, entry in self.entries.items():
            dataset = workspace.dataset(ref)
            comparison = Comparison(entry, dataset.recipe, describe(entry))
            with workspace.logged(events.Rebuilt(), dataset) as event:
                found, obtained = self._obstacles(dataset, entry, rebuilt), None
                if not found:
                    obtained = self._fetch(dataset, entry, progress)
                    found = self._differences(comparison, workspace.dataset(ref), obtained)
                failed = bool(obtained and obtained.failure)
                if not (found or failed):
                    self._record_what_travels(ref, entry, progress)
                event.lock, event.findings, event.failed = self.digest, found, failed
                event.deviations = len(entry.repins) + len(entry.withdrawn)
            ours = {link.terms.id for link in workspace.dataset(ref).lineage}
            if ours != set(entry.terms):
                comparison.notes.append(
                    f"the terms here are {', '.join(sorted(ours))}, not the lock's {', '.join(entry.terms)}"
                )
            findings += found
            rebuilt[ref] = Rebuilt(
                name=entry.name,
                version=entry.version,
                ok=not (found or failed),
                notes=comparison.notes,
                obtained=obtained,
            )
        return RebuildReport(
            lock=str(self.lock_file),
            datasets=list(rebuilt.values()),
            findings=findings,
            deviations=[d for entry in self.entries.values() for d in deviations(workspace.catalog, entry)],
            added=self.added,
        )

    def _obstacles(self, dataset: Dataset, entry: LockedDataset, done: dict[str, Rebuilt]) -> list[Finding]:
        if found := contradictions(self.workspace.catalog, entry):
            return found
        if awaits_adoption(dataset, entry.source):
            flag = "" if entry.source_role == "official" else f" --source {entry.source}"
            command = f"datamgr adopt {entry.ref} PATH{flag}"
            by_hand = dataset.source(entry.source).by_hand
            how = (
                f"is obtained by hand.\n{by_hand}\nThen"
                if by_hand
                else "is locked as hashes alone. Get a copy, then"
            )
            return [finding(entry, "not-held", f"{how} run: {command}")]
        if entry.unnamed_part and dataset.holding is None:
            message = "is a part that the lock file does not name. Fetch or adopt that part with --include."
            return [finding(entry, "not-held", message)]
        return [
            finding(entry, "not-held", f"was not rebuilt, because its parent {ref} is not as locked.")
            for ref in _needed_parents(self.workspace.catalog, dataset.ref)
            if not done[ref].ok
        ]

    def _fetch(self, dataset: Dataset, entry: LockedDataset, progress: Progress) -> Obtained:
        store = self.workspace.store
        for repin in entry.repins:
            if repin.path and repin.sha256 is None and not store.files.get(dataset.ref, repin.path):
                self._keep_repin(dataset.ref, entry, repin.path, None, repin.was, repin.reason)
        locked = Locked(
            files={file.path: file.sha256 for file in entry.files if file.role != "built"},
            repins={repin.path: repin.reason for repin in entry.repins if repin.path and repin.sha256},
            withdrawn=entry.withdrawn,
            revision=entry.revision,
        )
        include = dataset.holding.include if entry.unnamed_part and dataset.holding else entry.include
        options = replace(self.options, source=entry.source, include=include or (), locked=locked)
        try:
            return fetch(self.workspace, [dataset.ref], options, progress).datasets[-1]
        except UsageError as error:
            return Obtained(name=entry.name, version=entry.version, source=entry.source, failure=error)

    def _differences(self, comparison: Comparison, dataset: Dataset, obtained: Obtained) -> list[Finding]:
        """The fetch has just read every byte, so the record stands for the files."""
        entry, store, found = comparison.entry, self.workspace.store, list(obtained.findings)
        if obtained.failure or dataset.holding is None or dataset.holding.source != entry.source:
            return found
        digests = {file.path: Digest(file.sha256, file.bytes) for file in store.files.of(dataset.ref)}
        cases = case_digests(self.workspace, dataset.ref)
        excused = {file.path for file in entry.files if file.role in ("licence", "checksums")}
        excused = excused - digests.keys() if dataset.holding.origin == "adopted" else set()
        excused |= {one.path for one in found if one.path}
        if found:  # nothing is built from files that are in doubt
            excused |= {file.path for file in entry.files if file.role == "built"} - digests.keys()
        differences = comparison.differences(list(digests), digests, cases)
        differences = [_with_cause(entry, one) for one in differences if one.path not in excused]
        return found + differences if found else with_counts(self.workspace, dataset, comparison, differences)

    def _record_what_travels(self, ref: str, entry: LockedDataset, progress: Progress) -> None:
        """So that this home's audit, and a lock that it writes, tell the same as the lock that it met."""
        workspace, store = self.workspace, self.workspace.store
        with workspace.exclusive(workspace.dataset(ref), progress), store.db.transaction():
            dataset = workspace.dataset(ref)
            assert dataset.holding is not None
            paths = {file.sha256: file.path for file in store.files.of(ref)} if entry.repins else {}
            ours = {(r.sha256, r.was, r.reason) for r in store.repins.all(ref) if r.source == entry.source}
            told = deviations(workspace.catalog, entry)[: len(entry.repins)]
            for one in (one for one in told if (one.locked, one.expected, one.reason) not in ours):
                path = one.path or paths.get(one.locked or "") or f"a file that had {one.expected}"
                self._keep_repin(ref, entry, path, one.locked, one.expected, one.reason)
            lineage = list(dataset.holding.lineage)
            if ref in self.carried:
                lineage += from_lock(workspace.catalog, dataset, entry.terms)
            repins = sum(repin.source == entry.source for repin in store.repins.all(ref))
            store.holdings.put(ref, dataset.holding.model_copy(update={"lineage": lineage, "repins": repins}))

    def _keep_repin(
        self, ref: str, entry: LockedDataset, path: str, sha256: str | None, was: str | None, reason: str
    ) -> None:
        repin = Repin(source=entry.source, path=path, sha256=sha256, was=was, reason=reason, at=now())
        self.workspace.store.repins.put(ref, repin, f"{entry.source}:{path}")


def _needed_parents(catalog: Catalog, ref: str) -> list[str]:
    return [catalog.recipe(parent.ref).ref for parent in catalog.recipes[ref].parents if parent.needs]


def _parents_first(
    catalog: Catalog, everything: list[LockedDataset], wanted: list[LockedDataset]
) -> dict[str, LockedDataset]:
    """By the catalog's spelling of each ref."""
    entries = {entry.ref.lower(): entry for entry in everything}
    ordered: dict[str, LockedDataset] = {}

    def visit(entry: LockedDataset) -> None:
        try:
            recipe = catalog.recipe(entry.ref)
            lineage_of(catalog, recipe)  # refuses parents that go round in a circle
        except UsageError as error:
            raise error.amend(f"The lock file names {entry.ref}, which cannot be rebuilt here. ") from None
        for ref in _needed_parents(catalog, recipe.ref):
            if ref.lower() not in entries:
                raise UsageError(f"The lock file lacks {ref}, which {entry.ref} needs. Write it again.")
            if ref not in ordered:
                visit(entries[ref.lower()])
        ordered[recipe.ref] = entry

    for entry in wanted:
        visit(entry)
    return ordered


def _with_cause(entry: LockedDataset, difference: Finding) -> Finding:
    for table in entry.tables:
        if table.file == difference.path and table.builder and table.builder in NAMES:
            version = get_builder(table.builder).version
            if version != table.builder_version:
                cause = (
                    f" The lock file was built by version {table.builder_version} of the builder "
                    f"{table.builder}, and this datamgr has version {version}."
                )
                return difference.model_copy(update={"message": difference.message + cause})
    return difference
