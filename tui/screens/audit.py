"""What a compliance officer would ask: the findings, the log, and when each acceptance ends."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import ContentSwitcher, Input, Select, Static, Tab, Tabs

from datamgr.audit.model import AuditFinding
from datamgr.audit.wording import ACTIONS
from datamgr.dates import parse_date
from datamgr.display.blocks import coloured, key_hint, line, pairs, stack, styled
from datamgr.display.failures import as_user_error
from datamgr.display.terms import describe_acceptance
from datamgr.errors import UsageError
from datamgr.operations.audit import audit_findings
from datamgr.operations.expiries import Expiry, expiries
from datamgr.operations.history import history
from datamgr.store.events import Entry
from datamgr.store.log import Chain
from datamgr.words import counted

from ..controller import Controller
from ..flows.complying import write_bundle
from ..widgets import Column, Grid, Records
from .page import Page

PAGE = 300
_KINDS = sorted({*ACTIONS, "crawl", "scan-allow"})
_ENTRIES: list[Column[Entry]] = [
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
        self.records = Records(_ENTRIES, lambda event: event.seq, _event_view)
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

    def on_input_submitted(self) -> None:
        self.records.grid.focus()

    def action_more(self) -> None:
        self._most += max(PAGE, self._most // 2)
        self.controller.run_worker(self._filter, owner=self, only="filter")

    @on(Select.Changed)
    @on(Input.Changed)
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


def _finding_view(finding: AuditFinding) -> RenderableType:
    return stack(
        line(styled(finding.title, "bold"), styled(f"  {finding.dataset or ''}", "dim")),
        finding.detail,
        line(styled("What to do: ", "blue"), finding.advice),
    )


def _state(expiry: Expiry) -> Text:
    if expiry.lapsed_days or expiry.by_another:
        return styled("lapsed" if expiry.lapsed_days else "unrenewed", "yellow")
    return coloured(expiry.state)


def _whose(expiry: Expiry) -> Text:
    given = expiry.acceptance
    return line(given.account and styled(f"{given.account}: ", "cyan"), given.by)


def _time_left(expiry: Expiry) -> str:
    if expiry.lapsed_days:
        return f"{expiry.lapsed_days:,}-day gap"
    if expiry.days_left is None or expiry.state == "replaced":
        return ""
    return counted(expiry.days_left, "day") if expiry.days_left >= 0 else "none"


_FINDINGS: list[Column[AuditFinding]] = [
    Column("Severity", 9, lambda finding: coloured(finding.severity)),
    Column("Dataset", 18, lambda finding: (finding.dataset or "").partition("@")[0], grows=1),
    Column(
        "Finding",
        48,
        lambda finding: line(finding.title, styled(f"  {' '.join(finding.detail.split())}", "dim")),
        grows=8,
    ),
]
_ACCEPTANCES: list[Column[Expiry]] = [
    Column("Dataset", 17, lambda one: one.acceptance.dataset.partition("@")[0], grows=1),
    Column("State", 9, _state),
    Column("Expires", 11, lambda one: str(one.acceptance.ends or "never")),
    Column("Time left", 12, _time_left),
    Column("By", 13, _whose, grows=1),
    Column("Purpose", 14, lambda one: one.acceptance.purpose, grows=4),
]


class AuditPage(Page):
    AUTO_FOCUS = "#findings Grid"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("w", "bundle", "Write bundle", tooltip="Write the signed audit bundle"),
        Binding("slash", "filter", "Filter the log", tooltip="Filter the log by dataset, kind and date"),
        Binding("left,h", "turn(-1)", show=False),
        Binding("right,l", "turn(1)", "Next tab", key_display="→"),
        Binding("escape", "to_list", show=False),
    ]

    def body(self) -> ComposeResult:
        self.findings = Records(
            _FINDINGS, lambda one: (one.dataset, one.kind, one.detail), _finding_view, "findings"
        )
        self.entries = LogBrowser(self.controller)
        self.acceptances = Records(
            _ACCEPTANCES,
            lambda one: (one.acceptance.dataset, one.acceptance.account, one.acceptance.at, one.state),
            lambda one: stack(describe_acceptance(one.acceptance), one.sequel, one.acceptance.affirmation),
            "acceptances",
        )
        self.tabs = Tabs(*(Tab(name.title(), id=f"to-{name}") for name in ("findings", "log", "acceptances")))
        self.tabs.can_focus = False
        self.switcher = ContentSwitcher(self.findings, self.entries, self.acceptances, initial="findings")
        yield self.tabs
        yield self.switcher

    def reload(self) -> None:
        self.controller.run_worker(self._read, owner=self, only="read")

    async def _read(self) -> None:
        tabs: dict[str, tuple[Records[Any], Callable[[], Awaitable[None]]]] = {
            "findings": (self.findings, self._read_findings),
            "log": (self.entries.records, self.entries.read),
            "acceptances": (self.acceptances, self._read_acceptances),
        }
        records, read = tabs[self.switcher.current or "findings"]
        try:
            await read()
        except Exception as error:
            # An empty or an old list must not pass for a clean record.
            records.show([], styled(f"This could not be read. {as_user_error(error)}", "red"))
            raise

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        if (name := (event.tab.id or "").removeprefix("to-")) != self.switcher.current:
            self._turn_to(name)

    def action_turn(self, step: int) -> None:
        (self.tabs.action_next_tab if step > 0 else self.tabs.action_previous_tab)()

    def action_to_list(self) -> None:
        self.set_focus(self.query_one(f"#{self.switcher.current} Grid", Grid))

    def action_filter(self) -> None:
        self._turn_to("log")
        self.tabs.active = "to-log"
        self.set_focus(self.query_one("#dataset"))

    def action_bundle(self) -> None:
        self.controller.run_flow(partial(write_bundle, self.controller))

    def _turn_to(self, name: str) -> None:
        self.switcher.current = name
        self.action_to_list()
        self.reload()

    async def _read_findings(self) -> None:
        nothing = key_hint(
            "No finding in the record. `w` writes the bundle, which also checks the files and the log."
        )
        self.findings.show(await self.controller.call(audit_findings, self.controller.workspace), nothing)

    async def _read_acceptances(self) -> None:
        nothing = key_hint("No terms have been accepted yet. On page `1`, `a` accepts those of a dataset.")
        self.acceptances.show(await self.controller.call(expiries, self.controller.workspace), nothing)
