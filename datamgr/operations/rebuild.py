"""`rebuild`: get what a lock file names, and say exactly where the result differs from it."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from datamgr.catalog.base import DatasetResult, WithExitStatus
from datamgr.catalog.lockfile import LockedDataset, read_lock, render_lock
from datamgr.catalog.step import REFERENCE, Step
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.fetching.options import FetchOptions
from datamgr.fetching.result import Obtained
from datamgr.jama.options import check_journal_options
from datamgr.lockfiles import sealing
from datamgr.lockfiles.compare import Comparison, Deviation, chosen_entries, deviations, finding
from datamgr.lockfiles.rebuilding import EntryRebuild, Sound, parents_first, plan_additions, write_additions
from datamgr.operations.fetch import fetch
from datamgr.operations.run import run
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.terms.gate import require_usable, to_accept
from datamgr.words import first_few, one_line
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import read_every_byte
from datamgr.workspace.provenance import changed_code, key_of
from datamgr.workspace.versions import VARIABLE

_NOT_COMPARED = ("not-held", "not-run", "code-changed", "failed")


@dataclass(frozen=True)
class Terminal:
    """What a command needs of the face that it is run from."""

    accept: Callable[[Sequence[Dataset]], None]  # asks for acceptances of these
    permits: Callable[[str], bool]  # is given the question to ask
    environment: Mapping[str, str]
    tell: Callable[[str], None]
    bars: Callable[[], AbstractContextManager[Progress]]


class Rebuilt(DatasetResult):
    ok: bool
    notes: list[str]
    obtained: Obtained | None = None  # None where nothing was fetched
    command: str | None = None  # of a rebuildable output


class RebuildReport(WithExitStatus):
    lock: str
    datasets: list[Rebuilt]
    findings: list[Finding]
    deviations: list[Deviation]
    added: list[str]  # recipes that were taken from the lock file

    @property
    def exit_status(self) -> int:
        return max([int(bool(self.findings)), *(d.obtained.exit_status for d in self.datasets if d.obtained)])


def rebuild(
    workspace: Workspace, lock_file: Path, names: Sequence[str], options: FetchOptions, terminal: Terminal
) -> RebuildReport:
    lock = read_lock(expanded(lock_file))
    digest = hashlib.sha256(render_lock(lock)).hexdigest()
    with workspace.logged_on_failure(events.Rebuilt(lock=digest), None):
        additions = plan_additions(workspace, lock)
        trial = additions.applied_to(workspace.catalog)
        entries = parents_first(trial, lock.datasets, chosen_entries(lock, names))
        if any(trial.recipes[ref].journal for ref in entries):
            check_journal_options(options, options.include)
        write_additions(workspace, additions)
    for warning in additions.warnings:
        terminal.tell(f"Warning: {warning}")
    for recipe in additions.recipes:
        terminal.tell(f"Added {recipe.ref} to your catalog ({recipe.terms}; from {recipe.official.address}).")

    to_fetch = [ref for ref, entry in entries.items() if not entry.step]
    # Children first: accepting one covers its whole lineage.
    terminal.accept(to_accept(workspace, [workspace.dataset(ref) for ref in reversed(to_fetch)]))
    require_usable(workspace, [workspace.dataset(ref) for ref in to_fetch], "rebuild")
    # So that a bare name means to each program what it meant to the author's.
    environment = {**terminal.environment, VARIABLE: str(expanded(lock_file).absolute())}
    terminal = replace(terminal, environment=environment)
    code = {ref: list(_changed_code(entry)) for ref, entry in entries.items()}
    rebuilt, findings, sound = [], list[Finding](), dict[str, Comparison]()
    for ref, entry in entries.items():
        dataset, steps = workspace.dataset(ref), EntryRebuild(workspace, ref, lock, entry, sound)
        with workspace.logged(events.Rebuilt(), dataset) as event:
            obtained, notes = None, steps.comparison.notes
            if entry.step:
                making = _Command(workspace, entry, entry.step, sound, terminal, notes)
                found = code[ref] + making.findings(any(code.values()), findings)
            elif not (found := steps.obstacles()):
                with terminal.bars() as progress:
                    obtained = _fetch(workspace, ref, entry, steps.prepare_fetch(options), progress)
                found = steps.differences(obtained)
            failed = bool(obtained and obtained.failure)
            if ok := not (found or failed):
                with terminal.bars() as progress, workspace.exclusive(dataset, progress):
                    steps.record_repins_and_terms()
                sound[ref] = steps.comparison
            event.lock, event.findings, event.failed = digest, found, failed
            event.deviations = len(entry.repins) + len(entry.withdrawn)
        ours = {link.terms.id for link in workspace.dataset(ref).lineage}
        if ours != set(entry.terms):
            here, there = ", ".join(sorted(ours)), ", ".join(entry.terms)
            notes.append(f"the terms here are {here}, not the lock's {there}")
        findings += found
        named = {"name": entry.name, "version": entry.version}
        command = entry.step.shown if entry.step else None
        rebuilt.append(Rebuilt(**named, ok=ok, notes=notes, obtained=obtained, command=command))
    return RebuildReport(
        lock=str(lock_file),
        datasets=rebuilt,
        findings=findings,
        deviations=[d for entry in entries.values() for d in deviations(workspace.catalog, entry)],
        added=[recipe.ref for recipe in additions.recipes],
    )


def _fetch(
    workspace: Workspace, ref: str, entry: LockedDataset, options: FetchOptions, progress: Progress
) -> Obtained:
    try:
        return fetch(workspace, [ref], options, progress).datasets[-1]
    except UsageError as error:
        return Obtained(name=entry.name, version=entry.version, source=entry.source, failure=error)


def _changed_code(entry: LockedDataset) -> Iterator[Finding]:
    for path, what in changed_code(Path(), entry.step.code if entry.step else {}):
        yield finding(entry, "code-changed", f"{what}: the lock file was made with other code.", path)


@dataclass
class _Command:
    """One rebuildable output: what keeps its command from running, the run, and what then differs."""

    workspace: Workspace
    entry: LockedDataset
    step: Step
    sound: Sound
    terminal: Terminal
    notes: list[str]

    def findings(self, code_differs: bool, earlier: Sequence[Finding]) -> list[Finding]:
        """`code_differs` if that of any output does, since one step may run another's.

        `earlier` are the findings on the entries before this one.
        """
        workspace, entry, dataset = self.workspace, self.entry, self.workspace.dataset(self.entry.ref)
        if lacking := [ref for ref in self.step.inputs if workspace.dataset(ref).ref not in self.sound]:
            differing = {f"{one.dataset}@{one.version}" for one in earlier if one.kind not in _NOT_COMPARED}
            if changed := sorted(differing.intersection(lacking)):
                return self._not_run(f"its input {', '.join(changed)} is not as locked", "input-changed")
            return self._not_run(f"it waits for {', '.join(lacking)}")
        if (key := self._key()) is None:
            return self._not_run("it was made from other data than the lock file's inputs", "input-changed")
        if dataset.holding:
            with self.terminal.bars() as progress:
                found, notes = sealing.compared(entry, sealing.held_pieces(workspace, dataset, progress), key)
                if found:
                    return found + self._not_run(f"you hold other data as {dataset.ref}. Remove that first")
                files = workspace.store.files.of(dataset.ref)
                if not (dataset.superseded or read_every_byte(dataset, files, progress).damaged):
                    self.notes += [*notes, f"already held in {dataset.folder}"]
                    return []
        if not dataset.made and (dataset.holding or not dataset.recipe.may_be_made):
            return self._not_run(f"{dataset.ref} is a dataset of your own, which no run made")
        if code_differs:
            return self._not_run("the code in this folder is not as locked")
        if not Path(os.path.realpath(self.step.output)).is_relative_to(Path.cwd()):
            return self._not_run(f"{self.step.output} leads out of this folder")
        self.terminal.tell(f"{entry.name} is made in {self.step.output} by: {self.step.shown}")
        if not self.terminal.permits("Run that? It can do whatever your account can"):
            return self._not_run("its command runs only with --run. Read it and its code first")
        try:
            return self._run(key)
        except UsageError as error:
            return [finding(entry, "not-run", str(error))]

    def _not_run(self, why: str, kind: str = "not-run") -> list[Finding]:
        return [finding(self.entry, kind, f"was not rebuilt, because {why}.")]

    def _key(self) -> bytes | None:
        wanted, places = set(self.entry.keyed_by), dict[str, str]()
        for dataset in map(self.workspace.dataset, self.sound):
            files = self.workspace.store.files.of(dataset.ref)
            places |= {file.sha256: dataset.locate(file) for file in files if file.sha256 in wanted}
        return key_of(places.values()) if places.keys() == wanted else None

    def _run(self, key: bytes) -> list[Finding]:
        workspace, entry, step, terminal = self.workspace, self.entry, self.step, self.terminal
        if step.folder:
            os.makedirs(step.folder, exist_ok=True)
        with _output_to_stderr():
            report = run(
                workspace,
                [REFERENCE.sub(self._place, argument) for argument in step.command],
                environment=terminal.environment,
                tell=terminal.tell,
                bars=terminal.bars,
                output=Path(".", step.output).absolute(),
                name=entry.name,
                rebuildable=True,
                # Other data gets another number, so that the locked version never means it.
                version_of=lambda pieces: None if sealing.compared(entry, pieces, key)[0] else entry.version,
            )
        for note in report.notes:
            terminal.tell(f"datamgr: {note}")
        if report.exit_status or not report.output:
            why = report.output_problem or f"Its run, {report.id}, ended with status {report.exit_status}."
            return [finding(entry, "failed", f"was not rebuilt. {why}")]
        made = workspace.dataset(report.output.dataset)
        found, notes = sealing.compared(entry, sealing.held_pieces(workspace, made, Progress()), key)
        self.notes += notes
        return [*found, self._cause(made)] if found else []

    def _place(self, reference: re.Match[str]) -> str:
        if reference["ref"] not in self.step.inputs:
            return reference[0]
        dataset = self.workspace.dataset(reference["ref"])
        if not reference["path"]:
            return str(dataset.folder)
        if file := self.workspace.store.files.get(dataset.ref, reference["path"]):
            return dataset.locate(file)
        raise UsageError(f"Its command names a file that {dataset.ref} does not have. Nothing was run.")

    def _cause(self, made: Dataset) -> Finding:
        record = self.workspace.store.provenance.get(made.ref)
        here, there = record.used.packages if record else {}, self.step.packages
        packages = [
            one_line(f"{name} {here.get(name, 'unused')} (locked: {there.get(name, 'unused')})")
            for name in sorted(here.keys() | there.keys())
            if here.get(name) != there.get(name)
        ]
        inputs = {ref: one.notes for ref, one in self.sound.items() if ref in self.step.inputs}
        reordered = [ref for ref, notes in inputs.items() if sealing.OTHER_BYTES in notes]
        causes = ["the command does not repeat itself, as with an unseeded sample or today's date"]
        if reordered:
            causes.append(f"it depends on the order of rows in {', '.join(reordered)}")
        if packages:
            causes.insert(0, f"the cause is a package that differs: {first_few(packages, 20)}")
        same = "code and inputs" if packages or not there else "code, inputs and Python packages"
        message = f"its {same} are as locked, so {'; or '.join(causes)}. The result is kept as {made.ref}."
        return finding(self.entry, "packages-differ" if packages else "not-repeatable", message)


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Standard output is the report's, which may be JSON."""
    sys.stdout.flush()
    kept = os.dup(1)
    try:
        os.dup2(2, 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
