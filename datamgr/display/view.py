"""The one interface of this package: a view is a function that takes a result and yields what to show.

The command line prints it with `print_view`, and the terminal UI puts it in a widget with `blocks.rendered`.
A view that yields only strings and `StatusLine`s is printed without loading rich, which keeps the commands
that hooks and CI call quick. No string is read as markup, or as a terminal's control codes.
"""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import click

from datamgr.words import visible

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.text import Text

Block: TypeAlias = "RenderableType | None"  # None shows nothing
View = Iterable[Block]

_UNWRAPPED = 10_000  # a pipe has no width, and a hash or a path must not be broken in a log
_STATES = {
    "green": "allowed, verified, ok, done, accepted, official, current, whole",
    "cyan": "conditional, running, newer",
    "yellow": "unclear, partial, stale, refused, stopped, stopping, cancelled, medium, expiring, skipped, "
    "unfinished, lapsed, unrenewed",
    "red": "forbidden, changed, failed, finding, denied, expired, missing, terms changed, high, found, gone, "
    "revoked",
    "dim": "not held, not needed, replaced, superseded, low",
}
COLOURS = {state: colour for colour, states in _STATES.items() for state in states.split(", ")}


class StatusLine(NamedTuple):
    """A line with one coloured word, such as "ok" or "FAILED"."""

    word: str
    colour: str | None
    after: str
    before: str = ""

    def __rich__(self) -> "Text":
        from rich.text import Text

        return Text.assemble(visible(self.before), (self.word, self.colour or ""), visible(self.after))


def print_view(view: Iterable["Block | bytes"], *, stderr: bool = False) -> None:
    """Bytes are written exactly, for a script to read."""
    for block in view:
        if isinstance(block, str | bytes):
            click.echo(visible(block) if isinstance(block, str) else block, err=stderr)
        elif isinstance(block, StatusLine):
            word = click.style(block.word, block.colour)
            click.echo(visible(block.before) + word + visible(block.after), err=stderr)
        elif block is not None:
            _print_rich(block, console(stderr=stderr))


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNWRAPPED
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False, width=width)


def _print_rich(block: "RenderableType", out: "Console") -> None:
    from rich.text import Text

    if isinstance(block, Text):
        out.print(block, soft_wrap=True)  # the terminal wraps it, so that it can be copied whole
        return
    with out.capture() as captured:
        out.print(block)
    out.file.write("".join(f"{row.rstrip()}\n" for row in captured.get().splitlines()))
    out.file.flush()  # so that a closed pipe fails here, where click ends quietly, and not at exit


def short_version(latest: str | None) -> str:
    """A version, abbreviated if it is a git commit."""
    return latest[:10] if latest and len(latest) == 40 else latest or ""
