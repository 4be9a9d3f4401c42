"""The `scan`, `index`, `hook` and `false-alarm` commands."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import click

from datamgr.cli.face import Face, command
from datamgr.cli.parameters import jobs_option, optional_names_argument
from datamgr.errors import UsageError

Use = Literal["redistribute", "train"]

_use_option = click.option(
    "--for",
    "use",
    type=click.Choice(["redistribute", "train"], case_sensitive=False),
    default="redistribute",
    help="redistribute (the default) concerns restricted data; train, evaluation-only tables.",
)
_strict_option = click.option("--strict", is_flag=True, help="Fail if anything could not be read or indexed.")
_allow_empty_option = click.option(
    "--allow-empty", is_flag=True, help="Pass when there is nothing to look for."
)


@command("scan")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH...]")
@click.option("--staged", is_flag=True, help="Scan what git is about to commit.")
@click.option("--history", is_flag=True, help="Scan every version of every file in git's history.")
@_use_option
@_strict_option
@_allow_empty_option
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Scan on this Dask cluster, over TLS or loopback. Its workers share the file system.",
)
@jobs_option
def scan(face: Face, paths: tuple[Path, ...], scheduler: str | None, **options: Any) -> None:
    """Find restricted data, or test sets, in other files.

    It finds whole files, passages and table rows of the datasets held here, and exits 1 on any finding.

    \b
    Example:
      datamgr scan notebooks results.jsonl
      datamgr scan --for train corpus
    """
    from datamgr.display.cli.scan import render_scan
    from datamgr.operations.scan import scan

    if scheduler is not None and options["jobs"]:
        raise UsageError("--jobs does not go with --scheduler. Nothing was scanned.")
    with face.progress() as progress, ExitStack() as stack:
        if scheduler is not None:
            from datamgr.operations.cluster import cluster

            options["executor"] = stack.enter_context(
                cluster(face.workspace, scheduler, progress, private=True)
            )
        report = scan(face.workspace, paths, progress=progress, **options)
    face.report(report, render_scan)


@command("index")
@optional_names_argument
@click.option("--force", is_flag=True, help="Build it again even if it is up to date.")
@jobs_option
def index(face: Face, names: tuple[str, ...], force: bool, jobs: int | None) -> None:
    """Prepare large datasets for `scan`.

    The index is keyed and holds no text. `scan` builds small ones by itself.

    \b
    Example:
      datamgr index mimic-iv-note --jobs 4
    """
    from datamgr.display.cli.scan import render_index
    from datamgr.operations.index import index

    with face.progress() as progress:
        report = index(face.workspace, names, force=force, jobs=jobs, progress=progress)
    face.report(report, render_index)


@click.group("hook")
def hook() -> None:
    """Scan each git commit before it is made.

    \b
    Example:
      datamgr hook install
    """


@command("install", hook)
@click.argument("repository", type=click.Path(exists=True, file_okay=False, path_type=Path), default=".")
@_strict_option
@_allow_empty_option
def install(face: Face, repository: Path, strict: bool, allow_empty: bool) -> None:
    """Install a pre-commit hook, never replacing another.

    \b
    Example:
      datamgr hook install
    """
    from datamgr.display.cli.scan import render_hook
    from datamgr.operations.hook import install_hook

    face.report(install_hook(face.workspace, repository, strict=strict, allow_empty=allow_empty), render_hook)


@click.group("false-alarm")
def false_alarm() -> None:
    """Let a file that you have reviewed pass `scan`.

    \b
    Example:
      datamgr false-alarm list
    """


@command("allow", false_alarm)
@click.argument("content", metavar="SHA256|FILE")
@click.option("--reason", metavar="TEXT", help="Why it is no leak. It is logged, so quote no data.")
@_use_option
def allow(face: Face, content: str, reason: str | None, use: Use) -> None:
    """Allow one exact content, with a logged reason.

    \b
    Example:
      datamgr false-alarm allow paper.md --reason "Quotes a public guideline"
    """
    from datamgr.display.cli.scan import ALLOWANCE_LIMIT
    from datamgr.operations.false_alarms import allow

    alarm = allow(face.workspace, content, face.require(reason, "--reason", "Why is it no leak?"), use)
    said = f"Allowed {alarm.sha256}. Any change to the file ends that.\n{ALLOWANCE_LIMIT}"
    face.report(alarm, lambda _: click.echo(said))


@command("revoke", false_alarm)
@click.argument("content", metavar="SHA256|FILE")
@_use_option
def revoke(face: Face, content: str, use: Use) -> None:
    """Withdraw an allowance.

    \b
    Example:
      datamgr false-alarm revoke paper.md
    """
    from datamgr.operations.false_alarms import revoke

    alarm = revoke(face.workspace, content, use)
    face.report(alarm, lambda _: click.echo(f"{alarm.sha256} is no longer allowed."))


@command("list", false_alarm)
def list_allowed(face: Face) -> None:
    """List what is allowed, and why.

    \b
    Example:
      datamgr false-alarm list
    """
    from datamgr.display.cli.scan import render_false_alarms
    from datamgr.operations.false_alarms import false_alarms

    face.report(false_alarms(face.workspace), render_false_alarms)
