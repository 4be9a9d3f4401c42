"""Acceptances that the owner has recorded for other accounts."""

from datamgr.catalog.attestations import Acceptance, Account
from datamgr.store.database import Database
from datamgr.store.records import Records


class Colleagues:
    """A kind that no release takes for the owner's. Filed by account, so no `remove` drops it."""

    def __init__(self, db: Database) -> None:
        self._records = Records(db, "account-acceptance", Acceptance)

    def all(self, dataset: str | None = None) -> list[Acceptance]:
        return [one for one in self._records.all() if dataset in (None, one.dataset)]

    def of(self, account: Account) -> list[Acceptance]:
        return [one for one in self._records.all(_filed(account.name)) if one.uid == account.uid]

    def datasets(self) -> list[str]:
        return sorted({one.dataset for one in self.all()})

    def append(self, acceptance: Acceptance) -> None:
        self._records.append(_filed(acceptance.account), acceptance)

    def replace(self, old: Acceptance, new: Acceptance) -> None:
        self._records.replace(_filed(old.account), old, new)


def _filed(account: str | None) -> str:
    return f"account:{account}"
