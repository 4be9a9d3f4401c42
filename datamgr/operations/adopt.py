"""`adopt`: hold a copy that the user already has to the same checks, and record it where it lies."""

from dataclasses import replace
from pathlib import Path

from datamgr.fetching.options import FetchOptions
from datamgr.fetching.pipeline import Pipeline
from datamgr.fetching.plan import Request
from datamgr.fetching.prerequisites import has_articles, with_default_part
from datamgr.fetching.result import FetchReport
from datamgr.operations.fetch import fetch
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.terms.gate import require_usable
from datamgr.workspace import Workspace


def adopt(
    workspace: Workspace,
    name: str,
    path: Path,
    options: FetchOptions | None = None,
    progress: Progress | None = None,
) -> FetchReport:
    options, progress = options or FetchOptions(), progress or Progress()
    dataset = workspace.dataset(name, newest=True)
    require_usable(workspace, [dataset], "adopt")
    if has_articles(dataset, options):
        return fetch(workspace, [dataset.ref], replace(options, saved=expanded(path)), progress)
    with workspace.exclusive(dataset, progress), workspace.logged_on_failure(events.Adopted(), dataset):
        options = with_default_part(dataset, options)
        pipeline = Pipeline(Request(workspace, workspace.dataset(dataset.ref), options, progress, "adopt"))
        pipeline.plan_in_place(path)
        pipeline.run()
        return FetchReport(datasets=[pipeline.result()])
