"""`diff`: which records differ between a mirror and the official copy, or between two held versions?"""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pydantic import computed_field

from datamgr.catalog.base import DatasetResult, WithExitStatus
from datamgr.catalog.origins import Role, SourceSpec
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, UsageError
from datamgr.fetching.side_files import SideFiles
from datamgr.network import open_client
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.tables.compare.pairing import (
    copies_of,
    declared_tables,
    files_to_read,
    is_hub_metadata,
    other_files,
    paired,
)
from datamgr.tables.compare.result import MIRROR, Sides, TableDiff, all_agree, tally, verdict
from datamgr.tables.compare.tables import TableCopy, compare
from datamgr.terms.gate import require_usable
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import read_every_byte


class _Compared(DatasetResult, WithExitStatus):
    tables: list[TableDiff]
    notes: list[str]

    @property
    def exit_status(self) -> int:
        return int(not all_agree(self.tables))


class DiffReport(_Compared):
    source: str
    source_role: Role
    address: str
    revision: str | None
    held: str | None  # the source whose copy was read where it lies
    not_mirrored: list[str]  # official tables that the recipe does not say the mirror has

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        """It names no table, so that the log may hold it."""
        parts = tally(self.tables, MIRROR)
        if self.not_mirrored:
            parts.append(f"{counted(len(self.not_mirrored), 'table')} not in this mirror")
        return f"The mirror {self.source} {verdict(self.tables)} the official copy: {', '.join(parts)}."


def diff(workspace: Workspace, name: str, source_id: str | None, progress: Progress) -> DiffReport:
    """`source_id` may be left out where there is one mirror."""
    dataset = workspace.dataset(name)
    spec = _mirror(dataset, source_id)
    require_usable(workspace, [dataset], "diff")
    with (
        workspace.exclusive(dataset, progress),
        workspace.logged(events.Compared(source=spec.id), dataset) as event,
        _scratch(workspace, dataset) as scratch,
    ):
        report = _compare_mirror(workspace, workspace.dataset(dataset.ref), spec, scratch, progress)
        event.summary, event.agrees = report.summary, report.ok
        event.source_role, event.revision, event.held = report.source_role, report.revision, report.held
        event.tables = [
            table.model_dump(include={*MIRROR.counts, "compared", "name"}) for table in report.tables
        ]
    return report


def mirrors_of(dataset: Dataset) -> list[SourceSpec]:
    mirrors = [source for source in dataset.recipe.sources if source.role != "official"]
    if not mirrors:
        raise UsageError(f"{dataset.name} has no mirror, so there is nothing to compare.")
    return mirrors


def _mirror(dataset: Dataset, source_id: str | None) -> SourceSpec:
    mirrors = mirrors_of(dataset)
    if source_id is None and len(mirrors) == 1:
        return mirrors[0]
    if (source := dataset.source(source_id)) in mirrors:
        return source
    raise UsageError(f"Name a mirror with --source: {', '.join(mirror.id for mirror in mirrors)}.")


@contextmanager
def _scratch(workspace: Workspace, dataset: Dataset) -> Iterator[Path]:
    folder = workspace.home.make_folder("partial", dataset.ref) / "diff"
    shutil.rmtree(folder, ignore_errors=True)  # left by a kill
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # a fetch's unfinished files stay
            folder.parent.rmdir()


def _compare_mirror(
    workspace: Workspace, dataset: Dataset, spec: SourceSpec, scratch: Path, progress: Progress
) -> DiffReport:
    recipe = dataset.recipe
    with open_client(workspace, progress) as client:
        official, mirror = (
            SideFiles(workspace, dataset, source, client) for source in (recipe.official, spec)
        )
        ours, theirs = declared_tables(recipe, official), declared_tables(recipe, mirror)
        claimed = {table.name for table in theirs}
        overlap = claimed & {table.name for table in ours}
        not_mirrored = [table.name for table in ours if overlap and table.name not in claimed]
        ours = [table for table in ours if table.name not in not_mirrored]
        for side, copy, declared in (("official", official, ours), ("mirror", mirror, theirs)):
            copy.obtain(files_to_read(copy, declared), scratch / side, progress)

    pairs = paired(copies_of(official, ours), copies_of(mirror, theirs))
    repeats = Counter(one.name for one, _ in pairs if one)
    tables = []
    for one, other in pairs:
        copies = [table for table in (one, other) if table]
        if all(table.declared and table.declared.optional and not table.parts for table in copies):
            continue
        name = copies[0].name + (f" ({other.name})" if one and other and repeats[one.name] > 1 else "")
        tables.append(compare(name, one, other, progress))
    unread = sum(other_files(copy) for copy, declared in ((official, ours), (mirror, theirs)) if not declared)
    return DiffReport(
        **dataset.names,
        source=spec.id,
        source_role=spec.role,
        address=spec.address,
        revision=mirror.revision,
        held=next((copy.spec.id for copy in (official, mirror) if copy.held), None),
        tables=tables,
        not_mirrored=not_mirrored,
        notes=[f"Not compared: {counted(unread, 'file')} in no format of tables."] if unread else [],
    )


class VersionsReport(_Compared):
    """In `tables`, `official` stands for the first version named, and `mirror` for the second."""

    other_name: str
    other_version: str
    other_files: int  # that hold no compared table, and by their recorded hashes are not in both

    @property
    def sides(self) -> Sides:
        return Sides(f"{self.name}@{self.version}", f"{self.other_name}@{self.other_version}")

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
        return int(bool(self.other_files) or not all_agree(self.tables))


def diff_versions(workspace: Workspace, first: str, second: str, progress: Progress) -> VersionsReport:
    datasets = [workspace.dataset(first), workspace.dataset(second)]
    if datasets[0].ref == datasets[1].ref:
        raise UsageError(f"Both names mean {datasets[0].ref}. Name two versions, as NAME@VERSION.")
    require_usable(workspace, datasets, "diff")
    with ExitStack() as locks:
        for dataset in sorted(datasets, key=lambda dataset: dataset.ref):
            locks.enter_context(workspace.exclusive(dataset, progress))
        old, new = (workspace.dataset(dataset.ref) for dataset in datasets)
        if ref := next((dataset.ref for dataset in (old, new) if dataset.holding is None), None):
            raise CheckFailedError(f"{ref} is not held, so nothing was compared. Run `datamgr fetch {ref}`.")
        with workspace.logged(events.VersionsCompared(earlier=old.ref), new) as event:
            report = _compare_versions(workspace, old, new, progress)
            event.summary = report.summary
    return report


def _compare_versions(workspace: Workspace, old: Dataset, new: Dataset, progress: Progress) -> VersionsReport:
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
        **old.names,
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
