"""Verifying, comparing a mirror, and writing a lock file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from datamgr.display.kit import bullets, drawn, pairs, sections, warnings
from datamgr.operations.overview import Standing
from datamgr.operations.verify import verify
from datamgr.progress import Progress
from datamgr.words import counted, describe_rows

from ..desk import Desk
from ..dialogs.form import Answers, Field, Form
from ..dialogs.notice import Choice, Notice
from ..jobs import Ending, Step
from ..views.obtained import verify_headline, verify_view
from .access import accepted_alone
from .obtaining import is_held, repair
from .running import run_job


async def verify_one(desk: Desk, one: Standing) -> None:
    if is_held(desk, one, "verify"):
        await _verify(desk, f"Verify {one.unambiguous_name}", [one.ref])


async def verify_all(desk: Desk) -> None:
    await _verify(desk, "Verify everything", [])


async def _verify(desk: Desk, title: str, refs: Sequence[str]) -> None:
    def work(progress: Progress) -> Ending:
        report = verify(desk.workspace, refs, progress=progress)
        mendable = [f"{one.name}@{one.version}" for one in report.datasets if one.repairable]
        step = Step("Repair", partial(repair, desk, mendable)) if mendable else None
        return Ending("done" if report.ok else "finding", verify_headline(report), verify_view(report), step)

    await run_job(desk, title, work)


async def compare_mirror(desk: Desk, one: Standing) -> None:
    from datamgr.display.comparison import comparison_view
    from datamgr.operations.diff.diff import diff, mirrors_of

    dataset = await desk.call(desk.workspace.dataset, one.ref)
    by_key = dict(zip("123456789", mirrors_of(dataset), strict=False))
    text = sections(
        "Each record is compared with the official copy. What is not held is downloaded, and not kept.",
        pairs((mirror.id, mirror.address) for mirror in by_key.values()),
    )
    choices = [Choice(key, mirror.id) for key, mirror in by_key.items()]
    key = await desk.ask(Notice(f"Compare a mirror of {one.unambiguous_name}", text, choices, "Cancel"))
    if not (key and await accepted_alone(desk, dataset)):
        return

    def work(progress: Progress) -> Ending:
        report = diff(desk.workspace, one.ref, by_key[key].id, progress)
        body = drawn(comparison_view(report, _counted_rows))
        return Ending("done" if report.ok else "finding", report.summary, body)

    await run_job(desk, f"Compare {one.unambiguous_name} with {by_key[key].id}", work)


def _counted_rows(what: str, rows: Sequence[object], count: int) -> str:
    return f"{what.lower()}, {'including ' * (len(rows) < count)}{describe_rows(rows)}"


async def write_lock(desk: Desk, one: Standing) -> None:
    from datamgr.operations.lock import lock, would_drop

    intro = "It lists sources, hashes and row counts, and holds no data. `datamgr rebuild` reproduces it."
    fields = [
        Field("output", "Write to", "datamgr.lock", path=True),
        Field(
            "names",
            "Datasets",
            "" if one.state == "not held" else one.ref,
            "empty for all that are held",
            False,
        ),
    ]

    def take(answers: Answers) -> tuple[list[str], Path, list[str]]:
        names, output = answers["names"].replace(",", " ").split(), Path(answers["output"])
        return names, output, would_drop(desk.workspace, names, output)

    taken = await desk.ask(Form(desk, "Write a lock file", intro, fields, "Write", take))
    if not taken:
        return
    (names, output, lost), choice = taken, None
    if lost:
        text = sections(f"{output} has more than this. Writing it anew would drop:", bullets(lost))
        choices = [Choice("u", "Update, and keep that"), Choice("d", "Drop that")]
        if not (choice := await desk.ask(Notice("Keep the lock's other entries?", text, choices, "Cancel"))):
            return

    def work(progress: Progress) -> Ending:
        report = lock(desk.workspace, names, output, progress, update=choice == "u")
        locked = [
            "; ".join([f"{d.name}: {counted(d.files, 'file')}", f"version {d.version}", *d.notes])
            for d in report.datasets
        ]
        headline = f"Wrote {report.path}" if report.changed else f"{report.path} was up to date."
        return Ending("done", headline, sections(bullets(locked), warnings(report.warnings)))

    await run_job(desk, "Write a lock file", work, partial(write_lock, desk, one))
