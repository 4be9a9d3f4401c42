"""The first page: the catalog, and the dataset under the cursor in full."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Input, Static

from datamgr.display.blocks import MOST_LINES, bullets, key_hint, line, styled
from datamgr.operations.show import show
from datamgr.words import counted

from ..dialogs.dialog import Notice
from ..flows import complying, consent, obtaining, proving, sharing
from ..widgets.dataset_table import ORDERS, DatasetTable
from ..widgets.detail import DetailPane
from ..widgets.reader import Reader
from .page import Page

_FLOWS: dict[str, tuple[Callable[..., Awaitable[object]], str, str]] = {
    "f": (obtaining.fetch_dataset, "Fetch", "Fetch it: terms, login, source and files"),
    "v": (proving.verify_one, "Verify", "Read every byte of it, and compare"),
    "V": (proving.verify_all, "Verify all", "Verify everything that is held"),
    "r": (obtaining.repair_dataset, "Repair", "Restore its damaged files and stale tables"),
    "a": (consent.accept_again, "Accept terms", "Read its terms, and record an acceptance"),
    "w": (sharing.show_readers, "Who can read it", "Its readers: accept for an account, revoke, and sync"),
    "A": (obtaining.adopt_copy, "Adopt", "Check and record a copy that you already have"),
    "d": (proving.compare_mirror, "Compare a mirror", "Compare a mirror with the official copy, row by row"),
    "L": (proving.write_lock, "Lock", "Write a lock file, for another lab to rebuild from"),
    "c": (complying.cite_dataset, "Cite", "Give its citations, and a statement of exactly what was used"),
    "e": (complying.export_dataset, "Export", "Make a copy to pass on, if its terms allow that"),
    "X": (complying.remove_dataset, "Remove", "Delete it and what was built from it, and keep its history"),
    "i": (consent.choose_login, "Log in", "Log in to PhysioNet, Hugging Face or GitHub"),
}
_IN_FOOTER = ("f", "v", "r")
_NEEDS_NO_DATASET = ("V", "i")
_NEEDS_IT_HELD = {"v": "verify", "r": "repair", "w": "share", "e": "export"}
# A key that is held down passes over many rows, and only the last is worth reading from the store.
_SETTLE_SECONDS = 0.05


class DatasetsPage(Page):
    AUTO_FOCUS = "DatasetTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(key, f"flow('{key}')", name, show=key in _IN_FOOTER, tooltip=purpose)
            for key, (_, name, purpose) in _FLOWS.items()
        ),
        Binding("slash", "search", "Search", tooltip="Search by name, description, state, access or terms"),
        Binding("s", "sort", "Sort", tooltip="Sort by the next column"),
        Binding("S", "reverse", "Reverse the order", show=False, tooltip="Turn the order round"),
        Binding(
            "b",
            "problems",
            "Bad catalog files",
            show=False,
            tooltip="List the catalog files that could not be read",
        ),
        Binding("left,h", "turn(-1)", show=False),
        Binding("right,l", "turn(1)", show=False),
        Binding("down", "leave_search", show=False),
        Binding("escape", "back", show=False),
    ]

    def body(self) -> ComposeResult:
        self.table = DatasetTable(lambda: self.controller.workspace.today)
        self.pane = DetailPane()
        yield Input(placeholder="Search: a name, a state, 'attention'…", compact=True, id="search")
        yield Container(self.table, self.pane, id="split")
        yield Static(classes="hint")

    def reload(self) -> None:
        self.table.set_datasets(self.controller.overview.datasets if self.controller.overview else ())
        self._follow_cursor()

    def on_data_table_row_highlighted(self) -> None:
        self._follow_cursor()

    def on_data_table_row_selected(self) -> None:
        self.add_class("-reading")
        self.pane.query_one(Reader).focus()
        self._hint()

    def on_input_changed(self, event: Input.Changed) -> None:
        self.table.search = event.value
        self.table.apply_search()
        self._follow_cursor()

    def on_input_submitted(self) -> None:
        self.action_leave_search()

    def action_flow(self, key: str) -> None:
        flow, one = partial(_FLOWS[key][0], self.controller), self.table.current
        if key in _NEEDS_NO_DATASET:
            self.controller.run_flow(flow)
        elif one and one.state == "not held" and key in _NEEDS_IT_HELD:
            nothing = f"there is nothing to {_NEEDS_IT_HELD[key]}"
            self.controller.notify(f"{one.unambiguous_name} is not held, so {nothing}. Press f to fetch it.")
        elif one:
            self.controller.run_flow(partial(flow, one))

    def action_search(self) -> None:
        self.remove_class("-reading").add_class("-searching")
        self.set_focus(self.query_one(Input))

    def action_leave_search(self) -> None:
        if isinstance(self.focused, Input):
            self.set_class(bool(self.focused.value), "-searching")
            self.set_focus(self.table)

    def action_back(self) -> None:
        if not self.pane.has_focus_within:
            self.query_one(Input).clear()
            self.remove_class("-searching")
        self.remove_class("-reading")
        self.set_focus(self.table)
        self._hint()

    def action_sort(self) -> None:
        orders = [None, *ORDERS, None]
        self.table.sort_by(orders[orders.index(self.table.order) + 1])

    def action_reverse(self) -> None:
        self.table.sort_by(self.table.order, backwards=not self.table.backwards)

    def action_turn(self, step: int) -> None:
        self.pane.turn(step)

    def action_problems(self) -> None:
        problems = bullets(self.controller.overview.problems if self.controller.overview else [])
        self.app.push_screen(Notice("Catalog files", problems or "Every catalog file was read."))

    def _follow_cursor(self) -> None:
        self._hint()
        self.controller.run_worker(self._describe, owner=self, only="details")

    async def _describe(self) -> None:
        if self.pane.details:
            await asyncio.sleep(_SETTLE_SECONDS)
        one, workspace = self.table.current, self.controller.workspace
        try:
            details = await self.controller.call(show, workspace, one.ref, most=MOST_LINES) if one else None
        except Exception:
            self.pane.show(None)
            raise
        self.pane.show(details)

    def _hint(self) -> None:
        table, overview = self.table, self.controller.overview
        if self.controller.read_error:
            hint = styled(self.controller.read_error, "red")
        elif overview is None:
            hint = styled("Reading the catalog…", "dim")
        elif self.has_class("-reading"):
            hint = key_hint("`←` `→` turn the tabs, `↑` `↓` scroll, `esc` goes back to the list")
        elif table.search:
            found = f"{len(table.items):,} of {counted(len(table.everything), 'dataset')}. "
            hint = line(found, key_hint("`esc` shows them all"))
        elif overview.problems:
            hint = line(styled("Part of the catalog could not be read. ", "red"), key_hint("`b` says why"))
        elif table.order:
            hint = line(f"Sorted by {table.order}. ", key_hint("`s` sorts by the next, `S` turns it round"))
        elif all(one.state == "not held" for one in overview.datasets):
            hint = line(
                "New here? ", key_hint("Pick a dataset with `↑` `↓`, then `enter` to read or `f` to fetch")
            )
        else:
            hint = key_hint("`enter` reads in full, `←` `→` turn the tabs, `?` lists every key")
        self.query_one(".hint", Static).update(hint)
