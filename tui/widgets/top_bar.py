"""The line at the top: the pages, and a count of what needs attention."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from datamgr.display.blocks import line, styled
from datamgr.operations.overview import Overview
from datamgr.words import counted


class _PageLink(Static):
    ALLOW_SELECT = False

    def __init__(self, place: int, name: str, current: bool) -> None:
        label = line(styled(f"{place} ", "dim"), name.title())
        super().__init__(label, name=name, classes="-current" if current else "")

    async def on_click(self) -> None:
        await self.run_action(f"app.page('{self.name}')")


class TopBar(Horizontal):
    def __init__(self, pages: Sequence[str], current: str) -> None:
        super().__init__()
        self._pages, self._current = pages, current

    def compose(self) -> ComposeResult:
        yield Static("datamgr", id="brand")
        for place, name in enumerate(self._pages, 1):
            yield _PageLink(place, name, name == self._current)
        yield Static(id="attention")

    def count(self, overview: Overview | None, trouble: str | None) -> None:
        if trouble or overview is None:
            self.query_one("#attention", Static).update(styled("cannot be read" if trouble else "", "red"))
            return
        held = sum(one.state != "not held" for one in overview.datasets)
        needy = sum(bool(one.attention) for one in overview.datasets)
        broken = len(overview.problems)
        self.query_one("#attention", Static).update(
            line(
                styled(f"{held:,} held", "dim") if not (needy and broken) else None,
                styled(f"  {needy:,} need{'s' * (needy == 1)} attention", "bold yellow") if needy else None,
                styled(f"  {counted(broken, 'bad file')}", "bold red") if broken else None,
                styled("  all in order", "green") if held and not (needy or broken) else None,
            )
        )
