"""The table and the scrolling text that pages and dialogs are made of."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len, chop_cells
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import DataTable, Static

from datamgr.display.blocks import TextLike, rendered, stack, styled
from datamgr.display.view import View

from .controller import Answers


@dataclass(frozen=True)
class ShellCommand:
    """Wrapped with backslashes, so that its lines are still one command."""

    text: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        room, lines = options.max_width - 4, list[str]()  # less two quotes, a space and a backslash
        for word in shlex.split(self.text):
            quoted = "\\\n".join(map(shlex.quote, chop_cells(word, room)))
            if lines and cell_len(lines[-1] + quoted) < room:
                quoted = f"{lines.pop()} {quoted}"
            lines.append(quoted)
        yield styled(" \\\n".join(lines))


def with_commands(view: View) -> RenderableType:
    starts = ("  setfacl ", "  chmod ")
    return rendered(ShellCommand(b) if isinstance(b, str) and b.startswith(starts) else b for b in view)


class Reader(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("space", "page_down", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, body: RenderableType | None = None) -> None:
        self._text = Static(stack(body))
        super().__init__(self._text)

    def show(self, body: RenderableType | None, *, from_top: bool = True) -> None:
        self._text.update(stack(body))
        if from_top:
            self.scroll_home(animate=False)


Item = TypeVar("Item")


@dataclass(frozen=True)
class Column(Generic[Item]):
    heading: str
    width: int  # with the gap after it; for a column that grows, the least
    cell: Callable[[Item], TextLike]
    grows: int = 0  # its share of the spare room
    right: bool = False
    keeps_end: bool = False  # as for a path
    wraps: bool = False  # so that no name is cut


Columns = Sequence[Column[Item]]


class Grid(DataTable[Text], Generic[Item]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
        # The columns always fit, so these two are free to turn the page's tabs.
        Binding("left", "screen.turn(-1)", show=False),
        Binding("right", "screen.turn(1)", show=False),
        Binding("g,home", "scroll_top", show=False),
        Binding("G,end", "scroll_bottom", show=False),
    ]

    def __init__(self, layout: Callable[[int], Columns[Item]], about: Callable[[Item], Answers]) -> None:
        """`layout` gives the columns for a width. `about` is what keys act on, and tells the rows apart."""
        super().__init__(cursor_type="row", cell_padding=0, cursor_foreground_priority="renderable")
        self.items: Sequence[Item] = ()
        self._columns_for, self._about = layout, about
        self._drawn_at = 0

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor_row] if self.cursor_row < len(self.items) else None

    @property
    def about(self) -> Answers:
        return {} if self.current is None else self._about(self.current)

    def show(self, items: Sequence[Item], *, from_top: bool = False) -> None:
        was = None if from_top else self.about
        near = 0 if from_top else min(self.cursor_row, max(0, len(items) - 1))
        row = next((row for row, item in enumerate(items) if self._about(item) == was), near)
        self.items = items
        self._draw(row)

    def on_resize(self) -> None:
        if self.size.width not in (0, self._drawn_at):
            self._draw(self.cursor_row)

    def _draw(self, cursor: int) -> None:
        self._drawn_at, scrolled = self.size.width or self._drawn_at or 80, self.scroll_y
        room = self._drawn_at - 2  # for the margin and the scroll bar
        columns = self._columns_for(room)
        spare = max(0, room - sum(column.width for column in columns))
        shares = sum(column.grows for column in columns) or 1
        fitted = [(column, column.width + spare * column.grows // shares) for column in columns]
        self.clear(columns=True)
        for place, (column, width) in enumerate(fitted):
            heading = _fit(column.heading, width, column, first=not place)
            self.add_column(heading, width=width if place else width + 1)
        for item in self.items:
            cells = [
                [_fit(part, width, column, first=not place) for part in self._lines(item, column, width)]
                for place, (column, width) in enumerate(fitted)
            ]
            self.add_row(*map(Text("\n").join, cells), height=max(map(len, cells)))
        self.scroll_y = self.scroll_target_y = scrolled
        self.move_cursor(row=cursor)

    def _lines(self, item: Item, column: Column[Item], width: int) -> list[Text]:
        text = styled(column.cell(item))
        return list(text.wrap(self.app.console, width - 1)) if column.wraps else [text]


def _fit(words: TextLike, width: int, column: Column[Item], *, first: bool) -> Text:
    text = styled(words).copy()
    text.plain = text.plain.replace("\n", " ").replace("\t", " ")
    if column.keeps_end and text.cell_len >= width:
        text = styled(f"…{chop_cells(text.plain[::-1], width - 2)[0][::-1]}")
    text.truncate(width - 1, overflow="ellipsis")
    margin = 1 if first else 0
    text.pad_left(margin + (width - 1 - text.cell_len if column.right else 0))
    return text


class Records(Vertical, Generic[Item]):
    """A grid, with the item under the cursor in full beneath it."""

    def __init__(
        self, columns: Columns[Item], about: Callable[[Item], Answers], view: Callable[[Item], View]
    ) -> None:
        super().__init__()
        self.grid, self._view = Grid(lambda _: columns, about), view
        self._shown: Answers = {}
        self._otherwise: RenderableType = styled("Reading…", "dim")

    def compose(self) -> ComposeResult:
        yield self.grid
        yield Reader(self._otherwise).add_class("pane")

    def show(self, items: Sequence[Item], otherwise: RenderableType, *, from_top: bool = False) -> None:
        """`otherwise` is what to say when there are none."""
        self._otherwise = otherwise
        self.grid.show(items, from_top=from_top)
        self.on_data_table_row_highlighted()

    def on_data_table_row_highlighted(self) -> None:
        item, before, self._shown = self.grid.current, self._shown, self.grid.about
        body = self._otherwise if item is None else rendered(self._view(item))
        self.query_one(Reader).show(body, from_top=before != self._shown)

    def on_data_table_row_selected(self) -> None:
        self.screen.set_focus(self.query_one(Reader))
