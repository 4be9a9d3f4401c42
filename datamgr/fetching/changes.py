"""Which rows of a held file its source has changed, told while both editions are at hand."""

from pathlib import Path

from datamgr.fetching.plan import Candidate, Request
from datamgr.fetching.record import Recorder
from datamgr.store.files import FileRecord
from datamgr.tables.compare.result import UPSTREAM

MOST_TABLES = 50  # compared in one run
LARGEST_WANTED = 2**28  # to be downloaded for its rows alone, when its source already says that it differs


def comparable(request: Request, recorder: Recorder, path: str) -> FileRecord | None:
    """The held file, if a refresh can compare another with it."""
    held = recorder.records.get(path) if request.options.refresh else None
    return held if held and held.role == "data" and path not in recorder.damaged else None


def note_changed_rows(request: Request, recorder: Recorder, candidate: Candidate) -> None:
    path, dataset, notes = candidate.listed.path, request.dataset, request.notes
    held = comparable(request, recorder, path)
    if held is None or held.sha256 == candidate.sha256 or candidate.stays:
        return
    if len(notes.changes) >= MOST_TABLES:
        if (warning := f"only the first {MOST_TABLES} changed tables were compared.") not in notes.warnings:
            notes.warn(warning)
        return
    from datamgr.tables.compare.tables import TableCopy, compare

    declared = {table.name: table for table in dataset.recipe.tables}
    for table in request.workspace.store.tables.all(dataset.ref):
        if table.paths_among([path]):
            name = f"{table.name} ({path})" if table.spans else table.name
            old, new = (
                TableCopy(name, name, {path: file}, [(path, table.layout)], declared.get(table.name))
                for file in (Path(dataset.locate(held)), candidate.file)
            )
            notes.changes.append(compare(name, old, new, request.progress, UPSTREAM))
