"""One dataset in full. `show` prints these parts in a row, and the terminal UI puts them under tabs."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from datamgr.catalog.citing import as_text
from datamgr.display.blocks import (
    bullets,
    coloured,
    figure,
    heading,
    indented,
    key_hint,
    line,
    linked,
    moment,
    pairs,
    rendered,
    sections,
    short,
    stack,
    styled,
    table,
    titled,
    warnings,
)
from datamgr.display.runs import UNSEEN, reach_view, run_view
from datamgr.display.terms import QUESTIONS, acceptances_view, decision_view, lineage_tree, terms_view
from datamgr.display.view import View
from datamgr.jama.summary import JournalSummary, ids
from datamgr.operations.overview import UNACCEPTED_READER
from datamgr.operations.show import Details, TableView
from datamgr.words import counted, describe_rows, size

MOST_SHOWN = 40
_FOOTINGS = {
    "measured": "measured on the real files",
    "partly measured": "partly measured on the real files",
    "reported": "reported by others, and not measured",
    "stated": "stated by one source, and not measured",
    "unknown": "unknown: no SHA-256 or count is pinned",
}
_NEXT_STEP = {
    "not held": "`f` fetches it, `A` adopts a copy that you have",
    "partial": "`f` fetches the rest",
    "changed": "`v` lists what changed, `r` repairs it",
    "stale": "`r` builds its tables again",
}


def details_view(details: Details) -> View:
    yield line(styled(details.name, "bold"), f" {details.version}", details.title and f"  {details.title}")
    yield indented(details.description, *(f"Note: {note}" for note in details.notes))
    yield ""
    yield indented(facts(details, ("State", state(details))))
    yield from journal_view(details.journal)
    if details.tables:
        yield heading("Tables")
        rows = [(t.name, figure(t.rows), _expected(t), file_of(t)) for t in details.tables]
        yield indented(table(["Name", ">Rows", "Expected", "File"], rows, wrap=["File", "Name"]))
        yield indented(more_tables(details), *(styled(remark, "yellow") for remark in table_remarks(details)))
    yield from files_view(details)
    yield heading("Sources")
    for source in details.sources:
        yield f"  {source.id} ({source.role}{', held' if source.held else ''}): {source.address}"
        yield indented(source.compared and f"Compared on {source.compared}", by=4)
    yield from terms_view(details)
    yield heading("May I? (our reading, not legal advice)")
    for use, decision in details.permissions.items():
        yield from decision_view(styled(f"  {use}: "), decision, indent=4)
    if len(details.lineage) > 1:
        yield heading("Lineage")
        yield indented(lineage_tree(details.lineage))
    if details.derived:
        yield heading("Made from it")
        yield indented(", ".join(details.derived))
    if details.runs and details.reached:
        yield heading(f"Reached (`datamgr runs {details.name}` lists the runs)")
        yield indented(reach_view(details.reached))
    yield from acceptances_view(details)
    if details.citations:
        yield heading("Cite")
        yield indented(*map(as_text, details.citations))


def documents_view(details: Details) -> View:
    if not details.documents:
        yield f"No licence text has been received for {details.name}."
    for document in details.documents:
        changed = "" if document.acknowledged else " (changed)"
        yield heading(f"{document.name}, received {moment(document.at)}{changed}")
        yield styled(f"{document.url or ''}\nSHA-256 {document.sha256}\n", "dim")
        yield document.text.replace("\r\n", "\n")


def state(details: Details) -> Text:
    remarks = [details.extent, *details.flags, *(one for one in details.attention if one != details.state)]
    return line(coloured(details.state), *(f", {remark}" for remark in remarks if remark))


def facts(details: Details, first: tuple[str, str | Text]) -> Table | None:
    how = "downloaded" if details.origin == "fetched" else "supplied by the user"
    role = "" if details.source_role == "official" else f" ({details.source_role})"
    obtained = f"{moment(details.obtained_at)}, {how}; source {details.source}{role}"
    if made := details.made:
        replaced = f", and overwritten by {made.superseded_by}" if made.superseded_by else ""
        obtained = f"{moment(details.obtained_at)}, made by run {made.run}{replaced}"
    conflict = " (conflicts with the terms below, which apply)" if details.licence_conflict else ""
    amount = f"{counted(details.file_count, 'file')}, {size(details.bytes or 0)}"
    repeated = f"{figure(details.distinct_rows)}, or {figure(details.rows)} with tables that repeat others"
    said = details.stated
    stated = f"{said.licence or 'no licence'}, on {said.on} at {said.by}" if said else None
    return pairs(
        [
            first,
            ("Folder", details.folder),
            ("Size", details.origin and amount),
            ("Rows", repeated * (details.rows != details.distinct_rows)),
            ("Obtained", details.origin and obtained),
            ("Revision", details.revision),
            ("Part", ", ".join(details.include or ())),
            ("Default part", (not details.origin and ", ".join(details.default_include)) or None),
            ("Pins", _FOOTINGS[details.evidence]),
            ("Verified", details.origin and (moment(details.verified_at) or "not since it was obtained")),
            ("Source declares", details.declared_licence and details.declared_licence + conflict),
            ("Stated by source", stated),
            ("Your account", details.account_standing.sentence if details.account_standing else None),
            (
                "Drawn from",
                ", ".join(details.drawn_from) + " (whose terms are not applied)" * bool(details.drawn_from),
            ),
            ("At its source", _upstream(details)),
            ("Homepage", details.homepage and linked(details.homepage)),
        ]
    )


def _upstream(details: Details) -> Text | None:
    if (answer := details.upstream) is None:
        return None
    latest = f" ({short(answer.latest)})" if answer.status == "newer" else ""
    return line(coloured(answer.status), f"{latest}, as of {moment(answer.at)}")


def journal_view(journal: JournalSummary | None) -> View:
    if journal:
        yield heading("State these with any result")
        problems = [styled(f"{kind}: {ids(cases)}", "yellow") for kind, cases in journal.by_problem().items()]
        yield indented(pairs(journal.facts.items()), *problems)


def file_of(one: TableView) -> Text:
    return line(one.file, styled(" (evaluation only)", "dim") if one.evaluation_only else None)


def more_tables(details: Details) -> str | None:
    more = details.table_count - len(details.tables)
    return f"and {more:,} more, which `show --json` lists with their warnings" if more > 0 else None


def table_remarks(details: Details) -> list[str]:
    remarks = []
    for one in details.tables:
        oddities = one.build.oddities if one.build else {}
        odd = [f"{kind}: {describe_rows(rows)}" for kind, rows in oddities.items()]
        stale = [f"stale: {one.stale}"] if one.stale else []
        remarks += [f"{one.name}: {remark}" for remark in [*one.warnings, *stale, *odd]]
    return remarks


def _expected(one: TableView) -> str:
    return "" if one.expected_rows is None else f"{one.expected_rows:,} {one.expected_evidence}"


def files_view(details: Details) -> View:
    if details.files:
        yield heading("Files")
    for file in details.files:
        yield _file(file.path, f"{size(file.bytes)}, {file.accessed_at}", file.sha256, file.evidence)
    if details.file_count > len(details.files):
        yield f"  and {details.file_count - len(details.files):,} more, which --json lists"
    if details.expected_files and not details.files:
        yield heading("Expected files")
        for pin in details.expected_files:
            yield _file(pin.path, "" if pin.bytes is None else size(pin.bytes), pin.sha256, pin.evidence)
    if details.repins:
        yield heading("Deviations from what was expected")
    for repin in details.repins[:MOST_SHOWN]:
        yield indented(styled(f"{repin.path}: repinned {moment(repin.at)}: {repin.reason}", "yellow"))
        yield styled(f"    was {repin.was or 'not pinned'}\n    now {repin.sha256 or 'absent'}", "dim")
    if more := len(details.repins[MOST_SHOWN:]):
        yield f"  and {more:,} more, which --json lists"


def _file(path: str, about: str, sha256: str, evidence: str) -> Text:
    known = styled(evidence, "yellow" if evidence in ("first-seen", "repinned") else "dim")
    return line(f"  {path}  ", styled(f"{about}\n    {sha256} ", "dim"), known)


def _about(details: Details) -> RenderableType:
    step = _NEXT_STEP.get(details.state)
    if step is None and UNACCEPTED_READER in details.attention:
        step = "`w` shows who can read it"
    if step is None and any(one != details.state for one in details.attention):
        step = "`a` accepts its terms again"
    return sections(
        stack(line(state(details), step and key_hint(f"  {step}")), details.description),
        pairs((QUESTIONS[use], coloured(verdict)) for use, verdict in details.verdicts.items()),
        facts(details, ("Terms", details.lineage[0].terms.title)),
        rendered(journal_view(details.journal)) if details.journal else None,
        titled("Notes", bullets(details.notes)),
    )


def _terms(details: Details) -> RenderableType:
    answers = [
        rendered(decision_view(styled(f"{QUESTIONS[use]}? ", "bold"), decision))
        for use, decision in details.permissions.items()
    ]
    return sections(
        *answers,
        rendered([*terms_view(details), *acceptances_view(details)]),
        styled("This is our reading of the terms, and not legal advice.", "dim"),
    )


def _files(details: Details) -> RenderableType:
    return rendered(list(files_view(details)) or [styled("No file is held, and no hash is known.", "dim")])


def _tables(details: Details) -> RenderableType:
    rows: list[list[str | Text]] = [
        [one.name, figure(one.expected_rows), figure(one.rows), _agreement(one), file_of(one)]
        for one in details.tables
    ]
    grid = table(["Table", ">Expected", ">Found", "", "File"], rows, wrap=["Table", "File"])
    listed = grid or styled("No tables are known.", "dim")
    return sections(listed, more_tables(details), warnings(table_remarks(details)))


def _agreement(table: TableView) -> Text:
    if table.stale:
        return coloured("stale")
    if table.rows is None or table.expected_rows is None:
        return styled(table.expected_evidence or "", "dim")
    return coloured("ok") if table.rows == table.expected_rows else coloured("changed", "differs")


def _sources(details: Details) -> RenderableType:
    sources = [
        stack(
            line(
                role(source.role),
                "" if source.id == source.role else f"  {source.id}",
                styled("  held", "bold") if source.held else None,
            ),
            styled(source.address, "dim"),
        )
        for source in details.sources
    ]
    lineage = titled("Lineage: whose terms bind it", lineage_tree(details.lineage))
    return sections(titled("Sources", bullets(sources)), lineage)


def role(name: str) -> Text:
    mirror = name.replace("authors-", "authors' ").replace("-mirror", " mirror")
    return coloured(name) if name == "official" else styled(mirror, "yellow")


def _runs(details: Details) -> RenderableType:
    return sections(
        titled("What it has reached", reach_view(details.reached))
        if details.runs and details.reached
        else None,
        titled("Held, and made from it", bullets(details.derived)),
        *(rendered(run_view(run)) for run in reversed(details.runs)),
        None if details.runs else "No run has read it. Start a program with `datamgr run -- COMMAND`.",
        styled(UNSEEN, "dim"),
    )


def _citations(details: Details) -> RenderableType:
    return sections(
        *map(as_text, details.citations),
        key_hint(
            "`c` gives BibTeX, with the works of its parents" if details.citations else "No work is named."
        ),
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
