"""Every acceptance on record, with those that end soonest first."""

from datetime import date
from typing import Literal

from datamgr.catalog.attestations import Acceptance
from datamgr.catalog.base import Result
from datamgr.operations.overview import EXPIRES_SOON
from datamgr.workspace import Workspace

Lapse = Literal["expired", "expiring", "current", "replaced"]


class Expiry(Result):
    acceptance: Acceptance
    state: Lapse  # by its date alone; replaced where the dataset has a later acceptance
    days_left: int | None


def expiries(workspace: Workspace) -> list[Expiry]:
    given, today = workspace.store.acceptances.all(), workspace.today
    latest = {one.dataset: one for one in given}

    def state(one: Acceptance) -> Lapse:
        if latest[one.dataset] is not one:
            return "replaced"
        if one.expired(today):
            return "expired"
        return "expiring" if one.expires and one.expires - today <= EXPIRES_SOON else "current"

    given.sort(key=lambda one: (latest[one.dataset] is not one, one.expires or date.max))
    return [
        Expiry(
            acceptance=one, state=state(one), days_left=(one.expires - today).days if one.expires else None
        )
        for one in given
    ]
