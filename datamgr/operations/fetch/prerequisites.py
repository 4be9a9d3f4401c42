"""What must be in place before a dataset can be fetched."""

from collections.abc import Sequence
from dataclasses import replace

from datamgr.operations.fetch.options import FetchOptions
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.gate import acceptance_problem


def with_needed_parents(
    workspace: Workspace, dataset: Dataset, options: FetchOptions
) -> list[tuple[Dataset, FetchOptions]]:
    """The parents whose files it needs, each with the options to fetch just those, and then itself."""
    held = dataset.holding
    if options.repair and held:
        options = replace(options, source=held.source, include=held.include or ())
    dataset.source(options.source)
    group: dict[str, tuple[Dataset, FetchOptions]] = {}
    for parent in (parent for parent in dataset.recipe.parents if parent.needs):
        ancestor = workspace.dataset(parent.ref)
        theirs = FetchOptions(
            source=ancestor.holding.source if ancestor.holding else None,
            include=parent.needs,
            repin=options.repin,
            connections=options.connections,
            jobs=options.jobs,
        )
        group |= {wanted[0].ref: wanted for wanted in with_needed_parents(workspace, ancestor, theirs)}
    return [*group.values(), (dataset, options)]


def awaiting_acceptance(workspace: Workspace, names: Sequence[str]) -> list[Dataset]:
    """So that a face can ask before it fetches."""
    named = [workspace.dataset(name, newest=True) for name in names]
    groups = (with_needed_parents(workspace, one, FetchOptions()) for one in named)
    needed = {dataset.ref: dataset for group in groups for dataset, _ in reversed(group)}
    return [dataset for dataset in needed.values() if acceptance_problem(workspace, dataset)]
