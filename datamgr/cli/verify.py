"""The `verify` and `diff` commands."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datamgr.cli.consent import ask_for_acceptance
from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import dataset_names, jobs_option, name_argument, optional_names_argument
from datamgr.errors import UsageError
from datamgr.paths import expanded
from datamgr.progress import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from datamgr.operations.verify import VerifyReport

_PATH = click.Path(path_type=Path, readable=False)


@command("verify")
@optional_names_argument
@click.option("--quick", is_flag=True, help="Compare size and time only, reading no file.")
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    metavar="EARLIER",
    help="Also prove that the log has only grown since this audit bundle.",
)
@click.option("--lock", type=_PATH, metavar="FILE", help="Check a folder against this lock file instead.")
@click.option("--data", type=_PATH, metavar="DIR", help="For --lock: the folder that holds NAME/VERSION/.")
@click.option("--allow-missing", is_flag=True, help="For --lock: an absent dataset is no failure.")
@click.option("--junit", type=_PATH, metavar="FILE", help="Also write the result as JUnit XML.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Hash on this Dask cluster, whose workers share the file system."
)
@jobs_option
def verify(
    ctx: CommandContext,
    names: tuple[str, ...],
    quick: bool,
    bundle: Path | None,
    lock: Path | None,
    data: Path | None,
    allow_missing: bool,
    junit: Path | None,
    scheduler: str | None,
    jobs: int | None,
) -> None:
    """Check every byte of what is held against the record, or a folder against a lock file.

    It also checks the log's chain and each acceptance, and exits 1 on any finding, or if nothing is held.
    With --lock it needs no key, manifest DB or network. On GitHub Actions it writes annotations.

    \b
    Example:
      datamgr verify
      datamgr verify --lock datamgr.lock --data data --junit report.xml
      datamgr verify --scheduler tcp://127.0.0.1:8786
    """
    from datamgr.display.verifying import verify_lock_view, verify_view
    from datamgr.operations.verify import verify

    if lock is None and (data or allow_missing):
        raise UsageError("--data and --allow-missing go with --lock FILE. Nothing was checked.")
    if lock and (quick or bundle):
        raise UsageError("--quick and --bundle need the manifest DB, which --lock does not use.")
    if scheduler is not None and (quick or jobs):
        raise UsageError("--quick and --jobs do not go with --scheduler. Nothing was checked.")
    if junit:
        from datamgr.operations.verify_ci import require_free_for_junit

        require_free_for_junit(ctx.workspace, expanded(junit), lock, data, bundle)
    if lock:
        from datamgr.operations.verify_lock import verify_lock

        with (
            ctx.progress(needs_store=False) as progress,
            _executor(ctx, scheduler, progress) as executor,
        ):
            against_lock = verify_lock(
                ctx.workspace,
                lock,
                data,
                names,
                allow_missing=allow_missing,
                jobs=jobs,
                executor=executor,
                progress=progress,
            )
        _tell_ci(ctx, against_lock, junit, lock)
        ctx.report(against_lock, verify_lock_view)
        return
    with ctx.progress() as progress, _executor(ctx, scheduler, progress) as executor:
        report = verify(
            ctx.workspace, names, quick=quick, jobs=jobs, executor=executor, progress=progress, bundle=bundle
        )
    _tell_ci(ctx, report, junit, None)
    ctx.report(report, verify_view)


@contextmanager
def _executor(ctx: CommandContext, scheduler: str | None, progress: Progress) -> Iterator["Executor | None"]:
    if scheduler is None:
        yield None
        return
    from datamgr.operations.cluster import cluster

    with cluster(ctx.workspace, scheduler, progress) as executor:
        yield executor


def _tell_ci(ctx: CommandContext, report: "VerifyReport", junit: Path | None, lock_file: Path | None) -> None:
    on_github = os.environ.get("GITHUB_ACTIONS") == "true"
    if not (junit or on_github):
        return
    from datamgr.operations.verify_ci import outcomes, write_junit
    from datamgr.reports.annotations import annotations

    if junit:
        write_junit(report, expanded(junit))
    # The runner reads both streams, and with --json standard output is for the one document.
    for line in (
        annotations(outcomes(report), lock_file.as_posix() if lock_file else None) if on_github else ()
    ):
        click.echo(line, err=ctx.as_json)


@command("diff")
@name_argument
@click.argument("other", required=False, shell_complete=dataset_names)
@click.option("--source", metavar="ID", help="The mirror. It may be left out where there is only one.")
def diff(ctx: CommandContext, name: str, other: str | None, source: str | None) -> None:
    """Compare a mirror with the official copy, or two held versions, record by record.

    Format, order and line ends do not count. A mirror that is not held is downloaded, and then deleted.
    It exits 1 unless the records are the same, and gives row numbers but never content.

    \b
    Example:
      datamgr diff healthsearchqa --source huggingface
      datamgr diff our-qa@1 our-qa@2
    """
    from datamgr.display.comparison import diff_view, versions_view
    from datamgr.operations.diff.diff import diff
    from datamgr.operations.diff.versions import diff_versions
    from datamgr.terms.gate import to_accept

    if other and source:
        raise UsageError("--source names a mirror, and does not go with two versions. Nothing was compared.")
    datasets = [ctx.workspace.dataset(one) for one in filter(None, [name, other])]
    ask_for_acceptance(ctx, to_accept(ctx.workspace, datasets))
    if other:
        with ctx.progress() as progress:
            compared = diff_versions(ctx.workspace, name, other, progress)
        ctx.report(compared, versions_view)
    else:
        with ctx.progress() as progress:
            report = diff(ctx.workspace, name, source, progress)
        ctx.report(report, diff_view)
