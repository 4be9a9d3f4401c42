"""Who had a dataset, and where it went: the one account that every page, workbook and screen shows.

A bundle always has the whole of it. `during` gives a period, and `combined` a lab.
"""

from collections.abc import Iterable, Iterator
from datetime import date
from textwrap import shorten
from typing import Literal, Self

from pydantic import Field

from datamgr.audit.model import AcceptanceEntry, AuditModel, Count, Scope
from datamgr.catalog.verdicts import AcceptanceState
from datamgr.reports.text import Text, day
from datamgr.sharing import EVERYONE
from datamgr.store.runs import Fate
from datamgr.words import counted, first_few

How = Literal["holder", "left", "granted", "seen", "accepted"]
HOW: dict[How, str] = {
    "holder": "Held a copy",
    "left": "Files stayed behind after a removal",
    "granted": "Given access to the copy",
    "seen": "Found able to read the copy",
    "accepted": "Accepted the terms",
}
_Place = Literal["held", "model", "copies", "leak", "export", "deletion"]
Kind = Literal[Fate, _Place, "permission", "incident", "search", "runs", "verification", "scan"]
_SPANS = ("permission", "incident", "leak")  # their days are a start and an end, and the others' are counts
# Each topic's kinds, and what its having none leaves unknown. With no such sentence, it is then left out.
_TOPICS: dict[str, tuple[tuple[Kind, ...], str]] = {
    "Held": (("held",), ""),
    "Services": (("sent", "not checked", "stopped", "checked"), "Only programs under the guard are seen."),
    "Permissions": (("permission",), ""),
    "Models": (("model",), "One that the guard was not asked to record is not seen."),
    "Copies": (("copies", "leak", "export"), "A copy made by hand is not seen until a scan meets it."),
    "Incidents": (("incident",), "One that nobody entered is not seen."),
    "Deletions": (("deletion",), "A deletion made without datamgr is not seen."),
    "Verifications": (("verification",), "A change that keeps a file's size and time is not seen."),
    "Scans": (("scan",), "Data that was put in a project's own files is not seen."),
    "Searches": (("search",), ""),
    "Runs": (("runs",), ""),
}


class Lapse(AuditModel):
    """Days of access with no acceptance in force. Both are included."""

    since: date
    until: date
    ongoing: bool = Field(description="It had not ended on the day of the export.")

    @property
    def sentence(self) -> str:
        days = counted((self.until - self.since).days + 1, "day")
        return f"no acceptance in force for {days}, from {day(self.since)} to {day(self.until)}"


class AccessPeriod(AuditModel):
    """An unbroken time in which one account could read the data."""

    holder: Text = Field(default="", description="In a lab's report, whose record it comes from.")
    account: Text
    how: How = Field(description="accepted: there is an acceptance, and access was never seen.")
    since: date | None = Field(default=None, description="Null if unknown. For `seen`, when first found.")
    until: date | None = Field(default=None, description="Null while it lasts.")
    ending: Text = Field(default="", description="Why it ended.")
    acceptances: list[AcceptanceEntry] = Field(description="Those given for this time, oldest first.")
    acceptance: AcceptanceState | None = Field(description="On the day of the export.")
    lapses: list[Lapse]

    @property
    def is_open(self) -> bool:
        return self.until is None and self.how != "accepted"

    @property
    def period(self) -> str:
        if self.how == "accepted":
            return "Not known: accepted, and never found able to read"
        start = day(self.since) if self.since else "An unknown day"
        if self.since and self.how == "seen":
            start += " (or earlier)"
        return f"{start} to {day(self.until)}" if self.until else f"{start}, and still"

    @property
    def soonest(self) -> AcceptanceEntry | None:
        """The first to end, of the latest acceptances."""
        latest = {one.dataset: one for one in self.acceptances}
        return min(latest.values(), key=lambda one: one.expires or date.max, default=None)

    def fault(self, today: date) -> str | None:
        """Why the account should no longer have it."""
        if self.is_open and (given := self.soonest) and (given.expires or date.max) < today:
            return "revoked" if given.revoked else "expired"
        return self.acceptance if self.is_open and self.acceptance in ("missing", "terms changed") else None


class Fact(AuditModel):
    """Something that became of the data. Words in quotation marks are attested, and the rest is measured."""

    holder: Text = Field(default="", description="In a lab's report, whose record it comes from.")
    kind: Kind
    subject: Text = Field(default="", description="The host, model, grantor or incident.")
    detail: Text
    days: dict[date, Count] = Field(default_factory=dict, description="When, and how often on each day.")
    open: bool = Field(default=False, description="It still stands, so no period leaves it out.")

    @property
    def when(self) -> str:
        if not self.days:
            return "At the audit" if self.open else "Not dated"
        ends = " to ".join(dict.fromkeys(map(day, (min(self.days), max(self.days)))))
        times = sum(self.days.values())
        noun = "time" if self.kind in ("export", "search", "verification", "scan") else "run"
        return ends if times == 1 or self.kind in _SPANS else f"{ends} ({counted(times, noun)})"

    @property
    def sentence(self) -> str:
        return " · ".join(filter(None, [self.when, self.subject, self.detail]))

    def during(self, scope: Scope) -> Self | None:
        if self.open or not self.days:
            return self
        if self.kind in _SPANS:
            return self if scope.overlaps(min(self.days), max(self.days)) else None
        days = {on: times for on, times in self.days.items() if scope.has(on)}
        return self.model_copy(update={"days": days}) if days else None


class Custody(AuditModel):
    """Who had a dataset, and where it went."""

    dataset: Text | None = Field(description="NAME@VERSION. Null for runs that were not seen to read any.")
    restricted: bool = Field(description="Its terms do not clearly allow passing it on.")
    guarded: bool = Field(description="They do not clearly allow an online service.")
    terms: list[Text] = Field(default_factory=list, description="Their titles, with any protocol.")
    first_accepted: dict[Text, date] = Field(default_factory=dict, description="Of each with a last day.")
    access: list[AccessPeriod]
    facts: list[Fact]
    not_checked: list[Text] = Field(default_factory=list, description="Gaps in this very record.")
    left_out: Count | None = Field(default=None, description="What a period hides. Null in a bundle.")

    def of(self, *kinds: Kind) -> list[Fact]:
        chosen = (fact for fact in self.facts if fact.kind in kinds)
        return sorted(chosen, key=lambda fact: (kinds.index(fact.kind), min(fact.days, default=date.max)))

    @property
    def remains(self) -> list[Fact]:
        return [fact for fact in self.of("model", "copies", "runs") if fact.open]

    def topics(self) -> Iterator[tuple[str, list[Fact], str]]:
        """Each heading, with its facts and what to say where there are none."""
        none = "None on record" if self.left_out is None else "None on record for this period"
        for heading, (kinds, unseen) in _TOPICS.items():
            if (facts := self.of(*kinds)) or (unseen and self.dataset):
                yield heading, facts, f"{none}. {unseen}"

    @property
    def summary(self) -> str:
        """It says only what did happen."""
        had = {one.account for one in self.access if one.how != "accepted"}
        still = {one.account for one in self.access if one.is_open}
        parts = [f"{counted(len(had), 'account')} had access ({len(still):,} still)"] if had else []
        if EVERYONE in had:
            now = "all" if EVERYONE in still else f"{len(still):,}"
            parts = [f"Every account on the computer had access ({now} still)"]
        elif had and (unseen := {one.account for one in self.access} - had):
            parts.append(f"{len(unseen):,} more accepted, and may have had it")
        fates: dict[Kind, str] = {"sent": "Sent to", "not checked": "Not checked at", "stopped": "Stopped at"}
        for kind, words in fates.items():
            if hosts := list(dict.fromkeys(fact.subject for fact in self.of(kind))):
                parts.append(f"{words} {first_few(hosts, 3)}")
        for noun in ("model", "leak", "incident"):
            if facts := self.of(noun):
                state = "kept" if noun == "model" else "open"
                parts.append(f"{counted(len(facts), noun)} ({sum(one.open for one in facts):,} {state})")
        if incidents := self.of("incident"):
            parts[-1] += f", the latest: {shorten(incidents[-1].detail.splitlines()[0], 160)}"
        parts += ["Copies lie elsewhere"] if self.of("copies") else []
        parts += ["Exported"] if self.of("export") else []
        if days := [on for fact in self.of("deletion") for on in fact.days]:
            parts.append(f"Last removal on {day(max(days))}")
        return "".join(f"{part}. " for part in parts).strip()

    def during(self, scope: Scope) -> Self:
        if not scope.has_period:
            return self
        access = [p for p in self.access if scope.overlaps(None if p.how == "seen" else p.since, p.until)]
        facts = [within for fact in self.facts if (within := fact.during(scope))]
        hidden = len(self.access) - len(access) + sum(fact not in facts for fact in self.facts)
        return self.model_copy(update={"access": access, "facts": facts, "left_out": hidden})


def earliest(days: Iterable[tuple[str, date]]) -> dict[str, date]:
    return dict(sorted(days, reverse=True))  # of each name, the last pair counts


def combined(by_holder: Iterable[tuple[str, Custody]]) -> Custody:
    """Several holders' accounts of one dataset."""
    parts = list(by_holder)
    access = [row.model_copy(update={"holder": holder}) for holder, one in parts for row in one.access]
    return Custody(
        dataset=parts[0][1].dataset,
        restricted=any(one.restricted for _, one in parts),
        guarded=any(one.guarded for _, one in parts),
        terms=list(dict.fromkeys(title for _, one in parts for title in one.terms)),
        first_accepted=earliest(pair for _, one in parts for pair in one.first_accepted.items()),
        access=sorted(access, key=lambda row: (row.since or date.max, row.account)),
        facts=[row.model_copy(update={"holder": holder}) for holder, one in parts for row in one.facts],
        not_checked=[f"{holder}: {gap}" for holder, one in parts for gap in one.not_checked],
    )
