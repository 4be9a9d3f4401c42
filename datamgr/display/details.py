"""One dataset in full: as `show` prints it, and as the tabs of the terminal UI."""

from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from datamgr.catalog.recipe import as_text
from datamgr.display.blocks import (
    TextLike,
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
    row_count,
    sections,
    stack,
    styled,
    table,
    titled,
)
from datamgr.display.fetching import journal_view
from datamgr.display.runs import UNSEEN, reach_view, run_view
from datamgr.display.terms import QUESTIONS, acceptances_view, decision_view, lineage_tree, terms_view
from datamgr.display.view import View, short_version
from datamgr.operations.overview import OPEN_INCIDENT, UNACCEPTED_READER
from datamgr.operations.show import Details, TableView
from datamgr.words import and_more, counted, describe_rows, size

if TYPE_CHECKING:
    from datamgr.audit.custody import Custody

MOST_SHOWN = 40
_NO_FILES = "No file is held, and no hash is known."
_EVIDENCE = {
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
    yield indented(_facts(details, ("State", _state(details))))
    yield from journal_view(details.journal)
    if details.tables:
        yield heading("Tables")
        yield indented(*tables_view(details))
    yield from files_view(details)
    yield heading("Sources")
    yield from sources_view(details)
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


def _state(details: Details) -> Text:
    remarks = [details.extent, *details.flags, *(one for one in details.attention if one != details.state)]
    state = coloured("removed" if details.removed else details.state)
    return line(state, *(f", {remark}" for remark in remarks if remark))


def _facts(details: Details, first: tuple[str, str | Text]) -> Table | None:
    how = "downloaded" if details.origin == "fetched" else "supplied by the user"
    role = "" if details.source_role == "official" else f" ({details.source_role})"
    obtained = f"{moment(details.obtained_at)}, {how}; source {details.source}{role}"
    if made := details.made:
        replaced = f", and overwritten by {made.superseded_by}" if made.superseded_by else ""
        obtained = f"{moment(details.obtained_at)}, made by run {made.run}{replaced}"
    conflict = " (conflicts with the terms below, which apply)" if details.licence_conflict else ""
    amount = f"{counted(details.file_count, 'file')}, {size(details.bytes or 0)}"
    repeated = f"{figure(details.distinct_rows)}, or {figure(details.rows)} with tables that repeat others"
    said, drawn_from = details.stated, ", ".join(details.drawn_from)
    facts = {
        "Folder": details.folder,
        "Size": details.origin and amount,
        "Rows": repeated if details.rows != details.distinct_rows else None,
        "Obtained": details.origin and obtained,
        "Base model": ", ".join(made.base_models) if made else None,
        "Revision": details.revision,
        "Part": ", ".join(details.include or ()),
        "Default part": None if details.origin else ", ".join(details.default_include),
        "Pins": _EVIDENCE[details.evidence],
        "Verified": details.origin and (moment(details.verified_at) or "not since it was obtained"),
        "Source declares": details.declared_licence and details.declared_licence + conflict,
        "Stated by source": f"{said.licence or 'no licence'}, on {said.on} at {said.by}" if said else None,
        "Your account": details.account_standing.sentence if details.account_standing else None,
        "Drawn from": drawn_from and f"{drawn_from} (whose terms are not applied)",
        "At its source": _upstream(details),
        "Homepage": details.homepage and linked(details.homepage),
    }
    return pairs([first, *facts.items()])


def _upstream(details: Details) -> Text | None:
    if (answer := details.upstream) is None:
        return None
    latest = f" ({short_version(answer.latest)})" if answer.status == "newer" else ""
    return line(coloured(answer.status), f"{latest}, as of {moment(answer.at)}")


def tables_view(details: Details) -> View:
    rows: list[list[TextLike]] = []
    remarks = []
    for one in details.tables:
        file = line(one.file, styled(" (evaluation only)", "dim") if one.evaluation_only else None)
        rows.append([one.name, row_count(one.rows, one.blank_rows), _expected_rows(one), file])
        oddities = one.build.oddities if one.build else {}
        odd = [f"{kind}: {describe_rows(numbers)}" for kind, numbers in oddities.items()]
        stale = [f"stale: {one.stale}"] if one.stale else []
        remarks += [styled(f"{one.name}: {remark}", "yellow") for remark in [*one.warnings, *stale, *odd]]
    yield table(["Name", ">Rows", "Expected", "File"], rows, wrap=["File", "Name"]) or "No tables are known."
    yield from and_more(details.table_count - len(details.tables), "`show --json`")
    yield from remarks
    if columns := pairs((one.name, _columns(one)) for one in details.tables if details.origin):
        yield ""
        yield styled("Columns", "bold")
        yield columns


def _columns(one: TableView) -> Text:
    if one.columns is None:
        return styled("not on record" if one.rows is None else "not on record until the next `verify`", "dim")
    remarks = []
    if one.columns_omitted:
        why = (
            "are too many, or could be data"
            if one.columns
            else "could be data; name them in the recipe's `columns`"
        )
        remarks.append(f"{one.columns_omitted:,} not shown, as they {why}")
    if one.columns and one.types_from_rows is not None:
        remarks.append(f"types by the first {counted(one.types_from_rows, 'row')}")
    listed = ", ".join(f"{column['name']}: {column['type']}" for column in one.columns)
    return line(listed, styled(f"{' ' if listed else ''}({'; '.join(remarks)})", "dim") if remarks else None)


def _expected_rows(one: TableView) -> TextLike:
    if one.expected_rows is None:
        return ""
    differs = None if one.rows in (None, one.expected_rows) else styled(", differs", "red")
    return line(f"{one.expected_rows:,} {one.expected_evidence}", differs)


def sources_view(details: Details) -> View:
    for source in details.sources:
        yield f"  {source.id} ({source.role}{', held' if source.held else ''}): {source.address}"
        yield indented(source.compared and f"Compared on {source.compared}", by=4)


def files_view(details: Details) -> View:
    if details.files:
        yield heading("Files")
    for file in details.files:
        yield _file(file.path, f"{size(file.bytes)}, {file.accessed_at}", file.sha256, file.evidence)
    yield indented(*and_more(details.file_count - len(details.files), "--json"))
    if details.expected_files and not details.files:
        yield heading("Expected files")
        for pin in details.expected_files:
            yield _file(pin.path, "" if pin.bytes is None else size(pin.bytes), pin.sha256, pin.evidence)
    if details.repins:
        yield heading("Deviations from what was expected")
    for repin in details.repins[:MOST_SHOWN]:
        yield indented(styled(f"{repin.path}: repinned {moment(repin.at)}: {repin.reason}", "yellow"))
        yield styled(f"    was {repin.was or 'not pinned'}\n    now {repin.sha256 or 'absent'}", "dim")
    yield indented(*and_more(len(details.repins) - MOST_SHOWN, "--json"))


def _file(path: str, about: str, sha256: str, evidence: str) -> Text:
    known = styled(evidence, "yellow" if evidence in ("first-seen", "repinned") else "dim")
    return line(f"  {path}  ", styled(f"{about}\n    {sha256} ", "dim"), known)


def custody_view(custody: "Custody", today: date) -> RenderableType | None:
    had = []
    for one in custody.access:
        fault, lapses = one.fault(today), (styled(f"; {gap.sentence}", "yellow") for gap in one.lapses)
        at_fault = fault and coloured(fault, f"; acceptance {fault}")
        had.append(line(f"{one.account}: {one.period}", *lapses, at_fault))
    topics = (
        (name, bullets([fact.sentence for fact in facts]) or styled(none, "dim"))
        for name, facts, none in custody.topics()
        if name != "Held"  # the facts below say that
    )
    rows = pairs([("Who had it", bullets(had)), *topics, ("Not checked", bullets(custody.not_checked))])
    return stack(styled(custody.summary, "bold"), rows)


def about_view(details: Details, custody: RenderableType | None = None) -> RenderableType:
    step = _NEXT_STEP.get(details.state)
    if OPEN_INCIDENT in details.attention:
        step = "page `5` lists the incidents"
    if step is None and UNACCEPTED_READER in details.attention:
        step = "`w` shows who can read it"
    if step is None and any(one != details.state for one in details.attention):
        step = "`a` accepts its terms again"
    return sections(
        stack(
            line(_state(details), step and key_hint(f"  {step}")),
            pairs((QUESTIONS[use], coloured(verdict)) for use, verdict in details.verdicts.items()),
        ),
        custody,
        details.description,
        _facts(details, ("Terms", details.lineage[0].terms.title)),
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


def _sources(details: Details) -> RenderableType:
    lineage = titled("Lineage: whose terms bind it", lineage_tree(details.lineage))
    return sections(titled("Sources", *sources_view(details)), lineage)


def _runs(details: Details) -> RenderableType:
    return sections(
        titled("Held, and made from it", bullets(details.derived)),
        *(rendered(run_view(run)) for run in reversed(details.runs)),
        None if details.runs else "No run has read it. Start a program with `datamgr run -- COMMAND`.",
        styled(UNSEEN, "dim"),
    )


def _citations(details: Details) -> RenderableType:
    hint = "`c` gives BibTeX, with the works of its parents" if details.citations else "No work is named."
    return sections(*map(as_text, details.citations), key_hint(hint))


TABS: dict[str, Callable[[Details], RenderableType]] = {
    "About": about_view,
    "Terms": _terms,
    "Files": lambda details: rendered([*filter(None, files_view(details))] or [_NO_FILES]),
    "Tables": lambda details: rendered(tables_view(details)),
    "Sources": _sources,
    "Citations": _citations,
    "Runs": _runs,
}
