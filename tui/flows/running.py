"""Starting an operation as a job, and watching it."""

from collections.abc import Awaitable, Callable
from functools import partial

from datamgr.errors import CancelledError
from datamgr.progress import Progress

from ..desk import Desk
from ..dialogs.job import JobDialog
from ..jobs import Ending, Job, Step
from ..views.failures import explained, failure_view, state_after

Work = Callable[[Progress], Ending]
Again = Callable[[], Awaitable[object]]


async def run_job(desk: Desk, title: str, work: Work, again: Again | None = None) -> None:
    await watch(desk, start_job(desk, title, work, again))


def start_job(desk: Desk, title: str, work: Work, again: Again | None = None) -> Job:
    """`work` runs in a thread. `again` is the way to retry after a failure, if not simply the same job."""
    rerun = partial(run_job, desk, title, work, again)

    def attempt() -> Ending:
        try:
            return work(job.gauge)
        except CancelledError as stop:
            return Ending("stopped", str(stop), step=Step("Resume", rerun))
        except Exception as cause:
            error = explained(cause)
            retry = Step("Try again", again or rerun)
            return Ending(state_after(error), str(error).partition("\n")[0], failure_view(error), retry)

    job = next((job for job in desk.running if job.title == title), None) or Job(title)
    if job in desk.jobs:
        desk.tell("That is running already, so nothing new was started.", title=title)
    else:
        desk.start(job, attempt)
    return job


async def watch(desk: Desk, job: Job) -> None:
    if step := await desk.ask(JobDialog(job)):
        await step.take()
