"""Prepare for `scan`: build the index of each dataset that a scan needs."""

from collections.abc import Sequence

from datamgr.catalog.base import Result
from datamgr.errors import UsageError
from datamgr.leaks.index.file import Index
from datamgr.progress import Progress
from datamgr.scanning.index_plan import excusing, looked_for
from datamgr.scanning.indexing import build, gaps
from datamgr.workspace import Workspace


class Indexed(Result):
    dataset: str
    version: str
    built: bool  # False where it was up to date
    bytes: int
    notes: list[str]


class IndexReport(Result):
    indexes: list[Indexed]
    notes: list[str]


def index(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    force: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> IndexReport:
    """With no names, every held dataset that a scan has a use for."""
    workspace.home.require_writable()
    progress = progress or Progress()
    datasets = [workspace.dataset(name) for name in names] or workspace.held()
    for dataset in datasets:
        if not dataset.holding:
            raise UsageError(f"{dataset.name} is not held, so there is nothing to index. Fetch it first.")
    indexes, notes = [], []
    for dataset in {dataset.ref: dataset for dataset in datasets}.values():
        plans = looked_for(workspace, [dataset], "redistribute") or looked_for(workspace, [dataset], "train")
        plans += excusing(workspace, [dataset])
        stale = [plan for plan in plans if force or not plan.current()]
        for plan in stale:
            build(plan, jobs, progress, force=force)
        if plans:
            indexes.append(
                Indexed(
                    dataset=dataset.name,
                    version=dataset.recipe.version,
                    built=bool(stale),
                    bytes=sum(plan.file.stat().st_size for plan in plans),
                    notes=gaps(plans[0], Index(plans[0].file)),
                )
            )
        else:
            notes.append(f"{dataset.name} needs no index: it is neither restricted nor for testing only.")
    return IndexReport(indexes=indexes, notes=notes)
