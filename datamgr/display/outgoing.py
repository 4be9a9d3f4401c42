"""Views of an export, a removal and citations."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from datamgr.display.blocks import indented
from datamgr.display.terms import conditions
from datamgr.display.view import View
from datamgr.words import counted, first_few, size

if TYPE_CHECKING:
    from datamgr.operations.cite import Citations
    from datamgr.operations.export.export import ExportReport
    from datamgr.operations.remove import Removal


def export_view(report: "ExportReport") -> View:
    yield f"{report.name}: exported {counted(report.files, 'file')} ({size(report.bytes)}) to {report.path}"
    yield indented(*conditions(report.conditions))


def removal_view(removal: "Removal") -> View:
    if removal.done:
        yield f"Removed {removal.name} {removal.version}, and deleted:"
        yield from deletions(removal)
        yield "Its history stays, with a deletion record. Backups are beyond datamgr's reach."
    else:
        yield f"{removal.name} is not held, so there is nothing to remove."
        yield from _remains(removal)


def deletions(plan: "Removal") -> list[str]:
    items = [f"  {i.what}: {counted(i.files, 'file')}, {size(i.bytes)}, in {i.folder}" for i in plan.items]
    return [*(items or ["  its record only"]), *_remains(plan)]


def _remains(plan: "Removal") -> Iterator[str]:
    if plan.remains_in:
        yield f"Your own folder is not deleted, and the data remains in {plan.remains_in}"
    if plan.derived:
        yield f"Made from it, still under its terms, and not removed with it: {', '.join(plan.derived)}"
    if plan.files_left:
        yield f"Not deleted, as never recorded: {counted(plan.files_left, 'file')} in {plan.folder}"
    if plan.linked_away:
        where = f"in {first_few(plan.linked_to, 5)}" if plan.linked_to else "under a hard link"
        yield f"Not destroyed, as linked elsewhere: {counted(plan.linked_away, 'file')}, remaining {where}"
    if plan.missing:
        yield f"Not there to delete: {counted(plan.missing, 'recorded file')}. A copy that was moved remains."
    if plan.scanned_for and plan.done:
        yield "`datamgr scan` can no longer find its text. If you ran no last scan, get it again and run one."
    elif plan.scanned_for:
        yield "First run a last `datamgr scan` of your projects: afterwards no scan can find its text."


def bibtex_view(citations: "Citations") -> View:
    # BibTeX starts an entry at any @, even in a comment.
    statement = citations.statement.replace("@", " at ")
    rows = [row for part in statement.splitlines() for row in textwrap.wrap(part, 98) or [""]]
    yield "\n\n".join(filter(None, [citations.bibtex, "\n".join(f"% {row}".rstrip() for row in rows)]))


def citations_view(citations: "Citations") -> View:
    yield "\n\n".join(filter(None, [citations.text, citations.statement]))
