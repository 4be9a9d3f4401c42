"""Every acceptance on record, with those that end soonest first."""

from datetime import date
from typing import NamedTuple

from datamgr.audit.findings import by_another_person, lapsed_days, sequel, with_successors
from datamgr.catalog.attestations import EXPIRES_SOON, Acceptance
from datamgr.words import counted
from datamgr.workspace import Workspace


class Expiry(NamedTuple):
    acceptance: Acceptance
    state: str  # by its date alone, or by how a later one of the same account and dataset followed it
    time_left: str
    sequel: str | None = None


def expiries(workspace: Workspace) -> list[Expiry]:
    given = [*workspace.store.acceptances.all(), *workspace.store.colleagues.all()]
    pairs = with_successors([one.within(workspace.catalog.terms.values()) for one in given])
    pairs.sort(key=lambda pair: (pair[1] is not None, pair[0].expires or date.max))
    return [_replaced(one, later) if later else _latest(one, workspace.today) for one, later in pairs]


def _replaced(one: Acceptance, later: Acceptance) -> Expiry:
    if days := lapsed_days(one, later):
        return Expiry(one, "lapsed", f"{days:,}-day gap", sequel(one, later))
    return Expiry(one, "unrenewed" if by_another_person(one, later) else "replaced", "", sequel(one, later))


def _latest(one: Acceptance, today: date) -> Expiry:
    if one.expired(today):
        return Expiry(one, "revoked" if one.revoked else "expired", "none")
    if not one.expires:
        return Expiry(one, "current", "")
    left = one.expires - today
    return Expiry(one, "expiring" if left <= EXPIRES_SOON else "current", counted(left.days, "day"))
