"""Restricted bytes, known by their hash under any name."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.lineage import Link
from datamgr.store.files import FileRecord
from datamgr.store.records import Records
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset

_SMALLEST = 16  # bytes; below that, two files are the same by chance
_LICENCE = re.compile(r"(^|/)(licen[cs]e|copying|notice)(\.(txt|md))?$", re.IGNORECASE)
_PREFIX = 24  # hexadecimal digits kept of a removed file's hash


class Retired(Result):
    """The hashes of a removed dataset, since a copy may outlive it."""

    lineage: list[Link]
    hashes: list[str]


def retire(workspace: Workspace, dataset: Dataset) -> None:
    """Only for terms that someone else set. A label that the user chose is theirs to correct."""
    shipped = shipped_catalog().recipes
    if dataset.restricted and any(k.terms.needs_acceptance or k.dataset in shipped for k in dataset.lineage):
        hashes = [file.sha256[:_PREFIX] for file in _telling(workspace.store.files.of(dataset.ref))]
        _retired(workspace).append(dataset.ref, Retired(lineage=dataset.lineage, hashes=hashes))


def with_twins(
    workspace: Workspace,
    dataset: Dataset,
    more_hashes: Iterable[str] = (),
    among: Iterable[tuple[list[Link], set[str]]] | None = None,
) -> Dataset:
    """The dataset, bound also by every restricted dataset with which it shares a file.

    To ask about many datasets, list `restricted_hashes` once and give it as `among`.
    """
    pinned = (
        {pin.sha256 for pin in shipped_catalog().pins_for(dataset.recipe).files} if dataset.shipped else set()
    )
    own = {file.sha256 for file in workspace.store.files.of(dataset.ref)}.union(more_hashes)
    # What the shipped catalog publishes as this dataset stays open, wherever else a copy of it lies.
    prefixes = {sha256[:_PREFIX] for sha256 in own - pinned}
    lineage = list(dataset.lineage)
    for theirs, hashes in (restricted_hashes(workspace) if among is None else among) if prefixes else ():
        known = {link.dataset for link in lineage}
        if theirs[0].dataset not in known and not prefixes.isdisjoint(hashes):
            lineage.append(
                Link(dataset=theirs[0].dataset, terms=theirs[0].terms, via="content", child=dataset.ref)
            )
            lineage += theirs[1:]
    return replace(dataset, lineage=lineage)


def restricted_hashes(workspace: Workspace) -> Iterator[tuple[list[Link], set[str]]]:
    for lineage, hashes in _restricted(workspace):
        yield lineage, {sha256[:_PREFIX] for sha256 in hashes}


def _restricted(workspace: Workspace) -> Iterator[tuple[list[Link], Iterable[str]]]:
    for other in workspace.everything()[0]:
        if other.restricted:
            yield other.lineage, (pin.sha256 for pin in other.pins.files if not _LICENCE.search(pin.path))
        if other.restricted and other.holding:
            yield other.lineage, (file.sha256 for file in _telling(workspace.store.files.of(other.ref)))
    for retired in _retired(workspace).all():
        yield retired.lineage, retired.hashes


def _telling(files: Iterable[FileRecord]) -> Iterator[FileRecord]:
    for file in files:
        if (
            file.role not in ("licence", "checksums")
            and file.bytes >= _SMALLEST
            and not _LICENCE.search(file.path)
        ):
            yield file


def _retired(workspace: Workspace) -> Records[Retired]:
    return Records(workspace.store.db, "retired", Retired)
