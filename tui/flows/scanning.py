"""Scanning files for held data, indexing for that, and allowing a false alarm."""

from datamgr.display.blocks import bullets, rendered
from datamgr.display.scanning import describe_leak, index_view
from datamgr.operations.false_alarms import FalseAlarm, allow
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.scanning.report import Leak, ScanReport, ScanUse
from datamgr.words import counted

from ..controller import Controller
from ..dialogs.form import Answers, Field, Form
from ..dialogs.job import run_job, start_job
from ..jobs import JobResult
from .consent import unlock


async def scan_path(
    controller: Controller, path: str, use: ScanUse, within: str
) -> ScanReport | JobResult | None:
    """`within` is files, staged or history. A scan that did not finish gives its job's result."""
    reports = []

    def work(progress: Progress) -> JobResult:
        from datamgr.operations.scan import scan

        paths, staged, history = [expanded(path)], within == "staged", within == "history"
        report = scan(controller.workspace, paths, use=use, staged=staged, history=history, progress=progress)
        reports.append(report)
        found = [describe_leak(leak) for leak in report.findings]
        return JobResult("done" if report.ok else "finding", report.summary, bullets(found))

    if not await unlock(controller):
        return None
    job = start_job(controller, f"Scan {path} ({within}, for {use})", work)
    await job.ended.wait()
    return reports[0] if reports else job.result


async def build_indexes(controller: Controller) -> None:
    def work(progress: Progress) -> JobResult:
        from datamgr.operations.index import index

        report = index(controller.workspace, progress=progress)
        headline = f"{counted(len(report.indexes), 'dataset')} indexed."
        return JobResult("done", headline, rendered(index_view(report)))

    await run_job(controller, "Index for scanning", work)


async def allow_false_alarm(controller: Controller, leak: Leak, use: ScanUse) -> bool:
    def submit(answers: Answers) -> FalseAlarm:
        return allow(controller.workspace, leak.sha256 or "", answers["reason"], use)

    intro = f"Later scans pass {leak.path} for as long as its content stays the same. Your reason is logged."
    fields = [Field("reason", "Reason", hint="why this is not the dataset's content")]
    return await Form(controller, "Allow a false alarm", intro, fields, "Allow", submit).ask() is not None
