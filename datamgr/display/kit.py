"""The pieces that every view is made of. No string is read as markup, or as a terminal's controls."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.style import Style
from rich.table import Table
from rich.text import Text

from datamgr.display.tones import TONES
from datamgr.words import visible

Words = str | Text
View = Iterable[RenderableType | None]  # `say` prints one, and `drawn` fits one into a widget
MOST_LINES = 200
_UNWRAPPED = 10_000  # a pipe has no width, and a hash or a path must not be broken in a log
_ADDRESS = re.compile(r"https?://\S*[^\s.,;)]")


def console(*, stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNWRAPPED
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False, width=width)


def say(view: View, *, stderr: bool = False) -> None:
    """A bare line is left for the terminal to wrap, so that it can be copied whole."""
    out = console(stderr=stderr)
    for block in view:
        if isinstance(block, str | Text):
            out.print(plain(block), soft_wrap=True)
        elif block:
            with out.capture() as captured:
                out.print(block)
            out.file.write("".join(f"{row.rstrip()}\n" for row in captured.get().splitlines()))
            out.file.flush()  # a closed pipe is met here, where click ends quietly, and not at exit


def drawn(view: View) -> Group:
    blocks = [plain(block) if isinstance(block, str) else block for block in view if block is not None]
    if blocks and isinstance(blocks[0], Text) and blocks[0].plain.startswith("\n"):
        blocks[0] = blocks[0][1:]  # a heading needs no space above it at the top of a pane
    return Group(*blocks)


def plain(words: Words, style: str = "") -> Text:
    return words if isinstance(words, Text) else Text(visible(words), style)


def toned(word: str, shown: str | None = None) -> Text:
    return plain(shown or word, TONES.get(word, ""))


def line(*parts: Words | None) -> Text:
    return Text.assemble(*(plain(part) for part in parts if part))


def linked(words: str) -> Text:
    """With its addresses clickable, in a terminal that can do that."""
    text = plain(words)
    for address in _ADDRESS.finditer(text.plain):
        text.stylize(Style(color="blue", link=address[0]), *address.span())
    return text


def stack(*blocks: RenderableType | None) -> Group:
    return Group(*(plain(block) if isinstance(block, str) else block for block in blocks if block))


def sections(*blocks: RenderableType | None) -> Group:
    """With an empty line between them."""
    spaced = [one for block in blocks if block for one in (block, " ")]
    return stack(*spaced[:-1])


def heading(title: str) -> Text:
    return line("\n", plain(title, "bold"))


def indented(*blocks: RenderableType | None, by: int = 2) -> Padding | None:
    return Padding(stack(*blocks), (0, 0, 0, by), expand=False) if any(blocks) else None


def titled(title: str, *blocks: RenderableType | None) -> Group | None:
    return stack(plain(title, "bold"), *blocks) if any(blocks) else None


def pairs(rows: Iterable[tuple[Words, RenderableType | None]], gap: int = 2) -> Table | None:
    """Labels with their values, without the rows that have none."""
    grid = Table.grid(padding=(0, gap))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in rows:
        if value:
            grid.add_row(plain(label, "dim"), stack(value))
    return grid if grid.row_count else None


def bullets(items: Sequence[RenderableType], mark: Words = "•") -> Table | None:
    """A long list is cut short, and says so."""
    rest = len(items) - MOST_LINES
    more = [("", plain(f"and {rest:,} more", "dim"))] if rest > 0 else []
    return pairs([*((mark, item) for item in items[:MOST_LINES]), *more], gap=1)


def warnings(texts: Sequence[str]) -> Table | None:
    return bullets(texts, plain("!", "yellow"))


def table(headings: Sequence[str], rows: Iterable[Sequence[Words]], wrap: Sequence[str] = ()) -> Table | None:
    """A heading that starts with > is of a column of figures. Those in `wrap` give way on a narrow screen."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for name in headings:
        grid.add_column(name.lstrip(">"), no_wrap=name not in wrap, overflow="fold")
        if name.startswith(">"):
            grid.columns[-1].justify = "right"
    for row in rows:
        grid.add_row(*map(plain, row))
    return grid if grid.row_count else None


def keys(sentence: str) -> Text:
    """One of our own sentences, in which `backticks` mark the keys."""
    pieces = sentence.split("`")
    return line(*(plain(piece, "bold blue" if place % 2 else "dim") for place, piece in enumerate(pieces)))


def figure(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def moment(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC" if at else ""


def ago(at: datetime, today: date) -> str:
    days = (today - at.date()).days
    return "today" if days <= 0 else f"{days}d ago" if days < 1000 else f"{days // 365}y ago"


def short(latest: str | None) -> str:
    """A commit, as git abbreviates it."""
    return latest[:10] if latest and len(latest) == 40 else latest or ""
