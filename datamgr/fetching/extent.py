"""How much of a dataset is held. Nothing else decides that a copy is complete."""

from collections.abc import Sequence
from typing import NamedTuple

from datamgr.fetching.plan import Plan, Request
from datamgr.fetching.record import Recorder
from datamgr.jama.summary import JournalSummary
from datamgr.store.holdings import TableRecord
from datamgr.tables.records import table_extent


class Extent(NamedTuple):
    complete: bool  # all of the part that was asked for is there
    include: list[str] | None
    extent: str | None
    rows: int | None = None


def of_files(request: Request, recorder: Recorder, plan: Plan | None) -> Extent:
    """With no plan, the source was not asked, and what was on record stands."""
    holding, records = recorder.holding, recorder.records
    if plan is None:
        return Extent(recorder.was_complete and not recorder.torn, holding.include, holding.extent)
    settled, data = records.keys() | recorder.expectations.gone, plan.data_paths
    # An adopted copy need not have the licence file beside it.
    wanted = (file.path for file in plan.chosen if file.role == "data" or holding.origin == "fetched")
    # Some files may have been brought to a new edition, while others are still of the old.
    behind = {file.path for file in plan.needed if file.role == "data"} - {
        f.path for f in recorder.downloaded
    }
    mixed = bool(behind) and (recorder.changed_a_file or not recorder.was_complete)
    earlier = (holding.include or []) if recorder.was_complete or recorder.begun else []
    patterns, held = request.selection.patterns, sum(path in records for path in data)
    is_part = bool(patterns) and not settled.issuperset(data)
    return Extent(
        complete=bool(records)
        and settled.issuperset(wanted)
        and not (mixed or plan.other_edition or recorder.torn),
        include=list(dict.fromkeys(earlier + patterns)) if is_part else None,
        extent=None if held == len(data) else f"{held:,} of {len(data):,} files",
    )


def of_everything(
    request: Request, files: Extent, tables: Sequence[TableRecord], articles: JournalSummary | None
) -> Extent:
    recipe = request.dataset.recipe
    if articles:
        complete = files.complete and articles.complete
        return Extent(complete, files.include, articles.extent, articles.obtained or None)
    if recipe.journal:
        return Extent(False, files.include, None)
    counts = [table.rows for table in tables if table.rows is not None and not table.build]
    lacking = table_extent(recipe.tables_at(request.source), tables) if files.complete else None
    return files._replace(extent=files.extent or lacking, rows=sum(counts) if counts else None)
