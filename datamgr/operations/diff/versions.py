"""`diff NAME@OLD NAME@NEW`: which records differ between two held versions?"""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from pydantic import computed_field

from datamgr.catalog.base import Result
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, UsageError
from datamgr.operations.diff.copies import SideFiles
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.tables.compare.pairing import copies_of, declared_tables, files_to_read, is_hub_metadata, paired
from datamgr.tables.compare.result import Sides, TableDiff, all_agree, tally, verdict
from datamgr.tables.compare.tables import TableCopy, compare
from datamgr.terms.gate import require_usable
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import read_every_byte


class VersionsReport(Result):
    """In `tables`, `official` stands for the first version named, and `mirror` for the second."""

    name: str
    version: str
    other_name: str
    other_version: str
    tables: list[TableDiff]
    other_files: int  # that hold no compared table, and by their recorded hashes are not in both
    notes: list[str]

    @property
    def sides(self) -> Sides:
        return Sides(f"{self.name}@{self.version}", f"{self.other_name}@{self.other_version}")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all_agree(self.tables) and not self.other_files

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        """It names no table, so that the log may hold it."""
        parts = tally(self.tables, self.sides)
        if self.other_files:
            parts.append(f"{counted(self.other_files, 'other file')} not the same in both")
        first, second = self.sides
        return f"{second} {verdict(self.tables, self.other_files)} {first}: {', '.join(parts)}."

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


def diff_versions(
    workspace: Workspace, first: str, second: str, progress: Progress | None = None
) -> VersionsReport:
    progress, datasets = progress or Progress(), [workspace.dataset(first), workspace.dataset(second)]
    if datasets[0].ref == datasets[1].ref:
        raise UsageError(f"Both names mean {datasets[0].ref}. Name two versions, as NAME@VERSION.")
    require_usable(workspace, datasets, "diff")
    with ExitStack() as locks:
        for dataset in sorted(datasets, key=lambda dataset: dataset.ref):
            locks.enter_context(workspace.exclusive(dataset, progress))
        old, new = (_held(workspace, dataset.ref) for dataset in datasets)
        with workspace.logged(events.VersionsCompared(earlier=old.ref), new) as event:
            report = _compare(workspace, old, new, progress)
            event.summary = report.summary
    return report


def _held(workspace: Workspace, ref: str) -> Dataset:
    dataset = workspace.dataset(ref)
    if dataset.holding is None:
        raise CheckFailedError(f"{ref} is not held, so nothing was compared. Run `datamgr fetch {ref}`.")
    return dataset


def _compare(workspace: Workspace, old: Dataset, new: Dataset, progress: Progress) -> VersionsReport:
    (ours, our_rest), (theirs, their_rest) = (_read(workspace, one, progress) for one in (old, new))
    pairs = paired(ours, theirs) + paired(_built(workspace, old, progress), _built(workspace, new, progress))
    tables, notes = [], []
    for one, other in pairs:
        copies = [table for table in (one, other) if table]
        if not all(table.absent for table in copies):
            tables.append(compare(copies[0].name, one, other, progress, Sides(old.ref, new.ref)))
    if unheld := len(pairs) - len(tables):
        notes.append(f"Not compared: {counted(unheld, 'table')} that neither copy has.")
    for dataset in (old, new):
        if dataset.holding and (dataset.holding.include or not dataset.holding.complete):
            notes.append(f"Only part of {dataset.ref} is held, and the rest was not compared.")
    return VersionsReport(
        name=old.name,
        version=old.recipe.version,
        other_name=new.name,
        other_version=new.recipe.version,
        tables=tables,
        other_files=max((our_rest - their_rest).total(), (their_rest - our_rest).total()),
        notes=notes,
    )


def _read(workspace: Workspace, dataset: Dataset, progress: Progress) -> tuple[list[TableCopy], Counter[str]]:
    """Its tables, and the hashes of its other files."""
    assert dataset.holding is not None
    copy = SideFiles(workspace, dataset, dataset.source(dataset.holding.source), None)
    declared = declared_tables(dataset.recipe, copy)
    paths = files_to_read(copy, declared)
    copy.obtain(paths, dataset.managed, progress)
    data = {file.path: file.sha256 for file in workspace.store.files.of(dataset.ref) if file.role == "data"}
    rest = Counter(data[path] for path in data.keys() - set(paths) if not is_hub_metadata(path))
    return copies_of(copy, declared), rest


def _built(workspace: Workspace, dataset: Dataset, progress: Progress) -> list[TableCopy]:
    """What is made of its own tables alone would only repeat their differences."""
    if not (dataset.recipe.journal or any(parent.needs for parent in dataset.recipe.parents)):
        return []
    copies = []
    for table in workspace.store.tables.all(dataset.ref):
        if (file := workspace.store.files.get(dataset.ref, table.file)) and file.role == "built":
            damaged = read_every_byte(dataset, [file], progress).damaged
            problem = f"{file.path} is not as it was recorded." if damaged else None
            files = {file.path: Path(dataset.locate(file))}
            copies.append(
                TableCopy(table.name, table.name, files, [(file.path, table.layout)], None, problem)
            )
    return copies
