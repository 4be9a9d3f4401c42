"""`adopt`: hold a copy that the user already has to the same checks, and record it where it lies."""

from dataclasses import replace
from pathlib import Path

from datamgr.operations.fetch import jama
from datamgr.operations.fetch.fetch import fetch
from datamgr.operations.fetch.job import Job
from datamgr.operations.fetch.options import FetchOptions
from datamgr.operations.fetch.plan import Request
from datamgr.operations.fetch.prerequisites import with_default_part
from datamgr.operations.fetch.result import FetchReport
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.workspace import Workspace
from datamgr.workspace.gate import require_usable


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
    if jama.has_articles(dataset, options):
        return fetch(workspace, [dataset.ref], replace(options, saved=expanded(path)), progress)
    with workspace.exclusive(dataset, progress), workspace.logged_on_failure(events.Adopted(), dataset):
        options = with_default_part(dataset, options)
        job = Job(Request(workspace, workspace.dataset(dataset.ref), options, progress, adopts=True))
        job.plan_in_place(path)
        job.run()
        return FetchReport(datasets=[job.result()])
