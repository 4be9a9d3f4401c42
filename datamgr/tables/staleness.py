"""What each built table is made from, and whether it still is."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from datamgr.catalog.tables import Build
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.store.holdings import TableRecord
from datamgr.tables.files import table_files
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time


class HeldTable(NamedTuple):
    dataset: Dataset
    table: TableRecord


def held_inputs(workspace: Workspace, dataset: Dataset, build: Build) -> dict[str, HeldTable]:
    inputs = {}
    for role, reference in build.inputs.items():
        parent_name, _, table_name = reference.rpartition(":")
        owner = workspace.dataset(_parent_ref(dataset, parent_name)) if parent_name else dataset
        if table := workspace.store.tables.get(owner.ref, table_name):
            inputs[role] = HeldTable(owner, table)
    return inputs


def sources_of_build(workspace: Workspace, dataset: Dataset, table: TableRecord) -> Iterator[HeldTable]:
    """The table itself, then all that it was built from, however indirectly."""
    yield HeldTable(dataset, table)
    for build in dataset.recipe.builds:
        if table.build and build.name == table.name:
            for held in held_inputs(workspace, dataset, build).values():
                yield from sources_of_build(workspace, *held)


def missing_inputs(build: Build, inputs: dict[str, HeldTable]) -> list[str]:
    """The inputs that the builder cannot do without, and that are not held."""
    from datamgr.builders.registry import get_builder  # late, since it loads the readers

    needs = get_builder(build.builder).needs
    if unnamed := [role for role in needs if role not in build.inputs]:
        raise UsageError(
            f"The build {build.name} needs `inputs.{unnamed[0]}`, which its recipe does not give."
        )
    return [build.inputs[role] for role in needs if role not in inputs]


def why_stale(
    workspace: Workspace, dataset: Dataset, build: Build, inputs: dict[str, HeldTable]
) -> str | None:
    from datamgr.builders.registry import get_builder

    built = workspace.store.tables.get(dataset.ref, build.name)
    if built is None or built.build is None:
        return None if missing_inputs(build, inputs) else "it has not been built"
    if built.build.inputs != {role: held.table.file_sha256 for role, held in inputs.items()}:
        return "an input has changed since it was built"
    if any(inputs[role].table.layout != layout for role, layout in built.build.layouts.items()):
        return "an input is read differently since it was built"
    then = (built.build.builder, built.build.version, built.build.settings, built.file)
    settings = (build.at(dataset.holding.source) if dataset.holding else build).settings
    if then != (build.builder, get_builder(build.builder).version, settings, build.path):
        return "its builder or recipe has changed since it was built"
    return None


def new_builds(workspace: Workspace, dataset: Dataset) -> list[str]:
    """What a shipped recipe has gained since the copy was obtained. That does not make the copy stale."""
    if dataset.holding is None or not dataset.recipe.builds or not dataset.shipped:
        return []
    known = {build.name for build in dataset.holding.recipe.builds}
    added = (build.name for build in dataset.recipe.builds if build.name not in known)
    return [name for name in added if not workspace.store.tables.get(dataset.ref, name)]


def stale_builds(workspace: Workspace, dataset: Dataset) -> dict[str, str]:
    """The reason, by table name. It goes by the records alone."""
    if not (dataset.recipe.builds or dataset.recipe.journal):
        return {}
    from datamgr.jama.summary import stale_cases

    stale, new = stale_cases(workspace, dataset), new_builds(workspace, dataset)
    for build in dataset.recipe.builds:
        if dataset.holding is None or build.name in new:
            continue
        try:
            reason = why_stale(workspace, dataset, build, held_inputs(workspace, dataset, build))
        except UsageError as error:
            reason = str(error).rstrip(".")
        if not reason and stale.keys() & set(build.inputs.values()):
            reason = "an input is stale"
        if reason:
            stale[build.name] = reason
    return stale


def stale_on_disk(
    workspace: Workspace, dataset: Dataset, damaged: Collection[tuple[str, str]]
) -> dict[str, str]:
    """Those, and the ones with an input that has changed on disk. `damaged` holds pairs of ref and path."""
    stale = stale_builds(workspace, dataset)
    for build in dataset.recipe.builds:
        if build.name in stale or not workspace.store.tables.get(dataset.ref, build.name):
            continue
        for owner, table in held_inputs(workspace, dataset, build).values():
            files = table_files(workspace, owner, table)
            in_parent = owner.ref != dataset.ref and compare_size_and_time(owner, files).damaged
            if in_parent or any((owner.ref, file.path) in damaged for file in files):
                stale[build.name] = f"its input {table.file} has changed on disk"
    return stale


def _parent_ref(dataset: Dataset, name: str) -> str:
    for parent in dataset.recipe.parents:
        if parent.name == name:
            return parent.ref
    raise UsageError(f"{dataset.name}: a build takes a table of {name}, which is not among its `parents`.")
