"""The `lock` and `rebuild` commands."""

from pathlib import Path
from typing import Any

import click

from datamgr.cli.consent import ask_for_acceptance
from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import (
    UNCHECKED_PATH,
    connections_option,
    jobs_option,
    journal_options,
    optional_names_argument,
)
from datamgr.errors import CancelledError


@command("lock")
@optional_names_argument
@click.option(
    "--output",
    "-o",
    type=UNCHECKED_PATH,
    default="datamgr.lock",
    metavar="FILE",
    help="By default, datamgr.lock.",
)
@click.option("--update", is_flag=True, help="Keep the file's other entries as they are.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before dropping entries.")
def lock(ctx: CommandContext, names: tuple[str, ...], output: Path, update: bool, yes: bool) -> None:
    """Write a lock file that is safe to publish: hashes and recipes, and no data.

    With no NAME it locks everything that is held. Parents whose files are needed come too.

    \b
    Example:
      datamgr lock pubmedqa medbullets
      datamgr lock medbullets --update
    """
    from datamgr.display.verifying import lock_view
    from datamgr.operations.lock import lock, would_drop

    if ctx.interactive and not (update or yes) and (lost := would_drop(ctx.workspace, names, output)):
        ctx.note(f"This would drop from {output}: {', '.join(lost)}.")
        question = "Drop that? y for yes, n for no, or u to keep it and update the rest (--update)"
        answer = ctx.ask(question, default="n").strip().lower()
        update = answer in ("u", "update")
        if not update and answer not in ("y", "yes"):
            raise CancelledError("Nothing was written.")
    with ctx.progress() as progress:
        report = lock(ctx.workspace, names, output, progress, update=update)
    ctx.report(report, lock_view)
    ctx.warn(report.warnings)


@command("rebuild")
@optional_names_argument
@click.option(
    "--lock",
    "lock_file",
    type=UNCHECKED_PATH,
    default="datamgr.lock",
    metavar="FILE",
    help="By default, datamgr.lock.",
)
@connections_option
@journal_options
@jobs_option
def rebuild(ctx: CommandContext, names: tuple[str, ...], lock_file: Path, **options: Any) -> None:
    """Get what a lock file names, and prove it the same or say what differs.

    A lock file accepts no terms for you. With NAME, only those datasets are rebuilt.

    \b
    Example:
      datamgr rebuild --lock datamgr.lock
    """
    from datamgr.display.verifying import rebuild_view
    from datamgr.fetching.options import FetchOptions
    from datamgr.operations.rebuild import Rebuild

    work = Rebuild(ctx.workspace, lock_file, names, FetchOptions(**options), ctx.note)
    ask_for_acceptance(ctx, work.awaiting_acceptance())
    with ctx.progress() as progress:
        report = work.run(progress)
    ctx.report(report, rebuild_view)
    for obtained in (dataset.obtained for dataset in report.datasets if dataset.obtained):
        ctx.warn(f"{obtained.name}: {warning}" for warning in obtained.warnings)
        if obtained.failure:
            ctx.print_error(obtained.failure)
