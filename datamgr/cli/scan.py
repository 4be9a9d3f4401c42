"""The `scan`, `index`, `hook` and `false-alarm` commands."""

from pathlib import Path
from typing import Any, Literal

import click

from datamgr.cli import parameters
from datamgr.cli.context import CommandContext, Group, command
from datamgr.cli.parameters import UNCHECKED_PATH, choice, file_option, flag
from datamgr.errors import UsageError
from datamgr.paths import expanded

Use = Literal["redistribute", "train"]

_use_option = click.option(
    "--for",
    "use",
    type=choice("redistribute", "train"),
    default="redistribute",
    help="redistribute (the default) concerns restricted data; train, evaluation-only tables.",
)
_strict_option = flag("--strict", help="Fail if anything could not be read or indexed.")
_allow_empty_option = flag("--allow-empty", help="Pass when there is nothing to look for.")


@command("scan")
@click.argument("paths", nargs=-1, type=UNCHECKED_PATH, metavar="[PATH...]")
@flag("--staged", help="Scan what git is about to commit.")
@flag("--history", help="Scan every version of every file in git's history.")
@flag("--message", help="For a commit-msg hook: PATH is the commit's message.")
@click.option("--push", metavar="REMOTE", help="For a pre-push hook: scan the commits that REMOTE lacks.")
@file_option("--junit", help="Also write the result as JUnit XML.")
@_use_option
@_strict_option
@_allow_empty_option
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Scan on this Dask cluster, over TLS or loopback. Its workers share the file system.",
)
@parameters.jobs_option
def scan(ctx: CommandContext, paths: tuple[Path, ...], scheduler: str | None, **options: Any) -> None:
    """Find restricted data, or test sets, in other files.

    It finds whole files, passages and table rows of the datasets held here, and exits 1 on any finding.

    $ datamgr scan notebooks results.jsonl
    $ datamgr scan --for train corpus
    """
    from datamgr.display.scanning import scan_view
    from datamgr.operations.scan import scan

    if scheduler is not None and options["jobs"]:
        raise UsageError("--jobs does not go with --scheduler. Nothing was scanned.")
    options["junit"] = options["junit"] and expanded(options["junit"])
    with ctx.bars() as progress, ctx.cluster(scheduler, progress, private=True) as executor:
        report = scan(ctx.workspace, paths, executor=executor, progress=progress, **options)
    ctx.report(report, scan_view)


@command("index")
@parameters.optional_names_argument
@flag("--force", help="Build it again even if it is up to date.")
@click.option(
    "--acknowledge",
    "acknowledged",
    metavar="REASON",
    help="Let scans pass though part of it could not be indexed. It is logged.",
)
@parameters.jobs_option
def index(ctx: CommandContext, names: tuple[str, ...], **options: Any) -> None:
    """Prepare large datasets for `scan`.

    The index is keyed and holds no text. `scan` builds small ones by itself.

    $ datamgr index mimic-iv-note --jobs 4
    """
    from datamgr.display.scanning import index_view
    from datamgr.operations.scan import index

    report = index(ctx.workspace, names, progress=ctx.progress(), **options)
    ctx.report(report, index_view)


@click.group("hook", cls=Group)
def hook() -> None:
    """Have git scan commits, merges, messages and pushes.

    $ datamgr hook install
    """


@command("install", hook)
@click.argument("repository", type=click.Path(exists=True, file_okay=False, path_type=Path), default=".")
@_strict_option
@_allow_empty_option
def install(ctx: CommandContext, repository: Path, strict: bool, allow_empty: bool) -> None:
    """Install the git hooks, never replacing another.

    $ datamgr hook install
    """
    from datamgr.display.scanning import hook_view
    from datamgr.scanning.hooks import install_hooks

    ctx.report(install_hooks(ctx.workspace, repository, strict=strict, allow_empty=allow_empty), hook_view)


@click.group("false-alarm", cls=Group)
def false_alarm() -> None:
    """Let a file that you have reviewed pass `scan`.

    $ datamgr false-alarm list
    """


@command("allow", false_alarm)
@click.argument("content", metavar="SHA256|FILE")
@click.option("--reason", metavar="TEXT", help="Why it is no leak. It is logged, so quote no data.")
@_use_option
def allow(ctx: CommandContext, content: str, reason: str | None, use: Use) -> None:
    """Allow one exact content, with a logged reason.

    $ datamgr false-alarm allow paper.md --reason "Quotes a public guideline"
    """
    from datamgr.display.scanning import allowed_view
    from datamgr.operations.false_alarms import allow

    alarm = allow(ctx.workspace, content, ctx.require(reason, "--reason", "Why is it no leak?"), use)
    ctx.report(alarm, allowed_view)


@command("revoke", false_alarm)
@click.argument("content", metavar="SHA256|FILE")
@_use_option
def revoke(ctx: CommandContext, content: str, use: Use) -> None:
    """Withdraw an allowance.

    $ datamgr false-alarm revoke paper.md
    """
    from datamgr.display.scanning import disallowed_view
    from datamgr.operations.false_alarms import revoke

    ctx.report(revoke(ctx.workspace, content, use), disallowed_view)


@command("list", false_alarm)
def list_allowed(ctx: CommandContext) -> None:
    """List what is allowed, and why.

    $ datamgr false-alarm list
    """
    from datamgr.display.scanning import false_alarms_view
    from datamgr.operations.false_alarms import false_alarms

    ctx.report(false_alarms(ctx.workspace), false_alarms_view)
