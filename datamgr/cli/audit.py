"""The `audit` commands."""

from pathlib import Path
from typing import Any

import click

from datamgr.cli.context import CommandContext, Group, command
from datamgr.cli.parameters import PATH, Day, dataset_option, optional_names_argument, repeatable

_keys = repeatable(
    "--key",
    "keys",
    type=PATH,
    metavar="FILE",
    help="A signer's public key, from `datamgr key public`. May be repeated.",
)


@click.group("audit", cls=Group)
def audit() -> None:
    """Make, check and merge signed compliance reports.

    $ datamgr audit export audit-bundle
    """


@command("export", audit)
@click.argument("dest", type=PATH)
@optional_names_argument
@dataset_option("--dataset", "more", help="Cover only this dataset, as NAME does. May be repeated.")
@click.option("--since", type=Day(), help="The first day of the history to include.")
@click.option("--until", type=Day(), help="The last day of the history to include.")
@click.option("--by", metavar="WHO", help="Your name, as the report and a lab's merged report show it.")
def export(
    ctx: CommandContext, dest: Path, names: tuple[str, ...], more: tuple[str, ...], **options: Any
) -> None:
    """Write a signed folder with a report for a compliance officer.

    It holds no data. Run `datamgr verify` first, so that the report can say that every byte was checked.

    $ datamgr audit export audit-bundle --by "Lab manager"
    $ datamgr audit export audit-cmexam cmexam --since 2026-01-01
    """
    from datamgr.display.audit import audit_view
    from datamgr.operations.audit import export_audit

    made = export_audit(ctx.workspace, dest, names + more, progress=ctx.progress(), **options)
    ctx.report(made, audit_view)


@command("verify", audit)
@click.argument("bundle", type=PATH)
@_keys
def verify(ctx: CommandContext, bundle: Path, keys: tuple[Path, ...]) -> None:
    """Check a bundle's every file, and its signature.

    It needs no manifest DB, and exits 1 if anything was changed, added or removed.

    $ datamgr audit verify audit-bundle --key signer.pem
    """
    from datamgr.display.audit import bundle_view
    from datamgr.operations.audit import verify_bundle

    ctx.report(verify_bundle(bundle, keys), bundle_view)


@command("merge", audit)
@click.argument("bundles", nargs=-1, required=True, type=PATH, metavar="BUNDLE...")
@_keys
@click.option(
    "--output",
    "-o",
    type=PATH,
    metavar="DEST",
    help="A new folder (lab-audit-DATE by default), or NAME.html for the page alone.",
)
def merge(
    ctx: CommandContext, bundles: tuple[Path, ...], keys: tuple[Path, ...], output: Path | None
) -> None:
    """Check several people's bundles, and write one report for the lab.

    It needs no manifest DB. If any bundle fails its check, it writes nothing and exits 1.

    $ datamgr audit merge audit-one audit-two --key one.pem --key two.pem --output lab-audit
    """
    from datamgr.display.audit import merge_view
    from datamgr.operations.audit import merge_audits

    ctx.report(merge_audits(bundles, keys, output, ctx.workspace), merge_view)
