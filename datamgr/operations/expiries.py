"""Every acceptance on record, with those that end soonest first."""

from datetime import date
from typing import Literal

from datamgr.audit.findings import by_another_person, lapsed_days, sequel, successions
from datamgr.catalog.attestations import EXPIRES_SOON, Acceptance
from datamgr.catalog.base import Result
from datamgr.workspace import Workspace

Lapse = Literal["expired", "revoked", "expiring", "current", "replaced"]


class Expiry(Result):
    acceptance: Acceptance
    state: Lapse  # by its date alone; replaced where the same account has a later one of the dataset
    days_left: int | None
    sequel: str | None = None  # of one that is replaced
    lapsed_days: int = 0  # before the next
    by_another: bool = False  # the next is another person's


def expiries(workspace: Workspace) -> list[Expiry]:
    given, today = [*workspace.store.acceptances.all(), *workspace.store.colleagues.all()], workspace.today
    given = [one.within(workspace.catalog.terms.values()) for one in given]
    following = {id(earlier): later for earlier, later in successions(given)}

    def state(one: Acceptance) -> Lapse:
        if id(one) in following:
            return "replaced"
        if one.expired(today):
            return "revoked" if one.revoked else "expired"
        return "expiring" if one.expires and one.expires - today <= EXPIRES_SOON else "current"

    def expiry(one: Acceptance) -> Expiry:
        later = following.get(id(one))
        return Expiry(
            acceptance=one,
            state=state(one),
            days_left=(one.expires - today).days if one.expires else None,
            sequel=sequel(one, later) if later else None,
            lapsed_days=lapsed_days(one, later) if later else 0,
            by_another=bool(later and by_another_person(one, later)),
        )

    given.sort(key=lambda one: (id(one) in following, one.expires or date.max))
    return list(map(expiry, given))
