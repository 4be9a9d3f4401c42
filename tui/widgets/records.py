"""A list read from the store, with the item under the cursor in full beneath it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.containers import Vertical

from datamgr.display.blocks import styled

from .grid import Column, Grid
from .reader import Reader

Item = TypeVar("Item")


class Records(Vertical, Generic[Item]):
    def __init__(
        self,
        columns: Sequence[Column[Item]],
        identity: Callable[[Item], Hashable],
        describe: Callable[[Item], RenderableType | None],
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self.grid = Grid(lambda _: columns, identity)
        self._describe = describe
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
        item = self.grid.current
        self.query_one(Reader).show(self._otherwise if item is None else self._describe(item))

    def on_data_table_row_selected(self) -> None:
        self.query_one(Reader).focus()
