"""Writes reference/commands.md from the commands' own help: python docs/make_commands.py"""

from collections.abc import Iterator
from pathlib import Path

import click

from datamgr.cli.root import root

PAGE = Path(__file__).parent / "reference" / "commands.md"
INTRODUCTION = """\
# Commands

This page is generated from `--help` by `python docs/make_commands.py`. See also
[exit statuses and JSON](scripting.md), [settings](settings.md) and [Python](python.md).

`NAME` may be `NAME@VERSION`. Without a version, `fetch` and `adopt` take the highest in the catalog, `verify`
checks all that are held, and the other commands take the highest that is held. `path` and `cite` first
[obey a lock file](../guides/versions.md).
Every command but `tui` and `completion` takes `--json`.
"""


def leaves(command: click.Command, context: click.Context) -> Iterator[click.Context]:
    if not isinstance(command, click.Group):
        yield context
        return
    for name in command.list_commands(context):
        child = command.get_command(context, name)
        assert child is not None
        yield from leaves(child, click.Context(child, context, name))


def every_command() -> list[click.Context]:
    return list(
        leaves(root, click.Context(root, info_name="datamgr", terminal_width=100, **root.context_settings))
    )


def page() -> str:
    sections = [INTRODUCTION]
    for context in every_command():
        lines = [
            line
            for line in context.get_help().splitlines()
            if not line.startswith(("  --json", "  -h, --help"))
        ]
        text = "\n".join(lines).removesuffix("Options:").rstrip()
        sections.append(f"## {context.command_path.removeprefix('datamgr ')}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
