"""Looking for held data in other files. It shows where and how much, and never what."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Label, Select, Static

from datamgr.display.blocks import bullets, coloured, key_hint, line, pairs, rendered, sections, stack, styled
from datamgr.display.scanning import contamination, describe_leak, index_view, place, shares
from datamgr.display.view import View
from datamgr.operations.false_alarms import FalseAlarm, allow
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.scanning.report import Leak, ScanReport, Skipped
from datamgr.words import counted

from ..controller import Answers, JobResult
from ..dialogs.dialog import Field, Form, PathSuggester, button
from ..dialogs.job import run_job, start_job
from ..flows.consent import unlock
from ..widgets import Column, Records
from .page import Page

_MOST_SHOWN = 1000
_USES = [("restricted data, before sharing", "redistribute"), ("test sets, before training", "train")]
_WITHIN = [("its files", "files"), ("git's staged files", "staged"), ("git's whole history", "history")]
_Row = tuple[str, Leak | Skipped]


def _row_view(row: _Row) -> View:
    _, found = row
    if isinstance(found, Skipped):
        return [pairs([("File", place(found)), ("Not read", found.reason)])]
    facts = {
        "File": place(found),
        "Holds": f"{found.amount} of {found.dataset} {found.version}",
        "Where": "; ".join(found.locations) or found.location,
        "Records": "; ".join(shares(found.tables)),
    }
    return [pairs(facts.items())]


_COLUMNS: list[Column[_Row]] = [
    Column("", 8, lambda row: coloured(row[0])),
    Column("File", 28, lambda row: place(row[1]), grows=3, keeps_end=True),
    Column("Dataset", 16, lambda row: row[1].dataset if isinstance(row[1], Leak) else "", grows=1),
    Column("Amount", 24, lambda row: row[1].amount if isinstance(row[1], Leak) else row[1].reason, grows=2),
]


class ScanPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "edit", "Path", tooltip="Type the folder or file to scan"),
        Binding("s", "scan", "Scan", tooltip="Look for held data there"),
        Binding("F", "allow", "False alarm", tooltip="Allow a reviewed false alarm, with a logged reason"),
        Binding("I", "index", "Index", tooltip="Index every held dataset, which a large one needs first"),
        Binding("escape", "to_list", show=False),
    ]
    report: ScanReport | None = None
    _scanning = False

    def body(self) -> ComposeResult:
        self.found = Records(_COLUMNS, lambda row: {"found": repr(row)}, _row_view)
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
        how = "`p` sets the folder, and `s` scans it for what you hold: whole files, passages and rows."
        limits = "It cannot find paraphrase, translation, images or short snippets."
        self.found.show([], sections(key_hint(how), styled(limits, "dim")))

    def on_input_submitted(self) -> None:
        self.action_scan()

    def _show(self, report: ScanReport) -> None:
        rows: list[_Row] = [("found", leak) for leak in report.findings]
        rows += (("allowed", leak) for leak in report.allowed)
        rows += (("skipped", file) for file in report.skipped)
        cut = f" The first {_MOST_SHOWN:,} are listed." if len(rows) > _MOST_SHOWN else ""
        summary = line(styled(report.summary, "green" if report.ok else "red"), cut)
        self.query_one("#summary", Static).update(stack(summary, *contamination(report), *report.notes))
        sought = pairs([("Looked for", ", ".join(report.datasets) or "nothing")])
        self.found.show(rows[:_MOST_SHOWN], stack(sought), from_top=True)

    def action_edit(self) -> None:
        self.set_focus(self.query_one(Input))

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
        def work(progress: Progress) -> JobResult:
            from datamgr.operations.scan import index

            report = index(self.controller.workspace, progress=progress)
            headline = f"{counted(len(report.indexes), 'dataset')} indexed."
            return JobResult("done", headline, rendered(index_view(report)))

        self.controller.run_flow(partial(run_job, self.controller, "Index for scanning", work))

    async def _scan(self) -> None:
        use, within = (str(choice.value) for choice in self.query(Select))
        path = self.query_one(Input).value.strip() or "."
        # The last result must not pass for that of a scan which then fails.
        self.report = None
        self.query_one("#summary", Static).update("")
        self.found.show([], key_hint("Scanning… Page `2` can stop it."))
        workspace, staged, history = self.controller.workspace, within == "staged", within == "history"
        paths, job = [expanded(path)], None

        def work(progress: Progress) -> JobResult:
            from datamgr.operations.scan import scan

            report = scan(workspace, paths, use=use, staged=staged, history=history, progress=progress)
            self.report = report
            found = [describe_leak(leak) for leak in report.findings]
            return JobResult("done" if report.ok else "finding", report.summary, bullets(found))

        try:
            if await unlock(self.controller):
                job = start_job(self.controller, f"Scan {path} ({within}, for {use})", work)
                await job.ended.wait()
        finally:
            self._scanning = False
        if self.report:
            self._show(self.report)
        else:
            why = job.result.body if job and job.result else None
            self.found.show([], stack(styled("The scan did not finish.", "bold red"), why))

    async def _allow(self) -> None:
        kind, leak = self.found.grid.current or (None, None)
        if not (self.report and kind == "found" and isinstance(leak, Leak) and leak.sha256):
            self.controller.notify("Put the cursor on a finding to allow it.")
            return
        if not leak.may_be_false_alarm:
            what = "a whole file" if "file" in leak.levels else "too much"
            self.controller.notify(f"That is {what} of {leak.dataset}, so it is no false alarm. Take it out.")
            return
        sha256, use = leak.sha256, self.report.use

        def submit(answers: Answers) -> FalseAlarm:
            return allow(self.controller.workspace, sha256, answers["reason"], use)

        intro = f"Later scans pass {leak.path} until its content changes. Your reason is logged."
        fields = [Field("reason", "Reason", hint="why this is not the dataset's content")]
        if await Form(self.controller, "Allow a false alarm", intro, fields, "Allow", submit).ask():
            self.action_scan()
