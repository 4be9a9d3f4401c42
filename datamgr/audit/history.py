"""Findings drawn from the log: what was refused or found in the period, and every leak until it is closed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from datamgr.audit import wording
from datamgr.audit.concerns import finding
from datamgr.audit.model import AuditFinding, EventEntry, Scope
from datamgr.reports.text import day
from datamgr.scanning.open_leaks import Leak, leaks_of
from datamgr.store.events import Entry
from datamgr.store.log import Log

OPEN_LEAK_KINDS = ("leak-found", "contamination", "leak-unconfirmed")
PERIOD_KINDS = (
    "export-refused",
    "export-unchecked",
    "send-refused",
    "use-refused",
    "earlier-problem",
    "mirror-differs",
    "leak-closed",
)
_MOST_TOLD = 50


def event_findings(events: Iterable[EventEntry]) -> Iterator[AuditFinding]:
    """One for each dataset and kind, in which only the very same thing is told once."""
    grouped: defaultdict[tuple[str, str], list[tuple[str, EventEntry]]] = defaultdict(list)
    for event in events:
        told = wording.read(event)
        if event.dataset and (kind := told.concern()) and kind not in OPEN_LEAK_KINDS:
            words = [f"{told.title}:" * (kind == "use-refused"), told.in_plain_words(), told.own_words()]
            grouped[kind, event.dataset].append((" ".join(filter(None, words)), event))
    for (kind, ref), found in grouped.items():
        yield finding(kind, ref, _told(found))


def leak_findings(log: Log, refs: Sequence[str], scope: Scope) -> Iterator[AuditFinding]:
    """An open leak is how things stand today, so no period leaves it out."""
    grouped: defaultdict[tuple[str, str | None], list[Leak]] = defaultdict(list)
    for leak in leaks_of(log, refs):
        if not leak.cleared:
            grouped[leak.found.concern(), leak.entry.dataset].append(leak)
        elif not leak.is_placed:
            grouped["leak-unconfirmed", leak.entry.dataset].append(leak)
        elif scope.has(_day(leak.entry)) or scope.has(_day(leak.cleared)):
            grouped["leak-closed", leak.entry.dataset].append(leak)
    for (kind, ref), leaks in grouped.items():
        lines = [_told([(leak.found.in_plain_words(), leak.entry) for leak in leaks])]
        if cleared := {leak.cleared.seq: leak.cleared for leak in leaks if leak.cleared}:
            lines.append(
                _told([(cleared[seq].event().in_plain_words(), cleared[seq]) for seq in sorted(cleared)])
            )
        else:
            outside = not all(scope.has(_day(leak.entry)) for leak in leaks)
            lines.append("No later scan has found all of those files clean.")
            lines += ["It is shown although it was found outside this report's period."] * outside
        yield finding(kind, ref, "\n".join(lines))


def _told(happened: Sequence[tuple[str, Entry | EventEntry]]) -> str:
    same: defaultdict[str, list[Entry | EventEntry]] = defaultdict(list)
    for words, entry in happened:
        same[words].append(entry)
    lines = []
    for words, entries in sorted(same.items(), key=lambda pair: pair[1][-1].seq):
        when = f"{len(entries):,} times, most recently on" if len(entries) > 1 else "On"
        lines.append(f"{words} {when} {day(_day(entries[-1]))} (history entry {entries[-1].seq:,}).")
    earlier = len(lines) - _MOST_TOLD
    return "\n".join(
        [f"The history has {earlier:,} more before these."] * (earlier > 0) + lines[-_MOST_TOLD:]
    )


def _day(entry: Entry | EventEntry) -> date:
    return date.fromisoformat(entry.at[:10])
