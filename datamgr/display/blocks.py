"""The tables, lists and styled text that views are made of. Importing this loads rich."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import cast

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text

from datamgr.display.view import COLOURS, View
from datamgr.words import and_more, visible

TextLike = str | Text
MOST_LINES = 200
_ADDRESS = re.compile(r"https?://\S*[^\s.,;)]")


def rendered(view: View) -> Group:
    """A view as one renderable, for a widget."""
    blocks = [styled(block) if isinstance(block, str) else block for block in view if block is not None]
    if blocks and isinstance(blocks[0], Text) and blocks[0].plain.startswith("\n"):
        blocks[0] = blocks[0][1:]  # a heading needs no space above it at the top of a pane
    return Group(*blocks)


def styled(words: TextLike, style: str = "") -> Text:
    return words if isinstance(words, Text) else Text(visible(words), style)


def coloured(state: str, text: str | None = None) -> Text:
    """A state or verdict, or other text, in the colour of that state."""
    return styled(text or state, COLOURS.get(state, ""))


def line(*parts: TextLike | None) -> Text:
    return Text.assemble(*(styled(part) for part in parts if part))


def linked(words: str) -> Text:
    """Text whose addresses are clickable, in a terminal that can do that."""
    text = styled(words)
    for address in _ADDRESS.finditer(text.plain):
        text.stylize(Style(color="blue", link=address[0]), *address.span())
    return text


def stack(*blocks: RenderableType | None) -> Group:
    return Group(*(styled(block) if isinstance(block, str) else block for block in blocks if block))


def sections(*blocks: RenderableType | None) -> Group:
    """Stack the blocks with an empty line between them."""
    spaced = [one for block in blocks if block for one in (block, " ")]
    return stack(*spaced[:-1])


def heading(title: str) -> Text:
    return line("\n", styled(title, "bold"))


def indented(*blocks: RenderableType | None, by: int = 2) -> Padding | None:
    return Padding(stack(*blocks), (0, 0, 0, by), expand=False) if any(blocks) else None


def titled(title: str, *blocks: RenderableType | None) -> Group | None:
    return stack(styled(title, "bold"), *blocks) if any(blocks) else None


def pairs(rows: Iterable[tuple[TextLike, RenderableType | None]], gap: int = 2) -> Table | None:
    """Labels with their values, without the rows that have none."""
    grid = Table.grid(padding=(0, gap))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in rows:
        if value:
            grid.add_row(styled(label, "dim"), stack(value))
    return grid if grid.row_count else None


def bullets(items: Sequence[RenderableType], mark: TextLike = "•") -> Table | None:
    more = [("", styled(text, "dim")) for text in and_more(len(items) - MOST_LINES)]
    return pairs([*((mark, item) for item in items[:MOST_LINES]), *more], gap=1)


def warnings(texts: Sequence[str]) -> Table | None:
    return bullets(texts, styled("!", "yellow"))


class _Table(Table):
    """Where no cell needs wrapping, it lays itself out in a fifth of the time."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = [[Text(str(one.header), "bold"), *cast(Iterable[Text], one.cells)] for one in self.columns]
        widths = [max(cell.cell_len for cell in cells) for cells in columns]
        is_simple = all(cell.plain.isprintable() and not cell.spans for cells in columns for cell in cells)
        if not is_simple or sum(widths) + 2 * len(widths) - 2 > options.max_width:
            yield from super().__rich_console__(console, options)
            return
        for row in zip(*columns, strict=True):
            for place, (column, cell, width) in enumerate(zip(self.columns, row, widths, strict=True)):
                gap = " " * (width - cell.cell_len)
                text = gap + cell.plain if column.justify == "right" else cell.plain + gap
                yield Segment(f"  {text}" if place else text, console.get_style(cell.style))
            yield Segment.line()


def table(
    headings: Sequence[str], rows: Iterable[Sequence[TextLike]], wrap: Sequence[str] = ()
) -> Table | None:
    """A heading that starts with > aligns its column right. The columns in `wrap` wrap on a narrow screen."""
    grid = _Table(box=None, pad_edge=False, header_style="bold")
    for name in headings:
        grid.add_column(name.lstrip(">"), no_wrap=name not in wrap, overflow="fold")
        if name.startswith(">"):
            grid.columns[-1].justify = "right"
    for row in rows:
        grid.add_row(*map(styled, row))
    return grid if grid.row_count else None


def key_hint(sentence: str) -> Text:
    """A hint in which `backticks` mark the keys to press. Never pass it a user's text."""
    pieces = sentence.split("`")
    return line(*(styled(piece, "bold blue" if place % 2 else "dim") for place, piece in enumerate(pieces)))


def figure(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def row_count(rows: int | None, blank: int) -> str:
    return f"{figure(rows)} (and {blank:,} blank)" if blank else figure(rows)


def moment(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC" if at else ""


def ago(at: datetime, today: date) -> str:
    days = (today - at.date()).days
    return "today" if days <= 0 else f"{days}d ago" if days < 1000 else f"{days // 365}y ago"
