"""What an audit calls a finding, judged from its own entries alone, so that a merge can judge them again."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta

from datamgr.audit import wording
from datamgr.audit.acceptances import expiry_findings
from datamgr.audit.concerns import finding
from datamgr.audit.model import AuditFinding, Copy, DatasetEntry, LookEntry, TermsEntry
from datamgr.audit.readers import reader_findings
from datamgr.catalog.terms import USES
from datamgr.reports.text import day, listed
from datamgr.store.holdings import lacks_tables
from datamgr.words import counted

LONG_AGO = timedelta(days=90)
_PROBLEMS = {"extra": "not in the record"}


def dataset_findings(
    dataset: DatasetEntry, terms: Mapping[str, TermsEntry], today: date
) -> Iterator[AuditFinding]:
    if dataset.superseded_by:
        return
    yield from expiry_findings(dataset, today)
    ref, copy = dataset.ref, dataset.holding
    if copy is None:
        if dataset.deletions and (dataset.has_files_left or dataset.deletions[-1].missing):
            left = " ".join(dict.fromkeys(filter(None, map(wording.remains, dataset.deletions))))
            detail = f"Removed on {day(dataset.deletions[-1].at)}. {left or 'Files of it are still on disk.'}"
            yield finding("left-in-place", ref, detail)
        return
    yield from _copy_findings(ref, copy, today)
    yield from reader_findings(ref, dataset.access, today)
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
    if copy.licence_conflict and copy.declared_licence:
        detail = f"Its source declares “{copy.declared_licence}”, but the recorded terms are “{own.title}”."
        yield finding("licence-conflict", ref, detail)
    elif own.departs_from_declared:
        yield finding("licence-conflict", ref, f"Its publisher declares “{own.declared}”. {own.summary}")
    elif (
        dataset.restricted
        and not dataset.made
        and own.permissions["redistribute"].verdict in ("allowed", "conditional")
    ):
        others = listed(list(dict.fromkeys(wording.label(link.dataset) for link in dataset.lineage[1:])))
        detail = f"It is labelled “{own.title}”, but is also bound by the stricter terms of {others}."
        yield finding("licence-conflict", ref, detail)


def _problems(counts: Mapping[str, int], *, quick: bool = False) -> str:
    words = _PROBLEMS | ({"changed": "with another size or time"} if quick else {})
    return listed([f"{counted(count, 'file')} {words.get(kind, kind)}" for kind, count in counts.items()])


def _copy_findings(ref: str, copy: Copy, today: date) -> Iterator[AuditFinding]:
    if copy.look and not copy.failed:
        yield from _look_findings(ref, copy.look)
    if copy.checked and copy.failed:
        check = copy.checked
        found = _problems(check.problems, quick=check.quick)
        yield finding(
            "verification-failed", ref, f"The {'quick ' * check.quick}check on {day(check.at)} found {found}."
        )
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
    if copy.upstream and copy.upstream.status in ("newer", "changed", "gone"):
        kind = "newer-version" if copy.upstream.status == "newer" else "not-at-source"
        yield finding(kind, ref, f"{copy.upstream.sentence} It was asked on {day(copy.upstream.at)}.")
    for repin in copy.repins:
        detail = f"{counted(repin.files, 'file')} on {day(repin.on)}, with the reason: “{repin.reason}”"
        yield finding("repinned", ref, detail)
    yield from extent_findings(ref, copy)


def _look_findings(ref: str, look: LookEntry) -> Iterator[AuditFinding]:
    if changes := {kind: count for kind, count in look.problems.items() if kind != "unreadable"}:
        yield finding(
            "changed-since", ref, f"A look at the folder for this report found {_problems(changes)}."
        )
    if closed := look.problems.get("unreadable"):
        yield finding("folder-unreadable", ref, f"{closed:,} of its files and folders could not be opened.")
    if look.unread:
        yield finding("touched", ref, f"{counted(look.unread, 'file')}, of the same size as recorded.")


def extent_findings(ref: str, copy: Copy) -> Iterator[AuditFinding]:
    if not copy.complete:
        yield finding("incomplete", ref, f"Held: {copy.extent}." if copy.extent else "It did not all arrive.")
    elif copy.part:
        yield finding("part-held", ref, f"Only a part was asked for: {copy.extent or 'some of its files'}.")
    elif lacks_tables(copy.extent):
        yield finding("incomplete", ref, f"Its source had only {copy.extent}.")
