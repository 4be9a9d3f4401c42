"""Views of where a dataset goes: who can read a copy, and an export, a citation or a removal."""

import shlex
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from datamgr.display.blocks import TextLike, bullets, coloured, heading, indented, line, styled, table
from datamgr.display.terms import conditions, describe_acceptance, describe_basis
from datamgr.display.view import View
from datamgr.words import counted, first_few, first_lines, one_line, size

if TYPE_CHECKING:
    from datamgr.operations.access import AccessReport, AccessToAll
    from datamgr.operations.cite import Citations
    from datamgr.operations.export.export import ExportReport
    from datamgr.operations.remove import Removal
    from datamgr.operations.revoke import Revoked
    from datamgr.sharing import Reader, Synced

_MOST_OTHERS = 30


def access_view(report: "AccessReport") -> View:
    yield from _readers_view(report)
    yield from _limits_view([report])


def access_to_all_view(reports: "AccessToAll") -> View:
    for report in reports.datasets:
        yield from _readers_view(report)
        yield ""
    yield bullets(reports.problems, styled("!", "red"))
    yield from _limits_view(reports.datasets)


def _limits_view(reports: list["AccessReport"]) -> View:
    yield from (line("\n", note) for note in dict.fromkeys(n for one in reports for n in one.notes))
    if not_seen := dict.fromkeys(text for one in reports for text in one.not_seen):
        yield heading("Not seen")
        yield indented(bullets([styled(text, "dim") for text in not_seen]))


def _readers_view(report: "AccessReport") -> View:
    if report.synced:
        yield from _synced_view(report.synced)
    verdict = "readers and acceptances agree" if report.ok else "readers and acceptances differ"
    name = styled(f"{report.unambiguous_name}: ", "bold")
    yield line(name, coloured("ok" if report.ok else "finding", verdict))
    yield styled(f"{counted(report.files, 'file')} in {report.folder}", "dim")
    others = [one for one in report.accounts if not (one.own or one.relied_on)]
    hidden = others[0 if report.everyone else _MOST_OTHERS :]
    shown = report.accounts[: len(report.accounts) - len(hidden)]
    yield ""
    columns = ["Account", "Can read", "Acceptance", "By", "Until", "Reference"]
    yield table(columns, map(_row, shown), wrap=["By", "Reference"])
    if hidden:
        yield f"Other readers: {first_few([one.account for one in hidden], _MOST_OTHERS)}"
    problems = [*(report.doubts if not report.ok else ()), *(p for one in shown for p in _problems(one))]
    if problems:
        yield ""
        yield bullets(problems, styled("!", "red"))
    if not report.ok and not report.synced and report.kept_here:
        does = "For the commands that make them agree" if report.in_place else "To make them agree"
        yield f"{does}: datamgr access {report.unambiguous_name} --sync"
    if report.synced:  # which opens the folders that are datamgr's own
        yield from _closed_folders_view(report)


def _row(one: "Reader") -> list[TextLike]:
    given = one.relied_on
    reads = "yes" if one.reads_all else "in part" if one.can_read else "no"
    until = given and (given.ends or "no end")
    return [
        line(one.account, styled(" (you)" if one.own else "" if one.exists else " (gone)", "dim")),
        styled(reads, "red" if one.is_unaccepted else "yellow" if one.is_kept_out else ""),
        coloured(one.acceptance),
        given.by if given else "",
        str(until or ""),
        (given and given.reference) or "",
    ]


def _problems(one: "Reader") -> Iterator[str]:
    if one.is_unaccepted:
        why = one.refusal or f"its acceptance is not in force ({one.acceptance})"
        yield f"{one.account} can read it, though {why}."
    elif one.is_kept_out:
        why = f" It is not let in, since {one.refusal}." if one.refusal else ""
        yield f"{one.account} has accepted, and cannot read {'all of it' if one.can_read else 'it'}.{why}"


def _closed_folders_view(report: "AccessReport") -> View:
    closed_to: dict[str, list[str]] = {}
    for one in report.accounts:
        if not one.refusal:
            for folder in one.closed_folders:
                closed_to.setdefault(folder, []).append(one.account)
    for folder, names in closed_to.items():
        yield f"{folder} is closed to {', '.join(names)}, and datamgr does not change it. Its owner can run:"
        entries = ",".join(f"u:{name}:x" for name in names)
        yield f"  setfacl -m {shlex.quote(entries)} {shlex.quote(folder)}"


def _synced_view(synced: "Synced") -> View:
    if synced.commands:
        yield "Nothing was changed: a folder recorded in place is yours. These commands would do it:"
        yield from (f"  {command}" for command in synced.commands)
    else:
        changes = (("Let in", synced.granted), ("Shut out", synced.removed))
        said = [f"{how}: {', '.join(names)}." for how, names in changes if names]
        yield " ".join(["Its permissions are set.", *said])
    yield from (line(styled("Warning: ", "yellow"), text) for text in synced.warnings)
    yield ""


def revoked_view(revoked: "Revoked") -> View:
    for one in revoked.acceptances:
        yield f"{one.dataset.partition('@')[0]}: ended the acceptance by {describe_acceptance(one)}"
    yield from map(describe_basis, revoked.withdrawn)
    if any(not one.account for one in revoked.acceptances):
        yield "Every use of it, and of what derives from it, is refused until you accept again."
    for ref, synced in revoked.synced.items():
        yield styled(ref, "bold")
        yield from _synced_view(synced)
    if revoked.synced:
        yield "A file that is open already stays readable, so have their jobs ended. Copies they made remain."
    yield bullets(revoked.problems, styled("!", "red"))
    yield from revoked.notes
    if revoked.still_accepted:
        yield f"{revoked.acceptance.account} still has an acceptance of: {', '.join(revoked.still_accepted)}"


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
    remains = plan.remains
    if derived := sorted({*plan.derived, *remains.datasets}):
        yield f"Made from it, still under its terms, and not removed with it: {', '.join(derived)}"
    if remains.copies:
        yield f"Copies that are not deleted (`datamgr copies {plan.name} --delete` deletes those in caches):"
        yield from (f"  {one_line(path)}" for path in first_lines(remains.copies, 20, "--json"))
    if remains.open_leaks:
        yield f"{counted(remains.open_leaks, 'open leak')}: clean what `scan` found, and scan again."
    if runs := [*remains.live_runs, *remains.unfinished_runs]:
        yield f"Runs that read it and have not ended, so may still write copies: {first_few(runs, 10)}"
    if plan.readers:
        yield f"Could read it or had accepted, so may have copies of their own: {first_few(plan.readers, 20)}"
    yield from (f"Not searched: {text}" for text in plan.not_searched)
    if plan.files_left:
        yield f"Not deleted, as never recorded: {counted(plan.files_left, 'file')} in {plan.folder}"
    if plan.linked_away:
        where = f"in {first_few(plan.linked_to, 5)}" if plan.linked_to else "under a hard link"
        yield f"Not destroyed, as linked elsewhere: {counted(plan.linked_away, 'file')}, remaining {where}"
    if plan.missing:
        yield f"Not there to delete: {counted(plan.missing, 'recorded file')}. A copy that was moved remains."
    if plan.index_kept:
        yield "Its scan index stays until all that is gone, so `scan`, `export` and the guard still know it."
    elif plan.scanned_for and plan.done:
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
