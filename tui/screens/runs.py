"""Where the data went: runs, copies, incidents, and the accounts that can read it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import ClassVar, NamedTuple

from textual.binding import BindingType

from datamgr.audit.model import AuditFinding
from datamgr.display.blocks import TextLike, coloured, key_hint, moment, rendered, styled
from datamgr.display.incidents import incident_view
from datamgr.display.runs import UNSEEN, run_view
from datamgr.display.sharing import access_view
from datamgr.display.view import View
from datamgr.operations.access import access_to_all
from datamgr.operations.incidents import incidents
from datamgr.operations.runs import runs
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable

from ..dialogs.dialog import Answers, several
from ..flows.actions import in_footer
from ..widgets import Column, Records
from .page import TabbedPage

_MOST_ROWS = 500


class Row(NamedTuple):
    about: Answers  # what a key acts on
    cells: list[TextLike]
    view: Callable[[], View]


def _runs(workspace: Workspace) -> Iterator[Row]:
    for run in reversed(runs(workspace).runs):
        read = [one.dataset for one in run.reads]
        cells: list[TextLike] = [
            moment(run.started_at),
            coloured(run.status),
            run.label or run.program,
            ", ".join(read),
        ]
        yield Row(
            {"run": run.id, "dataset": read[0] if len(read) == 1 else ""}, cells, partial(run_view, run)
        )


def _copies(workspace: Workspace) -> Iterator[Row]:
    restricted = {one.dataset for one in workspace.deletions() if one.restricted}
    for ref in sorted(restricted | {one.ref for one in workspace.held() if one.restricted}):
        for copy in workspace.store.copies.existing(ref):
            path = printable(copy.path)
            yield Row({"dataset": ref, "path": path}, [ref, copy.how(ref), path], partial(list, [path]))


def _incidents(workspace: Workspace) -> Iterator[Row]:
    for one in sorted(incidents(workspace).incidents, key=lambda one: (one.open, one.at), reverse=True):
        state = styled("open", "red") if one.open else styled("closed", "dim")
        cells: list[TextLike] = [one.id, state, str(one.at.date()), one.ref, one.what]
        yield Row({"dataset": one.ref, "incident": one.id}, cells, partial(incident_view, one))


def _readers(workspace: Workspace) -> Iterator[Row]:
    found = access_to_all(workspace)
    for problem in found.problems:
        yield Row({}, [styled("not known", "red"), problem, "", ""], partial(list, [problem]))
    for report in found.datasets:
        ref, view = f"{report.name}@{report.version}", partial(access_view, report)
        for doubt in report.doubts if not report.ok else ():
            yield Row({"dataset": ref}, [styled(doubt, "red"), ref, "", ""], view)
        for one in report.accounts:
            reads = styled("yes" if one.can_read else "no", "red" if one.is_unaccepted else "")
            cells: list[TextLike] = [one.account, ref, reads, coloured(one.acceptance)]
            yield Row({"dataset": ref, "account": one.account}, cells, view)


# Each tab's rows, its columns with their least widths, and what it cannot know.
_TABS = {
    "runs": (_runs, {"Started": 21, "Outcome": 11, "Program": 20, "Read": 22}, UNSEEN),
    "copies": (
        _copies,
        {"Dataset": 20, "How": 8, "File": 40},
        "Only known copies are listed: `C` looks for more.",
    ),
    "incidents": (
        _incidents,
        {"Id": 9, "State": 7, "Opened": 11, "Dataset": 20, "What happened": 28},
        "Only those that somebody entered are listed: `!` opens one.",
    ),
    "readers": (
        _readers,
        {"Account": 22, "Dataset": 26, "Can read": 10, "Acceptance": 14},
        "`u` accepts for accounts, and `w` syncs and says what is not seen.",
    ),
}
_GROWING_FROM = 20  # narrower columns hold a fixed word or figure


def _cell(place: int, row: Row) -> TextLike:
    return row.cells[place]


def _subject(finding: AuditFinding, rows: list[Row]) -> Row | None:
    """The first account that it names, or else the first row about its dataset."""
    rows = [row for row in rows if row.about.get("dataset") == finding.dataset]
    words = [word.rstrip(".") for word in several(finding.detail)]
    named = (row for word in words for row in rows if row.about.get("account") == word)
    return next(chain(named, rows), None)


class RunsPage(TabbedPage):
    TABS = tuple(_TABS)
    BINDINGS: ClassVar[list[BindingType]] = [*in_footer("RNE")]

    def make_tab(self, name: str) -> Records[Row]:
        columns = [
            Column(heading, width, partial(_cell, place), grows=int(width >= _GROWING_FROM), wraps=True)
            for place, (heading, width) in enumerate(_TABS[name][1].items())
        ]
        return Records(columns, lambda row: repr(row.about), lambda row: rendered(row.view()), name)

    def row(self) -> Answers:
        row: Row | None = self.records.grid.current
        return row.about if row else {}

    async def read_tab(self, name: str) -> None:
        records, (rows_of, _, limit) = self.records, _TABS[name]
        rows = await self.controller.call(list, islice(rows_of(self.controller.workspace), _MOST_ROWS))
        records.show(rows, styled("None on record.", "dim"))
        if self.followed and (row := _subject(self.followed, rows)):
            records.grid.move_cursor(row=rows.index(row))
        self.followed = None
        cut = f"Only the first {_MOST_ROWS}. " if len(rows) == _MOST_ROWS else ""
        self.hint.update(key_hint(cut + limit))
