"""Find held data in other files, index it for that, and have git scan each commit."""

import os
import shlex
import sys
from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path

from datamgr.catalog.base import Result
from datamgr.errors import UsageError
from datamgr.leaks import git
from datamgr.leaks.index.file import Index
from datamgr.leaks.inputs import inputs_of
from datamgr.leaks.scanner import scan_inputs
from datamgr.operations.false_alarms import false_alarms
from datamgr.operations.tracing import trace
from datamgr.progress import Progress
from datamgr.scanning.index_plan import excusing, looked_for
from datamgr.scanning.indexing import build, gaps
from datamgr.scanning.leak_log import log_leaks
from datamgr.scanning.report import ScanReport
from datamgr.scanning.searching import Searcher
from datamgr.store import events
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free

_HOOK_HEADER = "#!/bin/sh\n# Written by `datamgr hook install`. Delete this file to turn the scan off.\n"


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
    jobs: int | None = None,
    progress: Progress | None = None,
) -> IndexReport:
    """With no names, every held dataset that a scan has a use for."""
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


class InstalledHook(Result):
    path: str
    command: str
    changed: bool


def install_hook(
    workspace: Workspace, repository: Path, *, strict: bool = False, allow_empty: bool = False
) -> InstalledHook:
    hook = git.hooks_folder(repository) / "pre-commit"
    if ".git" not in hook.parts:  # git's own folder is no part of a dataset, but `core.hooksPath` may be
        require_free(workspace, hook, needs_store=False)
    # An editor that commits has neither the shell's variables nor its virtual environment.
    # -P: the repository may hold a module named like one of ours.
    words = [Path(sys.executable).as_posix(), "-P", "-m", "datamgr", "scan", "--staged"]
    if strict:
        words.append("--strict")
    if allow_empty:
        words.append("--allow-empty")
    command = f"DATAMGR_HOME={shlex.quote(str(workspace.home.root))} {shlex.join(words)}"
    script = os.fsencode(f"{_HOOK_HEADER}{command}\n")
    with workspace.logged(events.HookInstalled()):
        old = hook.read_bytes() if hook.is_file() else b""
        untouched = old.startswith(_HOOK_HEADER.encode()) and old.count(b"\n") == script.count(b"\n")
        if hook.is_symlink() or (hook.exists() and not untouched):
            raise UsageError(
                f"{hook} already exists, and was left as it is. To scan too, add this line near its top:\n"
                f"  {command} || exit 1\n"
                "If the pre-commit tool manages it, add the hook `datamgr-scan` to its config instead."
            )
        hook.parent.mkdir(parents=True, exist_ok=True)
        hook.write_bytes(script)
        hook.chmod(0o755)
    return InstalledHook(path=str(hook), command=command, changed=old != script)
