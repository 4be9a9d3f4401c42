"""`runs`: what has been run under the guard, and which models and services a dataset has reached."""

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching
from datamgr.store.runs import Reach, Run, reach, recorded_runs
from datamgr.workspace import Workspace


class Runs(Result):
    runs: list[Run]  # oldest first
    dataset: str | None = None
    reached: Reach | None = None


def runs(workspace: Workspace, name: str | None = None) -> Runs:
    """With a name, those that read, sent or made the dataset, or anything that derives from it."""
    every = recorded_runs(workspace.store.log)
    if name is None:
        return Runs(runs=every)
    # The record of a dataset outlives its recipe.
    known = {*workspace.store.log.datasets(), *(ref for run in every for ref in run.lineage)}
    refs = matching(name, known) or [workspace.dataset(name).ref]
    return Runs(
        runs=[run for run in every if run.lineage.intersection(refs)],
        dataset=name,
        reached=reach(every, refs),
    )
