"""Starting an operation as a job, and watching it."""

from collections.abc import Awaitable, Callable
from functools import partial

from datamgr.display.failures import explained, failure_view, state_after
from datamgr.errors import CancelledError
from datamgr.progress import Progress

from ..controller import Controller
from ..dialogs.job import JobDialog
from ..jobs import BackgroundJob, JobResult, NextStep

Work = Callable[[Progress], JobResult]
Again = Callable[[], Awaitable[object]]


async def run_job(controller: Controller, title: str, work: Work, again: Again | None = None) -> None:
    await watch(controller, start_job(controller, title, work, again))


def start_job(controller: Controller, title: str, work: Work, again: Again | None = None) -> BackgroundJob:
    """`work` runs in a thread. `again` is the way to retry after a failure, if not simply the same job."""
    rerun = partial(run_job, controller, title, work, again)

    def attempt() -> JobResult:
        try:
            return work(job.progress)
        except CancelledError as stop:
            return JobResult("stopped", str(stop), step=NextStep("Resume", rerun))
        except Exception as cause:
            error = explained(cause)
            retry = NextStep("Try again", again or rerun)
            return JobResult(state_after(error), str(error).partition("\n")[0], failure_view(error), retry)

    job = next((job for job in controller.running if job.title == title), None) or BackgroundJob(title)
    if job in controller.jobs:
        controller.tell("That is running already, so nothing new was started.", title=title)
    else:
        controller.start(job, attempt)
    return job


async def watch(controller: Controller, job: BackgroundJob) -> None:
    if step := await controller.ask(JobDialog(job)):
        await step.take()
