"""Arguments and options that several commands take."""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import click

from datamgr.errors import DatamgrError

PATH = click.Path(path_type=Path)
UNCHECKED_PATH = click.Path(path_type=Path, readable=False)  # the operation reports one that it cannot read


def choice(*words: str) -> "click.Choice[str]":
    return click.Choice(words, case_sensitive=False)


class Day(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        from datamgr.dates import parse_date

        try:
            return parse_date(str(value))
        except DatamgrError as error:
            self.fail(str(error), param, ctx)


def dataset_names(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    """For completion. It reads the catalog alone, so it never asks for a key."""
    from datamgr.workspace import Workspace

    try:
        names = {recipe.name for recipe in Workspace().catalog.recipes.values()}
    except DatamgrError:
        return []
    return sorted(name for name in names if name.lower().startswith(typed.lower()))


def _suite_ids(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from datamgr.catalog.suites import suite_files

    return [name for name in suite_files() if name.startswith(typed.lower())]


flag = partial(click.option, is_flag=True)
repeatable = partial(click.option, multiple=True)
file_option = partial(click.option, type=UNCHECKED_PATH, metavar="FILE")
number_option = partial(click.option, type=click.IntRange(1), metavar="N")
dataset_option = partial(repeatable, metavar="NAME", shell_complete=dataset_names)

suite_option = click.option(
    "--suite",
    metavar="ID",
    shell_complete=_suite_ids,
    help="The members of a benchmark: multimedqa, open-medical-llm or medhelm-public.",
)
_datasets = partial(click.argument, shell_complete=dataset_names)
name_argument = _datasets("name")
optional_name_argument = _datasets("name", required=False)
names_argument = _datasets("names", nargs=-1, required=True, metavar="NAME...")
optional_names_argument = _datasets("names", nargs=-1, metavar="[NAME...]")
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Use at most N cores, as on a shared login node.",
)
USE_CHOICE = choice("redistribute", "commercial", "train", "online-service")
connections_option = number_option("--connections", help="To one host: 6 by default, 8 at most.")
_JOURNAL_OPTIONS = (
    click.option(
        "--delay", type=float, default=2.0, metavar="SECONDS", help="Between a journal's pages: 2 by default."
    ),
    number_option("--limit", help="Ask a journal for N articles at most."),
    click.option(
        "--cookies", type=PATH, metavar="FILE", help="Your sign-in to a journal, in Netscape format."
    ),
    click.option(
        "--transport",
        type=choice("httpx", "cloudscraper"),
        default="httpx",
        help="For a journal. cloudscraper presents itself as a browser, and the choice is logged.",
    ),
)


def journal_options(action: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_JOURNAL_OPTIONS):
        action = option(action)
    return action
