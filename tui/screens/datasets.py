"""The first page: the catalog as a table to search and sort, and the dataset under the cursor in full."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any, ClassVar, get_args

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.widgets import DataTable, Input, Static, Tab, Tabs

from datamgr.catalog.terms import USES, VERDICTS, Use
from datamgr.display.blocks import MOST_LINES, ago, bullets, coloured, figure, key_hint, line, styled
from datamgr.display.details import TABS, about_view, custody_view
from datamgr.display.terms import HEADINGS, answer
from datamgr.operations.overview import DatasetSummary, State, searched
from datamgr.operations.show import Details, show
from datamgr.words import counted, size
from datamgr.workspace import Workspace

from ..controller import Answers
from ..dialogs.dialog import Notice
from ..flows.actions import in_footer
from ..widgets import Column, Grid, Reader
from .page import Page

_SHORT_ACCESS = {"credentialed": "cred.", "subscription": "subscr."}
_ROOMY = 100  # the width from which nothing is abbreviated
_TITLED = 124  # the width from which titles are shown
_TITLE = Column[DatasetSummary](" Title", 10, lambda one: styled(f" {one.title}", "dim"), grows=9)
# A key that is held down passes over many rows, and only the last is worth reading from the store.
_SETTLE_SECONDS, _REST_SECONDS = 0.05, 0.25


def _by_verdict(use: Use) -> Callable[[DatasetSummary], int]:
    return lambda one: VERDICTS.index(one.verdicts[use])


# In the order of the columns. Each first gives what one would look for: the largest, the worst, the oldest.
ORDERS: dict[str, Callable[[DatasetSummary], Any]] = {
    "name": lambda one: one.name.lower(),
    "state": lambda one: (not one.attention, get_args(State).index(one.state)),
    "access": lambda one: one.access,
    "rows": lambda one: -(one.distinct_rows or 0),
    "size": lambda one: -(one.bytes or 0),
    "last verified": lambda one: (one.state == "not held", str(one.verified_at or "")),
    **{use: _by_verdict(use) for use in USES},
}


def _columns(room: int, today: date) -> list[Column[DatasetSummary]]:
    roomy, titled = room >= _ROOMY, room >= _TITLED
    uses: dict[Use, str] = HEADINGS if roomy else {**HEADINGS, "online-service": "API"}
    if titled:
        uses = {**uses, "commercial": "Commercial"}
    access = {} if roomy else _SHORT_ACCESS

    def verified(one: DatasetSummary) -> Text:
        if one.verified_at:
            return line(" " if roomy else "", ago(one.verified_at, today))
        # Checked as it came in, and not since.
        return styled((" on arrival" if roomy else "arrival") if one.state == "verified" else "", "dim")

    return [
        Column("Dataset", 26 if titled else 16, _named, grows=1),
        Column("State", 10 if roomy else 9, lambda one: coloured(_state(one))),
        Column("Access", 13 if roomy else 8, lambda one: access.get(one.access, one.access)),
        Column("Rows", 12 if roomy else 6, lambda one: _rows(one.distinct_rows, roomy), right=True),
        Column("Size", 10 if roomy else 9, lambda one: size(one.bytes) if one.bytes else "", right=True),
        Column(" Verified" if roomy else "Verified", 13 if roomy else 9, verified),
        *(Column(name, len(name) + 1, partial(_answer, use)) for use, name in uses.items()),
        *([_TITLE] if titled else []),
    ]


def _named(one: DatasetSummary) -> Text:
    mark = styled("! ", "bold yellow") if one.attention else None
    return line(mark, styled(one.unambiguous_name, "dim" if _state(one) == "not held" else ""))


def _state(one: DatasetSummary) -> str:
    return "removed" if one.removed else one.state


def _rows(count: int | None, roomy: bool) -> str:
    if roomy or count is None or count < 10_000:
        return figure(count)
    amount, unit = size(count).split()
    return f"{float(amount):.{0 if float(amount) >= 100 else 1}f}{unit[0]}"


def _answer(use: Use, one: DatasetSummary) -> Text:
    return answer(one.verdicts[use])


def _custody(workspace: Workspace, ref: str) -> RenderableType | None:
    from datamgr.operations.audit import custody_of

    return custody_view(custody_of(workspace, ref)[0], workspace.today)


class DetailPane(Vertical):
    details: Details | None = None
    _custody: RenderableType | None = None

    def compose(self) -> ComposeResult:
        tabs = Tabs(*(Tab(name, id=name) for name in TABS))
        tabs.can_focus = False
        yield tabs
        yield Reader()

    def show(self, details: Details | None) -> None:
        same = bool(details and self.details and details.ref == self.details.ref)
        self.details, self._custody = details, self._custody if same else None
        title, ref = (details.title or details.name, f" {details.ref}") if details else ("", "")
        self.border_title = line(styled(title, "bold"), styled(ref, "dim"))
        self._draw(from_top=not same)

    def show_custody(self, custody: RenderableType | None) -> None:
        self._custody = custody
        self._draw(from_top=False)

    def on_tabs_tab_activated(self) -> None:
        self._draw(from_top=True)

    def _draw(self, *, from_top: bool) -> None:
        view = TABS[self.query_one(Tabs).active or "About"]
        if view is about_view:
            view = partial(about_view, custody=self._custody)
        self.query_one(Reader).show(view(self.details) if self.details else None, from_top=from_top)


class DatasetsPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        *in_footer("fv+"),
        Binding("slash", "search", "Search", tooltip="Search by name, description, state, access or terms"),
        Binding("o", "sort", "Sort", show=False, tooltip="Sort by the next column"),
        Binding("O", "reverse", "Reverse the order", show=False, tooltip="Turn the order round"),
        Binding("H", "held_only", "Held only", show=False, tooltip="Hide what was never held, or show it"),
        Binding("b", "problems", "Bad catalog files", show=False, tooltip="List unreadable catalog files"),
        Binding("left,h", "turn(-1)", show=False),
        Binding("right,l", "turn(1)", show=False),
        Binding("down", "leave_search", show=False),
        Binding("escape", "back", show=False),
    ]
    order: str | None = None  # None for held ones first
    backwards = held_only = False

    def body(self) -> ComposeResult:
        self.table = Grid(self._layout, lambda one: {"dataset": one.ref})
        self.pane = DetailPane()
        self.search = Input(placeholder="Search: a name, a state, 'attention'…", compact=True, id="search")
        yield from (self.search, Container(self.table, self.pane, id="split"), Static(classes="hint"))

    def _layout(self, room: int) -> list[Column[DatasetSummary]]:
        columns = _columns(room, self.controller.workspace.today)
        if self.order:
            place, arrow = list(ORDERS).index(self.order), "▴" if self.backwards else "▾"
            heading = columns[place].heading[: columns[place].width - 2] + arrow
            columns[place] = replace(columns[place], heading=heading)
        return columns

    def reload(self, *, from_top: bool = False) -> None:
        everything = self.controller.overview.datasets if self.controller.overview else ()
        listed = sorted(everything, key=lambda one: (one.state == "not held", not one.removed))
        if self.held_only and not self.search.value:
            listed = [one for one in listed if _state(one) != "not held"]
        found = searched(listed, self.search.value)
        if self.order:
            found.sort(key=ORDERS[self.order])
        self.table.show(found[::-1] if self.backwards else found, from_top=from_top)
        self.on_data_table_row_highlighted()

    def _sort_by(self, order: str | None, *, backwards: bool = False) -> None:
        self.order, self.backwards = order, backwards
        self.reload(from_top=True)

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        order = [*ORDERS, "name"][event.column_index]
        self._sort_by(order, backwards=order == self.order and not self.backwards)

    def on_data_table_row_highlighted(self) -> None:
        self._hint()
        self.controller.run_worker(self._describe, owner=self, only="details")

    def on_data_table_row_selected(self) -> None:
        self.add_class("-reading")
        self.pane.query_one(Reader).focus()
        self._hint()

    def on_input_changed(self) -> None:
        self.reload(from_top=True)

    def on_input_submitted(self) -> None:
        self.action_leave_search()

    def go_to(self, place: str, finding: Answers | None = None) -> None:
        self.search.value = place
        self.reload(from_top=True)  # at once, since the next key acts on it
        self.add_class("-searching")

    def action_search(self) -> None:
        self.remove_class("-reading").add_class("-searching")
        self.set_focus(self.search)

    def action_leave_search(self) -> None:
        if isinstance(self.focused, Input):
            self.set_class(bool(self.focused.value), "-searching")
            self.set_focus(self.table)

    def action_back(self) -> None:
        if not self.pane.has_focus_within:
            self.search.clear()
            self.remove_class("-searching")
        self.remove_class("-reading")
        self.set_focus(self.table)
        self._hint()

    def action_sort(self) -> None:
        orders = [None, *ORDERS, None]
        self._sort_by(orders[orders.index(self.order) + 1])

    def action_reverse(self) -> None:
        self._sort_by(self.order, backwards=not self.backwards)

    def action_held_only(self) -> None:
        self.held_only = not self.held_only
        self.reload(from_top=True)

    def action_problems(self) -> None:
        problems = bullets(self.controller.overview.problems if self.controller.overview else [])
        self.app.push_screen(Notice("Catalog files", problems or "Every catalog file was read."))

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
        if details and (details.state != "not held" or details.removed or details.attention):
            await asyncio.sleep(_REST_SECONDS)  # this reads every run, and the next row would wait for it
            try:
                self.pane.show_custody(await self.controller.call(_custody, workspace, details.ref))
            except Exception:
                self.pane.show_custody(styled("Who had it, and where it went, could not be read.", "red"))
                raise

    def _hint(self) -> None:
        overview = self.controller.overview
        if self.controller.read_error:
            hint = styled(self.controller.read_error, "red")
        elif overview is None:
            hint = styled("Reading the catalog…", "dim")
        elif self.has_class("-reading"):
            hint = key_hint("`←` `→` turn the tabs, `↑` `↓` scroll, `esc` goes back to the list")
        elif self.search.value:
            found = f"{len(self.table.items):,} of {counted(len(overview.datasets), 'dataset')}. "
            hint = line(found, key_hint("`esc` shows them all"))
        elif self.held_only:
            hint = key_hint("What is or was held. `H` shows the whole catalog")
        elif overview.problems:
            hint = line(styled("Part of the catalog could not be read. ", "red"), key_hint("`b` says why"))
        elif self.order:
            hint = line(f"Sorted by {self.order}. ", key_hint("`o` sorts by the next, `O` turns it round"))
        elif all(one.state == "not held" for one in overview.datasets):
            hint = line("New here? ", key_hint("Pick one with `↑` `↓`, then `enter` to read or `f` to fetch"))
        else:
            hint = key_hint("`enter` reads in full, `←` `→` turn the tabs, `H` hides what is not held")
        self.query_one(".hint", Static).update(hint)
