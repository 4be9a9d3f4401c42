"""How `list` and `log` look."""

from collections import Counter

import click

from datamgr.catalog.terms import USES
from datamgr.display.terminal import COLOURS, Cell, coloured, console, number, say, show, table, text
from datamgr.operations.history import History
from datamgr.operations.overview import Overview, Standing
from datamgr.words import counted, size, visible

_ANSWERS = {"allowed": "yes", "conditional": "if", "unclear": "?", "forbidden": "no"}
_USE_HEADINGS = ["Share", "Comm", "Train", "Online"]
_SHORT_ACCESS = {"credentialed": "login", "subscription": "paid"}
_WIDE = 110


def render_overview(overview: Overview) -> None:
    datasets = overview.datasets
    if not datasets:
        say("Nothing is held. `datamgr list` shows what can be fetched.")
        return
    versions = Counter(dataset.name for dataset in datasets)
    wide = console().width >= _WIDE
    columns = ["Dataset", "Version", "State", "Access", "Rows", "Size", *_USE_HEADINGS]
    kept = [place for place, name in enumerate(columns) if wide or name not in ("Version", "Size")]
    rows = [_row(dataset, wide, versions[dataset.name] > 1) for dataset in datasets]
    narrowed = [[row[place] for place in kept] for row in rows]
    show(table([columns[place] for place in kept], narrowed, right=["Rows", "Size"], wrap=["Dataset"]))
    say(text("\nShare: redistribute. Comm: commercial use. Online: send to an online service.", "dim"))
    say(text("yes: allowed. if: on conditions. ?: unclear, so refused. no: forbidden.", "dim"))
    for dataset in datasets:
        if remarks := [*filter(None, [dataset.extent]), *dataset.flags, *dataset.attention]:
            say(text(f"{dataset.name}: ", "bold"), ", ".join(remarks))


def _row(dataset: Standing, wide: bool, has_other_versions: bool) -> list[Cell]:
    return [
        dataset.ref if has_other_versions and not wide else dataset.name,
        dataset.version,
        coloured(dataset.state),
        dataset.access if wide else _SHORT_ACCESS.get(dataset.access, dataset.access),
        number(dataset.rows),
        "" if dataset.bytes is None else size(dataset.bytes),
        *(coloured(dataset.verdicts[use], _ANSWERS[dataset.verdicts[use]]) for use in USES),
    ]


def render_history(history: History) -> None:
    # Plain lines: a table would have to measure every one of a long log's entries before printing the first.
    for event in history.events:
        outcome = click.style(f"{event.outcome:9}", fg=COLOURS.get(event.outcome))
        reason = event.detail.get("error") or event.detail.get("reason")
        what = " ".join(
            filter(None, [event.dataset and f"{event.dataset}:", event.summary, reason and f"({reason})"])
        )
        click.echo(f"{event.at}  {event.action:7} {outcome} {visible(' '.join(what.split()))}")
    chain = history.chain
    if chain and chain.length and not history.events:
        say("No entry matches.")
    if chain and chain.broken_at is not None:
        say(
            coloured(
                "failed", f"The chain is broken at entry {chain.broken_at:,}: the log has been edited or cut."
            )
        )
    elif chain and chain.length:
        say(
            text(
                f"The chain of {counted(chain.length, 'event')} is whole; its head is {chain.head[:16]}.",
                "dim",
            )
        )
    else:
        say("Nothing has been logged yet.")
