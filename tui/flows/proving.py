"""Verifying, comparing a mirror, and writing a lock file."""

from collections.abc import Sequence
from functools import partial

from datamgr.operations.overview import Standing
from datamgr.operations.verify import verify
from datamgr.progress import Progress

from ..desk import Desk
from ..jobs import Ending, Step
from ..views.obtained import verify_headline, verify_view
from .obtaining import is_held, repair
from .running import run_job


async def verify_one(desk: Desk, one: Standing) -> None:
    if is_held(desk, one, "verify"):
        await _verify(desk, f"Verify {one.name}", [one.ref])


async def verify_all(desk: Desk) -> None:
    await _verify(desk, "Verify everything", [])


async def _verify(desk: Desk, title: str, refs: Sequence[str]) -> None:
    def work(progress: Progress) -> Ending:
        report = verify(desk.workspace, refs, progress=progress)
        mendable = [f"{one.name}@{one.version}" for one in report.datasets if one.repairable]
        step = Step("Repair", partial(repair, desk, mendable)) if mendable else None
        return Ending("done" if report.ok else "finding", verify_headline(report), verify_view(report), step)

    await run_job(desk, title, work)
