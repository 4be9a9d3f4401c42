"""The `verify`, `diff`, `lock` and `rebuild` commands."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import click

from datamgr.cli import parameters
from datamgr.cli.context import CommandContext, command
from datamgr.cli.obtain import ask_for_acceptance
from datamgr.cli.parameters import PATH, UNCHECKED_PATH, dataset_names, file_option, flag
from datamgr.cli.startup import users_environment
from datamgr.errors import CancelledError, UsageError
from datamgr.paths import expanded


@command("verify")
@parameters.optional_names_argument
@flag("--quick", help="Compare size and time only, reading no file.")
@click.option(
    "--bundle",
    type=PATH,
    metavar="EARLIER",
    help="Also prove that the log has only grown since this audit bundle.",
)
@file_option("--lock", help="Check a folder against this lock file instead.")
@click.option(
    "--data", type=UNCHECKED_PATH, metavar="DIR", help="For --lock: the folder that holds NAME/VERSION/."
)
@flag("--allow-missing", help="For --lock: an absent dataset is no failure.")
@file_option("--junit", help="Also write the result as JUnit XML.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Hash on this Dask cluster, whose workers share the file system."
)
@parameters.jobs_option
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

    $ datamgr verify
    $ datamgr verify --lock datamgr.lock --data data --junit report.xml
    $ datamgr verify --scheduler tcp://127.0.0.1:8786
    """
    from datamgr.display.verifying import verify_lock_view, verify_view
    from datamgr.operations.verify import verify

    if lock is None and (data or allow_missing):
        raise UsageError("--data and --allow-missing go with --lock FILE. Nothing was checked.")
    if lock and (quick or bundle):
        raise UsageError("--quick and --bundle need the manifest DB, which --lock does not use.")
    if scheduler is not None and (quick or jobs):
        raise UsageError("--quick and --jobs do not go with --scheduler. Nothing was checked.")
    on_github = os.environ.get("GITHUB_ACTIONS") == "true"
    if lock or junit or on_github:  # a plain check has no need to load the readers of tables
        from datamgr.operations import verify_lock
    if junit:
        verify_lock.require_free_for_junit(ctx.workspace, expanded(junit), lock, data, bundle)
    with ctx.bars(needs_store=not lock) as progress, ctx.cluster(scheduler, progress) as executor:
        how: dict[str, Any] = {"jobs": jobs, "executor": executor, "progress": progress}
        if lock:
            how["allow_missing"] = allow_missing
            report: Any = verify_lock.verify_lock(ctx.workspace, lock, data, names, **how)
        else:
            report = verify(ctx.workspace, names, quick=quick, bundle=bundle, **how)
    if junit:
        verify_lock.write_junit(report, expanded(junit))
    if on_github:
        for line in verify_lock.for_github(report, lock):
            click.echo(line, err=ctx.as_json)  # GitHub reads both streams, and --json needs standard output
    ctx.report(report, verify_lock_view if lock else verify_view)


@command("diff")
@parameters.name_argument
@click.argument("other", required=False, shell_complete=dataset_names)
@click.option("--source", metavar="ID", help="The mirror. It may be left out where there is only one.")
def diff(ctx: CommandContext, name: str, other: str | None, source: str | None) -> None:
    """Compare a mirror with the official copy, or two held versions, record by record.

    Format, order and line ends do not count. A mirror that is not held is downloaded, and then deleted.
    It exits 1 unless the records are the same, and gives row numbers but never content.

    $ datamgr diff healthsearchqa --source huggingface
    $ datamgr diff our-qa@1 our-qa@2
    """
    from datamgr.display.comparison import diff_view, versions_view
    from datamgr.operations.diff import diff, diff_versions
    from datamgr.terms.gate import to_accept

    if other and source:
        raise UsageError("--source names a mirror, and does not go with two versions. Nothing was compared.")
    datasets = [ctx.workspace.dataset(one) for one in filter(None, [name, other])]
    ask_for_acceptance(ctx, to_accept(ctx.workspace, datasets))
    if other:
        ctx.report(diff_versions(ctx.workspace, name, other, ctx.progress()), versions_view)
    else:
        ctx.report(diff(ctx.workspace, name, source, ctx.progress()), diff_view)


_lock_file_option = partial(file_option, default="datamgr.lock", help="By default, datamgr.lock.")


@command("lock")
@parameters.optional_names_argument
@_lock_file_option("--output", "-o")
@flag("--update", help="Keep the file's other entries as they are.")
@flag("--yes", "-y", help="Drop the file's other entries, without asking.")
def lock(ctx: CommandContext, names: tuple[str, ...], output: Path, update: bool, yes: bool) -> None:
    """Write a lock file that is safe to publish: hashes and recipes, and no data.

    With no NAME it locks everything that is held. Parents whose files are needed come too. In a script,
    `lock NAME` keeps the file's other entries.

    $ datamgr lock pubmedqa medbullets
    $ datamgr lock medbullets --update
    """
    from datamgr.display.verifying import lock_view
    from datamgr.operations.lock import lock, would_drop

    if names and not (ctx.interactive or yes):
        update = True
    elif ctx.interactive and not (update or yes) and (lost := would_drop(ctx.workspace, names, output)):
        ctx.note(f"This would drop from {output}: {', '.join(lost)}.")
        question = "Drop that? y for yes, n for no, or u to keep it and update the rest (--update)"
        answer = ctx.ask(question, default="n").strip().lower()
        update = answer in ("u", "update")
        if not update and answer not in ("y", "yes"):
            raise CancelledError("Nothing was written.")
    report = lock(ctx.workspace, names, output, ctx.progress(), update=update)
    ctx.report(report, lock_view)
    ctx.warn(report.warnings)


@command("rebuild")
@parameters.optional_names_argument
@_lock_file_option("--lock", "lock_file")
@flag("--run", help="Run the commands of rebuildable outputs, without asking.")
@parameters.connections_option
@parameters.journal_options
@parameters.jobs_option
def rebuild(ctx: CommandContext, names: tuple[str, ...], lock_file: Path, run: bool, **options: Any) -> None:
    """Get what a lock file names, and prove it the same or say what differs.

    A lock file accepts no terms for you, and runs nothing unasked. With NAME, only those are rebuilt.

    $ datamgr rebuild --lock datamgr.lock
    $ datamgr rebuild --run
    """
    from datamgr.display.verifying import rebuild_view
    from datamgr.fetching.options import FetchOptions
    from datamgr.operations.rebuild import Terminal, rebuild

    def permits(question: str) -> bool:
        return run or (ctx.interactive and ctx.confirm(question))

    terminal = Terminal(partial(ask_for_acceptance, ctx), permits, users_environment(), ctx.note, ctx.bars)
    report = rebuild(ctx.workspace, lock_file, names, FetchOptions(**options), terminal)
    ctx.report(report, rebuild_view)
    for obtained in (dataset.obtained for dataset in report.datasets if dataset.obtained):
        ctx.warn(f"{obtained.name}: {warning}" for warning in obtained.warnings)
        if obtained.failure:
            ctx.print_error(obtained.failure)
