"""How verdicts, exports, citations and removals look."""

import textwrap
from typing import TYPE_CHECKING

from datamgr.display.terminal import coloured, paragraph, say, text
from datamgr.words import counted, size

if TYPE_CHECKING:
    from datamgr.catalog.verdicts import Decision
    from datamgr.operations.basis import BasisRecorded
    from datamgr.operations.check import CheckReport
    from datamgr.operations.cite import Citations
    from datamgr.operations.export.export import ExportReport
    from datamgr.operations.remove import Removal


def render_answers(report: "CheckReport") -> None:
    for answer in report.datasets:
        _render_decision(answer.name + (f", table {answer.table}" if answer.table else ""), answer)
        if answer.verdict == "unclear":
            paragraph(
                "Unclear terms are not permission. If you get permission in writing, see `datamgr basis`."
            )
        elif not answer.refused and answer.acceptance not in ("accepted", "not needed"):
            paragraph(f"First accept its terms ({answer.acceptance}): datamgr accept {answer.name}")
    say(text("This is our reading of the terms, not legal advice.", "dim"))


def render_basis(recorded: "BasisRecorded") -> None:
    say(f"Recorded {recorded.basis.document}, SHA-256 {recorded.basis.document_sha256}. Keep the document.")
    _render_decision(recorded.name, recorded.decision)


def _render_decision(subject: str, decision: "Decision") -> None:
    say(text(subject, "bold"), f": {decision.use} is ", coloured(decision.verdict))
    for words in [*decision.reasons, *(f"Condition: {condition}" for condition in decision.conditions)]:
        paragraph(words)
    for url in dict.fromkeys(g.url for g in decision.grounds if g.url and g.verdict == decision.verdict):
        say(text(f"  {url}", "dim"))


def render_export(report: "ExportReport") -> None:
    say(f"{report.name}: exported {counted(report.files, 'file')} ({size(report.bytes)}) to {report.path}")
    for condition in report.conditions:
        paragraph(f"Condition: {condition}")
    for warning in report.warnings:
        say(text(f"Warning: {warning}", "yellow"), stderr=True)


def render_bibtex(citations: "Citations") -> None:
    # BibTeX starts an entry at any @, even in a comment.
    statement = citations.statement.replace("@", " at ")
    lines = [line for part in statement.splitlines() for line in textwrap.wrap(part, 98) or [""]]
    say("\n\n".join(filter(None, [citations.bibtex, "\n".join(f"% {line}".rstrip() for line in lines)])))


def render_citations(citations: "Citations") -> None:
    say("\n\n".join(filter(None, [citations.text, citations.statement])))


def describe_plan(plan: "Removal") -> str:
    return "\n".join([f"Removing {plan.name} {plan.version} will delete:", *_items(plan), *_remains(plan)])


def render_removal(removal: "Removal") -> None:
    if removal.done:
        lines = [
            f"Removed {removal.name} {removal.version}, and deleted:",
            *_items(removal),
            *_remains(removal),
        ]
        say(
            "\n".join(
                [*lines, "Its history stays, with a deletion record. Backups are beyond datamgr's reach."]
            )
        )
    else:
        say("\n".join([f"{removal.name} is not held, so there is nothing to remove.", *_remains(removal)]))


def _items(plan: "Removal") -> list[str]:
    lines = [f"  {i.what}: {counted(i.files, 'file')}, {size(i.bytes)}, in {i.folder}" for i in plan.items]
    return lines or ["  its record only"]


def _remains(plan: "Removal") -> list[str]:
    lines = (
        [f"Your own folder is not deleted, and the data remains in {plan.remains_in}"]
        if plan.remains_in
        else []
    )
    if plan.files_left:
        lines.append(f"Not deleted, as never recorded: {counted(plan.files_left, 'file')} in {plan.folder}")
    return lines
