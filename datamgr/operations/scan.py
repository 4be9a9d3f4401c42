"""Find held data in other files: restricted data on its way out, or test sets in a training corpus."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path

from datamgr.errors import UsageError
from datamgr.leaks.scanner import scan_inputs
from datamgr.operations.false_alarms import false_alarms
from datamgr.progress import Progress
from datamgr.scanning.choosing import inputs_of
from datamgr.scanning.leak_log import log_leaks
from datamgr.scanning.report import ScanReport
from datamgr.scanning.searching import Searcher
from datamgr.store import events
from datamgr.workspace import Workspace


def scan(
    workspace: Workspace,
    paths: Sequence[Path],
    *,
    use: str = "redistribute",
    staged: bool = False,
    history: bool = False,
    strict: bool = False,
    allow_empty: bool = False,
    ignore: Collection[str] = (),
    build_large: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> ScanReport:
    """A finding is reported, not raised. `ignore` holds the NAME@VERSION of datasets not to look for.

    `executor`'s workers are sent a key that can test the indexes, so the way to them must be private.
    """
    if use not in ("redistribute", "train"):
        raise UsageError(f"A scan is for redistribute or for train, not for {use!r}.")
    progress = progress or Progress()
    inputs = list(inputs_of(paths, staged, history))
    event = events.Scanned(use=use, staged=staged, history=history, strict=strict)
    # A fresh CI job has no store, and perhaps no key with which to make one.
    with workspace.logged(event) if workspace.store.db.exists else nullcontext():
        searcher = Searcher(workspace, "train" if use == "train" else "redistribute", ignore)
        event.datasets = [plan.dataset.ref for plan in searcher.plans]
        search = searcher.prepare(build_large, jobs, progress)
        if not (search.targets or search.known_files):
            inputs = []
        if executor:
            from datamgr.leaks.remote import scan_elsewhere

            event.on_cluster = True
            results = scan_elsewhere(search, inputs, executor, progress)
        else:
            results = scan_inputs(search, inputs, jobs, progress)
        allowances = {one.sha256: one.reason for one in false_alarms(workspace).allowed if one.use == use}
        searcher.gather(results, allowances)
        report = searcher.report(inputs, strict, allow_empty)
        event.summary, event.passed, event.findings = report.summary, report.ok, len(report.findings)
        event.files, event.bytes = report.files, report.bytes
        event.skipped, event.allowed = len(report.skipped), len(report.allowed)
        if workspace.store.db.exists:
            log_leaks(workspace, report, event, paths, inputs)
    return report
