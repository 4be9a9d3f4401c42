"""Findings about acceptances and written bases, judged by their dates, so that a merge can judge again."""

from collections.abc import Iterator
from datetime import date

from datamgr.audit import wording
from datamgr.audit.concerns import finding
from datamgr.audit.model import AcceptanceEntry, AuditFinding, DatasetEntry
from datamgr.audit.succession import is_anothers, lapsed_days, successions
from datamgr.catalog.attestations import EXPIRES_SOON
from datamgr.catalog.terms import USES
from datamgr.reports.text import day
from datamgr.words import counted

EXPIRY_KINDS = (
    *("acceptance-expired", "acceptance-expiring", "acceptance-lapsed"),
    *("past-lapse", "accepted-by-another", "basis-expired", "basis-expiring", "written-basis"),
)


def expiry_findings(dataset: DatasetEntry, today: date) -> Iterator[AuditFinding]:
    yield from _in_force(dataset, today)
    yield from _lapses(dataset)
    yield from _by_others(dataset, today)
    for use in USES if dataset.status != "removed" else ():
        bases = [basis for basis in dataset.bases if basis.use == use]
        if bases:
            basis = max(bases, key=lambda basis: basis.expires)
            soon = "basis-expiring" if basis.expires - today <= EXPIRES_SOON else "written-basis"
            detail = (
                f"The permission from {basis.grantor} for {wording.USE_PHRASES[use]} "
                f"{_ends(basis.expires, today)}."
            )
            yield finding("basis-expired" if basis.expires < today else soon, dataset.ref, detail)


def _in_force(dataset: DatasetEntry, today: date) -> Iterator[AuditFinding]:
    for given in dataset.in_force:
        if given.expires and given.expires - today <= EXPIRES_SOON:
            detail = f"The acceptance{_of(given, dataset)} by {given.by} {wording.ending(given, today)}."
            if not (dataset.holding or dataset.has_files_left):
                kind = "acceptance-lapsed"
            elif given.expires >= today:
                kind = "acceptance-expiring"
            else:
                kind = "acceptance-expired"
            left = " Files of it are still on disk." if dataset.has_files_left else ""
            yield finding(kind, dataset.ref, detail + left)


def _lapses(dataset: DatasetEntry) -> Iterator[AuditFinding]:
    for earlier, later in successions(dataset.acceptances):
        if earlier.expires and (days := lapsed_days(earlier, later)):
            data = _during(dataset, earlier.expires, later.at.date())
            detail = (
                f"The acceptance by {earlier.by} {wording.ending(earlier, later.at.date())}, and none was "
                f"in force for {counted(days, 'day')}, until {day(later.at)}. "
                f"{data or 'No copy was on record'} during that lapse."
            )
            found = finding("past-lapse", dataset.ref, detail)
            yield found if data else found.model_copy(update={"severity": "low"})


def _during(dataset: DatasetEntry, start: date, end: date) -> str | None:
    if dataset.holding and dataset.holding.obtained_at.date() < end:
        return "The data was held"
    if any(gone.at.date() > start or gone.left_in_place or gone.files_left for gone in dataset.deletions):
        return "Data may have been held"
    return None


def _by_others(dataset: DatasetEntry, today: date) -> Iterator[AuditFinding]:
    own = [given for given in dataset.acceptances if given.dataset == dataset.ref]
    lines = [
        f"{other.by}'s own acceptance {wording.ending(other, today)}, "
        f"and the latest is {own[-1].by}'s, of {day(own[-1].at)}."
        for other in {given.by.casefold(): given for given in own}.values()
        if is_anothers(other, own[-1])
    ]
    if lines and (dataset.holding or dataset.has_files_left):
        yield finding("accepted-by-another", dataset.ref, "\n".join(lines))


def _of(given: AcceptanceEntry, dataset: DatasetEntry) -> str:
    return "" if given.dataset == dataset.ref else f" of {wording.label(given.dataset)}, which it rests on,"


def _ends(expires: date, today: date) -> str:
    return f"expired on {day(expires)}" if expires < today else f"runs until {day(expires)}"
