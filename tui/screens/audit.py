"""What a compliance officer would ask: the findings, the log, and when each acceptance ends."""

import json
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Input, Select, Static

from datamgr.audit.model import AuditFinding
from datamgr.audit.wording import ACTIONS, SEVERITIES
from datamgr.dates import parse_date
from datamgr.display.blocks import coloured, key_hint, line, moment, pairs, stack, styled
from datamgr.display.terms import describe_acceptance
from datamgr.errors import UsageError
from datamgr.operations.audit import audit_findings
from datamgr.operations.expiries import Expiry, expiries
from datamgr.operations.history import history
from datamgr.store.events import Entry
from datamgr.store.log import Chain, account, now
from datamgr.words import counted

from ..controller import Controller
from ..dialogs.dialog import Answers
from ..flows.actions import in_footer
from ..widgets import Column, Records
from .page import TabbedPage

PAGE = 300
_KINDS = sorted({*ACTIONS, "crawl", "scan-allow"})
_ENTRIES: list[Column[Entry]] = [
    Column("When (UTC)", 17, lambda event: styled(event.at[:16].replace("T", " "), "dim")),
    Column("Kind", 8, lambda event: event.action, grows=1),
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

    def __init__(self, controller: Controller, hint: Static) -> None:
        super().__init__(id="log")
        self.controller, self._hint = controller, hint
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
        if self.display:
            self._hint.update(line(state, key_hint(more)))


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
    Column("Severity", 9, lambda finding: coloured(finding.severity, SEVERITIES[finding.severity])),
    Column("Dataset", 18, lambda finding: (finding.dataset or "").partition("@")[0], grows=2, wraps=True),
    Column("Finding", 48, lambda one: line(one.title, "\n", styled(one.detail, "dim")), grows=8, wraps=True),
]
# The kinds of finding that each key, page or tab of the runs page puts right. Any other leads to its dataset.
_CURES = {
    "v": "verification-failed stale changed-since touched folder-unreadable "
    "never-verified not-yet-verified verified-long-ago",
    "a": "acceptance-expired acceptance-missing acceptance-expiring licence-changed",
    "f": "incomplete",
    "d": "mirror",
    "w": "loose-permissions readers-unknown",
    "P": "unclear-terms basis-expired basis-expiring",
    "C": "outlived",
    "scan": "leak-found leak-unconfirmed contamination",
    "runs": "data-sent send-unchecked send-refused model-unrecorded",
    "readers": "unaccepted-reader reader-expiring",
    "incidents": "incident-open",
}
_CURE_OF = {kind: action for action, kinds in _CURES.items() for kind in kinds.split()}
_ACCEPTANCES: list[Column[Expiry]] = [
    Column("Dataset", 17, lambda one: one.acceptance.dataset.partition("@")[0], grows=2, wraps=True),
    Column("State", 9, _state),
    Column("Expires", 11, lambda one: str(one.acceptance.ends or "never")),
    Column("Time left", 12, _time_left),
    Column("By", 13, _whose, grows=2, wraps=True),
    Column("Purpose", 14, lambda one: one.acceptance.purpose, grows=4),
]


class AuditPage(TabbedPage):
    TABS = ("findings", "log", "acceptances")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "step", "Next step", tooltip="Go to what puts the finding right"),
        *in_footer("B"),
        Binding("slash", "filter", "Search", tooltip="Filter the log by dataset, kind and date"),
    ]

    def make_tab(self, name: str) -> Widget:
        if name == "findings":
            return Records(_FINDINGS, lambda one: (one.dataset, one.kind, one.detail), _finding_view, name)
        if name == "log":
            self.entries = LogBrowser(self.controller, self.hint)
            return self.entries
        return Records(
            _ACCEPTANCES,
            lambda one: (one.acceptance.dataset, one.acceptance.account, one.acceptance.at, one.state),
            lambda one: stack(describe_acceptance(one.acceptance), one.sequel, one.acceptance.affirmation),
            name,
        )

    async def read_tab(self, name: str) -> None:
        if name == "log":
            await self.entries.read()
        elif name == "findings":
            found = await self.controller.call(audit_findings, self.controller.workspace)
            self.records.show(found, styled("No finding in the record.", "dim"))
            self.hint.update(key_hint(f"As of {moment(now())}: `3` looks again. `B` checks the files too"))
        else:
            given = await self.controller.call(expiries, self.controller.workspace)
            self.records.show(given, key_hint("No terms have been accepted yet. On page `1`, `a` does that."))
            self.hint.update(key_hint("`R` revokes one, `a` renews yours, and `u` a colleague's"))

    def row(self) -> Answers:
        item = self.records.grid.current
        if isinstance(item, Expiry):
            return {"dataset": item.acceptance.dataset, "account": item.acceptance.account or account()}
        return {"dataset": item.dataset or ""} if item else {}

    async def action_step(self) -> None:
        found = self.records.grid.current
        cure = _CURE_OF.get(found.kind, "") if isinstance(found, AuditFinding) else ""
        if len(cure) == 1:
            await self.run_action(f"app.act({cure!r})")
        elif cure:
            await self.app.run_action(("app", "page", (cure,) if cure == "scan" else ("runs", cure, found)))
        elif ref := self.row().get("dataset"):
            await self.run_action(f"app.page('datasets', {ref!r})")

    def action_filter(self) -> None:
        self.go_to("log")
        self.set_focus(self.query_one("#dataset"))
