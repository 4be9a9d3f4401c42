"""The record that a dataset was removed. Deleting files does not sanitise a disk or reach its backups."""

from datetime import datetime

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.catalog.lineage import Link
from datamgr.catalog.recipe import Recipe
from datamgr.dataset import Dataset
from datamgr.store.records import Records
from datamgr.workspace import Workspace


class Deletion(Result):
    dataset: str  # NAME@VERSION
    at: datetime
    by: str  # the account that ran the command
    reason: str | None = None
    terms: list[str]
    lineage: list[Link] = Field(default_factory=list)  # all that bound it; an early record has only the ids
    recipe: Recipe | None = None  # as recorded with the copy
    files: int  # of the dataset itself, and of tables built from it
    restricted: bool | None = None  # an older record has only the terms to tell by
    bytes: int
    listing_sha256: str | None  # of the data files that had been recorded
    built_elsewhere: list[str]  # tables of other datasets that were deleted with it
    remains_in: str | None  # a folder that was recorded in place, and so was not deleted
    files_left: int  # in datamgr's own folder: they were never recorded, so they were not deleted
    other_files: int = 0  # its index, caches, quarantine and the like
    linked_away: int = 0  # their bytes remain under another name
    missing: int = 0  # recorded, and not there to delete


def deletions(workspace: Workspace) -> Records[Deletion]:
    return Records(workspace.store.db, "deletion", Deletion)


def as_removed(workspace: Workspace, deletion: Deletion, now: Dataset | None) -> Dataset | None:
    """The copy under the terms that it had, whatever its name stands for `now`. None where those are lost."""
    lineage, recipe = deletion.lineage, deletion.recipe or (now.recipe if now else None)
    if not lineage:
        if now and deletion.terms == list(dict.fromkeys(link.terms.id for link in now.lineage)):
            lineage = now.lineage
        elif all(known := [workspace.catalog.terms.get(one.lower()) for one in deletion.terms]):
            lineage = [
                Link(dataset=deletion.dataset, terms=terms, via="recorded" if place else "own")
                for place, terms in enumerate(filter(None, known))
            ]
    if not (recipe and lineage):
        return None
    folder = workspace.home.folder("data", deletion.dataset)
    return Dataset(recipe, workspace.catalog.pins_for(recipe), lineage, None, folder, lambda _: [])
