"""How `list` and `log` look."""

import click

from datamgr.display.kit import View, Words, console, figure, line, plain, table, toned
from datamgr.display.suites import suite_view
from datamgr.display.tones import TONES
from datamgr.display.uses import HEADINGS, answer
from datamgr.operations.history import History
from datamgr.operations.overview import Overview, Standing
from datamgr.words import counted, size, visible

_SHORT_ACCESS = {"credentialed": "login", "subscription": "paid"}
_WIDE = 120
_PINS = "Pins: measured on the real files, or partly; reported by several others; stated by one; unknown."
_SHORT_PINS = "Pins: M measured, P partly, R reported by several, S stated by one, ? unknown."


def overview_view(overview: Overview) -> View:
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
    yield plain("\nShare: redistribute. Comm: commercial use. Online: send to an online service.", "dim")
    yield plain("yes: allowed. if: on conditions. ?: unclear, so refused. no: forbidden.", "dim")
    yield plain(_PINS if wide else _SHORT_PINS, "dim")
    for dataset in datasets:
        if remarks := [*filter(None, [dataset.extent]), *dataset.flags, *dataset.attention]:
            yield line(plain(f"{dataset.unambiguous_name}: ", "bold"), ", ".join(remarks))
    yield from suite_view(overview.suite)


def _row(dataset: Standing, wide: bool) -> list[Words]:
    return [
        dataset.name if wide else dataset.unambiguous_name,
        dataset.version,
        toned(dataset.state),
        dataset.access if wide else _SHORT_ACCESS.get(dataset.access, dataset.access),
        _pins(dataset, wide),
        figure(dataset.distinct_rows),
        "" if dataset.bytes is None else size(dataset.bytes),
        *(answer(dataset.verdicts[use]) for use in HEADINGS),
    ]


def _pins(dataset: Standing, wide: bool) -> Words:
    word = dataset.evidence.split()[0]
    short = "?" if word == "unknown" else word[0].upper()
    return plain(word if wide else short, "" if word == "measured" else "dim")


def history_view(history: History) -> View:
    # Plain lines: a table would have to measure every one of a long log's entries before printing the first.
    width = max([7, *(len(event.action) for event in history.events)])
    for event in history.events:
        outcome = click.style(f"{event.outcome:9}", fg=TONES.get(event.outcome))
        reason = event.detail.get("error") or event.detail.get("reason")
        what = " ".join(
            filter(None, [event.dataset and f"{event.dataset}:", event.summary, reason and f"({reason})"])
        )
        click.echo(f"{event.at}  {event.action:{width}} {outcome} {visible(' '.join(what.split()))}")
    chain = history.chain
    if chain and chain.length and not history.events:
        yield "No entry matches."
    if chain and chain.broken_at is not None:
        yield plain(
            f"The chain is broken at entry {chain.broken_at:,}: the log has been edited or cut.", "red"
        )
    elif chain and chain.length:
        head = chain.head[:16]
        yield plain(f"The chain of {counted(chain.length, 'event')} is whole; its head is {head}.", "dim")
    else:
        yield "Nothing has been logged yet."
