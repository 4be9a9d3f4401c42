"""What the four pages have in common: the top bar, the strip of running jobs, and reloading."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer, Static

from datamgr.display.blocks import coloured, line, styled
from datamgr.operations.overview import Overview
from datamgr.words import and_more, counted

from ..controller import Controller
from ..dialogs.job import REDRAW_SECONDS, job_line

_MOST_JOBS = 3


class Page(Screen[None]):
    def __init__(self, controller: Controller, pages: Sequence[str], name: str) -> None:
        super().__init__(name=name)
        self.controller = controller
        self._top_bar = TopBar(pages, name)
        self._stale = True

    def compose(self) -> ComposeResult:
        yield self._top_bar
        yield from self.body()
        yield JobStrip(self.controller)
        yield Footer()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Show the store as it is now. A page that is out of sight is left until it is looked at."""

    def on_mount(self) -> None:
        self.controller.changed.subscribe(self, self._note_change)
        self._reload_if_stale()

    def on_screen_resume(self) -> None:
        self._reload_if_stale()

    def _note_change(self, _: None) -> None:
        self._stale = True
        if self.app.current_mode == self.name:
            self._reload_if_stale()

    def _reload_if_stale(self) -> None:
        if self._stale:
            self._stale = False
            self._top_bar.count(self.controller.overview, self.controller.read_error)
            self.reload()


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
                styled("  all in order", "green") if held and not (flagged or broken) else None,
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
            lines = [
                line(coloured(job.state, job.title), "  ", job_line(job)) for job in running[:_MOST_JOBS]
            ]
            lines += [styled(text, "dim") for text in and_more(len(running) - _MOST_JOBS)]
            self.update(Text("\n").join(lines))
