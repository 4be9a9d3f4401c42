"""What must be in place before a dataset can be fetched."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from datamgr.dataset import Dataset
from datamgr.errors import AccessDeniedError, Requirement
from datamgr.fetching.options import FetchOptions
from datamgr.terms.gate import to_accept
from datamgr.workspace import Workspace


def awaits_adoption(dataset: Dataset, source_id: str | None) -> bool:
    """Whether the source is hashes alone, as a lock file gives it, and no copy has been named yet."""
    source, held = dataset.source(source_id), dataset.holding
    return not (source.downloads or source.local_folder or (held and held.source == source.id))


def has_articles(dataset: Dataset, options: FetchOptions) -> bool:
    """Whether a journal's articles are to be gathered. A link list that awaits adoption comes first."""
    return dataset.recipe.journal is not None and not awaits_adoption(dataset, options.source)


def with_default_part(dataset: Dataset, options: FetchOptions) -> FetchOptions:
    """A huge project comes as its recipe's `default_include`, unless the whole is held or locked."""
    held, source, default = dataset.holding, dataset.source(options.source), dataset.recipe.default_include
    whole = held is not None and held.source == source.id and held.complete and not held.include
    if not default or options.include or options.locked or whole or source.role != "official":
        return options
    return replace(options, include=default)


def with_needed_parents(
    workspace: Workspace, dataset: Dataset, options: FetchOptions
) -> list[tuple[Dataset, FetchOptions]]:
    """The parents whose files it needs, each with the options to fetch just those, and then itself."""
    held = dataset.holding
    if options.repair and held:
        options = replace(options, source=held.source, include=held.include or ())
    options = with_default_part(dataset, options)
    group: dict[str, tuple[Dataset, FetchOptions]] = {}
    for parent in dataset.recipe.parents:
        if not parent.needs:
            continue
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


def require_obtainable(wanted: Iterable[tuple[Dataset, FetchOptions]]) -> None:
    """Before any acceptance is asked for, since the agreement is made where the person applies."""
    for dataset, options in wanted:
        if _awaits_application(dataset, options.source):
            source = dataset.source(options.source)
            raise AccessDeniedError(
                f"{dataset.name} is given only to people who apply for it. Nothing was fetched.\n"
                f"{source.by_hand}\nThen run: datamgr adopt {dataset.unambiguous_name} PATH",
                [Requirement("apply", "Apply for it, and download it yourself", source.address)],
            )


def _awaits_application(dataset: Dataset, source_id: str | None) -> bool:
    return bool(dataset.source(source_id).by_hand) and awaits_adoption(dataset, source_id)


def awaiting_acceptance(workspace: Workspace, names: Sequence[str]) -> list[Dataset]:
    """So that a face can ask before it fetches."""
    named = [workspace.dataset(name, newest=True) for name in names]
    groups = (with_needed_parents(workspace, one, FetchOptions()) for one in named)
    needed = {dataset.ref: dataset for group in groups for dataset, _ in reversed(group)}
    return to_accept(workspace, [one for one in needed.values() if not _awaits_application(one, None)])
