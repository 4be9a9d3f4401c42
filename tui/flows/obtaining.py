"""Fetching, repairing and adopting, each after whatever it still lacks."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamgr.errors import LoginNeededError, NotAcceptedError, UsageError
from datamgr.fetching.options import FetchOptions
from datamgr.fetching.prerequisites import awaiting_acceptance
from datamgr.fetching.result import FetchReport
from datamgr.operations.accept import for_adoption_only
from datamgr.operations.overview import Standing
from datamgr.paths import expanded
from datamgr.progress import Progress

from ..desk import Desk
from ..dialogs.form import Answers, Field, Form
from ..jobs import Ending, Step
from ..views.failures import state_after
from ..views.obtained import fetch_body, fetch_headline
from .access import accept_terms, accepted_alone, log_in, unlock
from .running import run_job


async def fetch_dataset(desk: Desk, one: Standing) -> None:
    from ..dialogs.choose import ChooseDialog

    if not await accepted(desk, [one.ref]):
        return
    dataset = await desk.call(desk.workspace.dataset, one.ref)
    options = await desk.ask(ChooseDialog(desk, dataset, partial(log_in, desk)))
    if options and dataset.recipe.journal:
        options = await _with_journal_options(desk, options)
    if options:
        await _fetch(desk, f"Fetch {one.unambiguous_name}", [one.ref], options)


async def _with_journal_options(desk: Desk, options: FetchOptions) -> FetchOptions | None:
    def take(answers: Answers) -> FetchOptions:
        limit, cookies = answers["limit"].replace(",", ""), answers["cookies"]
        if limit and not (limit.isdecimal() and int(limit)):
            raise UsageError("The number of articles is a whole number from 1, or empty for all of them.")
        return replace(
            options,
            limit=int(limit) if limit else None,
            cookies=expanded(cookies) if cookies else None,
        )

    intro = (
        f"Each article is then asked of the journal, one every {options.delay:g} seconds at most. "
        "It stops at a paywall or a CAPTCHA, and the next fetch asks only for the rest."
    )
    fields = [
        Field("limit", "Articles", hint="optional: at most this many, this time", required=False),
        Field("cookies", "Cookie file", hint="optional: from your own browser", required=False, path=True),
    ]
    return await desk.ask(Form(desk, "The journal's articles", intro, fields, "Fetch", take))


async def repair_dataset(desk: Desk, one: Standing) -> None:
    if is_held(desk, one, "repair"):
        await repair(desk, [one.ref])


async def repair(desk: Desk, refs: Sequence[str]) -> None:
    if await accepted(desk, refs):
        names = refs[0].partition("@")[0] + f" and {len(refs) - 1:,} more" * (len(refs) > 1)
        await _fetch(desk, f"Repair {names}", refs, FetchOptions(repair=True))


async def adopt_copy(desk: Desk, one: Standing) -> None:
    dataset = await desk.call(desk.workspace.dataset, one.ref)
    if not await accepted_alone(desk, dataset, adopt_only=for_adoption_only(dataset)):
        return
    intro = "It is checked and recorded where it lies. Nothing in it is ever written or deleted."
    fields = [Field("path", "Folder or file", path=True)]
    answers = await desk.ask(
        Form(desk, f"Adopt a copy of {one.unambiguous_name}", intro, fields, "Adopt", dict)
    )
    if not answers:
        return
    again = partial(adopt_copy, desk, one)

    def work(progress: Progress) -> Ending:
        from datamgr.operations.adopt import adopt

        return _ending(desk, adopt(desk.workspace, one.ref, Path(answers["path"]), None, progress), again)

    await run_job(desk, f"Adopt {one.unambiguous_name}", work, again)


def is_held(desk: Desk, one: Standing, verb: str) -> bool:
    if one.state == "not held":
        desk.tell(f"{one.unambiguous_name} is not held, so there is nothing to {verb}. Press f to fetch it.")
    return one.state != "not held"


async def accepted(desk: Desk, refs: Sequence[str]) -> bool:
    for dataset in await desk.call(awaiting_acceptance, desk.workspace, refs):
        if not await accept_terms(desk, dataset):
            return False
    return await unlock(desk)


async def _fetch(desk: Desk, title: str, refs: Sequence[str], options: FetchOptions) -> None:
    def work(progress: Progress) -> Ending:
        from datamgr.operations.fetch import fetch

        report = fetch(desk.workspace, refs, options, progress)
        return _ending(desk, report, partial(_fetch, desk, title, refs, options))

    await run_job(desk, title, work)


def _ending(desk: Desk, report: FetchReport, again: Callable[[], Awaitable[None]]) -> Ending:
    failure = next((one.failure for one in report.datasets if one.failure), None)
    state = state_after(failure) if failure else "done" if report.ok else "finding"
    step = None if report.ok else Step("Try again", again)
    if isinstance(failure, LoginNeededError):

        async def log_in_first() -> None:
            if await log_in(desk, failure.service):
                await again()

        step = Step("Log in", log_in_first)
    elif isinstance(failure, NotAcceptedError) and failure.datasets:

        async def accept_first() -> None:
            if await accept_terms(desk, await desk.call(desk.workspace.dataset, failure.datasets[0])):
                await again()

        step = Step("Accept the terms", accept_first)
    return Ending(state, fetch_headline(report), fetch_body(report), step)
