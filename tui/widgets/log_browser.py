"""The log, newest first, with its filters and the state of its chain."""

import json
from typing import ClassVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Select, Static

from datamgr.audit.wording import ACTIONS
from datamgr.dates import parse_date
from datamgr.display.blocks import coloured, key_hint, line, pairs, stack, styled
from datamgr.errors import UsageError
from datamgr.operations.history import history
from datamgr.store.events import Entry
from datamgr.store.log import Chain
from datamgr.words import counted

from ..controller import Controller
from .grid import Column, Records

PAGE = 300
_KINDS = sorted({*ACTIONS, "crawl", "scan-allow"})
_COLUMNS: list[Column[Entry]] = [
    Column("When (UTC)", 17, lambda event: styled(event.at[:16].replace("T", " "), "dim")),
    Column("Kind", 8, lambda event: event.action),
    Column("Outcome", 10, lambda event: coloured(event.outcome)),
    Column("Dataset", 16, lambda event: (event.dataset or "").partition("@")[0], grows=1),
    Column("What happened", 24, lambda event: event.summary, grows=6),
]


def _event_view(event: Entry) -> RenderableType:
    facts = [
        (name.replace("_", " "), value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in event.detail.items()
        if value not in (None, [], {})
    ]
    about = " ".join(filter(None, [f"Entry {event.seq:,}, by {event.actor}.", event.dataset]))
    return stack(event.summary, styled(about, "dim"), pairs([*facts, ("hash", styled(event.hash, "dim"))]))


class LogBrowser(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("m", "more", show=False)]

    def __init__(self, controller: Controller) -> None:
        super().__init__(id="log")
        self.controller = controller
        self.records = Records(_COLUMNS, lambda event: event.seq, _event_view)
        self.chain: Chain | None = None
        self._most = PAGE
        self._logged: list[str] = []

    def compose(self) -> ComposeResult:
        with Horizontal(id="filters"):
            yield Select[str]([], prompt="Every dataset", id="dataset", compact=True)
            yield Select([(kind, kind) for kind in _KINDS], prompt="Every kind", id="kind", compact=True)
            yield Input(placeholder="From YYYY-MM-DD", id="since", compact=True)
            yield Input(placeholder="To YYYY-MM-DD", id="until", compact=True)
        yield self.records
        yield Static(classes="hint")

    async def read(self) -> None:
        workspace = self.controller.workspace
        logged = sorted(await self.controller.call(workspace.store.log.datasets))
        if logged != self._logged:
            self._logged, choice = logged, self.query_one("#dataset", Select)
            with choice.prevent(Select.Changed):
                chosen = choice.value
                choice.set_options((styled(ref), ref) for ref in logged)
                choice.value = chosen
        await self._filter()
        # After the entries are shown, since it reads every one of them.
        self.chain = (await self.controller.call(history, workspace, last=0)).chain
        self._show_chain_state()

    def on_select_changed(self) -> None:
        self._refilter()

    def on_input_changed(self) -> None:
        self._refilter()

    def on_input_submitted(self) -> None:
        self.records.grid.focus()

    def action_more(self) -> None:
        self._most += max(PAGE, self._most // 2)
        self.controller.run_worker(self._filter, owner=self, only="filter")

    def _refilter(self) -> None:
        self._most = PAGE
        self.controller.run_worker(self._filter, owner=self, only="filter")

    async def _filter(self) -> None:
        filters = self._filters()
        name, kind, *days = filters
        try:
            since, until = (parse_date(day) if day else None for day in days)
        except UsageError as error:
            self.records.show([], styled(str(error), "yellow"))
            return
        workspace, most = self.controller.workspace, self._most
        found = await self.controller.call(
            history, workspace, name, action=kind, since=since, until=until, last=most, check_chain=False
        )
        if filters == self._filters():
            nothing = "No entry matches." if any(filters) else "Nothing has been logged yet."
            self.records.show(found.events[::-1], styled(nothing, "dim"))
            self._show_chain_state()

    def _filters(self) -> list[str | None]:
        typed = [entry.value.strip() or None for entry in self.query(Input)]
        return [*(choice.selection for choice in self.query(Select)), *typed]

    def _show_chain_state(self) -> None:
        if self.chain is None:
            state = styled("Checking the chain…", "dim")
        elif self.chain.broken_at is not None:
            state = styled(
                f"The chain is broken at entry {self.chain.broken_at:,}: edited or cut.", "bold red"
            )
        else:
            state = coloured("whole", f"The chain of {counted(self.chain.length, 'event')} is whole.")
        cut = len(self.records.grid.items) >= self._most
        more = f" Newest {self._most:,}; `m` shows more." if cut else " `/` filters"
        self.query_one(".hint", Static).update(line(state, key_hint(more)))
