"""Writes reference/commands.md from the commands' own options: python docs/make_commands.py"""

from collections.abc import Iterator
from pathlib import Path

import click

from datamgr.cli.root import root

PAGE = Path(__file__).parent / "reference" / "commands.md"
INTRODUCTION = """\
# Commands

`datamgr COMMAND --help` explains each option and gives an example. Here each command links to the page
that shows it in use. `NAME` may be [`NAME@VERSION`](../guides/versions.md), and every command but `tui`
and `completion` takes [`--json`](scripting.md).

<!-- Written by make_commands.py -->
"""
# The page that shows each command, or each group of commands, in use.
SHOWN_IN = {
    "guides/audit.md": "audit log",
    "guides/benchmarks.md": "tasks",
    "guides/close-out.md": "copies remove",
    "guides/fetch.md": "list show path add fetch adopt verify",
    "guides/guard.md": "run runs",
    "guides/home.md": "key",
    "guides/lab.md": "access revoke incident",
    "guides/lock.md": "lock rebuild",
    "guides/mirrors.md": "diff",
    "guides/physionet.md": "login logout",
    "guides/scan.md": "scan index hook false-alarm",
    "guides/share.md": "export cite",
    "guides/terms.md": "accept check basis",
    "guides/versions.md": "outdated",
    "reference/settings.md": "completion",
    "reference/tui.md": "tui demo",
}


def leaves(command: click.Command, context: click.Context) -> Iterator[click.Context]:
    if not isinstance(command, click.Group):
        yield context
        return
    for name in command.list_commands(context):
        child = command.get_command(context, name)
        assert child is not None
        yield from leaves(child, click.Context(child, context, name))


def every_command() -> list[click.Context]:
    return list(leaves(root, click.Context(root, info_name="datamgr", **root.context_settings)))


def page_of(context: click.Context) -> str:
    name = context.command_path.split()[1]
    for page, names in SHOWN_IN.items():
        if name in names.split():
            return page
    raise LookupError(f"Show `datamgr {name}` on a page of the manual, and add it to SHOWN_IN.")


def entry(context: click.Context) -> str:
    name = context.command_path.removeprefix("datamgr ")
    arguments = [piece for piece in context.command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    options = [
        "/".join(option.opts)
        for option in context.command.params
        if isinstance(option, click.Option) and not option.hidden and "--json" not in option.opts
    ]
    line = f"- [`{' '.join([name, *arguments])}`](../{page_of(context)})"
    return f"{line}: `{' '.join(options)}`" if options else line


def page() -> str:
    return INTRODUCTION + "".join(f"{entry(context)}\n" for context in every_command())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
