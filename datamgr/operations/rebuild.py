"""`rebuild`: get what a lock file names, and say exactly where the result differs from it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import computed_field

from datamgr.catalog.base import Result
from datamgr.catalog.lockfile import LockedDataset, read_lock, render_lock
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.fetching.options import FetchOptions
from datamgr.fetching.result import Obtained
from datamgr.jama.options import check_journal_options
from datamgr.lockfiles.compare import Deviation, chosen_entries, deviations
from datamgr.lockfiles.rebuilding import EntryRebuild, parents_first, plan_additions, write_additions
from datamgr.operations.fetch import fetch
from datamgr.operations.rebuild_step import StepRebuild, Terminal, code_findings
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.terms.gate import require_usable, to_accept
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.versions import VARIABLE


class Rebuilt(Result):
    name: str
    version: str
    ok: bool
    notes: list[str]
    obtained: Obtained | None = None  # None where nothing was fetched
    command: str | None = None  # of a rebuildable output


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
            trial = additions.applied_to(workspace.catalog)
            self.entries = parents_first(trial, lock.datasets, chosen_entries(lock, names))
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
        return to_accept(self.workspace, self._to_fetch()[::-1])

    def _to_fetch(self) -> list[Dataset]:
        return [self.workspace.dataset(ref) for ref, entry in self.entries.items() if not entry.step]

    def run(self, terminal: Terminal) -> RebuildReport:
        workspace = self.workspace
        require_usable(workspace, self._to_fetch(), "rebuild")
        # So that a bare name means to each program what it meant to the author's.
        environment = {**terminal.environment, VARIABLE: str(expanded(self.lock_file).absolute())}
        terminal = replace(terminal, environment=environment)
        code = {ref: code_findings(entry) for ref, entry in self.entries.items()}
        rebuilt, findings, sound = [], list[Finding](), dict[str, LockedDataset]()
        sound_notes: dict[str, list[str]] = {}
        for ref, entry in self.entries.items():
            dataset, steps = workspace.dataset(ref), EntryRebuild(workspace, ref, entry, sound)
            with workspace.logged(events.Rebuilt(), dataset) as event:
                obtained, notes = None, steps.comparison.notes
                if entry.step:
                    making = StepRebuild(workspace, entry, sound_notes, terminal)
                    found = code[ref] + making.findings(any(code.values()), findings)
                    notes += making.notes
                elif not (found := steps.obstacles()):
                    with terminal.bars() as progress:
                        obtained = self._fetch(ref, steps.prepare_fetch(self.options), progress)
                    found = steps.differences(obtained)
                failed = bool(obtained and obtained.failure)
                if ok := not (found or failed):
                    with terminal.bars() as progress, workspace.exclusive(dataset, progress):
                        steps.record_repins_and_terms(ref in self.carried)
                    sound[ref], sound_notes[ref] = entry, notes
                event.lock, event.findings, event.failed = self.digest, found, failed
                event.deviations = len(entry.repins) + len(entry.withdrawn)
            ours = {link.terms.id for link in workspace.dataset(ref).lineage}
            if ours != set(entry.terms):
                here, there = ", ".join(sorted(ours)), ", ".join(entry.terms)
                notes.append(f"the terms here are {here}, not the lock's {there}")
            findings += found
            rebuilt.append(
                Rebuilt(
                    name=entry.name,
                    version=entry.version,
                    ok=ok,
                    notes=notes,
                    obtained=obtained,
                    command=entry.step.shown if entry.step else None,
                )
            )
        return RebuildReport(
            lock=str(self.lock_file),
            datasets=rebuilt,
            findings=findings,
            deviations=[d for entry in self.entries.values() for d in deviations(workspace.catalog, entry)],
            added=self.added,
        )

    def _fetch(self, ref: str, options: FetchOptions, progress: Progress) -> Obtained:
        entry = self.entries[ref]
        try:
            return fetch(self.workspace, [ref], options, progress).datasets[-1]
        except UsageError as error:
            return Obtained(name=entry.name, version=entry.version, source=entry.source, failure=error)
