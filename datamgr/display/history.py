"""The view of the log."""

from datamgr.display.blocks import TextLike, coloured, line, styled
from datamgr.display.view import COLOURS, StatusLine, View
from datamgr.operations.history import History
from datamgr.store.log import Chain
from datamgr.words import counted


def history_view(history: History) -> View:
    # Plain lines: a table would have to measure every one of a long log's entries before printing the first.
    width = max([7, *(len(event.action) for event in history.events)])
    for event in history.events:
        reason = event.detail.get("error") or event.detail.get("reason")
        parts = [event.dataset and f"{event.dataset}:", event.summary, reason and f"({reason})"]
        what = " ".join(" ".join(filter(None, parts)).split())
        when = f"{event.at}  {event.action:{width}} "
        yield StatusLine(f"{event.outcome:9}", COLOURS.get(event.outcome), f" {what}", before=when)
    if not history.events:
        yield "No entry matches." if history.chain.length else "Nothing has been logged yet."
    if history.chain.length or history.chain.broken_at:
        yield line(chain_state(history.chain), styled(f" Its head is {history.chain.head[:16]}.", "dim"))


def chain_state(chain: Chain) -> TextLike:
    if chain.broken_at is None:
        return coloured("whole", f"The chain of {counted(chain.length, 'event')} is whole.")
    return styled(f"The chain is broken at entry {chain.broken_at:,}: it was edited or cut.", "bold red")
