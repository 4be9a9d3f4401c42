"""How the demo looks. Its commands run in this process, through the same entry as a user's."""

import contextlib
import io
import shlex
import sys
from collections.abc import Sequence
from typing import TextIO

import click

from datamgr.demo.steps import Tour
from datamgr.display.blocks import heading, indented, styled
from datamgr.display.view import View, print_view


class _Relay(io.StringIO):
    def __init__(self, target: TextIO) -> None:
        super().__init__()
        self._target = target

    def write(self, text: str) -> int:
        return self._target.write(text)


class Narrator:
    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet

    def introduce(self, title: str, explanation: str) -> None:
        if not self._quiet:
            print_view([heading(title), indented(explanation, by=0)])

    def run(self, arguments: Sequence[str]) -> int:
        with contextlib.ExitStack() as stack:
            if self._quiet:
                stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            print_view([styled(f"$ datamgr {shlex.join(arguments)}", "bold cyan")])
            # One stream keeps the order when the tour is piped, and with no terminal nothing prompts.
            stack.enter_context(contextlib.redirect_stderr(_Relay(sys.stdout)))
            status = 0
            try:
                click.get_current_context().find_root().command.main(list(arguments), "datamgr")
            except SystemExit as ended:
                status = int(ended.code or 0)
            if status:
                print_view([styled(f"(exit status {status})", "dim")])
        return status


def tour_view(tour: Tour) -> View:
    for step in tour.commands:
        if step.exit_status != step.expected:
            yield styled(f"`{step.command}` gave exit status {step.exit_status}, not {step.expected}.", "red")
    if tour.ok:
        yield heading("That was the tour, and its scratch home is now deleted.")
        yield "Next: `datamgr list`, `datamgr fetch healthsearchqa`, or `datamgr demo --tui`."
