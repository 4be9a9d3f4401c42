"""The tabs of the detail pane."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.text import Text

from datamgr.catalog.citing import as_text
from datamgr.display import details as parts
from datamgr.display.kit import (
    bullets,
    drawn,
    figure,
    keys,
    line,
    pairs,
    plain,
    sections,
    stack,
    table,
    titled,
    toned,
    warnings,
)
from datamgr.display.runs import UNSEEN, reach_view, run_view
from datamgr.display.terms import acceptances_view, decision_view, lineage_tree, terms_view
from datamgr.display.uses import QUESTIONS
from datamgr.operations.overview import UNACCEPTED_READER
from datamgr.operations.show import Details, TableView

_NEXT_STEP = {
    "not held": "`f` fetches it, `A` adopts a copy that you have",
    "partial": "`f` fetches the rest",
    "changed": "`v` lists what changed, `r` repairs it",
    "stale": "`r` builds its tables again",
}


def _about(details: Details) -> RenderableType:
    step = _NEXT_STEP.get(details.state)
    if step is None and UNACCEPTED_READER in details.attention:
        step = "`w` shows who can read it"
    if step is None and any(one != details.state for one in details.attention):
        step = "`a` accepts its terms again"
    return sections(
        stack(line(parts.state(details), step and keys(f"  {step}")), details.description),
        pairs((QUESTIONS[use], toned(verdict)) for use, verdict in details.verdicts.items()),
        parts.facts(details, ("Terms", details.lineage[0].terms.title)),
        drawn(parts.journal_view(details.journal)) if details.journal else None,
        titled("Notes", bullets(details.notes)),
    )


def _terms(details: Details) -> RenderableType:
    answers = [
        drawn(decision_view(plain(f"{QUESTIONS[use]}? ", "bold"), decision))
        for use, decision in details.permissions.items()
    ]
    return sections(
        *answers,
        drawn([*terms_view(details), *acceptances_view(details)]),
        plain("This is our reading of the terms, and not legal advice.", "dim"),
    )


def _files(details: Details) -> RenderableType:
    return drawn(list(parts.files_view(details)) or [plain("No file is held, and no hash is known.", "dim")])


def _tables(details: Details) -> RenderableType:
    rows: list[list[str | Text]] = [
        [one.name, figure(one.expected_rows), figure(one.rows), _agreement(one), parts.file_of(one)]
        for one in details.tables
    ]
    grid = table(["Table", ">Expected", ">Found", "", "File"], rows, wrap=["Table", "File"])
    listed = grid or plain("No tables are known.", "dim")
    return sections(listed, parts.more_tables(details), warnings(parts.table_remarks(details)))


def _agreement(table: TableView) -> Text:
    if table.stale:
        return toned("stale")
    if table.rows is None or table.expected_rows is None:
        return plain(table.expected_evidence or "", "dim")
    return toned("ok") if table.rows == table.expected_rows else toned("changed", "differs")


def _sources(details: Details) -> RenderableType:
    sources = [
        stack(
            line(
                role(source.role),
                "" if source.id == source.role else f"  {source.id}",
                plain("  held", "bold") if source.held else None,
            ),
            plain(source.address, "dim"),
        )
        for source in details.sources
    ]
    lineage = titled("Lineage: whose terms bind it", lineage_tree(details.lineage))
    return sections(titled("Sources", bullets(sources)), lineage)


def role(name: str) -> Text:
    mirror = name.replace("authors-", "authors' ").replace("-mirror", " mirror")
    return toned(name) if name == "official" else plain(mirror, "yellow")


def _runs(details: Details) -> RenderableType:
    return sections(
        titled("What it has reached", reach_view(details.reached))
        if details.runs and details.reached
        else None,
        titled("Held, and made from it", bullets(details.derived)),
        *(drawn(run_view(run)) for run in reversed(details.runs)),
        None if details.runs else "No run has read it. Start a program with `datamgr run -- COMMAND`.",
        plain(UNSEEN, "dim"),
    )


def _citations(details: Details) -> RenderableType:
    return sections(
        *map(as_text, details.citations),
        keys("`c` gives BibTeX, with the works of its parents" if details.citations else "No work is named."),
    )


TABS: dict[str, Callable[[Details], RenderableType]] = {
    "About": _about,
    "Terms": _terms,
    "Files": _files,
    "Tables": _tables,
    "Sources": _sources,
    "Citations": _citations,
    "Runs": _runs,
}
