"""`diff`: does a mirror hold the same records as the official copy?"""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import computed_field

from datamgr.catalog.base import Result
from datamgr.catalog.origins import Role, SourceSpec
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.network import open_client
from datamgr.operations.diff.copies import SideFiles
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.tables.compare.pairing import copies_of, declared_tables, files_to_read, other_files, paired
from datamgr.tables.compare.result import MIRROR, TableDiff, all_agree, tally, verdict
from datamgr.tables.compare.tables import compare
from datamgr.terms.gate import require_usable
from datamgr.words import counted
from datamgr.workspace import Workspace


class DiffReport(Result):
    name: str
    version: str
    source: str
    source_role: Role
    address: str
    revision: str | None
    held: str | None  # the source whose copy was read where it lies
    tables: list[TableDiff]
    not_mirrored: list[str]  # official tables that the recipe does not say the mirror has
    notes: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all_agree(self.tables)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        """It names no table, so that the log may hold it."""
        parts = tally(self.tables, MIRROR)
        if self.not_mirrored:
            parts.append(f"{counted(len(self.not_mirrored), 'table')} not in this mirror")
        return f"The mirror {self.source} {verdict(self.tables)} the official copy: {', '.join(parts)}."

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


def diff(
    workspace: Workspace, name: str, source_id: str | None = None, progress: Progress | None = None
) -> DiffReport:
    """`source_id` may be left out where there is one mirror."""
    progress, dataset = progress or Progress(), workspace.dataset(name)
    spec = _mirror(dataset, source_id)
    require_usable(workspace, [dataset], "diff")
    with (
        workspace.exclusive(dataset, progress),
        workspace.logged(events.Compared(source=spec.id), dataset) as event,
    ):
        dataset = workspace.dataset(dataset.ref)
        with _scratch(workspace, dataset) as scratch:
            report = _compare(workspace, dataset, spec, scratch, progress)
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


def _compare(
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
        name=dataset.name,
        version=recipe.version,
        source=spec.id,
        source_role=spec.role,
        address=spec.address,
        revision=mirror.revision,
        held=next((copy.spec.id for copy in (official, mirror) if copy.held), None),
        tables=tables,
        not_mirrored=not_mirrored,
        notes=[f"Not compared: {counted(unread, 'file')} in no format of tables."] if unread else [],
    )
