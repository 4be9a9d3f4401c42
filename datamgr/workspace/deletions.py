"""The record that a dataset was removed. Deleting files does not sanitise a disk or reach its backups."""

from datetime import datetime

from datamgr.catalog.base import Result
from datamgr.store.records import Records
from datamgr.workspace import Workspace


class Deletion(Result):
    dataset: str  # NAME@VERSION
    at: datetime
    by: str  # the account that ran the command
    reason: str | None = None
    terms: list[str]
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
