"""Find held data in other files, index it for that, and have git scan each commit."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path

from datamgr.catalog.base import Result
from datamgr.errors import UsageError
from datamgr.leaks.index.file import Index
from datamgr.leaks.inputs import Input, being_pushed, inputs_of, message_in
from datamgr.leaks.scanner import scan_inputs
from datamgr.operations.tracing import trace
from datamgr.progress import Progress
from datamgr.scanning.index_plan import excusing, looked_for
from datamgr.scanning.indexing import Indexer, acknowledge, build, gaps
from datamgr.scanning.leak_log import log_leaks
from datamgr.scanning.report import ScanReport
from datamgr.scanning.searching import Searcher
from datamgr.store import events
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free

_SUITE = "datamgr scan"


def scan(
    workspace: Workspace,
    paths: Sequence[Path],
    *,
    use: str = "redistribute",
    staged: bool = False,
    history: bool = False,
    message: bool = False,
    push: str | None = None,
    junit: Path | None = None,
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
    if junit:
        require_free(workspace, junit, signature=_SUITE.encode(), needs_store=False)
    in_hook = message or push is not None
    inputs: list[Input]
    if not in_hook:
        inputs = list(inputs_of(paths, staged, history))
    elif staged or history or (message, len(paths)) != ((True, 1) if push is None else (False, 0)):
        raise UsageError(
            "--message takes one file and --push none, and neither goes with --staged or --history."
        )
    else:
        inputs = [message_in(paths[0])] if push is None else list(being_pushed(push))
    event = events.Scanned(use=use, staged=staged, history=history, in_hook=in_hook, strict=strict)
    # A fresh CI job has no store, and perhaps no key with which to make one.
    with workspace.logged(event) if workspace.store.db.exists else nullcontext():
        searcher = Searcher(workspace, "train" if use == "train" else "redistribute", ignore)
        event.datasets = [plan.dataset.ref for plan in searcher.plans]
        searcher.require_kept_indexes(ignore)
        search = searcher.prepare(Indexer(progress, jobs, build_large))
        if not (search.targets or search.known_files):
            inputs = []
        if executor:
            from datamgr.leaks.remote import scan_elsewhere

            event.on_cluster = True
            results = scan_elsewhere(search, inputs, executor, progress)
        else:
            results = scan_inputs(search, inputs, jobs, progress)
        allowances = {one.sha256: one.reason for one in workspace.store.false_alarms.all() if one.use == use}
        searcher.gather(results, allowances)
        report = searcher.report(inputs, strict, allow_empty)
        event.summary, event.passed, event.findings = report.summary, report.ok, len(report.findings)
        event.files, event.bytes = report.files, report.bytes
        event.skipped, event.allowed = len(report.skipped), len(report.allowed)
        if workspace.store.db.exists:
            log_leaks(workspace, report, event, paths, inputs)
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(_as_junit(report))
    return report


def _as_junit(report: ScanReport) -> bytes:
    """It names no file, since a name could identify a patient."""
    from datamgr.reports.ci import Outcome, junit_xml

    problems: dict[str, list[tuple[str, str]]] = {ref: [] for ref in report.datasets}
    for leak in report.findings:
        sentence = f"A file has, at {leak.location}: {leak.amount}."
        problems.setdefault(f"{leak.dataset}@{leak.version}", []).append(("leak", sentence))
    outcomes = [Outcome(ref, found) for ref, found in problems.items()]
    incomplete = report.skipped or report.not_indexed or report.whole_only or not report.datasets
    failure = [] if report.ok else [("failed", report.summary)]
    return junit_xml(_SUITE, [*outcomes, Outcome("scan", failure, report.summary if incomplete else None)])


class Indexed(Result):
    dataset: str
    version: str
    built: bool  # False where it was up to date
    bytes: int
    notes: list[str]


class IndexReport(Result):
    indexes: list[Indexed]
    notes: list[str]


def index(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    force: bool = False,
    acknowledged: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> IndexReport:
    """With no names, every held dataset that a scan has a use for.

    `acknowledged` is the user's reason why scans may pass though part of a dataset could not be indexed.
    """
    if acknowledged is not None and not (names and acknowledged.strip()):
        raise UsageError(
            "--acknowledge needs a dataset's name, and a reason for the log. Nothing was changed."
        )
    workspace.home.require_writable()
    progress = progress or Progress()
    datasets = [workspace.dataset(name) for name in names] or workspace.held()
    for dataset in datasets:
        if not dataset.holding:
            raise UsageError(f"{dataset.name} is not held, so there is nothing to index. Fetch it first.")
    indexes, notes = [], []
    for dataset in {dataset.ref: dataset for dataset in datasets}.values():
        plans = looked_for(workspace, [dataset], "redistribute") or looked_for(workspace, [dataset], "train")
        plans += excusing(workspace, [dataset])
        stale = [plan for plan in plans if force or not plan.current()]
        for plan in stale:
            build(plan, jobs, progress, force=force)
        if plans:
            Indexer(progress, jobs, build_large=True).unrecorded(plans[0])
            if acknowledged:
                acknowledge(plans[0], acknowledged.strip())
                notes.append(
                    f"{dataset.name}: until its files change, scans pass without what is not indexed."
                )
            indexes.append(
                Indexed(
                    dataset=dataset.name,
                    version=dataset.recipe.version,
                    built=bool(stale),
                    bytes=sum(plan.file.stat().st_size for plan in plans),
                    notes=gaps(plans[0], Index(plans[0].file)),
                )
            )
        else:
            notes.append(f"{dataset.name} needs no index: it is neither restricted nor for testing only.")
    notes += trace(workspace, None, progress, thorough=True).values()
    return IndexReport(indexes=indexes, notes=notes)
