"""The command that opens the terminal UI."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

import click

from datamgr.cli.face import Face, command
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
def tui(face: Face) -> None:
    """Browse, fetch, verify and audit in a terminal UI.

    Press ? there for the keys, and q to quit.

    \b
    Example:
      datamgr tui
    """
    require_terminal()
    face.exit_status = open_tui(face.workspace)


# It reports nothing, so there is no document to print.
tui.params[-1] = click.Option(["--json", "as_json"], is_flag=True, hidden=True)
