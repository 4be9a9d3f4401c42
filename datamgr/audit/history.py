"""The log as an audit may show it, and the findings drawn from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from more_itertools import map_reduce

from datamgr.audit.finding_kinds import finding
from datamgr.audit.model import AuditFinding, EventEntry, Scope
from datamgr.reports.text import day, scrubbed
from datamgr.scanning.open_leaks import Leak, leaks_of
from datamgr.store.events import Entry
from datamgr.store.log import Log
from datamgr.store.migrations.log_entries import corrected_summary

OPEN_LEAK_KINDS = ("leak-found", "contamination", "leak-unconfirmed")
# Findings that an audit has only if they happened within its period.
PERIOD_KINDS = (
    *("export-refused", "export-unchecked", "use-refused"),
    *("earlier-problem", "mirror-differs", "leak-closed"),
)
_MAX_LINES = 50


def audit_events(
    log: Log, scope: Scope, *, action: str | None = None, outcome: str | None = None, last: int | None = None
) -> Iterator[EventEntry]:
    """`last` is the number of the last entry to give, since other commands may be adding more."""
    for entry in log.events(action=action, outcome=outcome, since=scope.since, until=scope.until):
        if last is not None and entry.seq > last:
            return
        event = entry.event()
        about = [ref for ref in event.datasets if scope.includes(ref)]
        if about or scope.includes(entry.dataset):
            detail = event.audit_detail() | ({"datasets": about} if about else {})
            if "://" in (text := repr(detail)) or "\\" in text:  # an address, or a control character
                detail = _scrubbed(detail)
            yield EventEntry.model_validate(replace(entry, summary=corrected_summary(entry), detail=detail))


def _scrubbed(value: Any) -> Any:
    if isinstance(value, str):
        return scrubbed(value)
    if isinstance(value, dict):
        return {key: _scrubbed(one) for key, one in value.items()}
    return list(map(_scrubbed, value)) if isinstance(value, list) else value


def event_findings(entries: Iterable[EventEntry]) -> Iterator[AuditFinding]:
    """One for each dataset and kind of finding."""
    grouped: defaultdict[tuple[str, str], list[tuple[str, EventEntry]]] = defaultdict(list)
    for entry in entries:
        event = entry.event()
        if entry.dataset and (kind := event.finding_kind()) and kind not in OPEN_LEAK_KINDS:
            text = f"{event.audit_sentence()} {event.user_text()}".strip()
            if kind == "use-refused":  # its title does not say what was asked for
                text = f"{event.title}: {text}"
            grouped[kind, entry.dataset].append((text, entry))
    for (kind, ref), happenings in grouped.items():
        yield finding(kind, ref, "\n".join(_dated_lines(happenings)))


def leak_findings(log: Log, refs: Sequence[str], scope: Scope) -> Iterator[AuditFinding]:
    """An open leak is reported whatever the period, since it is still there today."""
    grouped: defaultdict[tuple[str, str | None], list[Leak]] = defaultdict(list)
    for leak in leaks_of(log, refs):
        if not leak.cleared:
            grouped[leak.found.finding_kind(), leak.entry.dataset].append(leak)
        elif not leak.is_placed:
            grouped["leak-unconfirmed", leak.entry.dataset].append(leak)
        elif scope.has(leak.entry.day) or scope.has(leak.cleared.day):
            grouped["leak-closed", leak.entry.dataset].append(leak)
    for (kind, ref), leaks in grouped.items():
        lines = _dated_lines((leak.found.audit_sentence(), leak.entry) for leak in leaks)
        if scans := {leak.cleared.seq: leak.cleared for leak in leaks if leak.cleared}:
            lines += _dated_lines((scan.event().audit_sentence(), scan) for _, scan in sorted(scans.items()))
        else:
            lines.append("No later scan has found all of those files clean.")
            if not all(scope.has(leak.entry.day) for leak in leaks):
                lines.append("It is shown although it was found outside this report's period.")
        yield finding(kind, ref, "\n".join(lines))


def _dated_lines(happenings: Iterable[tuple[str, Entry | EventEntry]]) -> list[str]:
    """Each distinct text once, with how often and when it last happened. Only the latest are kept."""
    by_text = map_reduce(happenings, itemgetter(0), itemgetter(1))
    lines = []
    for text, entries in sorted(by_text.items(), key=lambda pair: pair[1][-1].seq):
        when = f"{len(entries):,} times, most recently on" if len(entries) > 1 else "On"
        lines.append(f"{text} {when} {day(entries[-1].day)} (history entry {entries[-1].seq:,}).")
    if len(lines) > _MAX_LINES:
        return [f"The history has {len(lines) - _MAX_LINES:,} more before these.", *lines[-_MAX_LINES:]]
    return lines
