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
    files: int
    bytes: int
    listing_sha256: str | None  # of the data files that had been recorded
    built_elsewhere: list[str]  # tables of other datasets that were deleted with it
    remains_in: str | None  # a folder that was recorded in place, and so was not deleted
    files_left: int  # in datamgr's own folder: they were never recorded, so they were not deleted


def deletions(workspace: Workspace) -> Records[Deletion]:
    return Records(workspace.store.db, "deletion", Deletion)
