"""`fetch`: get, check and record each dataset, then build what its recipe builds."""

from collections.abc import Sequence
from contextlib import ExitStack

from datamgr.catalog.suites import Suite, suite_standing
from datamgr.dataset import Dataset
from datamgr.fetching import journal as jama
from datamgr.fetching.in_place import local_place
from datamgr.fetching.job import Job
from datamgr.fetching.options import FetchOptions
from datamgr.fetching.plan import Request
from datamgr.fetching.prerequisites import require_obtainable, with_needed_parents
from datamgr.fetching.result import FetchReport, Obtained
from datamgr.progress import Progress
from datamgr.terms.gate import require_usable
from datamgr.transfer import Client
from datamgr.workspace import Workspace
from datamgr.workspace.network import open_client


def fetch(
    workspace: Workspace,
    names: Sequence[str],
    options: FetchOptions | None = None,
    progress: Progress | None = None,
) -> FetchReport:
    """Refusals and mistakes are raised before any request. After that, each dataset fails alone."""
    options, progress = options or FetchOptions(), progress or Progress()
    named = {d.ref: d for d in (workspace.dataset(name, newest=not options.repair) for name in names)}
    groups = [with_needed_parents(workspace, dataset, options) for dataset in named.values()]
    everything = {dataset.ref: dataset for group in groups for dataset, _ in group}
    require_obtainable(wanted for group in groups for wanted in group)
    require_usable(workspace, list(everything.values()), "fetch")
    jama.check_options((dataset.recipe for dataset in named.values()), options)

    obtained: list[Obtained] = []
    workspace.store.db.open()  # now, since making it costs several times more once downloads are running
    with open_client(workspace, progress, options.connections) as client:
        for group in groups:
            obtained += _fetch_group(workspace, group, client, progress)
    return FetchReport(datasets=obtained)


def fetch_suite(
    workspace: Workspace,
    suite: Suite,
    names: Sequence[str] = (),
    options: FetchOptions | None = None,
    progress: Progress | None = None,
) -> FetchReport:
    """Every member that has a recipe, then `names`. The report says which members are lacking."""
    report = fetch(workspace, [*suite.refs, *names], options, progress)
    sound = [f"{one.name}@{one.version}" for one in report.datasets if one.held and not one.exit_status]
    whole = [ref for ref in sound if workspace.dataset(ref).has_usual_part]
    return report.model_copy(update={"suite": suite_standing(suite, whole)})


def _fetch_group(
    workspace: Workspace, group: list[tuple[Dataset, FetchOptions]], client: Client, progress: Progress
) -> list[Obtained]:
    """A dataset and the parents that it needs: access to all is proved before any is downloaded."""
    with ExitStack() as locks:
        for dataset, _ in sorted(group, key=lambda wanted: wanted[0].ref):
            locks.enter_context(workspace.exclusive(dataset, progress))
        jobs = [
            Job(Request(workspace, workspace.dataset(d.ref), o, progress, bool(o.saved))) for d, o in group
        ]
        for job in jobs:
            with job.failing_alone():
                if job.request.source.downloads:
                    job.plan_downloads(client)
                else:
                    job.plan_in_place(local_place(workspace, job.request.dataset, job.request.source))
        blocker = next((job.request.dataset.name for job in jobs if job.failure), None)
        results = []
        for job in jobs:
            if blocker is None:
                with job.failing_alone():
                    job.run()
            elif not job.failure:
                job.request.notes.warn(f"was not fetched, because of {blocker}.")
            results.append(job.result())
        return results
