"""The `verify` and `diff` commands."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datamgr.cli.consent import ask_for_acceptance
from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import (
    PATH,
    UNCHECKED_PATH,
    dataset_names,
    jobs_option,
    name_argument,
    optional_names_argument,
)
from datamgr.errors import UsageError
from datamgr.paths import expanded

if TYPE_CHECKING:
    from datamgr.operations.verify import VerifyReport


@command("verify")
@optional_names_argument
@click.option("--quick", is_flag=True, help="Compare size and time only, reading no file.")
@click.option(
    "--bundle",
    type=PATH,
    metavar="EARLIER",
    help="Also prove that the log has only grown since this audit bundle.",
)
@click.option(
    "--lock", type=UNCHECKED_PATH, metavar="FILE", help="Check a folder against this lock file instead."
)
@click.option(
    "--data", type=UNCHECKED_PATH, metavar="DIR", help="For --lock: the folder that holds NAME/VERSION/."
)
@click.option("--allow-missing", is_flag=True, help="For --lock: an absent dataset is no failure.")
@click.option("--junit", type=UNCHECKED_PATH, metavar="FILE", help="Also write the result as JUnit XML.")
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
    with ctx.progress(needs_store=not lock) as progress, ctx.cluster(scheduler, progress) as executor:
        how: dict[str, Any] = {"jobs": jobs, "executor": executor, "progress": progress}
        if lock:
            from datamgr.operations.verify_lock import verify_lock

            report: Any = verify_lock(ctx.workspace, lock, data, names, allow_missing=allow_missing, **how)
        else:
            report = verify(ctx.workspace, names, quick=quick, bundle=bundle, **how)
    _report_to_ci(ctx, report, junit, lock)
    ctx.report(report, verify_lock_view if lock else verify_view)


def _report_to_ci(
    ctx: CommandContext, report: "VerifyReport", junit: Path | None, lock_file: Path | None
) -> None:
    on_github = os.environ.get("GITHUB_ACTIONS") == "true"
    if not (junit or on_github):
        return
    from datamgr.operations.verify_ci import outcomes, write_junit
    from datamgr.reports.ci import annotations

    if junit:
        write_junit(report, expanded(junit))
    if on_github:
        for line in annotations(outcomes(report), lock_file.as_posix() if lock_file else None):
            click.echo(line, err=ctx.as_json)  # GitHub reads both streams, and --json needs standard output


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
    from datamgr.operations.diff import diff, diff_versions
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
