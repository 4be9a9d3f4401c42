"""Commands that check what the terms permit, and share, export, cite or remove a dataset."""

from pathlib import Path
from typing import Any

import click

from datamgr.cli import parameters
from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import PATH, UNCHECKED_PATH, USE_CHOICE, Day, choice
from datamgr.errors import CancelledError, UsageError

_use = click.option("--use", type=USE_CHOICE, required=True, help="What you want to do with it.")


@command("check")
@parameters.names_argument
@_use
@click.option("--table", help="Ask about one table, as where only the test split is for evaluation.")
@click.option("--host", help="Ask about one online service, for which there may be a written basis.")
def check(ctx: CommandContext, names: tuple[str, ...], use: str, table: str | None, host: str | None) -> None:
    """Ask whether the terms permit a use, and why.

    It exits 3 where the verdict is unclear or forbidden. The dataset need not be held.

    $ datamgr check cmexam pubmedqa --use commercial
    """
    from datamgr.display.terms import answers_view
    from datamgr.operations.check import check

    ctx.report(check(ctx.workspace, names, use, table, host), answers_view)


@command("basis")
@parameters.name_argument
@_use
@click.option("--document", type=PATH, required=True, help="Only its name and hash are kept.")
@click.option("--grantor", required=True, metavar="WHO", help="The rights holder or service that gave it.")
@click.option("--expires", type=Day(), required=True, help="The last day on which it holds.")
@click.option("--by", metavar="WHO", help="Who vouches for it; by default, your account.")
@click.option("--note", help="What it permits, in a sentence.")
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="HOST",
    help="The online service that it is for, which the guard then opens. Repeatable.",
)
def basis(ctx: CommandContext, name: str, **details: Any) -> None:
    """Record a written permission that settles an unclear verdict.

    It covers one dataset and one use, and never a use that is forbidden.

    $ datamgr basis mimic-iv-note --use online-service --host llm.provider.example \\
        --document no-retention.pdf --grantor "Cloud provider" --expires 2030-06-30
    """
    from datamgr.display.terms import basis_view
    from datamgr.operations.attest import record_basis

    ctx.report(record_basis(ctx.workspace, name, **details), basis_view)


@command("export")
@parameters.name_argument
@click.argument("dest", type=PATH)
@click.option("--recipient", metavar="WHO", help="Who it is for, to be logged.")
def export(ctx: CommandContext, name: str, dest: Path, recipient: str | None) -> None:
    """Write a copy to pass on, if the terms permit that.

    DEST becomes a BagIt folder, or a zip if it ends in .zip. No flag overrides a refusal.

    $ datamgr export mts-dialog mts-dialog.zip --recipient "Partner lab"
    """
    from datamgr.display.sharing import export_view
    from datamgr.operations.export.export import export

    with ctx.progress() as progress:
        report = export(ctx.workspace, name, dest, recipient, progress)
    ctx.report(report, export_view)
    if not ctx.as_json:
        ctx.warn(report.warnings)


@command("cite")
@parameters.optional_names_argument
@click.option(
    "--lock",
    type=UNCHECKED_PATH,
    metavar="FILE",
    help="Cite the versions in this lock file: all of them, with no NAME.",
)
@click.option(
    "--format",
    "style",
    type=choice("bibtex", "text"),
    default="bibtex",
    show_default=True,
    help="How to write the citations.",
)
def cite(ctx: CommandContext, names: tuple[str, ...], lock: Path | None, style: str) -> None:
    """Print citations, parents included, and a data statement.

    $ datamgr cite ehrnoteqa >> references.bib
    $ datamgr cite --lock datamgr.lock --format text
    """
    from datamgr.display.sharing import bibtex_view, citations_view
    from datamgr.operations.cite import cite

    if not (names or lock):
        raise UsageError("Name a dataset to cite, or give --lock FILE.")
    cited = cite(ctx.workspace, names, lock)
    ctx.warn(cited.warnings)
    ctx.report(cited, bibtex_view if style == "bibtex" else citations_view)


@command("remove")
@parameters.name_argument
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--reason", help="Why, for the deletion record.")
@click.option("--forget", is_flag=True, help="Delete its scan index too, even while copies remain.")
def remove(ctx: CommandContext, name: str, yes: bool, reason: str | None, forget: bool) -> None:
    """Delete a dataset and what was built from it. Its history stays.

    It looks for copies first, and names what outlives it.
    A folder that was recorded in place is never deleted.

    $ datamgr remove ehrnoteqa --reason "The project has ended"
    """
    from datamgr.display.sharing import deletions, removal_view
    from datamgr.operations.remove import plan_removal, remove

    with ctx.progress() as progress:
        plan = None if yes else plan_removal(ctx.workspace, name, progress, forget=forget)
    if plan and not plan.is_empty:
        ctx.note("\n".join([f"Removing {plan.name} {plan.version} will delete:", *deletions(plan)]))
        if not ctx.interactive:
            raise UsageError("There is no terminal to ask at, so give --yes. Nothing was deleted.")
        if not ctx.confirm("Go ahead?"):
            raise CancelledError("Nothing was deleted.")
    with ctx.progress() as progress:
        removal = remove(ctx.workspace, name, reason, progress, forget=forget)
    ctx.report(removal, removal_view)


@command("access")
@parameters.name_argument
@click.option("--sync", is_flag=True, help="Set ACLs so that just the accepted accounts can read it.")
def access(ctx: CommandContext, name: str, sync: bool) -> None:
    """Show who can read a copy, beside who has accepted.

    It exits 1 where they differ. An ACL outlasts an expiry or a revocation until the next --sync. For a
    folder recorded in place, --sync prints the commands and changes nothing.

    $ datamgr access mimic-iv-note --sync
    """
    from datamgr.display.sharing import access_view
    from datamgr.operations.access import access

    with ctx.progress() as progress:
        report = access(ctx.workspace, name, sync=sync, progress=progress)
    ctx.report(report, access_view)


@command("revoke")
@parameters.name_argument
@click.option("--account", metavar="USER", help="The colleague whose acceptance ends; by default, your own.")
@click.option("--reason", help="Why, for the record.")
def revoke(ctx: CommandContext, name: str, account: str | None, reason: str | None) -> None:
    """End an acceptance.

    It changes no file's permissions: `access --sync` does that.

    $ datamgr revoke mimic-iv-note --account student --reason "Left the lab"
    """
    from datamgr.display.sharing import revoked_view
    from datamgr.operations.attest import revoke

    ctx.workspace.dataset(name)
    reason = ctx.require(reason, "--reason TEXT", "Reason")
    ctx.report(revoke(ctx.workspace, name, reason=reason, account=account), revoked_view)
