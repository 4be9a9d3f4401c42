"""Which of the leaks that scans have found are still open, by the log."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from datamgr.store.events import Entry, LeakCleared, LeakFound
from datamgr.store.log import Log


@dataclass
class Leak:
    entry: Entry
    found: LeakFound
    unchecked: list[Sequence[str]]  # its places that no later scan has found clean
    cleared: Entry | None = None  # the scan that found the last of them clean

    @property
    def is_placed(self) -> bool:
        """If its entry does not say where the files were, no scan is known to have covered them."""
        return bool(self.found.places)


def leaks_of(log: Log, datasets: Sequence[str]) -> list[Leak]:
    leaks: list[Leak] = []
    waiting: defaultdict[tuple[str | None, str], list[Leak]] = defaultdict(list)
    for entry in log.events(datasets=datasets, action="scan"):
        event = entry.event()
        if isinstance(event, LeakFound):
            leaks.append(Leak(entry, event, list(event.places)))
            waiting[entry.dataset, event.use].append(leaks[-1])
        elif isinstance(event, LeakCleared):
            same = waiting[entry.dataset, event.use]
            # A clean scan that waited in a spool may be older than a leak that was logged before it.
            for leak in (leak for leak in same if leak.entry.at <= entry.at):
                leak.unchecked = [place for place in leak.unchecked if place[0] not in event.places]
                if not leak.unchecked and (leak.is_placed or event.unplaced):
                    leak.cleared = entry
            same[:] = (leak for leak in same if not leak.cleared)
    return leaks
