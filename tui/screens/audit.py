"""What a compliance officer would ask: the findings, the log, and when each acceptance ends."""

import json
from collections.abc import Iterable
from typing import ClassVar

from textual import on
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Select

from datamgr.audit.model import AuditFinding
from datamgr.audit.wording import ACTIONS, SEVERITIES
from datamgr.catalog.attestations import Acceptance
from datamgr.dates import parse_date
from datamgr.display.blocks import TextLike, coloured, key_hint, line, pairs, styled
from datamgr.display.history import chain_state
from datamgr.display.terms import describe_acceptance
from datamgr.display.view import View
from datamgr.errors import UsageError
from datamgr.operations.audit import audit_findings
from datamgr.operations.expiries import expiries
from datamgr.store.events import Entry
from datamgr.store.log import account

from ..flows.actions import in_footer
from ..widgets import Column, Records
from .page import Listing, TabbedPage

PAGE = 300
_ENTRIES: list[Column[Entry]] = [
    Column("When (UTC)", 17, lambda event: styled(event.at[:16].replace("T", " "), "dim")),
    Column("Kind", 8, lambda event: event.action, grows=1),
    Column("Outcome", 10, lambda event: coloured(event.outcome)),
    Column("Dataset", 16, lambda event: (event.dataset or "").partition("@")[0], grows=1),
    Column("What happened", 24, lambda event: event.summary, grows=6),
]


def _event_view(event: Entry) -> View:
    given = {name.replace("_", " "): one for name, one in event.detail.items() if one not in (None, [], {})}
    facts = [(k, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)) for k, v in given.items()]
    yield event.summary
    yield styled(f"Entry {event.seq:,}, by {event.actor}. {event.dataset or ''}", "dim")
    yield pairs([*facts, ("hash", styled(event.hash, "dim"))])


def _finding_view(finding: AuditFinding) -> View:
    yield line(styled(finding.title, "bold"), styled(f"  {finding.dataset or ''}", "dim"))
    yield finding.detail
    yield line(styled("What to do: ", "blue"), finding.advice)


def _about(given: Acceptance) -> dict[str, str]:
    return {"dataset": given.dataset, "account": given.account or account(), "at": str(given.at)}


def _whose(given: Acceptance) -> TextLike:
    return line(given.account and styled(f"{given.account}: ", "cyan"), given.by)


_FINDINGS = Listing(
    read=audit_findings,
    columns=[
        Column("Severity", 9, lambda one: coloured(one.severity, SEVERITIES[one.severity])),
        Column("Dataset", 18, lambda one: (one.dataset or "").partition("@")[0], grows=2, wraps=True),
        Column("Finding", 48, lambda f: line(f.title, "\n", styled(f.detail, "dim")), grows=8, wraps=True),
    ],
    about=lambda one: {"dataset": one.dataset or "", "kind": one.kind, "detail": one.detail},
    view=_finding_view,
    hint="As of {now}: `3` looks again. `B` checks the files too",
)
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
_ACCEPTANCES = Listing(
    read=expiries,
    columns=[
        Column("Dataset", 17, lambda one: one.acceptance.dataset.partition("@")[0], grows=2, wraps=True),
        Column("State", 9, lambda one: coloured(one.state)),
        Column("Expires", 11, lambda one: str(one.acceptance.ends or "never")),
        Column("Time left", 12, lambda one: one.time_left),
        Column("By", 13, lambda one: _whose(one.acceptance), grows=2, wraps=True),
        Column("Purpose", 14, lambda one: one.acceptance.purpose, grows=4),
    ],
    about=lambda one: _about(one.acceptance),
    view=lambda one: [describe_acceptance(one.acceptance), one.sequel, one.acceptance.affirmation],
    hint="`R` revokes one, `a` renews yours, and `u` a colleague's",
)


class AuditPage(TabbedPage):
    TABS = ("findings", "log", "acceptances")
    LISTINGS: ClassVar = {"findings": _FINDINGS, "acceptances": _ACCEPTANCES}
    BINDINGS: ClassVar = [
        Binding("n", "step", "Next step", tooltip="Go to what puts the finding right"),
        *in_footer("B"),
        Binding("slash", "filter", "Search", tooltip="Filter the log by dataset, kind and date"),
        Binding("m", "more", show=False),
    ]
    _most = PAGE
    _logged: list[str] | None = None
    _chain: TextLike = "Checking the chain…"

    def make_tab(self, name: str) -> Iterable[Widget]:
        if name != "log":
            yield from super().make_tab(name)
            return
        yield Horizontal(
            Select[str]([], prompt="Every dataset", id="dataset", compact=True),
            Select([(kind, kind) for kind in sorted(ACTIONS)], prompt="Every kind", id="kind", compact=True),
            Input(placeholder="From YYYY-MM-DD", compact=True),
            Input(placeholder="To YYYY-MM-DD", compact=True),
            id="filters",
        )
        yield Records(_ENTRIES, lambda e: {"dataset": e.dataset or "", "hash": e.hash}, _event_view)

    async def read_tab(self, name: str) -> None:
        await (self._read_log() if name == "log" else super().read_tab(name))

    async def action_step(self) -> None:
        row = self.grid.about
        cure = _CURE_OF.get(row.get("kind", ""), "")
        if len(cure) == 1:
            await self.run_action(f"app.act({cure!r})")
        elif cure:
            await self.app.run_action(("app", "page", (cure,) if cure == "scan" else ("runs", cure, row)))
        elif ref := row.get("dataset"):
            await self.run_action(f"app.page('datasets', {ref!r})")

    def action_filter(self) -> None:
        self.go_to("log")
        self.set_focus(self.query_one("#dataset"))

    def action_more(self) -> None:
        self._most += max(PAGE, self._most // 2)
        self.controller.run_worker(self._show_entries, owner=self, only="filter")

    def on_input_submitted(self) -> None:
        self.action_to_list()

    @on(Select.Changed)
    @on(Input.Changed)
    def _refilter(self) -> None:
        self._most = PAGE
        self.controller.run_worker(self._show_entries, owner=self, only="filter")

    async def _read_log(self) -> None:
        call, workspace = self.controller.call, self.controller.workspace
        if (logged := sorted(await call(workspace.store.log.datasets))) != self._logged:
            self._logged, choice = logged, self.query_one("#dataset", Select)
            with choice.prevent(Select.Changed):
                chosen = choice.value
                choice.set_options((styled(ref), ref) for ref in logged)
                choice.value = chosen
        await self._show_entries()
        self._chain = chain_state(await call(workspace.store.log.check))  # last, since it reads every entry
        await self._show_entries()

    async def _show_entries(self) -> None:
        ref, kind = (choice.selection for choice in self.query(Select))
        try:
            since, until = (parse_date(day.value) if day.value.strip() else None for day in self.query(Input))
        except UsageError as error:
            self.query_one("#log Records", Records).show([], styled(str(error), "yellow"))
            return
        log, refs = self.controller.workspace.store.log, [ref] if ref else None
        entries = await self.controller.call(
            lambda: list(log.events(datasets=refs, action=kind, since=since, until=until, last=self._most))
        )
        if self.switcher.current == "log":
            self.records.show(entries[::-1], styled("No entry matches.", "dim"))
            more = f"Newest {self._most:,}; `m` shows more." if len(entries) >= self._most else "`/` filters"
            self.hint.update(line(self._chain, " ", key_hint(more)))
