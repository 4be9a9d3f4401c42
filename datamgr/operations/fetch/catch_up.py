"""Building the tables that a shipped recipe has gained, from what is held and with no request."""

from datamgr.operations.fetch.job import Job
from datamgr.operations.fetch.options import FetchOptions
from datamgr.operations.fetch.plan import Request
from datamgr.operations.fetch.result import FetchReport
from datamgr.progress import Progress
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.staleness import new_builds


def build_new_tables(workspace: Workspace, dataset: Dataset) -> None:
    with workspace.exclusive(dataset, Progress()):
        dataset = workspace.dataset(dataset.ref)
        if not (dataset.holding and dataset.holding.complete and new_builds(workspace, dataset)):
            return
        job = Job(Request(workspace, dataset, FetchOptions(source=dataset.holding.source), Progress(), False))
        with job.failing_alone():
            job.build_from_held()
        FetchReport(datasets=[job.result()]).raise_if_failed()
