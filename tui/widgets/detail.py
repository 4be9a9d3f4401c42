"""One dataset in full, a tab at a time."""

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Tab, Tabs

from datamgr.display.blocks import line, styled
from datamgr.display.details import TABS
from datamgr.operations.show import Details

from .reader import Reader


class DetailPane(Vertical):
    details: Details | None = None

    def compose(self) -> ComposeResult:
        tabs = Tabs(*(Tab(name, id=name) for name in TABS))
        tabs.can_focus = False
        yield tabs
        yield Reader()

    def show(self, details: Details | None) -> None:
        same = bool(details and self.details and details.ref == self.details.ref)
        self.details = details
        self.border_title = (
            line(styled(details.title or details.name, "bold"), styled(f" {details.ref}", "dim"))
            if details
            else None
        )
        self._draw(from_top=not same)

    def turn(self, step: int) -> None:
        tabs = self.query_one(Tabs)
        (tabs.action_next_tab if step > 0 else tabs.action_previous_tab)()

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        event.stop()
        self._draw(from_top=True)

    def _draw(self, *, from_top: bool) -> None:
        view = TABS[self.query_one(Tabs).active or "About"]
        self.query_one(Reader).show(view(self.details) if self.details else None, from_top=from_top)
