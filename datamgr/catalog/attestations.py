"""What people attest: acceptances of terms, written bases, and incidents."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Self

from pydantic import computed_field

from datamgr.catalog.base import Result
from datamgr.catalog.terms import Terms, Use
from datamgr.errors import UsageError
from datamgr.words import as_typed

ANY_HOST = "*"  # for a program under the guard, which holds each request to its own host
EXPIRES_SOON = timedelta(days=30)
LONGEST_TEXT = 10_000


def stated(text: str, flag: str) -> str:
    """Text that a person typed, checked and trimmed for the record."""
    if not text.strip() or len(text) > LONGEST_TEXT:
        raise UsageError(f"{flag} needs some text, up to {LONGEST_TEXT:,} characters. Nothing was recorded.")
    return as_typed(text.strip())


class Account(Result):
    """Names and uids are both reused, so two accounts are the same only if both match."""

    name: str
    uid: int


class Revocation(Result):
    at: datetime
    by: str  # the account that ran the command
    reason: str
    was_until: date | None = None  # the expiry that the acceptance or basis had


class Acceptance(Result):
    dataset: str
    by: str
    at: datetime
    purpose: str
    reference: str | None = None
    expires: date | None = None  # the last day on which it holds
    adopt_only: bool = False
    affirmation: str | None = None
    fingerprints: dict[str, str]  # by terms id, for the whole lineage
    terms: list[Terms]  # as they read when accepted
    account: str | None = None  # a colleague's, with its `uid`; None for the owner's own acceptance
    uid: int | None = None
    revoked: Revocation | None = None

    @property
    def colleague(self) -> Account | None:
        return None if self.account is None or self.uid is None else Account(name=self.account, uid=self.uid)

    @property
    def ends(self) -> date | None:
        return self.revoked.at.date() if self.revoked else self.expires

    @property
    def ending(self) -> str:
        """How one that no longer holds ended, for a message."""
        return f"was revoked on {self.revoked.at.date()}" if self.revoked else f"expired on {self.expires}"

    def expired(self, today: date) -> bool:
        return self.revoked is not None or (self.expires is not None and self.expires < today)

    def within(self, current: Iterable[Terms]) -> Self:
        """Ending no later than the agreements that it accepts, which may have been given an end since."""
        ends = [t.expires for t in current if t.expires and self.fingerprints.get(t.id) == t.fingerprint]
        return self.model_copy(update={"expires": min(self.expires or date.max, *ends)}) if ends else self

    def revoke(self, at: datetime, by: str, reason: str) -> Self:
        """Its expiry moves to the day before, so that whatever goes by dates sees it end."""
        revoked = Revocation(at=at, by=by, reason=reason, was_until=self.expires)
        expires = min(self.expires or date.max, at.date() - timedelta(days=1))
        return self.model_copy(update={"revoked": revoked, "expires": expires})


class Basis(Result):
    """A document that settles an unclear verdict, for one dataset and one use."""

    dataset: str
    use: Use
    grantor: str
    by: str
    at: datetime
    expires: date
    document: str  # its file name
    document_sha256: str
    note: str | None = None
    terms: list[str]  # the ids in the lineage then; terms that join it later are not settled
    hosts: list[str] = []  # it then holds for these alone
    withdrawn: Revocation | None = None

    def covers(self, host: str | None) -> bool:
        """A question about no host in particular is settled only by a basis that names none."""
        return host == ANY_HOST or (host in self.hosts if host is not None else not self.hosts)

    def expired(self, today: date) -> bool:
        return self.withdrawn is not None or self.expires < today

    def within(self, current: Iterable[Terms]) -> Self:
        """As with an acceptance, it ends no later than the agreements that it settles."""
        ends = [terms.expires for terms in current if terms.expires and terms.id in self.terms]
        return self.model_copy(update={"expires": min([self.expires, *ends])})

    def withdraw(self, at: datetime, by: str, reason: str) -> Self:
        """As with an acceptance, its expiry moves to the day before."""
        withdrawn = Revocation(at=at, by=by, reason=reason, was_until=self.expires)
        return self.model_copy(update={"withdrawn": withdrawn, "expires": at.date() - timedelta(days=1)})


class Note(Result):
    at: datetime
    by: str  # the account that ran the command
    text: str


class Incident(Result):
    """A disclosure, in the words of whoever recorded it."""

    id: str
    dataset: str  # its name alone
    version: str
    at: datetime
    by: str  # the account that opened it
    what: str
    duties: dict[str, list[str]]  # by terms id, as they read when it was opened
    notes: list[Note] = []
    closed: Note | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def open(self) -> bool:
        return self.closed is None

    @property
    def ref(self) -> str:
        return f"{self.dataset}@{self.version}"
