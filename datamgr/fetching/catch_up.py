"""Building the tables that a shipped recipe has gained, from what is held and with no request."""

from datamgr.dataset import Dataset
from datamgr.fetching.job import Job
from datamgr.fetching.options import FetchOptions
from datamgr.fetching.plan import Request
from datamgr.fetching.result import FetchReport
from datamgr.progress import Progress
from datamgr.tables.staleness import new_builds
from datamgr.workspace import Workspace


def build_new_tables(workspace: Workspace, dataset: Dataset) -> None:
    with workspace.exclusive(dataset, Progress()):
        dataset = workspace.dataset(dataset.ref)
        if not (dataset.holding and dataset.holding.complete and new_builds(workspace, dataset)):
            return
        job = Job(Request(workspace, dataset, FetchOptions(source=dataset.holding.source), Progress(), False))
        with job.failing_alone():
            job.build_from_held()
        FetchReport(datasets=[job.result()]).raise_if_failed()
