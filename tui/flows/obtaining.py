"""Fetching, repairing and adopting. Each first asks for any acceptance or login that it needs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamgr.display.blocks import rendered
from datamgr.display.failures import job_state_after
from datamgr.display.fetching import fetch_headline, fetch_job_view
from datamgr.errors import LoginNeededError, NotAcceptedError, UsageError
from datamgr.fetching.options import FetchOptions
from datamgr.fetching.prerequisites import awaiting_acceptance
from datamgr.fetching.result import FetchReport
from datamgr.operations.attest import for_adoption_only
from datamgr.operations.overview import DatasetSummary
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.words import first_few

from ..controller import Controller
from ..dialogs.form import Answers, Field, Form
from ..dialogs.job import Again, run_job
from ..jobs import JobResult, NextStep
from .consent import accept_each, accept_own_terms, accept_terms, log_in


async def fetch_dataset(controller: Controller, one: DatasetSummary) -> None:
    from ..dialogs.choose import ChooseDialog

    if not await _accept_with_parents(controller, [one.ref]):
        return
    dataset = await controller.dataset(one.ref)
    options = await ChooseDialog(controller, dataset, partial(log_in, controller)).ask()
    if options and dataset.recipe.journal:
        options = await _with_journal_options(controller, options)
    if options:
        await _fetch(controller, f"Fetch {one.unambiguous_name}", [one.ref], options)


async def _with_journal_options(controller: Controller, options: FetchOptions) -> FetchOptions | None:
    def submit(answers: Answers) -> FetchOptions:
        limit, cookies = answers["limit"].replace(",", ""), answers["cookies"]
        if limit and not (limit.isdecimal() and int(limit)):
            raise UsageError("The number of articles is a whole number from 1, or empty for all of them.")
        most = int(limit) if limit else None
        return replace(options, limit=most, cookies=expanded(cookies) if cookies else None)

    intro = (
        f"Each article is then asked of the journal, one every {options.delay:g} seconds at most. "
        "It stops at a paywall or a CAPTCHA, and the next fetch asks only for the rest."
    )
    fields = [
        Field("limit", "Articles", hint="optional: at most this many, this time", required=False),
        Field("cookies", "Cookie file", hint="optional: from your own browser", required=False, path=True),
    ]
    return await Form(controller, "The journal's articles", intro, fields, "Fetch", submit).ask()


async def repair_dataset(controller: Controller, one: DatasetSummary) -> None:
    await repair(controller, [one.ref])


async def repair(controller: Controller, refs: Sequence[str]) -> None:
    if await _accept_with_parents(controller, refs):
        names = first_few([ref.partition("@")[0] for ref in refs], 1)
        await _fetch(controller, f"Repair {names}", refs, FetchOptions(repair=True))


async def adopt_copy(controller: Controller, one: DatasetSummary) -> None:
    dataset = await controller.dataset(one.ref)
    if not await accept_own_terms(controller, dataset, adopt_only=for_adoption_only(dataset)):
        return
    intro = "It is checked and recorded where it lies. Nothing in it is ever written or deleted."
    fields = [Field("path", "Folder or file", path=True)]
    name = one.unambiguous_name
    answers = await Form(controller, f"Adopt a copy of {name}", intro, fields, "Adopt", dict).ask()
    if not answers:
        return
    again = partial(adopt_copy, controller, one)

    def work(progress: Progress) -> JobResult:
        from datamgr.operations.adopt import adopt

        report = adopt(controller.workspace, one.ref, Path(answers["path"]), None, progress)
        return _job_result(controller, report, again)

    await run_job(controller, f"Adopt {name}", work, again)


async def _accept_with_parents(controller: Controller, refs: Sequence[str]) -> bool:
    needed = await controller.call(awaiting_acceptance, controller.workspace, refs)
    return await accept_each(controller, needed)


async def _fetch(controller: Controller, title: str, refs: Sequence[str], options: FetchOptions) -> None:
    def work(progress: Progress) -> JobResult:
        from datamgr.operations.fetch import fetch

        report = fetch(controller.workspace, refs, options, progress)
        return _job_result(controller, report, partial(_fetch, controller, title, refs, options))

    await run_job(controller, title, work)


def _job_result(controller: Controller, report: FetchReport, again: Again) -> JobResult:
    failure = next((one.failure for one in report.datasets if one.failure), None)
    state = job_state_after(failure) if failure else "done" if report.ok else "finding"
    step = None if report.ok else NextStep("Try again", again)
    if isinstance(failure, LoginNeededError):

        async def log_in_first() -> None:
            if await log_in(controller, failure.service):
                await again()

        step = NextStep("Log in", log_in_first)
    elif isinstance(failure, NotAcceptedError) and failure.datasets:

        async def accept_first() -> None:
            if await accept_terms(controller, await controller.dataset(failure.datasets[0])):
                await again()

        step = NextStep("Accept the terms", accept_first)
    return JobResult(state, fetch_headline(report), rendered(fetch_job_view(report)), step)
