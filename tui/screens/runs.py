"""Where the data went: runs, copies, incidents, and the accounts that can read it."""

from collections.abc import Iterator
from operator import attrgetter
from typing import ClassVar, NamedTuple

from datamgr.display.blocks import TextLike, coloured, moment, styled
from datamgr.display.incidents import incident_view
from datamgr.display.runs import UNSEEN, run_view
from datamgr.display.sharing import access_view
from datamgr.operations.access import AccessReport, access_to_all
from datamgr.operations.incidents import incidents
from datamgr.operations.runs import runs
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable

from ..controller import Answers
from ..flows.actions import in_footer
from ..widgets import Column
from .page import Listing, TabbedPage


def _copies(workspace: Workspace) -> Iterator[Answers]:
    restricted = {one.dataset for one in workspace.deletions() if one.restricted}
    for ref in sorted(restricted | {one.ref for one in workspace.held() if one.restricted}):
        for copy in workspace.store.copies.existing(ref):
            yield {"dataset": ref, "how": copy.how(ref), "path": printable(copy.path)}


class _Reader(NamedTuple):
    who: TextLike  # or why the list may lack somebody
    report: AccessReport | None = None
    dataset: str = ""
    can_read: TextLike = ""
    acceptance: TextLike = ""


def _readers(workspace: Workspace) -> Iterator[_Reader]:
    found = access_to_all(workspace)
    yield from (_Reader(styled(f"Not known: {problem}", "red")) for problem in found.problems)
    for report in found.datasets:
        ref = f"{report.name}@{report.version}"
        yield from (_Reader(styled(doubt, "red"), report, ref) for doubt in report.doubts if not report.ok)
        for one in report.accounts:
            reads = styled("yes" if one.can_read else "no", "red" if one.is_unaccepted else "")
            yield _Reader(one.account, report, ref, reads, coloured(one.acceptance))


_RUNS = Listing(
    read=lambda workspace: reversed(runs(workspace).runs),
    columns=[
        Column("Started", 21, lambda run: moment(run.started_at)),
        Column("Outcome", 11, lambda run: coloured(run.status)),
        Column("Program", 20, lambda run: run.label or run.program, grows=1, wraps=True),
        Column("Read", 22, lambda run: ", ".join(run.datasets), grows=1, wraps=True),
    ],
    about=lambda run: {"run": run.id, "dataset": run.datasets[0] if len(run.datasets) == 1 else ""},
    view=run_view,
    hint=UNSEEN,
)
_COPIES = Listing(
    read=_copies,
    columns=[
        Column("Dataset", 20, lambda copy: copy["dataset"], grows=1, wraps=True),
        Column("How", 8, lambda copy: copy["how"]),
        Column("File", 40, lambda copy: copy["path"], grows=1, wraps=True),
    ],
    about=lambda copy: copy,
    view=lambda copy: [copy["path"]],
    hint="Only known copies are listed: `C` looks for more.",
)
_INCIDENTS = Listing(
    read=lambda workspace: sorted(incidents(workspace).incidents, key=attrgetter("open", "at"))[::-1],
    columns=[
        Column("Id", 9, lambda one: one.id),
        Column("State", 7, lambda one: styled("open", "red") if one.open else styled("closed", "dim")),
        Column("Opened", 11, lambda one: str(one.at.date())),
        Column("Dataset", 20, lambda one: one.ref, grows=1, wraps=True),
        Column("What happened", 28, lambda one: one.what, grows=1, wraps=True),
    ],
    about=lambda one: {"dataset": one.ref, "incident": one.id},
    view=incident_view,
    hint="Only those that somebody entered are listed: `!` opens one.",
)
_READERS = Listing(
    read=_readers,
    columns=[
        Column("Account", 22, lambda row: row.who, grows=1, wraps=True),
        Column("Dataset", 26, lambda row: row.dataset, grows=1, wraps=True),
        Column("Can read", 10, lambda row: row.can_read),
        Column("Acceptance", 14, lambda row: row.acceptance),
    ],
    about=lambda row: {"dataset": row.dataset, "account": str(row.who) if row.acceptance else ""},
    view=lambda row: access_view(row.report) if row.report else [row.who],
    hint="`u` accepts for accounts, and `w` syncs and says what is not seen.",
)


class RunsPage(TabbedPage):
    LISTINGS: ClassVar = {"runs": _RUNS, "copies": _COPIES, "incidents": _INCIDENTS, "readers": _READERS}
    TABS = tuple(LISTINGS)
    BINDINGS: ClassVar = [*in_footer("RNE")]
