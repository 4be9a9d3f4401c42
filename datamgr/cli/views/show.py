"""How `show` looks."""

from collections.abc import Sequence

from rich.text import Text
from rich.tree import Tree

from datamgr.catalog.attestations import Acceptance
from datamgr.catalog.citing import as_text
from datamgr.catalog.lineage import Link
from datamgr.display.terminal import (
    coloured,
    fields,
    heading,
    moment,
    number,
    paragraph,
    say,
    show,
    table,
    text,
)
from datamgr.operations.show import Details, TableView
from datamgr.words import counted, describe_rows, size
from datamgr.workspace.jama.summary import ids

MOST_SHOWN = 40
_ORIGINS = {"fetched": "downloaded", "adopted": "supplied by the user", "local": "supplied by the user"}
_VIA = {"source": "same source", "content": "same bytes", "recorded": "as recorded when obtained"}


def render_details(details: Details) -> None:
    say(text(details.name, "bold"), f" {details.version}", f"  {details.title}" if details.title else "")
    for words in filter(None, [details.description, *(f"Note: {note}" for note in details.notes)]):
        paragraph(words)
    say()
    show(fields(_summary(details)), indent=2)
    _render_journal(details)
    _render_tables(details)
    _render_files(details)
    heading("Sources")
    for source in details.sources:
        say(f"  {source.id} ({source.role}{', held' if source.held else ''}): {source.address}")
        if source.compared:
            paragraph(f"Compared on {source.compared}", indent=4)
    _render_terms(details)
    if details.citations:
        heading("Cite")
        for work in details.citations:
            paragraph(as_text(work))


def render_documents(details: Details) -> None:
    if not details.documents:
        say(f"No licence text has been received for {details.name}.")
    for document in details.documents:
        heading(
            f"{document.name}, received {moment(document.at)}"
            + ("" if document.acknowledged else " (changed)")
        )
        say(text(f"{document.url or ''}\nSHA-256 {document.sha256}\n", "dim"))
        say(document.text.replace("\r\n", "\n"))


def _summary(details: Details) -> list[tuple[str, str | Text | None]]:
    remarks = [
        *filter(None, [details.extent]),
        *details.flags,
        *(a for a in details.attention if a != details.state),
    ]
    source = f"source {details.source}" + (
        "" if details.source_role == "official" else f" ({details.source_role})"
    )
    obtained = details.origin and f"{moment(details.obtained_at)}, {_ORIGINS[details.origin]}; {source}"
    conflict = " (conflicts with the terms below, which apply)" if details.licence_conflict else ""
    return [
        ("State", Text.assemble(coloured(details.state), text("".join(f", {remark}" for remark in remarks)))),
        ("Folder", details.folder),
        (
            "Size",
            None
            if details.bytes is None
            else f"{counted(details.file_count, 'file')}, {size(details.bytes)}",
        ),
        ("Obtained", obtained),
        ("Revision", details.revision),
        ("Part", ", ".join(details.include or ())),
        ("Verified", details.origin and (moment(details.verified_at) or "not since it was obtained")),
        ("Source declares", details.declared_licence and details.declared_licence + conflict),
        ("Homepage", details.homepage),
    ]


def _render_journal(details: Details) -> None:
    if details.journal:
        heading("State these with any result")
        show(fields(details.journal.facts.items()), indent=2)
        for kind, cases in details.journal.by_problem().items():
            paragraph(text(f"{kind}: {ids(cases)}", "yellow"))


def _render_tables(details: Details) -> None:
    if not details.tables:
        return
    heading("Tables")
    rows = [[t.name, number(t.rows), _expected(t), t.file + _marks(t)] for t in details.tables]
    show(table(["Name", "Rows", "Expected", "File"], rows, right=["Rows"], wrap=["File", "Name"]), indent=2)
    for one in details.tables:
        odd = [
            f"{kind}: {describe_rows(rows)}"
            for kind, rows in (one.build.oddities if one.build else {}).items()
        ]
        for warning in [*one.warnings, *filter(None, [one.stale and f"stale: {one.stale}"]), *odd]:
            paragraph(text(f"{one.name}: {warning}", "yellow"))


def _expected(one: TableView) -> str:
    return "" if one.expected_rows is None else f"{one.expected_rows:,} {one.expected_evidence}"


def _marks(one: TableView) -> str:
    return " (evaluation only)" if one.evaluation_only else ""


def _render_files(details: Details) -> None:
    if details.files:
        heading("Files")
    for file in details.files:
        say(f"  {file.path}  ", text(f"{size(file.bytes)}, {file.accessed_at}", "dim"))
        say(text(f"    {file.sha256} {file.evidence}", "dim"))
    if details.file_count > len(details.files):
        say(f"  and {details.file_count - len(details.files):,} more, which --json lists")
    if details.expected_files and not details.files:
        heading("Expected files")
        for pin in details.expected_files:
            say(f"  {pin.path}  ", text("" if pin.bytes is None else size(pin.bytes), "dim"))
            say(text(f"    {pin.sha256} {pin.evidence}", "dim"))
    if details.repins:
        heading("Deviations from what was expected")
    for repin in details.repins[:MOST_SHOWN]:
        paragraph(text(f"{repin.path}: repinned {moment(repin.at)}: {repin.reason}", "yellow"))
        say(text(f"    was {repin.was or 'not pinned'}\n    now {repin.sha256 or 'absent'}", "dim"))


def _render_terms(details: Details) -> None:
    for terms in {link.terms.id: link.terms for link in details.lineage}.values():
        heading(f"Terms: {terms.title} ({terms.id})")
        paragraph(terms.summary)
        show(fields([("Declared", terms.declared), ("Real text", terms.url)]), indent=2)
        for duty in terms.duties:
            paragraph(f"- {duty}")
    heading("May I? (our reading, not legal advice)")
    for use, decision in details.permissions.items():
        say(f"  {use}: ", coloured(decision.verdict))
        for words in [*decision.reasons, *(f"Condition: {condition}" for condition in decision.conditions)]:
            paragraph(words, indent=4)
    if len(details.lineage) > 1:
        heading("Lineage")
        show(lineage_tree(details.lineage), indent=2)
    if details.acceptance != "not needed":
        heading(f"Acceptance: {details.acceptance}")
    for acceptance in details.acceptances:
        paragraph(describe_acceptance(acceptance))
    for basis in details.bases:
        paragraph(
            f"Written basis for {basis.use} from {basis.grantor}, until {basis.expires}: {basis.document}"
        )


def describe_acceptance(acceptance: Acceptance) -> str:
    parts = [
        f"{acceptance.by}, {moment(acceptance.at)}, for: {acceptance.purpose}",
        acceptance.reference and f"reference: {acceptance.reference}",
        acceptance.expires and f"expires {acceptance.expires}",
        acceptance.adopt_only and "adoption only",
    ]
    return "; ".join(map(str, filter(None, parts)))


def lineage_tree(lineage: Sequence[Link]) -> Tree:
    def label(link: Link) -> Text:
        how = f", {_VIA[link.via]}" if link.via in _VIA else ""
        return Text.assemble(text(link.dataset), text(f"  {link.terms.id}{how}", "dim"))

    root = Tree(label(lineage[0]))
    nodes = {lineage[0].dataset: root}
    for link in lineage[1:]:
        nodes.setdefault(link.dataset, nodes.get(link.child or "", root).add(label(link)))
    return root
