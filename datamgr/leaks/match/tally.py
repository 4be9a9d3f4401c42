"""Add up what matched of one dataset in one file. Nothing here holds text."""

from dataclasses import dataclass, field
from typing import NamedTuple

from datamgr.leaks.decode.pieces import Location
from datamgr.leaks.match import shorts
from datamgr.leaks.match.probe import Level

MOST_LOCATIONS = 20


class Sighting(NamedTuple):
    position: int  # in the file's folded text
    level: Level
    length: int
    characters: int
    record: int
    location: Location


@dataclass
class Tally:
    levels: set[Level] = field(default_factory=set)
    records: set[int] = field(default_factory=set)
    characters: int = 0
    _first: list[Sighting] = field(default_factory=list)
    _waiting: list[Sighting] = field(default_factory=list)  # short records, until there are several
    _lengths: dict[int, int] = field(default_factory=dict)
    _last_short: int = 0

    def add(self, seen: Sighting) -> None:
        """In the order of the file."""
        if seen.level != "short-records":
            self._count(seen)
            return
        if seen.position - self._last_short > shorts.APART:
            self._waiting, self._lengths = [], {}
        self._last_short = seen.position
        if not shorts.are_several(self._lengths):
            if seen.length > self._lengths.get(seen.record, 0):
                self._lengths[seen.record] = seen.length
                self._waiting.append(seen)
            if shorts.are_several(self._lengths):
                for earlier in self._waiting:
                    self._count(earlier)
        else:
            self._count(seen)

    def _count(self, seen: Sighting) -> None:
        self.levels.add(seen.level)
        self.records.add(seen.record)
        self.characters += seen.characters
        if len(self._first) < MOST_LOCATIONS and all(seen.location != s.location for s in self._first):
            self._first.append(seen)

    @property
    def locations(self) -> list[Location]:
        return [seen.location for seen in sorted(self._first, key=lambda seen: seen.position)]
