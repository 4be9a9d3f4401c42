"""Views of the catalog: its list, a suite, and a recipe that was added."""

from collections import defaultdict
from typing import TYPE_CHECKING

from datamgr.catalog.recipe import as_text
from datamgr.display.blocks import TextLike, coloured, figure, indented, line, pairs, styled, table
from datamgr.display.terms import HEADINGS, answer
from datamgr.display.view import View, console
from datamgr.words import size

if TYPE_CHECKING:
    from datamgr.catalog.suites import SuiteStanding
    from datamgr.operations.add import Added
    from datamgr.operations.overview import DatasetSummary, Overview

_SHORT_ACCESS = {"credentialed": "login", "subscription": "paid"}
_WIDE = 120
_PINS = "Pins: measured on the real files, or partly; reported by several others; stated by one; unknown."
_SHORT_PINS = "Pins: M measured, P partly, R reported by several, S stated by one, ? unknown."


def overview_view(overview: "Overview") -> View:
    datasets = overview.datasets
    if not datasets:
        nothing = f"Nothing matches {overview.search!r}." if overview.search else "Nothing is held."
        yield f"{nothing} `datamgr list` shows what can be fetched."
        yield from suite_view(overview.suite)
        return
    wide = console().width >= _WIDE
    columns = ["Dataset", "Version", "State", "Access", "Pins", ">Rows", ">Size", *HEADINGS.values()]
    kept = [place for place, name in enumerate(columns) if wide or name not in ("Version", ">Size")]
    if all(dataset.bytes is None for dataset in datasets):  # so that the names have room
        kept = [place for place in kept if not columns[place].startswith(">")]
    rows = [_row(dataset, wide) for dataset in datasets]
    narrowed = [[row[place] for place in kept] for row in rows]
    yield table([columns[place] for place in kept], narrowed, wrap=["Dataset"])
    yield styled("\nShare: redistribute. Comm: commercial use. Online: send to an online service.", "dim")
    yield styled("yes: allowed. if: on conditions. ?: unclear, so refused. no: forbidden.", "dim")
    yield styled(_PINS if wide else _SHORT_PINS, "dim")
    for dataset in datasets:
        if remarks := [*filter(None, [dataset.extent]), *dataset.flags, *dataset.attention]:
            yield line(styled(f"{dataset.unambiguous_name}: ", "bold"), ", ".join(remarks))
    yield from suite_view(overview.suite)


def _row(dataset: "DatasetSummary", wide: bool) -> list[TextLike]:
    return [
        dataset.name if wide else dataset.unambiguous_name,
        dataset.version,
        coloured(dataset.state),
        dataset.access if wide else _SHORT_ACCESS.get(dataset.access, dataset.access),
        _pins(dataset, wide),
        figure(dataset.distinct_rows),
        "" if dataset.bytes is None else size(dataset.bytes),
        *(answer(dataset.verdicts[use]) for use in HEADINGS),
    ]


def _pins(dataset: "DatasetSummary", wide: bool) -> TextLike:
    word = dataset.evidence.split()[0]
    short = "?" if word == "unknown" else word[0].upper()
    return styled(word if wide else short, "" if word == "measured" else "dim")


def suite_view(suite: "SuiteStanding | None") -> View:
    if suite is None:
        return
    total = len(suite.held) + len(suite.lacks)
    yield ""
    yield line(styled(suite.title, "bold"), f": {len(suite.held)} of {total} members are held.")
    by_reason = defaultdict(list)
    for lack in suite.lacks:
        by_reason[lack.reason].append(lack.name)
    lacks = (f"Lacks {', '.join(names)} ({reason})." for reason, names in by_reason.items())
    yield indented(*(styled(text, "yellow") for text in lacks), *(f"Note: {note}" for note in suite.notes))


def added_view(added: "Added") -> View:
    if stated := added.stated:
        yield f"{stated.by} states:"
        facts = {
            "Title": added.title,
            "Version": stated.version,
            "Licence": stated.licence or "none",
            "Access": stated.access,
            "Derived from": ", ".join(stated.parents),
            "Citation": "\n".join(map(as_text, added.citations)),
        }
        yield indented(pairs(facts.items()))
        yield f"Its terms are recorded as {added.terms[0]}."
    yield from added.notes
    yield f"Wrote {added.recipe}"
    if added.manifest:
        yield f"It is held to the pins in {added.manifest}"
    if len(added.terms) > 1:
        yield f"Besides {added.terms[0]}, it is bound by {', '.join(added.terms[1:])}."
    yield f"Next: datamgr fetch {added.unambiguous_name}"
