"""What became of an acceptance that a later one replaced: a renewal, a lapse, or a change of person."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from datamgr.audit.model import AcceptanceEntry
from datamgr.catalog.attestations import Acceptance
from datamgr.reports.text import day
from datamgr.words import counted

AnyAcceptance = Acceptance | AcceptanceEntry  # as the store or an audit has it
_Acceptance = TypeVar("_Acceptance", bound=AnyAcceptance)


def successions(oldest_first: Sequence[_Acceptance]) -> Iterator[tuple[_Acceptance, _Acceptance]]:
    """Each acceptance that was replaced, with the next one of the same dataset and account."""
    latest: dict[tuple[str, str | None], _Acceptance] = {}
    for acceptance in oldest_first:
        key = acceptance.dataset, acceptance.account
        if key in latest:
            yield latest[key], acceptance
        latest[key] = acceptance


def lapsed_days(earlier: AnyAcceptance, later: AnyAcceptance) -> int:
    """The whole days between them on which neither held."""
    return max((later.at.date() - earlier.expires).days - 1, 0) if earlier.expires else 0


def by_another_person(earlier: AnyAcceptance, later: AnyAcceptance) -> bool:
    return earlier.by.casefold().split() != later.by.casefold().split()


def sequel(earlier: AnyAcceptance, later: AnyAcceptance) -> str:
    """What became of `earlier`, in words."""
    if days := lapsed_days(earlier, later):
        ended = f"{'Revoked' if earlier.revoked else 'Expired'}, and lapsed for {counted(days, 'day')}. "
    else:
        ended = "Revoked. " if earlier.revoked else ""
    if by_another_person(earlier, later):
        return f"{ended}Not renewed: another person, {later.by}, accepted on {day(later.at)}."
    return f"{ended}Renewed on {day(later.at)}."
