"""`path`, `load` and `table`: handing over held data, to those whom its terms permit."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from datamgr.catalog.attestations import ANY_HOST
from datamgr.catalog.base import Result
from datamgr.catalog.terms import Use
from datamgr.catalog.verdicts import Part, evaluation_parts
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, RefusedError, TransferError, UsageError
from datamgr.guarding.under_guard import announce_read, is_under_guard
from datamgr.lockfiles.held import to_read
from datamgr.operations.tracing import trace
from datamgr.store import events
from datamgr.store.holdings import READER, TableRecord
from datamgr.tables.files import (
    find_table,
    is_redeclared,
    path_of,
    place_of,
    require_files,
    require_intact,
    require_unchanged,
    table_files,
    watch_for_edits,
)
from datamgr.tables.staleness import new_builds, sources_of_build, stale_builds
from datamgr.terms.gate import ONLINE, parse_use, require_permitted, require_usable
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import extra_files, require_not_superseded

if TYPE_CHECKING:
    from datamgr.tables.arrow.table import Table

Uses = str | Sequence[str] | None


class HeldPath(Result):
    name: str
    version: str
    table: str | None = None
    path: str
    warnings: list[str] = Field(default_factory=list)


def path(
    workspace: Workspace, name: str, table: str | None = None, use: Uses = None, guard: bool = False
) -> HeldPath:
    dataset, held, warnings = _authorize(workspace, name, table, use, "path", table is None, guard)
    place = dataset.folder
    if held:
        files = require_files(workspace, dataset, held)
        require_unchanged(dataset, files)
        place = path_of(dataset, files)
    elif not place.is_dir():
        raise CheckFailedError(
            f"{dataset.name}: its folder, {place}, is missing. "
            f"Run `datamgr fetch {dataset.unambiguous_name}`."
        )
    else:
        require_unchanged(dataset, files := list(workspace.store.files.of(dataset.ref)))
        if extra := extra_files(workspace, dataset, files):
            warnings.append(
                f"{dataset.name}: this folder has {counted(len(extra), 'extra file')}; `verify` names them."
            )
        if place != dataset.managed and (apart := workspace.store.files.count_managed(dataset.ref)):
            warnings.append(
                f"{dataset.name}: this folder lacks {counted(apart, 'file')}, kept in {dataset.managed}."
            )
    version, table = dataset.recipe.version, held.name if held else None
    return HeldPath(name=dataset.name, version=version, table=table, path=str(place), warnings=warnings)


def load(
    workspace: Workspace, name: str, table: str | None = None, use: Uses = None, guard: bool = False
) -> tuple[Iterator[dict[str, Any]], list[str]]:
    """The rows and any warnings. Every check is made now, and not at the first row."""
    from datamgr.formats import read_rows

    dataset, held, warnings = _authorize(workspace, name, table, use, "load", False, guard)
    assert held is not None
    files = require_files(workspace, dataset, held)
    require_unedited = watch_for_edits(dataset, files)
    require_intact(dataset, files)

    def rows() -> Iterator[dict[str, Any]]:
        require_unedited()
        yield from read_rows(place_of(dataset, files), held.layout)
        require_unedited()

    return rows(), warnings


def table(
    workspace: Workspace,
    name: str,
    table: str | None,
    use: Uses,
    columns: Sequence[str] | None,
    guard: bool = False,
) -> tuple["Table", list[str]]:
    from datamgr.tables.arrow.copies import ArrowCopies
    from datamgr.tables.arrow.table import Table

    if columns is not None and not columns:
        raise UsageError("`columns` names no column. Leave it out to get them all.")
    dataset, held, warnings = _authorize(workspace, name, table, use, "load", False, guard)
    assert held is not None
    files, copies = require_files(workspace, dataset, held), ArrowCopies(workspace, dataset, held, columns)
    if copy := copies.find():
        require_unchanged(dataset, files)
    else:
        copy = copies.make(files, partial(require_intact, dataset, files))
    return Table(copies.label, copy, columns), warnings


def _authorize(
    workspace: Workspace, name: str, table: str | None, use: Uses, action: str, whole: bool, guard: bool
) -> tuple[Dataset, TableRecord | None, list[str]]:
    """The version that `name` means, its table and any warnings. Every way of reading comes through here."""
    dataset, warnings = to_read(workspace, name)
    asked = list(dict.fromkeys(map(parse_use, [use] if isinstance(use, str) else use or ())))
    gaps = trace(workspace, [dataset])
    dataset = replace(dataset)  # so that its twins are worked out again
    warnings += gaps.values() if asked else ()
    require_usable(workspace, [dataset], action)
    held = None if whole or dataset.holding is None else _find_or_build_table(workspace, dataset, table)
    part = Part(table) if table else None
    if held:
        part = Part(held.name, held.file, held.build is not None)
    kind = events.Opened if action == "path" else events.Loaded
    logged = [kind(use=one) for one in asked] or [kind()]
    for one, event in zip(asked, logged, strict=False):
        with workspace.logged_on_failure(event, dataset):
            warnings += _permit(workspace, dataset, one, part)
    if dataset.holding is None:
        raise CheckFailedError(
            f"{dataset.unambiguous_name} is not held. Run `datamgr fetch {dataset.unambiguous_name}`."
        )
    require_not_superseded(dataset)
    workspace.require_within_reach(dataset)
    if held:
        _require_right_rows(workspace, dataset, held)
    with workspace.logged_on_failure(logged[0], dataset):
        announce_read(workspace, dataset, part, start_guard=guard)
    if asked or dataset.restricted:
        for event in logged:
            event.table = held.name if held and not dataset.names_are_sensitive else None
            workspace.log(event, dataset)
    return dataset, held, warnings + _warnings(workspace, dataset, held)


def _require_right_rows(workspace: Workspace, dataset: Dataset, table: TableRecord) -> None:
    assert dataset.holding is not None
    if table.state == "empty" or (table.state == "part" and not dataset.holding.include):
        raise CheckFailedError(f"{dataset.name}: table {table.name}: {' '.join(table.warnings)}")
    if is_redeclared(dataset, table):
        raise CheckFailedError(
            f"{dataset.name}: the table {table.name} has been edited in its recipe. "
            f"Run `datamgr fetch {dataset.unambiguous_name}` to read it that way."
        )
    if table.build and not dataset.recipe.journal and (reason := _why_outdated(workspace, dataset, table)):
        raise CheckFailedError(
            f"{dataset.name}: the table {table.name} is stale: {reason}. "
            f"Run `datamgr fetch {dataset.unambiguous_name}` to build it again."
        )


def _why_outdated(workspace: Workspace, dataset: Dataset, table: TableRecord) -> str | None:
    """Raises where an input has changed on disk."""
    chain = list(sources_of_build(workspace, dataset, table))
    for owner, one in reversed(chain):
        if (
            one.build
            and not owner.recipe.journal
            and (reason := stale_builds(workspace, owner).get(one.name))
        ):
            return reason if one is table else "an input is stale"
        # An input that is out of reach, as on a compute node, does not make the table wrong.
        files = table_files(workspace, owner, one)
        require_unchanged(owner, [file for file in files if os.path.exists(owner.locate(file))])
    built = [one for owner, one in chain if one.build and owner.ref == dataset.ref]
    if earlier := [one for one in built if one.reader < READER]:
        from datamgr.tables.migrations import recheck_builds

        built += recheck_builds(workspace, dataset, earlier)
    return "an earlier release gave it other rows" if any(one.state == "misread" for one in built) else None


def _permit(workspace: Workspace, dataset: Dataset, use: Use, part: Part | None) -> list[str]:
    """Raises, or gives a warning for each thing that must be left out."""
    guarded = use == ONLINE and is_under_guard(workspace)
    answer = require_permitted(workspace, dataset, use, part, host=ANY_HOST if guarded else None)
    if use == "train" and part is None and (tested := evaluation_parts(dataset.binding)):
        raise RefusedError(
            f"{dataset.name}: its folder also holds what is meant for testing only "
            f"({', '.join(tested)}). Name the table that you want to train on."
        )
    return [
        f"{dataset.name}: {ground.clause} To train on it, {condition}."
        for ground in answer.grounds
        if ground.kind == "intent" and ground.via != "parent"
        for condition in ground.conditions
    ]


def _find_or_build_table(workspace: Workspace, dataset: Dataset, name: str | None) -> TableRecord:
    if name and (exact := workspace.store.tables.get(dataset.ref, name)):
        return exact
    new = new_builds(workspace, dataset)
    if name and name.lower() in map(str.lower, new):
        from datamgr.fetching.pipeline import build_new_tables

        if workspace.home.read_only:
            raise TransferError(
                f"{dataset.name}: the table {name} is not built yet, and the home is read-only here. "
                f"Run `datamgr fetch {dataset.unambiguous_name}` where it can be written."
            )
        build_new_tables(workspace, dataset)
    return find_table(workspace, dataset, name, new)


def _warnings(workspace: Workspace, dataset: Dataset, table: TableRecord | None) -> list[str]:
    holding, warnings = dataset.holding, []
    if holding and not holding.complete:
        warnings.append(f"{dataset.name} is incomplete ({holding.extent or 'its fetch did not finish'}).")
    if holding and holding.checked and holding.checked.problems:
        warnings.append(
            f"{dataset.name} failed its last check; run `datamgr verify {dataset.unambiguous_name}`."
        )
    if table and table.state:
        warnings += [f"{dataset.name}: table {table.name}: {text}" for text in table.warnings]
    if table and dataset.recipe.journal and (reason := stale_builds(workspace, dataset).get(table.name)):
        warnings.append(f"{dataset.name}: the table {table.name} is stale: {reason}.")
    return warnings
