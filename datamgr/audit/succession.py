"""What became of an acceptance that a later one followed: a renewal, a lapse, or another person's."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Protocol, TypeVar

from datamgr.reports.text import day
from datamgr.words import counted


class Given(Protocol):
    """An acceptance, as the store or an audit has it."""

    @property
    def dataset(self) -> str: ...
    @property
    def by(self) -> str: ...
    @property
    def at(self) -> datetime: ...
    @property
    def expires(self) -> date | None: ...
    @property
    def account(self) -> str | None: ...
    @property
    def revoked(self) -> object: ...


_Given = TypeVar("_Given", bound=Given)


def line_of(given: Given) -> tuple[str, str | None]:
    """One acceptance follows another only for the same dataset and the same account."""
    return given.dataset, given.account


def successions(oldest_first: Sequence[_Given]) -> Iterator[tuple[_Given, _Given]]:
    latest: dict[tuple[str, str | None], _Given] = {}
    for given in oldest_first:
        if line_of(given) in latest:
            yield latest[line_of(given)], given
        latest[line_of(given)] = given


def lapsed_days(earlier: Given, later: Given) -> int:
    """The whole days between them on which neither held."""
    return max((later.at.date() - earlier.expires).days - 1, 0) if earlier.expires else 0


def is_anothers(earlier: Given, later: Given) -> bool:
    return earlier.by.casefold().split() != later.by.casefold().split()


def sequel(earlier: Given, later: Given) -> str:
    days = lapsed_days(earlier, later)
    ended = "Revoked" if earlier.revoked else "Expired"
    lapse = (
        f"{ended}, and lapsed for {counted(days, 'day')}. " if days else "Revoked. " * bool(earlier.revoked)
    )
    if is_anothers(earlier, later):
        return f"{lapse}Not renewed: another person, {later.by}, accepted on {day(later.at)}."
    return f"{lapse}Renewed on {day(later.at)}."
