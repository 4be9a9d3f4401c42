"""Looking for held data in other files. It shows where and how much, and never what."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Label, Select, Static

from datamgr.display.blocks import coloured, key_hint, line, pairs, sections, stack, styled
from datamgr.display.scanning import contamination, place, shares
from datamgr.scanning.report import Leak, ScanReport, Skipped

from ..dialogs.dialog import button
from ..dialogs.form import PathSuggester
from ..flows.scanning import allow_false_alarm, build_indexes, scan_path
from ..widgets.grid import Column, Records
from .page import Page

_MOST_SHOWN = 1000
_USES = [("restricted data, before sharing", "redistribute"), ("test sets, before training", "train")]
_WITHIN = [("its files", "files"), ("git's staged files", "staged"), ("git's whole history", "history")]
_Row = tuple[str, Leak | Skipped]


def _row_view(row: _Row) -> RenderableType | None:
    _, found = row
    if isinstance(found, Skipped):
        return pairs([("File", place(found)), ("Not read", found.reason)])
    facts = [
        ("Holds", f"{found.amount} of {found.dataset} {found.version}"),
        ("Where", "; ".join(found.locations) or found.location),
        ("Records", "; ".join(shares(found.tables))),
    ]
    return pairs([("File", place(found)), *facts])


_COLUMNS: list[Column[_Row]] = [
    Column("", 8, lambda row: coloured(row[0])),
    Column("File", 28, lambda row: place(row[1]), grows=3, keeps_end=True),
    Column("Dataset", 16, lambda row: row[1].dataset if isinstance(row[1], Leak) else "", grows=1),
    Column("Amount", 24, lambda row: row[1].amount if isinstance(row[1], Leak) else row[1].reason, grows=2),
]


class ScanPage(Page):
    AUTO_FOCUS = "Grid"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash,p", "edit", "Path", tooltip="Type the folder or file to scan"),
        Binding("s", "scan", "Scan", tooltip="Look for held data there"),
        Binding("a", "allow", "Allow", tooltip="Allow a reviewed false alarm, with a logged reason"),
        Binding("i", "index", "Index", tooltip="Index every held dataset, which a large one needs first"),
        Binding("escape", "to_list", show=False),
    ]
    report: ScanReport | None = None
    _scanning = False

    def body(self) -> ComposeResult:
        self.found = Records(_COLUMNS, repr, _row_view)
        with Horizontal(classes="ask"):
            yield Label("Scan")
            yield Input(".", "a folder or a file", suggester=PathSuggester(), compact=True)
            yield button("Scan", "s", "scan", primary=True)
        with Horizontal(classes="ask"):
            yield Label("for")
            yield Select(_USES, allow_blank=False, compact=True, id="use")
            yield Label("in", id="in")
            yield Select(_WITHIN, allow_blank=False, compact=True, id="within")
        yield Static(id="summary")
        yield self.found

    def on_mount(self) -> None:
        about = sections(
            key_hint(
                "`/` sets the folder, and `s` scans it for what you hold: whole files, passages and rows."
            ),
            styled("It cannot find paraphrase, translation, images or short snippets.", "dim"),
        )
        self.found.show([], about)

    def on_input_submitted(self) -> None:
        self.action_scan()

    def _show(self, report: ScanReport) -> None:
        self.report = report
        kinds: dict[str, Sequence[Leak | Skipped]] = {
            "found": report.findings,
            "allowed": report.allowed,
            "skipped": report.skipped,
        }
        rows: list[_Row] = [(kind, one) for kind, found in kinds.items() for one in found]
        cut = f" The first {_MOST_SHOWN:,} are listed." if len(rows) > _MOST_SHOWN else ""
        summary = line(styled(report.summary, "green" if report.ok else "red"), cut)
        self.query_one("#summary", Static).update(stack(summary, *contamination(report), *report.notes))
        sought = pairs([("Looked for", ", ".join(report.datasets) or "nothing")])
        self.found.show(rows[:_MOST_SHOWN], stack(sought), from_top=True)

    def action_edit(self) -> None:
        self.set_focus(self.query_one(Input))

    def action_to_list(self) -> None:
        self.set_focus(self.found.grid)

    def action_scan(self) -> None:
        self.action_to_list()
        if self._scanning:
            self.controller.notify("A scan is running. Page 2 can stop it.")
        else:
            self._scanning = True
            self.controller.run_worker(self._scan)

    def action_allow(self) -> None:
        self.controller.run_flow(self._allow)

    def action_index(self) -> None:
        self.controller.run_flow(partial(build_indexes, self.controller))

    async def _scan(self) -> None:
        use, within = (str(choice.value) for choice in self.query(Select))
        path = self.query_one(Input).value.strip() or "."
        # The last result must not pass for that of a scan which then fails.
        self.report = None
        self.query_one("#summary", Static).update("")
        self.found.show([], key_hint("Scanning… Page `2` can stop it."))
        try:
            result = await scan_path(
                self.controller, path, "train" if use == "train" else "redistribute", within
            )
        finally:
            self._scanning = False
        if isinstance(result, ScanReport):
            self._show(result)
        else:
            self.found.show(
                [], stack(styled("The scan did not finish.", "bold red"), result.body if result else None)
            )

    async def _allow(self) -> None:
        kind, leak = self.found.grid.current or (None, None)
        if not (self.report and kind == "found" and isinstance(leak, Leak) and leak.sha256):
            self.controller.notify("Put the cursor on a finding to allow it.")
        elif not leak.may_be_false_alarm:
            self.controller.notify(
                f"That is a whole file of {leak.dataset}, so it is no false alarm. Take it out."
            )
        elif await allow_false_alarm(self.controller, leak, self.report.use):
            self.action_scan()
