"""What the pages have in common: the top bar, the strip of running jobs, and reloading."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, ClassVar, Generic, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import ContentSwitcher, Footer, Static, Tab, Tabs

from datamgr.display.blocks import coloured, key_hint, line, moment, styled
from datamgr.display.failures import as_user_error
from datamgr.display.view import View
from datamgr.operations.overview import Overview
from datamgr.store.log import now
from datamgr.words import and_more, counted
from datamgr.workspace import Workspace

from ..controller import Answers, Controller
from ..dialogs.job import REDRAW_SECONDS, job_line
from ..widgets import Columns, Grid, Item, Records

_MOST_JOBS = 3
_MOST_ROWS = 500


class Page(Screen[None]):
    AUTO_FOCUS = "Grid"
    TABS: ClassVar[tuple[str, ...]] = ()

    def __init__(self, controller: Controller, pages: Sequence[str], name: str) -> None:
        super().__init__(name=name)
        self.controller = controller
        self._top_bar = TopBar(pages, name)

    def compose(self) -> ComposeResult:
        yield self._top_bar
        yield from self.body()
        yield JobStrip(self.controller)
        yield Footer()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    @property
    def grid(self) -> Grid[Any]:
        return self.query_one(Grid)

    def go_to(self, place: str, finding: Answers | None = None) -> None:
        """Show a tab or a dataset, with the cursor on what the finding is about."""

    def reload(self) -> None:
        """Show the store as it is now. A page that is out of sight is left until it is looked at."""

    def on_mount(self) -> None:
        self.controller.changed.subscribe(self, self._reload_if_shown)

    def on_screen_resume(self) -> None:
        self._reload_if_shown()  # every time: permissions and copies change with no trace in the store

    def action_turn(self, step: int) -> None:
        for tabs in self.query(Tabs):
            (tabs.action_next_tab if step > 0 else tabs.action_previous_tab)()

    def action_to_list(self) -> None:
        self.set_focus(self.grid)

    def _reload_if_shown(self, _: None = None) -> None:
        if self.app.current_mode == self.name:
            self._top_bar.count(self.controller.overview, self.controller.read_error)
            self.reload()


class Listing(NamedTuple, Generic[Item]):
    read: Callable[[Workspace], Iterable[Item]]
    columns: Columns[Item]
    about: Callable[[Item], Answers]
    view: Callable[[Item], View]
    hint: str  # what it cannot know, or the keys that act on it


class TabbedPage(Page):
    LISTINGS: ClassVar[Mapping[str, Listing[Any]]]
    followed: Answers | None = None  # the finding that led here, until the cursor is on its row
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "turn(-1)", show=False),
        Binding("right,l", "turn(1)", "Next tab", key_display="→"),
        Binding("escape", "to_list", show=False),
    ]

    def body(self) -> ComposeResult:
        self.hint = Static(classes="hint")
        self.tabs = Tabs(*(Tab(name.title(), id=f"to-{name}") for name in self.TABS))
        self.tabs.can_focus = False
        self.switcher = ContentSwitcher(initial=self.TABS[0])
        yield self.tabs
        with self.switcher:
            yield from (Vertical(*self.make_tab(name), id=name) for name in self.TABS)
        yield self.hint

    def make_tab(self, name: str) -> Iterable[Widget]:
        listing = self.LISTINGS[name]
        yield Records(listing.columns, listing.about, listing.view)

    async def read_tab(self, name: str) -> None:
        listing, records, workspace = self.LISTINGS[name], self.records, self.controller.workspace
        items = await self.controller.call(lambda: list(islice(listing.read(workspace), _MOST_ROWS)))
        records.show(items, styled("None on record.", "dim"))
        if self.followed:
            records.grid.move_cursor(row=_subject(self.followed, list(map(listing.about, items))))
        self.followed = None
        cut = f"Only the first {_MOST_ROWS}. " if len(items) == _MOST_ROWS else ""
        self.hint.update(key_hint(cut + listing.hint.format(now=moment(now()))))

    @property
    def grid(self) -> Grid[Any]:
        return self.records.grid

    @property
    def records(self) -> Records[Any]:
        return self.query_one(f"#{self.switcher.current} Records", Records)

    def reload(self) -> None:
        self.controller.run_worker(self._read, owner=self, only="read")

    async def _read(self) -> None:
        try:
            await self.read_tab(self.switcher.current or self.TABS[0])
        except Exception as error:
            # An empty or an old list must not pass for a clean record.
            self.records.show([], styled(f"This could not be read. {as_user_error(error)}", "red"))
            raise

    def go_to(self, place: str, finding: Answers | None = None) -> None:
        self.switcher.current, self.tabs.active, self.followed = place, f"to-{place}", finding
        self.hint.update("")
        self.action_to_list()
        self.reload()

    def on_tabs_tab_activated(self) -> None:
        if (name := self.tabs.active.removeprefix("to-")) != self.switcher.current:
            self.go_to(name)


def _subject(finding: Answers, rows: list[Answers]) -> int | None:
    """The row of the first account that it names, or else the first about its dataset."""
    same = [row for row in rows if row.get("dataset") == finding["dataset"]]
    words = [word.rstrip(".,") for word in finding["detail"].split()]
    named = (row for word in words for row in same if row.get("account") == word)
    return next(map(rows.index, chain(named, same)), None)


class _PageLink(Static):
    ALLOW_SELECT = False

    def __init__(self, place: int, name: str, current: bool) -> None:
        label = line(styled(f"{place} ", "dim"), name.title())
        super().__init__(label, name=name, classes="-current" if current else "")

    async def on_click(self) -> None:
        await self.run_action(f"app.page('{self.name}')")


class TopBar(Horizontal):
    def __init__(self, pages: Sequence[str], current: str) -> None:
        links = (_PageLink(place, name, name == current) for place, name in enumerate(pages, 1))
        super().__init__(Static("datamgr", id="brand"), *links, Static(id="attention"))

    def count(self, overview: Overview | None, read_error: str | None) -> None:
        if read_error or overview is None:
            self.query_one("#attention", Static).update(styled("cannot be read" if read_error else "", "red"))
            return
        held = sum(one.state != "not held" for one in overview.datasets)
        flagged = sum(bool(one.attention) for one in overview.datasets)
        broken = len(overview.problems)
        verb = "needs" if flagged == 1 else "need"
        self.query_one("#attention", Static).update(
            line(
                styled(f"{held:,} held", "dim") if not (flagged and broken) else None,
                styled(f"  {flagged:,} {verb} attention", "bold yellow") if flagged else None,
                styled(f"  {counted(broken, 'bad file')}", "bold red") if broken else None,
            )
        )


class JobStrip(Static):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller
        self.display = False

    def on_mount(self) -> None:
        self.set_interval(REDRAW_SECONDS, self._draw)

    async def on_click(self) -> None:
        await self.run_action("app.page('jobs')")

    def _draw(self) -> None:
        running = self.controller.running
        self.display = bool(running)
        if running and self.screen.name == self.app.current_mode:
            lines = [line(coloured(j.state, j.title), "  ", job_line(j)) for j in running[:_MOST_JOBS]]
            lines += [styled(text, "dim") for text in and_more(len(running) - _MOST_JOBS)]
            self.update(Text("\n").join(lines))
