"""Verifying, comparing a mirror, and writing a lock file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from datamgr.display.blocks import MOST_LINES, bullets, pairs, rendered, sections, stack, warnings
from datamgr.display.verifying import lock_view, verify_headline, verify_job_view
from datamgr.operations.overview import DatasetSummary
from datamgr.operations.verify import verify
from datamgr.progress import Progress

from ..controller import Controller
from ..dialogs.dialog import Notice
from ..dialogs.form import Answers, Field, Form
from ..dialogs.job import run_job
from ..jobs import JobResult, NextStep
from .consent import accept_own_terms
from .obtaining import repair


async def verify_one(controller: Controller, one: DatasetSummary) -> None:
    await _verify(controller, f"Verify {one.unambiguous_name}", [one.ref])


async def verify_all(controller: Controller) -> None:
    await _verify(controller, "Verify everything", [])


async def _verify(controller: Controller, title: str, refs: Sequence[str]) -> None:
    def work(progress: Progress) -> JobResult:
        report = verify(controller.workspace, refs, progress=progress)
        repairable = [f"{one.name}@{one.version}" for one in report.datasets if one.repairable]
        step = NextStep("Repair", partial(repair, controller, repairable)) if repairable else None
        body = rendered(verify_job_view(report, MOST_LINES))
        return JobResult("done" if report.ok else "finding", verify_headline(report), body, step)

    await run_job(controller, title, work)


async def compare_mirror(controller: Controller, one: DatasetSummary) -> None:
    from datamgr.display.comparison import diff_view
    from datamgr.operations.diff import diff, mirrors_of

    dataset = await controller.dataset(one.ref)
    by_key = dict(zip("123456789", mirrors_of(dataset), strict=False))
    text = sections(
        "Each record is compared with the official copy. What is not held is downloaded, and not kept.",
        pairs((mirror.id, mirror.address) for mirror in by_key.values()),
    )
    choices = {key: mirror.id for key, mirror in by_key.items()}
    key = await Notice(f"Compare a mirror of {one.unambiguous_name}", text, choices, "Cancel").ask()
    if not (key and await accept_own_terms(controller, dataset)):
        return

    def work(progress: Progress) -> JobResult:
        report = diff(controller.workspace, one.ref, by_key[key].id, progress)
        *body, _summary = diff_view(report)
        return JobResult("done" if report.ok else "finding", report.summary, rendered(body))

    await run_job(controller, f"Compare {one.unambiguous_name} with {by_key[key].id}", work)


async def write_lock(controller: Controller, one: DatasetSummary) -> None:
    from datamgr.operations.lock import lock, would_drop

    intro = "It lists sources, hashes and row counts, and holds no data. `datamgr rebuild` reproduces it."
    held = "" if one.state == "not held" else one.ref
    fields = [
        Field("output", "Write to", "datamgr.lock", path=True),
        Field("names", "Datasets", held, "empty for all that are held", required=False),
    ]

    def submit(answers: Answers) -> tuple[list[str], Path, list[str]]:
        names, output = answers["names"].replace(",", " ").split(), Path(answers["output"])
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

    await run_job(controller, "Write a lock file", work, partial(write_lock, controller, one))
