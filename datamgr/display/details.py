"""One dataset in full. `show` prints these parts in a row, and the terminal UI puts them under tabs."""

from rich.table import Table
from rich.text import Text

from datamgr.catalog.citing import as_text
from datamgr.display.kit import (
    View,
    figure,
    heading,
    indented,
    line,
    linked,
    moment,
    pairs,
    plain,
    short,
    table,
    toned,
)
from datamgr.display.runs import reach_view
from datamgr.display.terms import acceptances_view, decision_view, lineage_tree, terms_view
from datamgr.jama.summary import JournalSummary, ids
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


def details_view(details: Details) -> View:
    yield line(plain(details.name, "bold"), f" {details.version}", details.title and f"  {details.title}")
    yield indented(details.description, *(f"Note: {note}" for note in details.notes))
    yield ""
    yield indented(facts(details, ("State", state(details))))
    yield from journal_view(details.journal)
    if details.tables:
        yield heading("Tables")
        rows = [(t.name, figure(t.rows), _expected(t), file_of(t)) for t in details.tables]
        yield indented(table(["Name", ">Rows", "Expected", "File"], rows, wrap=["File", "Name"]))
        yield indented(more_tables(details), *(plain(remark, "yellow") for remark in table_remarks(details)))
    yield from files_view(details)
    yield heading("Sources")
    for source in details.sources:
        yield f"  {source.id} ({source.role}{', held' if source.held else ''}): {source.address}"
        yield indented(source.compared and f"Compared on {source.compared}", by=4)
    yield from terms_view(details)
    yield heading("May I? (our reading, not legal advice)")
    for use, decision in details.permissions.items():
        yield from decision_view(plain(f"  {use}: "), decision, indent=4)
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
        yield plain(f"{document.url or ''}\nSHA-256 {document.sha256}\n", "dim")
        yield document.text.replace("\r\n", "\n")


def state(details: Details) -> Text:
    remarks = [details.extent, *details.flags, *(one for one in details.attention if one != details.state)]
    return line(toned(details.state), *(f", {remark}" for remark in remarks if remark))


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
    return line(toned(answer.status), f"{latest}, as of {moment(answer.at)}")


def journal_view(journal: JournalSummary | None) -> View:
    if journal:
        yield heading("State these with any result")
        problems = [plain(f"{kind}: {ids(cases)}", "yellow") for kind, cases in journal.by_problem().items()]
        yield indented(pairs(journal.facts.items()), *problems)


def file_of(one: TableView) -> Text:
    return line(one.file, plain(" (evaluation only)", "dim") if one.evaluation_only else None)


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
        yield indented(plain(f"{repin.path}: repinned {moment(repin.at)}: {repin.reason}", "yellow"))
        yield plain(f"    was {repin.was or 'not pinned'}\n    now {repin.sha256 or 'absent'}", "dim")
    if more := len(details.repins[MOST_SHOWN:]):
        yield f"  and {more:,} more, which --json lists"


def _file(path: str, about: str, sha256: str, evidence: str) -> Text:
    known = plain(evidence, "yellow" if evidence in ("first-seen", "repinned") else "dim")
    return line(f"  {path}  ", plain(f"{about}\n    {sha256} ", "dim"), known)
