"""Fetching, adopting, verifying, repairing and locking. Each first asks for any acceptance that it needs."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamgr.display.blocks import MOST_LINES, bullets, pairs, rendered, sections, stack, warnings
from datamgr.display.failures import job_state_after
from datamgr.display.fetching import fetch_headline, fetch_job_view
from datamgr.display.verifying import lock_view, verify_headline, verify_job_view
from datamgr.errors import LoginNeededError, NotAcceptedError, UsageError
from datamgr.fetching.options import FetchOptions, awaiting_acceptance
from datamgr.fetching.result import FetchReport
from datamgr.operations.attest import for_adoption_only
from datamgr.operations.verify import verify
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.words import first_few

from ..controller import Answers, Controller, JobResult, NextStep
from ..dialogs.dialog import Field, Form, Notice, several
from ..dialogs.job import Again, run_job
from .consent import accept_again, accept_each, accept_own_terms, log_in


async def fetch_dataset(controller: Controller, row: Answers) -> None:
    from ..dialogs.choose import ChooseDialog

    dataset = await controller.dataset(row)
    if not await _accept_with_parents(controller, [dataset.ref]):
        return
    options = await ChooseDialog(controller, dataset, partial(log_in, controller)).ask()
    if options and dataset.recipe.journal:
        options = await _with_journal_options(controller, options)
    if options:
        await _fetch(controller, f"Fetch {dataset.unambiguous_name}", [dataset.ref], options)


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


async def repair_dataset(controller: Controller, row: Answers) -> None:
    await repair(controller, [(await controller.dataset(row, held=True)).ref])


async def repair(controller: Controller, refs: Sequence[str]) -> None:
    if await _accept_with_parents(controller, refs):
        names = first_few([ref.partition("@")[0] for ref in refs], 1)
        await _fetch(controller, f"Repair {names}", refs, FetchOptions(repair=True))


async def adopt_copy(controller: Controller, row: Answers) -> None:
    dataset = await controller.dataset(row)
    if not await accept_own_terms(controller, dataset, adopt_only=for_adoption_only(dataset)):
        return
    intro = "It is checked and recorded where it lies. Nothing in it is ever written or deleted."
    fields = [Field("path", "Folder or file", path=True)]
    name, again = dataset.unambiguous_name, partial(adopt_copy, controller, row)

    def work(path: Path, progress: Progress) -> JobResult:
        from datamgr.operations.fetch import adopt

        return _job_result(controller, adopt(controller.workspace, dataset.ref, path, None, progress), again)

    if answers := await Form(controller, f"Adopt a copy of {name}", intro, fields, "Adopt", dict).ask():
        await run_job(controller, f"Adopt {name}", partial(work, Path(answers["path"])), again)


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

    async def after(remedy: Callable[[], Awaitable[bool]]) -> None:
        if await remedy():
            await again()

    step = None if report.ok else NextStep("Try again", again)
    if isinstance(failure, LoginNeededError):
        step = NextStep("Log in", partial(after, partial(log_in, controller, failure.service)))
    elif isinstance(failure, NotAcceptedError) and failure.datasets:
        accept = partial(accept_again, controller, {"dataset": failure.datasets[0]})
        step = NextStep("Accept the terms", partial(after, accept))
    return JobResult(state, fetch_headline(report), rendered(fetch_job_view(report)), step)


async def check(controller: Controller, row: Answers, *, every: bool = False) -> None:
    dataset = None if every else await controller.dataset(row, held=True)

    def work(progress: Progress) -> JobResult:
        report = verify(controller.workspace, [dataset.ref] if dataset else [], progress=progress)
        repairable = [f"{one.name}@{one.version}" for one in report.datasets if one.repairable]
        step = NextStep("Repair", partial(repair, controller, repairable)) if repairable else None
        body = rendered(verify_job_view(report, MOST_LINES))
        return JobResult("done" if report.ok else "finding", verify_headline(report), body, step)

    await run_job(controller, f"Verify {dataset.unambiguous_name if dataset else 'everything'}", work)


async def compare_mirror(controller: Controller, row: Answers) -> None:
    from datamgr.display.comparison import diff_view
    from datamgr.operations.diff import diff, mirrors_of

    dataset = await controller.dataset(row)
    by_key = dict(zip("123456789", mirrors_of(dataset), strict=False))
    text = sections(
        "Each record is compared with the official copy. What is not held is downloaded, and not kept.",
        pairs((mirror.id, mirror.address) for mirror in by_key.values()),
    )
    choices = {key: mirror.id for key, mirror in by_key.items()}
    key = await Notice(f"Compare a mirror of {dataset.unambiguous_name}", text, choices, "Cancel").ask()
    if not (key and await accept_own_terms(controller, dataset)):
        return

    def work(progress: Progress) -> JobResult:
        report = diff(controller.workspace, dataset.ref, by_key[key].id, progress)
        *body, _summary = diff_view(report)
        return JobResult("done" if report.ok else "finding", report.summary, rendered(body))

    await run_job(controller, f"Compare {dataset.unambiguous_name} with {by_key[key].id}", work)


async def write_lock(controller: Controller, row: Answers) -> None:
    from datamgr.operations.lock import lock, would_drop

    intro = "It lists sources, hashes and row counts, and holds no data. `datamgr rebuild` reproduces it."
    dataset = await controller.dataset(row)
    held = dataset.ref if dataset.holding else ""
    fields = [
        Field("output", "Write to", "datamgr.lock", path=True),
        Field("names", "Datasets", held, "empty for all that are held", required=False),
    ]

    def submit(answers: Answers) -> tuple[list[str], Path, list[str]]:
        names, output = several(answers["names"]), Path(answers["output"])
        return names, output, would_drop(controller.workspace, names, output)

    chosen = await Form(controller, "Write a lock file", intro, fields, "Write", submit).ask()
    if not chosen:
        return
    (names, output, lost), choice = chosen, None
    if lost:
        text = sections(f"{output} has more than this. Writing it anew would drop:", bullets(lost))
        choices = {"u": "Update, and keep that", "d": "Drop that"}
        if not (choice := await Notice("Keep the lock's other entries?", text, choices, "Cancel").ask()):
            return

    def work(progress: Progress) -> JobResult:
        report = lock(controller.workspace, names, output, progress, update=choice == "u")
        headline, *locked = lock_view(report)
        return JobResult("done", str(headline), sections(stack(*locked), warnings(report.warnings)))

    await run_job(controller, "Write a lock file", work, partial(write_lock, controller, row))
