"""The `tui`, `demo` and `completion` commands."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

import click

from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import choice
from datamgr.errors import UsageError

if TYPE_CHECKING:
    from datamgr.workspace import Workspace


def require_terminal() -> None:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        raise UsageError(
            "The terminal UI needs a terminal, and there is none. Nothing was changed. Over ssh, use "
            "`ssh -t`; in a script, use the commands that `datamgr --help` lists."
        )


def open_tui(workspace: "Workspace") -> int:
    """Returns the exit status."""
    # By name, since its folder lies outside this package until it is installed.
    status: int = import_module("datamgr.tui.app").run(workspace)
    return status


@command("tui")
def tui(ctx: CommandContext) -> None:
    """Browse, fetch, verify and audit in a terminal UI.

    Press ? there for the keys, and q to quit.

    $ datamgr tui
    """
    require_terminal()
    ctx.exit_status = open_tui(ctx.workspace)


# It reports nothing, so there is no document to print.
tui.params[-1] = click.Option(["--json", "as_json"], is_flag=True, hidden=True)


@command("demo")
@click.option("--tui", is_flag=True, help="Open the terminal UI on the demo's data instead.")
def demo(ctx: CommandContext, tui: bool) -> None:
    """Take a tour with made-up data. It needs no network or account.

    It runs real commands in a scratch home, which it deletes afterwards. Your own is not touched.

    $ datamgr demo
    """
    from datamgr.cli.tour import demo_view, run_demo
    from datamgr.demo.sandbox import Sandbox

    if tui:
        require_terminal()
    with Sandbox() as sandbox:
        if tui:
            sandbox.prepare_for_tui()
            ctx.exit_status = open_tui(sandbox.workspace)
        else:
            ctx.report(run_demo(sandbox, quiet=ctx.as_json), demo_view)


@click.command("completion")
@click.argument("shell", type=choice("bash", "zsh", "fish"))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands and dataset names.

    \b
    Example, for ~/.bashrc:
      eval "$(datamgr completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(ctx.find_root().command, {}, "datamgr", "_DATAMGR_COMPLETE").source())
