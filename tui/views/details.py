"""The tabs of the detail pane."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.text import Text
from rich.tree import Tree

from datamgr.catalog.citing import as_text
from datamgr.display.parts import (
    Words,
    bullets,
    columns,
    figure,
    keys,
    line,
    linked,
    pairs,
    plain,
    sections,
    stack,
    titled,
    toned,
    warnings,
    when,
)
from datamgr.operations.show import Details, TableView
from datamgr.words import counted, describe_rows, size

from .terms import QUESTIONS, terms_tab

_NEXT_STEP = {
    "not held": "`f` fetches it, `A` adopts a copy that you have",
    "partial": "`f` fetches the rest",
    "changed": "`v` lists what changed, `r` repairs it",
    "stale": "`r` builds its tables again",
}
_KINSHIP = {"source": ", same source", "content": ", same bytes", "recorded": ", as recorded"}


def _about(details: Details) -> RenderableType:
    remarks = [details.extent, *details.flags, *(one for one in details.attention if one != details.state)]
    step = _NEXT_STEP.get(details.state)
    if step is None and any(one != details.state for one in details.attention):
        step = "`a` accepts its terms again"
    state = line(toned(details.state), *(f", {one}" for one in remarks if one), step and keys(f"  {step}"))
    copy: list[tuple[str, RenderableType | None]] = []
    if details.origin:
        how = "downloaded from" if details.origin == "fetched" else "supplied by you, as a copy of"
        copy = [
            ("Holds", f"{counted(details.file_count, 'file')}, {size(details.bytes or 0)}"),
            ("Folder", details.folder),
            ("Obtained", f"{when(details.obtained_at)} UTC, {how} the {details.source} source"),
            ("Verified", f"{when(details.verified_at)} UTC" if details.verified_at else "on arrival only"),
            ("Revision", details.revision),
            ("Part", ", ".join(details.include or ())),
        ]
    conflict = " (the terms here apply, and differ)" if details.licence_conflict else ""
    facts = [
        ("Terms", details.lineage[0].terms.title),
        ("Declared", details.declared_licence and details.declared_licence + conflict),
        *copy,
        ("Homepage", details.homepage and linked(details.homepage)),
    ]
    return sections(
        stack(state, details.description),
        pairs((QUESTIONS[use], toned(verdict)) for use, verdict in details.verdicts.items()),
        pairs(facts),
        titled(
            "State these with any result", pairs(details.journal.facts.items() if details.journal else ())
        ),
        titled("Notes", bullets(details.notes)),
    )


def _files(details: Details) -> RenderableType:
    if details.files:
        listed = [(file.path, file.bytes, file.sha256, str(file.evidence)) for file in details.files]
        heading = f"{counted(details.file_count, 'file')}, {size(details.bytes or 0)}, each with its SHA-256"
        if details.file_count > len(listed):
            heading += f". The first {len(listed):,} are here; `datamgr show --json` lists all"
        entries = [_file(*one) for one in listed]
    else:
        heading = "Not held. Expected" if details.expected_files else "Not held, and no hash is known yet"
        entries = [_file(pin.path, pin.bytes, pin.sha256, pin.evidence) for pin in details.expected_files]
    repins = [f"{repin.path}, {when(repin.at)}: {repin.reason}" for repin in details.repins]
    return sections(
        stack(plain(heading, "dim"), Text("\n").join(entries)), titled("Repinned", bullets(repins))
    )


def _file(path: str, length: int | None, sha256: str, evidence: str) -> Text:
    known = plain(f"  {evidence}", "yellow" if evidence in ("first-seen", "repinned") else "green")
    return line(path, "" if length is None else f"  {size(length)}", known, plain(f"\n{sha256}", "dim"))


def _tables(details: Details) -> RenderableType:
    rows: list[list[Words]] = [
        [
            table.name,
            figure(table.expected_rows),
            figure(table.rows),
            _agreement(table),
            line(table.file, plain(" (evaluation only)", "dim") if table.evaluation_only else None),
        ]
        for table in details.tables
    ]
    remarks = [f"{table.name}: {remark}" for table in details.tables for remark in _remarks(table)]
    return sections(
        columns(["Table", ">Expected", ">Found", "", "File"], rows) or plain("No tables are known.", "dim"),
        warnings(remarks),
    )


def _agreement(table: TableView) -> Text:
    if table.stale:
        return toned("stale")
    if table.rows is None or table.expected_rows is None:
        return plain(table.expected_evidence or "", "dim")
    return toned("ok") if table.rows == table.expected_rows else toned("changed", "differs")


def _remarks(table: TableView) -> list[str]:
    oddities = table.build.oddities if table.build else {}
    odd = [f"{kind}: {describe_rows(rows)}" for kind, rows in oddities.items()]
    return [*table.warnings, *([f"stale: {table.stale}"] if table.stale else []), *odd]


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
    nodes: dict[str | None, Tree] = {}
    for link in details.lineage:
        label = line(link.dataset, plain(f"  {link.terms.id}{_KINSHIP.get(link.via, '')}", "dim"))
        if nodes:
            nodes.setdefault(link.dataset, nodes.get(link.child, nodes[None]).add(label))
        else:
            nodes[None] = nodes[link.dataset] = Tree(label, guide_style="dim")
    return sections(titled("Sources", bullets(sources)), titled("Lineage: whose terms bind it", nodes[None]))


def role(name: str) -> Text:
    mirror = name.replace("authors-", "authors' ").replace("-mirror", " mirror")
    return toned(name) if name == "official" else plain(mirror, "yellow")


def _citations(details: Details) -> RenderableType:
    return sections(
        *map(as_text, details.citations),
        keys("`c` gives BibTeX, with the works of its parents" if details.citations else "No work is named."),
    )


TABS: dict[str, Callable[[Details], RenderableType]] = {
    "About": _about,
    "Terms": terms_tab,
    "Files": _files,
    "Tables": _tables,
    "Sources": _sources,
    "Citations": _citations,
}
