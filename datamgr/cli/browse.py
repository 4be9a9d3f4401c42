"""Commands that look and change nothing."""

import os
from typing import Any

import click

from datamgr.cli import parameters
from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import USE_CHOICE, Day, flag, number_option


@command("list")
@flag("--held", help="Leave out what is not held.")
@click.option(
    "--search", metavar="TEXT", help="Only those with all these words in their name or description."
)
@parameters.suite_option
def list_datasets(ctx: CommandContext, held: bool, search: str | None, suite: str | None) -> None:
    """List the catalog, and what is held.

    $ datamgr list --held
    $ datamgr list --search "discharge notes"
    """
    from datamgr.display.catalog import overview_view
    from datamgr.operations.overview import overview

    result = overview(ctx.workspace, held_only=held, search=search, suite=suite)
    ctx.report(result, overview_view)
    ctx.warn(result.problems)


@command("show")
@parameters.name_argument
@flag("--licence", "--license", help="Print the source's own licence texts, as received.")
def show(ctx: CommandContext, name: str, licence: bool) -> None:
    """Show one dataset in full: files, tables, sources and terms.

    $ datamgr show cmexam
    """
    from datamgr.display.details import MOST_SHOWN, details_view, documents_view
    from datamgr.operations.show import show

    details = show(ctx.workspace, name, most=None if ctx.as_json else MOST_SHOWN)
    ctx.report(details, documents_view if licence else details_view)


@command("path")
@parameters.name_argument
@click.argument("table", required=False)
@click.option("--use", type=USE_CHOICE, help="Refuse unless the terms permit this use.")
def path(ctx: CommandContext, name: str, table: str | None, use: str | None) -> None:
    """Print a dataset's folder, or one table's file.

    $ datamgr path cmexam train --use train
    """
    from datamgr.operations.reading import path

    place = path(ctx.workspace, name, table, use)
    ctx.warn(place.warnings)
    ctx.report(place, lambda place: [os.fsencode(place.path)])  # exact, for `cd "$(...)"`


@command("log")
@parameters.optional_name_argument
@click.option("--action", metavar="ACTION", help="Only this kind of action, such as fetch or accept.")
@click.option("--since", type=Day(), help="From this day (UTC).")
@click.option("--until", type=Day(), help="Up to and including this day.")
@number_option("--last", help="Only the latest N entries.")
def log(ctx: CommandContext, name: str | None, action: str | None, **limits: Any) -> None:
    """Print the history, and check that its hash chain is whole.

    $ datamgr log pubmedqa --last 10
    """
    from datamgr.display.history import history_view
    from datamgr.operations.history import history

    ctx.report(history(ctx.workspace, name, action=action and action.lower(), **limits), history_view)
