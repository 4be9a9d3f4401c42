"""What people have put their names to."""

from datetime import date, datetime

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.catalog.terms import Terms, Use

ANY_HOST = "*"  # for a program under the guard, which holds each request to its own host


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

    def expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today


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
    hosts: list[str] = Field(default_factory=list)  # it then holds for these alone

    def covers(self, host: str | None) -> bool:
        """A question about no host in particular is settled only by a basis that names none."""
        return host == ANY_HOST or (host in self.hosts if host is not None else not self.hosts)

    def expired(self, today: date) -> bool:
        return self.expires < today
