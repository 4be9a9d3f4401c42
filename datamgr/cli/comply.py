"""Commands that check what the terms permit, and share, export, cite or remove a dataset; and incidents."""

from pathlib import Path
from typing import Any

import click

from datamgr.cli import parameters
from datamgr.cli.context import CommandContext, Group, command
from datamgr.cli.parameters import PATH, USE_CHOICE, Day, choice, file_option, flag, repeatable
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
@click.option("--document", type=PATH, help="Only its name and hash are kept.")
@click.option("--grantor", metavar="WHO", help="The rights holder or service that gave it.")
@click.option("--expires", type=Day(), help="The last day on which it holds.")
@click.option("--by", metavar="WHO", help="Who vouches for it; by default, your account.")
@click.option("--note", help="What it permits, in a sentence.")
@repeatable(
    "--host",
    "hosts",
    metavar="HOST",
    help="The online service that it is for, which the guard then opens. Repeatable.",
)
@flag("--withdraw", help="End the permissions for this use, or for each --host alone.")
@click.option("--reason", help="Why it is withdrawn, for the record.")
def basis(
    ctx: CommandContext, name: str, use: str, hosts: tuple[str, ...], withdraw: bool, **details: Any
) -> None:
    """Record or withdraw a written permission.

    It settles an unclear verdict for one dataset and one use, and never a use that is forbidden. Recording
    one takes --document, --grantor and --expires.

    $ datamgr basis mimic-iv-note --use online-service --host llm.provider.example \\
        --document no-retention.pdf --grantor "Cloud provider" --expires 2030-06-30
    $ datamgr basis mimic-iv-note --use online-service --withdraw --reason "The contract has ended"
    """
    from datamgr.display.terms import basis_view, withdrawn_view
    from datamgr.operations.attest import record_basis
    from datamgr.operations.revoke import withdraw_basis

    given = {option: value for option, value in details.items() if value is not None}
    if stray := [option for option in given if (option == "reason") != withdraw]:
        raise UsageError(
            f"--{stray[0]} goes only with{'out' if withdraw else ''} --withdraw. Nothing was changed."
        )
    if withdraw:
        reason = ctx.require(given.get("reason"), "--reason TEXT", "Reason")
        ctx.report(withdraw_basis(ctx.workspace, name, use=use, hosts=hosts, reason=reason), withdrawn_view)
    elif missing := [f"--{option}" for option in ("document", "grantor", "expires") if option not in given]:
        raise UsageError(f"A written permission needs {', '.join(missing)}. Nothing was recorded.")
    else:
        ctx.report(record_basis(ctx.workspace, name, use=use, hosts=hosts, **given), basis_view)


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

    report = export(ctx.workspace, name, dest, recipient, ctx.progress())
    ctx.report(report, export_view)
    if not ctx.as_json:
        ctx.warn(report.warnings)


@command("cite")
@parameters.optional_names_argument
@file_option("--lock", help="Cite the versions in this lock file: all of them, with no NAME.")
@click.option("--run", metavar="ID", help="Cite what this run read, and state its tables and services.")
@click.option(
    "--format",
    "style",
    type=choice("bibtex", "text"),
    default="bibtex",
    show_default=True,
    help="How to write the citations.",
)
def cite(ctx: CommandContext, names: tuple[str, ...], lock: Path | None, run: str | None, style: str) -> None:
    """Print citations, parents included, and a data statement.

    $ datamgr cite ehrnoteqa >> references.bib
    $ datamgr cite --lock datamgr.lock --format text
    """
    from datamgr.display.sharing import bibtex_view, citations_view
    from datamgr.operations.cite import cite, cite_run

    if bool(names or lock) == bool(run):
        raise UsageError("Name a dataset to cite, or give --lock FILE, or give --run ID alone.")
    cited = cite_run(ctx.workspace, run) if run else cite(ctx.workspace, names, lock)
    ctx.warn(cited.warnings)
    ctx.report(cited, bibtex_view if style == "bibtex" else citations_view)


@command("remove")
@parameters.name_argument
@flag("--yes", "-y", help="Do not ask first.")
@click.option("--reason", help="Why, for the deletion record.")
@flag("--forget", help="Delete its scan index too, even while copies remain.")
def remove(ctx: CommandContext, name: str, yes: bool, reason: str | None, forget: bool) -> None:
    """Delete a dataset and what was built from it. Its history stays.

    It looks for copies first, and names what outlives it.
    A folder that was recorded in place is never deleted.

    $ datamgr remove ehrnoteqa --reason "The project has ended"
    """
    from datamgr.display.sharing import deletions, removal_view
    from datamgr.operations.remove import plan_removal, remove

    plan = None if yes else plan_removal(ctx.workspace, name, ctx.progress(), forget=forget)
    if plan and not plan.is_empty:
        ctx.note("\n".join([f"Removing {plan.name} {plan.version} will delete:", *deletions(plan)]))
        if not ctx.interactive:
            raise UsageError("There is no terminal to ask at, so give --yes. Nothing was deleted.")
        if not ctx.confirm("Go ahead?"):
            raise CancelledError("Nothing was deleted.")
    removal = remove(ctx.workspace, name, reason, ctx.progress(), forget=forget)
    ctx.report(removal, removal_view)


@command("access")
@parameters.optional_name_argument
@flag("--sync", help="Set ACLs so that just the accepted accounts can read it.")
def access(ctx: CommandContext, name: str | None, sync: bool) -> None:
    """Show who can read a copy, beside who has accepted.

    With no NAME it covers all that is held. It exits 1 where they differ. An ACL outlasts an expiry until the
    next --sync. For a folder recorded in place, --sync prints the commands and changes nothing.

    $ datamgr access mimic-iv-note --sync
    """
    from datamgr.display.sharing import access_to_all_view, access_view
    from datamgr.operations.access import access, access_to_all

    if name is None:
        ctx.report(access_to_all(ctx.workspace, sync=sync, progress=ctx.progress()), access_to_all_view)
    else:
        ctx.report(access(ctx.workspace, name, sync=sync, progress=ctx.progress()), access_view)


@command("revoke")
@parameters.optional_name_argument
@click.option("--account", metavar="USER", help="The colleague whose acceptance ends; by default, your own.")
@flag("--everyone", help="End every account's, and your own, to suspend a study.")
@click.option("--reason", help="Why, for the record.")
def revoke(ctx: CommandContext, name: str | None, reason: str | None, **whose: Any) -> None:
    """End an acceptance, and take the access away.

    With --account and no NAME it covers every dataset. Ending your own withdraws the written permissions too.
    It exits 1 if an account can still read the files, as in a folder recorded in place.

    $ datamgr revoke --account student --reason "Left the lab"
    """
    from datamgr.display.sharing import revoked_view
    from datamgr.operations.revoke import revoke

    reason = ctx.require(reason, "--reason TEXT", "Reason")
    revoked = revoke(ctx.workspace, name, reason=reason, progress=ctx.progress(), **whose)
    ctx.report(revoked, revoked_view)


@click.group("incident", cls=Group)
def incident() -> None:
    """Record a disclosure, who was told, and its closure.

    What you write goes into the log and every audit, so quote no data.

    $ datamgr incident list
    """


@command("open", incident)
@parameters.name_argument
@click.option("--what", metavar="TEXT", help="What happened. Quote no data.")
def open_incident(ctx: CommandContext, name: str, what: str | None) -> None:
    """Record a disclosure, and print the duties that the terms state.

    $ datamgr incident open mimic-iv-note --what "Two notes were pasted into a chat service"
    """
    from datamgr.display.incidents import opened_view
    from datamgr.operations.incidents import open_incident

    what = ctx.require(what, "--what TEXT", "What happened?")
    ctx.report(open_incident(ctx.workspace, name, what=what), opened_view)


@command("note", incident)
@click.argument("incident_id", metavar="ID")
@click.option("--text", help="Who was told, or what was done.")
def note_incident(ctx: CommandContext, incident_id: str, text: str | None) -> None:
    """Add to an incident's record.

    $ datamgr incident note 3f9a1c07 --text "Told the privacy officer"
    """
    from datamgr.display.incidents import incident_view
    from datamgr.operations.incidents import note_incident

    text = ctx.require(text, "--text TEXT", "Note")
    ctx.report(note_incident(ctx.workspace, incident_id, text=text), incident_view)


@command("close", incident)
@click.argument("incident_id", metavar="ID")
@click.option("--reason", help="Why it can be closed.")
def close_incident(ctx: CommandContext, incident_id: str, reason: str | None) -> None:
    """Close an incident. Its record stays.

    $ datamgr incident close 3f9a1c07 --reason "The service confirmed the deletion"
    """
    from datamgr.display.incidents import incident_view
    from datamgr.operations.incidents import close_incident

    reason = ctx.require(reason, "--reason TEXT", "Reason")
    ctx.report(close_incident(ctx.workspace, incident_id, reason=reason), incident_view)


@command("list", incident)
def list_incidents(ctx: CommandContext) -> None:
    """List the incidents, with their notes.

    $ datamgr incident list
    """
    from datamgr.display.incidents import incidents_view
    from datamgr.operations.incidents import incidents

    ctx.report(incidents(ctx.workspace), incidents_view)
