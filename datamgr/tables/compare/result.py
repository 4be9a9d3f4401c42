"""How two copies of a table differ, in counts and row numbers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.words import counted

_MOST_ROWS = 10


class Sides(NamedTuple):
    """What to call the two copies. A result's keys call the first `official` and the second `mirror`."""

    first: str
    second: str

    @property
    def counts(self) -> dict[str, str]:
        only = {"only_official": f"only in {self.first}", "only_mirror": f"only in {self.second}"}
        return {"same": "same", "changed": "changed", **only, "blank": "blank"}


MIRROR = Sides("the official copy", "the mirror")
UPSTREAM = Sides("the copy that was held", "the new file")


class RowNumbers(Result):
    """The first of each kind. Records are numbered from 1 below the header, blank ones too."""

    changed: list[tuple[int, int]] = Field(default_factory=list)  # official, mirror
    only_official: list[int] = Field(default_factory=list)
    only_mirror: list[int] = Field(default_factory=list)
    blank_official: list[int] = Field(default_factory=list)
    blank_mirror: list[int] = Field(default_factory=list)


class TableDiff(Result):
    name: str
    compared: bool = True
    same: int = 0
    changed: int = 0
    only_official: int = 0
    only_mirror: int = 0
    blank: int = 0  # in the copy that has more
    rows: RowNumbers = Field(default_factory=RowNumbers)
    problem: str | None = None  # why it is no pass, whatever the counts
    notes: list[str] = Field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.changed or self.only_official or self.only_mirror or self.problem)


def listed(what: str, rows: Sequence[object], count: int) -> str:
    more = ", ..." if count > _MOST_ROWS else ""
    return f"{what}: {'rows' if len(rows) > 1 else 'row'} {', '.join(map(str, rows[:_MOST_ROWS]))}{more}"


def differences(one: TableDiff, sides: Sides) -> Iterator[str]:
    if one.problem:
        yield one.problem if one.compared else f"Could not be compared. {one.problem}"
    if one.changed:
        there = "mirror" if sides == MIRROR else "now"
        rows = [a if a == b else f"{a} ({there} {b})" for a, b in one.rows.changed]
        yield listed("Changed", rows, one.changed)
    if one.only_official:
        yield listed(f"Only in {sides.first}", one.rows.only_official, one.only_official)
    if one.only_mirror:
        yield listed(f"Only in {sides.second}", one.rows.only_mirror, one.only_mirror)


def tally(tables: Sequence[TableDiff], sides: Sides) -> list[str]:
    totals = {words: sum(getattr(table, key) for table in tables) for key, words in sides.counts.items()}
    parts = [f"{count:,} {words}" for words, count in totals.items() if count] or ["no record compared"]
    others = {
        "could not be compared": sum(not table.compared for table in tables),
        "not whole on both sides": sum(table.compared and bool(table.problem) for table in tables),
    }
    return parts + [f"{counted(count, 'table')} {words}" for words, count in others.items() if count]


def all_agree(tables: Sequence[TableDiff]) -> bool:
    """Tables in which no record was compared show nothing."""
    return all(table.ok for table in tables) and any(table.same for table in tables)


def verdict(tables: Sequence[TableDiff], other_differences: int = 0) -> str:
    if other_differences or any(table.compared and not table.ok for table in tables):
        return "differs from"
    return "agrees with" if all_agree(tables) else "is not shown to agree with"
