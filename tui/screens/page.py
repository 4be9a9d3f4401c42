"""What the four pages have in common."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Footer

from ..controller import Controller
from ..widgets.job_strip import JobStrip
from ..widgets.top_bar import TopBar


class Page(Screen[None]):
    def __init__(self, controller: Controller, pages: Sequence[str], name: str) -> None:
        super().__init__(name=name)
        self.controller = controller
        self._top_bar = TopBar(pages, name)
        self._behind = True

    def compose(self) -> ComposeResult:
        yield self._top_bar
        yield from self.body()
        yield JobStrip(self.controller)
        yield Footer()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def catch_up(self) -> None:
        """Show the store as it is now. A page that is out of sight is left until it is looked at."""

    def on_mount(self) -> None:
        self.controller.changed.subscribe(self, self._note_change)
        self._draw_if_behind()

    def on_screen_resume(self) -> None:
        self._draw_if_behind()

    def _note_change(self, _: None) -> None:
        self._behind = True
        if self.app.current_mode == self.name:
            self._draw_if_behind()

    def _draw_if_behind(self) -> None:
        if self._behind:
            self._behind = False
            self._top_bar.count(self.controller.overview, self.controller.trouble)
            self.catch_up()
