"""What an audit calls a finding, judged from its own entries alone, so that a merge can judge them again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta

from datamgr.catalog.terms import USES
from datamgr.operations.overview import EXPIRES_SOON
from datamgr.reports.audit import wording
from datamgr.reports.audit.concerns import finding
from datamgr.reports.audit.model import AuditFinding, Copy, DatasetEntry, EventEntry, TermsEntry
from datamgr.reports.text import day, listed
from datamgr.store.holdings import lacks_tables
from datamgr.words import counted

LONG_AGO = timedelta(days=90)
EXPIRY_KINDS = (
    *("acceptance-expired", "acceptance-expiring", "acceptance-lapsed"),
    *("basis-expired", "basis-expiring", "written-basis"),
)
_PROBLEMS = {"extra": "not in the record"}


def dataset_findings(
    dataset: DatasetEntry, terms: Mapping[str, TermsEntry], today: date
) -> Iterator[AuditFinding]:
    yield from expiry_findings(dataset, today)
    ref, copy = dataset.ref, dataset.holding
    if copy is None:
        if dataset.deletions and (left := wording.remains(dataset.deletions[-1])):
            yield finding("left-in-place", ref, f"Removed on {day(dataset.deletions[-1].at)}. {left}")
        return
    yield from _copy_findings(ref, copy, today)
    if dataset.acceptance == "missing":
        yield finding("acceptance-missing", ref, "Its terms require an acceptance, and none is recorded.")
    elif dataset.acceptance == "terms changed":
        yield finding("acceptance-missing", ref, "Its terms have changed since they were accepted.")
    for document in dataset.documents:
        if not document.acknowledged:
            yield finding("licence-changed", ref, f"A different {document.kind} came on {day(document.at)}.")
    unclear = [use for use, verdict in zip(USES, dataset.verdicts, strict=True) if verdict == "unclear"]
    if unclear:
        yield finding(
            "unclear-terms", ref, f"Unclear for {listed([wording.USE_PHRASES[u] for u in unclear])}."
        )

    own = terms[dataset.lineage[0].terms]
    if copy.licence_conflict:
        detail = f"Its source declares “{copy.declared_licence}”, but the recorded terms are “{own.title}”."
        yield finding("licence-conflict", ref, detail)
    elif own.departs_from_declared:
        yield finding("licence-conflict", ref, f"Its publisher declares “{own.declared}”. {own.summary}")
    elif dataset.restricted and own.permissions["redistribute"].verdict in ("allowed", "conditional"):
        others = listed(list(dict.fromkeys(wording.label(link.dataset) for link in dataset.lineage[1:])))
        detail = f"It is labelled “{own.title}”, but is also bound by the stricter terms of {others}."
        yield finding("licence-conflict", ref, detail)


def expiry_findings(dataset: DatasetEntry, today: date) -> Iterator[AuditFinding]:
    for acceptance in dataset.in_force:
        if acceptance.expires and acceptance.expires - today <= EXPIRES_SOON:
            kind = "acceptance-expired" if acceptance.expires < today else "acceptance-expiring"
            detail = f"The acceptance by {acceptance.by} {_ends(acceptance.expires, today)}."
            yield finding(kind if dataset.holding else "acceptance-lapsed", dataset.ref, detail)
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


def _ends(expires: date, today: date) -> str:
    return f"expired on {day(expires)}" if expires < today else f"runs until {day(expires)}"


def problems(counts: Mapping[str, int]) -> str:
    return listed([f"{counted(count, 'file')} {_PROBLEMS.get(kind, kind)}" for kind, count in counts.items()])


def _copy_findings(ref: str, copy: Copy, today: date) -> Iterator[AuditFinding]:
    if copy.checked and copy.checked.problems:
        detail = f"The check on {day(copy.checked.at)} found {problems(copy.checked.problems)}."
        yield finding("verification-failed", ref, detail)
    elif copy.verified_at is None and copy.verify_ran_on:
        detail = f"The one on {day(copy.verify_ran_on)} was only quick, or found it incomplete or changed."
        yield finding("not-yet-verified", ref, detail)
    elif copy.verified_at is None:
        yield finding("never-verified", ref, f"Recorded on {day(copy.obtained_at)}, and not verified since.")
    elif copy.verified_at and today - copy.verified_at.date() > LONG_AGO:
        yield finding("verified-long-ago", ref, f"Last verified on {day(copy.verified_at)}.")
    if copy.source_role != "official":
        yield finding(
            "mirror", ref, f"It is {wording.ROLES[copy.source_role]} ({copy.address or copy.source})."
        )
    for repin in copy.repins:
        detail = f"{counted(repin.files, 'file')} on {day(repin.on)}, with the reason: “{repin.reason}”"
        yield finding("repinned", ref, detail)
    if not copy.complete:
        yield finding("incomplete", ref, f"Held: {copy.extent}." if copy.extent else "It did not all arrive.")
    elif copy.part:
        yield finding("incomplete", ref, f"Only a part was asked for: {copy.extent or 'some of its files'}.")
    elif lacks_tables(copy.extent):
        yield finding("incomplete", ref, f"Its source had only {copy.extent}.")


def event_findings(events: Iterable[EventEntry]) -> Iterator[AuditFinding]:
    """One for each dataset and kind, however often it happened."""
    grouped: defaultdict[tuple[str, str], list[EventEntry]] = defaultdict(list)
    for event in events:
        if event.dataset and (kind := wording.read(event).concern()):
            grouped[kind, event.dataset].append(event)
    for (kind, ref), found in grouped.items():
        last = found[-1]
        when = f"{len(found):,} times, most recently on" if len(found) > 1 else "On"
        told = wording.read(last)
        words = [
            f"{told.title}:" if kind == "use-refused" else "",
            told.in_plain_words(),
            told.own_words(),
            f"{when} {day(date.fromisoformat(last.at[:10]))} (history entry {last.seq:,}).",
        ]
        yield finding(kind, ref, " ".join(filter(None, words)))
