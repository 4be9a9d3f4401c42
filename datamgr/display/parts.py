"""The pieces that every view is made of."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime

from rich.console import Group, RenderableType
from rich.style import Style
from rich.table import Table
from rich.text import Text

from datamgr.words import visible

Words = str | Text
MOST_LINES = 200
_TONES = {
    "green": ("allowed", "verified", "ok", "done", "accepted", "official", "current", "whole"),
    "cyan": ("conditional", "running"),
    "yellow": (
        "unclear",
        "partial",
        "stale",
        "refused",
        "stopped",
        "stopping",
        "cancelled",
        "medium",
        "expiring",
        "skipped",
    ),
    "red": (
        "forbidden",
        "changed",
        "failed",
        "finding",
        "denied",
        "expired",
        "missing",
        "terms changed",
        "high",
        "found",
    ),
    "dim": ("not held", "not needed", "replaced"),
}
_COLOUR_OF = {word: colour for colour, words in _TONES.items() for word in words}
_ADDRESS = re.compile(r"https?://\S*[^\s.,;)]")


def plain(words: Words, style: str = "") -> Text:
    return words if isinstance(words, Text) else Text(visible(words), style)


def toned(word: str, shown: str | None = None) -> Text:
    return plain(shown or word, _COLOUR_OF.get(word, ""))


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


def columns(headings: Sequence[str], rows: Iterable[Sequence[Words]]) -> Table | None:
    """A heading that starts with > is of a column of figures."""
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        figures = heading.startswith(">")
        grid.add_column(heading.lstrip(">"), justify="right" if figures else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    return grid if grid.row_count else None


def keys(sentence: str) -> Text:
    """One of our own sentences, in which `backticks` mark the keys."""
    pieces = sentence.split("`")
    return line(*(plain(piece, "bold blue" if place % 2 else "dim") for place, piece in enumerate(pieces)))


def figure(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def when(moment: datetime | str | None) -> str:
    return str(moment or "")[:16].replace("T", " ")


def ago(moment: datetime, today: date) -> str:
    days = (today - moment.date()).days
    return "today" if days <= 0 else f"{days}d ago" if days < 1000 else f"{days // 365}y ago"
