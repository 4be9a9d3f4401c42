"""Text that scrolls by arrows, j and k, or the wheel."""

from typing import ClassVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from datamgr.display.blocks import stack


class Reader(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("space", "page_down", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def __init__(self, body: RenderableType | None = None) -> None:
        super().__init__()
        self._text = Static(stack(body))

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, body: RenderableType | None, *, from_top: bool = True) -> None:
        self._text.update(stack(body))
        if from_top:
            self.scroll_home(animate=False)
