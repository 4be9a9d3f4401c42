"""Scanning files for held data, indexing for that, and allowing a false alarm."""

from datamgr.display.checks import describe_leak
from datamgr.display.kit import bullets
from datamgr.operations.false_alarms import FalseAlarm, allow
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.scanning.report import Leak, ScanReport, ScanUse
from datamgr.words import counted, size

from ..desk import Desk
from ..dialogs.form import Answers, Field, Form
from ..jobs import Ending
from .access import unlock
from .running import run_job, start_job


async def scan_path(desk: Desk, path: str, use: ScanUse, within: str) -> ScanReport | Ending | None:
    """`within` is files, staged or history. A scan that did not finish gives its ending."""
    reports = []

    def work(progress: Progress) -> Ending:
        from datamgr.operations.scan import scan

        paths, staged, history = [expanded(path)], within == "staged", within == "history"
        report = scan(desk.workspace, paths, use=use, staged=staged, history=history, progress=progress)
        reports.append(report)
        found = [describe_leak(leak) for leak in report.findings]
        return Ending("done" if report.ok else "finding", report.summary, bullets(found))

    if not await unlock(desk):
        return None
    job = start_job(desk, f"Scan {path} ({within}, for {use})", work)
    await job.ended.wait()
    return reports[0] if reports else job.ending


async def build_indexes(desk: Desk) -> None:
    def work(progress: Progress) -> Ending:
        from datamgr.operations.index import index

        report = index(desk.workspace, progress=progress)
        lines = [f"{one.dataset}: {size(one.bytes)}" for one in report.indexes]
        notes = [*report.notes, *(note for one in report.indexes for note in one.notes)]
        return Ending("done", f"{counted(len(lines), 'dataset')} indexed.", bullets(lines + notes))

    await run_job(desk, "Index for scanning", work)


async def allow_false_alarm(desk: Desk, leak: Leak, use: ScanUse) -> bool:
    def take(answers: Answers) -> FalseAlarm:
        return allow(desk.workspace, leak.sha256 or "", answers["reason"], use)

    intro = f"Later scans pass {leak.path} for as long as its content stays the same. Your reason is logged."
    fields = [Field("reason", "Reason", hint="why this is not the dataset's content")]
    return await desk.ask(Form(desk, "Allow a false alarm", intro, fields, "Allow", take)) is not None
