"""Commands for one copy that several accounts read."""

import click

from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import name_argument


@command("access")
@name_argument
@click.option("--sync", is_flag=True, help="Set ACLs so that just the accepted accounts can read it.")
def access(ctx: CommandContext, name: str, sync: bool) -> None:
    """Show who can read a copy, beside who has accepted.

    It exits 1 where they differ. An ACL outlasts an expiry or a revocation until the next --sync. For a
    folder recorded in place, --sync prints the commands and changes nothing.

    \b
    Example:
      datamgr access mimic-iv-note --sync
    """
    from datamgr.display.sharing import access_view
    from datamgr.operations.access import access

    with ctx.progress() as progress:
        report = access(ctx.workspace, name, sync=sync, progress=progress)
    ctx.report(report, access_view)


@command("revoke")
@name_argument
@click.option("--account", metavar="USER", help="The colleague whose acceptance ends; by default, your own.")
@click.option("--reason", help="Why, for the record.")
def revoke(ctx: CommandContext, name: str, account: str | None, reason: str | None) -> None:
    """End an acceptance.

    It changes no file's permissions: `access --sync` does that.

    \b
    Example:
      datamgr revoke mimic-iv-note --account student --reason "Left the lab"
    """
    from datamgr.display.sharing import revoked_view
    from datamgr.operations.attest import revoke

    ctx.workspace.dataset(name)
    reason = ctx.require(reason, "--reason TEXT", "Reason")
    ctx.report(revoke(ctx.workspace, name, reason=reason, account=account), revoked_view)
