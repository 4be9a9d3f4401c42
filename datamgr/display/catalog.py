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
    hidden = set() if wide else {"Version", ">Size"}
    if all(dataset.bytes is None for dataset in datasets):  # so that the names have room
        hidden |= {">Rows", ">Size"}
    rows = [{name: cell for name, cell in _row(one, wide).items() if name not in hidden} for one in datasets]
    yield table(list(rows[0]), (list(row.values()) for row in rows), wrap=["Dataset"])
    yield styled("\nShare: redistribute. Comm: commercial use. Online: send to an online service.", "dim")
    yield styled("yes: allowed. if: on conditions. ?: unclear, so refused. no: forbidden.", "dim")
    yield styled(_PINS if wide else _SHORT_PINS, "dim")
    for dataset in datasets:
        if remarks := [*filter(None, [dataset.extent]), *dataset.flags, *dataset.attention]:
            yield line(styled(f"{dataset.unambiguous_name}: ", "bold"), ", ".join(remarks))
    yield from suite_view(overview.suite)


def _row(dataset: "DatasetSummary", wide: bool) -> dict[str, TextLike]:
    pins = dataset.evidence.split()[0]
    initial = "?" if pins == "unknown" else pins[0].upper()
    return {
        "Dataset": dataset.name if wide else dataset.unambiguous_name,
        "Version": dataset.version,
        "State": coloured(dataset.state),
        "Access": dataset.access if wide else _SHORT_ACCESS.get(dataset.access, dataset.access),
        "Pins": styled(pins if wide else initial, "" if pins == "measured" else "dim"),
        ">Rows": figure(dataset.distinct_rows),
        ">Size": "" if dataset.bytes is None else size(dataset.bytes),
        **{name: answer(dataset.verdicts[use]) for use, name in HEADINGS.items()},
    }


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
