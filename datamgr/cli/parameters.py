"""Arguments and options that several commands take."""

from datetime import date
from typing import Any

import click

from datamgr.errors import DatamgrError


class Day(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        from datamgr.operations.dates import parse_date

        try:
            return parse_date(str(value))
        except DatamgrError as error:
            self.fail(str(error), param, ctx)


def dataset_names(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    """For completion. It reads the catalog alone, so it never asks for a key."""
    from datamgr.operations.workspace import Workspace

    try:
        names = {recipe.name for recipe in Workspace().catalog.recipes.values()}
    except DatamgrError:
        return []
    return sorted(name for name in names if name.lower().startswith(typed.lower()))


name_argument = click.argument("name", shell_complete=dataset_names)
names_argument = click.argument(
    "names", nargs=-1, required=True, metavar="NAME...", shell_complete=dataset_names
)
optional_names_argument = click.argument("names", nargs=-1, metavar="[NAME...]", shell_complete=dataset_names)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Use at most N cores, as on a shared login node.",
)
USE_CHOICE = click.Choice(["redistribute", "commercial", "train", "online-service"], case_sensitive=False)
