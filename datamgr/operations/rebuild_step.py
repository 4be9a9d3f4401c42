"""One rebuildable output of a lock file: what keeps its command from running, the run, and what differs."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from datamgr.catalog.lockfile import LockedDataset
from datamgr.catalog.step import REFERENCE, Step
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.lockfiles import sealing
from datamgr.lockfiles.compare import finding
from datamgr.operations.run import run
from datamgr.progress import Progress
from datamgr.words import first_few, one_line
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import read_every_byte
from datamgr.workspace.provenance import changed_code

_NOT_COMPARED = ("not-held", "not-run", "code-changed", "failed")


@dataclass(frozen=True)
class Terminal:
    """What a command needs of the face that it is run from."""

    permits: Callable[[str], bool]  # is given the question to ask
    environment: Mapping[str, str]
    tell: Callable[[str], None]
    bars: Callable[[], AbstractContextManager[Progress]]


def code_findings(entry: LockedDataset) -> list[Finding]:
    changed = changed_code(Path(), entry.step.code if entry.step else {})
    return [
        finding(entry, "code-changed", f"{what}: the lock file was made with other code.", path)
        for path, what in changed
    ]


class StepRebuild:
    """`sound` has the notes on each entry that has come out as locked, by ref."""

    def __init__(
        self, workspace: Workspace, entry: LockedDataset, sound: Mapping[str, list[str]], terminal: Terminal
    ) -> None:
        assert entry.step
        self._workspace, self._entry, self._sound, self._terminal = workspace, entry, sound, terminal
        self._step: Step = entry.step
        self.notes: list[str] = []

    def findings(self, code_differs: bool, earlier: Sequence[Finding]) -> list[Finding]:
        """`code_differs` if that of any output does, since one step may run another's.

        `earlier` are the findings on the entries before this one.
        """
        workspace, entry, dataset = self._workspace, self._entry, self._workspace.dataset(self._entry.ref)
        if lacking := [ref for ref in self._step.inputs if workspace.dataset(ref).ref not in self._sound]:
            differing = {f"{one.dataset}@{one.version}" for one in earlier if one.kind not in _NOT_COMPARED}
            if changed := sorted(differing.intersection(lacking)):
                return self._not_run(f"its input {', '.join(changed)} is not as locked", "input-changed")
            return self._not_run(f"it waits for {', '.join(lacking)}")
        if (key := self._key()) is None:
            return self._not_run("it was made from other data than the lock file's inputs", "input-changed")
        if dataset.holding:
            with self._terminal.bars() as progress:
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
        if not Path(os.path.realpath(self._step.output)).is_relative_to(Path.cwd()):
            return self._not_run(f"{self._step.output} leads out of this folder")
        self._terminal.tell(f"{entry.name} is made in {self._step.output} by: {self._step.shown}")
        if not self._terminal.permits("Run that? It can do whatever your account can"):
            return self._not_run("its command runs only with --run. Read it and its code first")
        try:
            return self._run(key)
        except UsageError as error:
            return [finding(entry, "not-run", str(error))]

    def _not_run(self, why: str, kind: str = "not-run") -> list[Finding]:
        return [finding(self._entry, kind, f"was not rebuilt, because {why}.")]

    def _key(self) -> bytes | None:
        wanted, places = set(self._entry.keyed_by), dict[str, str]()
        for dataset in map(self._workspace.dataset, self._sound):
            files = self._workspace.store.files.of(dataset.ref)
            places |= {file.sha256: dataset.locate(file) for file in files if file.sha256 in wanted}
        return sealing.key_of(self._entry.ref, places.values()) if places.keys() == wanted else None

    def _run(self, key: bytes) -> list[Finding]:
        workspace, entry, step, terminal = self._workspace, self._entry, self._step, self._terminal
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
        found, self.notes = sealing.compared(entry, sealing.held_pieces(workspace, made, Progress()), key)
        return [*found, self._cause(made)] if found else []

    def _place(self, reference: re.Match[str]) -> str:
        if reference["ref"] not in self._step.inputs:
            return reference[0]
        dataset = self._workspace.dataset(reference["ref"])
        if not reference["path"]:
            return str(dataset.folder)
        if file := self._workspace.store.files.get(dataset.ref, reference["path"]):
            return dataset.locate(file)
        raise UsageError(f"Its command names a file that {dataset.ref} does not have. Nothing was run.")

    def _cause(self, made: Dataset) -> Finding:
        record = self._workspace.store.provenance.get(made.ref)
        here, there = record.used.packages if record else {}, self._step.packages
        packages = [
            one_line(f"{name} {here.get(name, 'unused')} (locked: {there.get(name, 'unused')})")
            for name in sorted(here.keys() | there.keys())
            if here.get(name) != there.get(name)
        ]
        reordered = [ref for ref in self._step.inputs if sealing.OTHER_BYTES in self._sound.get(ref, ())]
        causes = ["the command does not repeat itself, as with an unseeded sample or today's date"]
        if reordered:
            causes.append(f"it depends on the order of rows in {', '.join(reordered)}")
        if packages:
            causes.insert(0, f"the cause is a package that differs: {first_few(packages, 20)}")
        same = "code and inputs" if packages or not there else "code, inputs and Python packages"
        message = f"its {same} are as locked, so {'; or '.join(causes)}. The result is kept as {made.ref}."
        return finding(self._entry, "packages-differ" if packages else "not-repeatable", message)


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
