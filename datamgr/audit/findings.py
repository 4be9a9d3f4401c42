"""Findings about a dataset, judged from its entry in an audit alone, so that a merge can judge them again."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import TypeVar

from datamgr.audit import model, wording
from datamgr.audit.custody import Custody
from datamgr.audit.finding_kinds import finding
from datamgr.audit.model import AcceptanceEntry, AuditFinding, Copy, DatasetEntry
from datamgr.catalog.attestations import EXPIRES_SOON, Acceptance
from datamgr.catalog.terms import refuses
from datamgr.reports.text import day, listed
from datamgr.store.holdings import lacks_tables
from datamgr.words import counted, first_few, first_lines

AnyAcceptance = Acceptance | AcceptanceEntry  # as the store or an audit has it
_Acceptance = TypeVar("_Acceptance", bound=AnyAcceptance)


def with_successors(oldest_first: Sequence[_Acceptance]) -> list[tuple[_Acceptance, _Acceptance | None]]:
    """Each acceptance, with the next one of the same dataset and account."""
    following: dict[tuple[str, str | None], _Acceptance] = {}
    pairs = []
    for one in reversed(oldest_first):
        pairs.append((one, following.get((one.dataset, one.account))))
        following[one.dataset, one.account] = one
    return pairs[::-1]


def lapsed_days(earlier: AnyAcceptance, later: AnyAcceptance) -> int:
    """The whole days between them on which neither held."""
    return max((later.at.date() - earlier.expires).days - 1, 0) if earlier.expires else 0


def by_another_person(earlier: AnyAcceptance, later: AnyAcceptance) -> bool:
    return earlier.by.casefold().split() != later.by.casefold().split()


def sequel(earlier: AnyAcceptance, later: AnyAcceptance) -> str:
    """What became of `earlier`, in words."""
    if days := lapsed_days(earlier, later):
        ended = f"{'Revoked' if earlier.revoked else 'Expired'}, and lapsed for {counted(days, 'day')}. "
    else:
        ended = "Revoked. " if earlier.revoked else ""
    if by_another_person(earlier, later):
        return f"{ended}Not renewed: another person, {later.by}, accepted on {day(later.at)}."
    return f"{ended}Renewed on {day(later.at)}."


LONG_AGO = timedelta(days=90)
EXPIRY_KINDS = (
    *("acceptance-expired", "acceptance-expiring", "acceptance-lapsed"),
    *("accepted-by-another", "basis-expired", "basis-expiring", "basis-withdrawn", "written-basis"),
)
CUSTODY_KINDS = (
    *("incident-open", "incident-closed", "outlived", "past-lapse"),
    *("data-sent", "send-refused", "send-unchecked", "model-unrecorded"),
)
READER_KINDS = ("unaccepted-reader", "readers-unknown", "kept-by-another", "reader-expiring")
_MAX_NAMED = 50


def dataset_findings(
    dataset: DatasetEntry, terms: Mapping[str, model.TermsEntry], today: date
) -> Iterator[AuditFinding]:
    if dataset.superseded_by:
        return
    yield from expiry_findings(dataset, today)
    ref, copy = dataset.ref, dataset.holding
    if copy:
        yield from _verification_findings(ref, copy, today)
        yield from _source_findings(ref, copy)
        yield from extent_findings(ref, copy)
        yield from _terms_findings(dataset, copy, terms[dataset.lineage[0].terms])
        if dataset.access:
            yield from reader_findings(ref, dataset.access, today)
    elif dataset.deletions and (dataset.files_left or dataset.deletions[-1].missing):
        left = " ".join(dict.fromkeys(filter(None, map(wording.what_remains, dataset.deletions))))
        detail = f"Removed on {day(dataset.deletions[-1].at)}. {left or 'Files of it are still on disk.'}"
        yield finding("left-in-place", ref, detail)


def _terms_findings(dataset: DatasetEntry, copy: Copy, own: model.TermsEntry) -> Iterator[AuditFinding]:
    ref = dataset.ref
    if dataset.acceptance == "missing":
        yield finding("acceptance-missing", ref, "Its terms require an acceptance, and none is recorded.")
    elif dataset.acceptance == "terms changed":
        yield finding("acceptance-missing", ref, "Its terms have changed since they were accepted.")
    for document in dataset.documents:
        if not document.acknowledged:
            yield finding("licence-changed", ref, f"A different {document.kind} came on {day(document.at)}.")
    if unclear := [use for use, one in dataset.permissions.items() if one.verdict == "unclear"]:
        yield finding("unclear-terms", ref, f"Unclear for {listed(wording.USE_PHRASES[u] for u in unclear)}.")

    if copy.licence_conflict and copy.declared_licence:
        detail = f"Its source declares “{copy.declared_licence}”, but the recorded terms are “{own.title}”."
        yield finding("licence-conflict", ref, detail)
    elif own.departs_from_declared:
        yield finding("licence-conflict", ref, f"Its publisher declares “{own.declared}”. {own.summary}")
    elif dataset.restricted and not dataset.made and not refuses(own.permissions["redistribute"].verdict):
        others = listed(wording.label(link.dataset) for link in dataset.lineage[1:])
        detail = f"It is labelled “{own.title}”, but is also bound by the stricter terms of {others}."
        yield finding("licence-conflict", ref, detail)


def _verification_findings(ref: str, copy: Copy, today: date) -> Iterator[AuditFinding]:
    if (check := copy.checked) and copy.failed:
        found = _describe_problems(check.problems, quick=check.quick)
        which = "quick check" if check.quick else "check"
        yield finding("verification-failed", ref, f"The {which} on {day(check.at)} found {found}.")
        return
    if copy.look:
        yield from _look_findings(ref, copy.look)
    if copy.verified_at is None and copy.verify_ran_on:
        detail = f"The one on {day(copy.verify_ran_on)} was only quick, or found it incomplete or changed."
        yield finding("not-yet-verified", ref, detail)
    elif copy.verified_at is None:
        yield finding("never-verified", ref, f"Recorded on {day(copy.obtained_at)}, and not verified since.")
    elif today - copy.verified_at.date() > LONG_AGO:
        yield finding("verified-long-ago", ref, f"Last verified on {day(copy.verified_at)}.")


def _look_findings(ref: str, look: model.LookEntry) -> Iterator[AuditFinding]:
    if changes := {kind: count for kind, count in look.problems.items() if kind != "unreadable"}:
        detail = f"A look at the folder for this report found {_describe_problems(changes)}."
        yield finding("changed-since", ref, detail)
    if closed := look.problems.get("unreadable"):
        yield finding("folder-unreadable", ref, f"{closed:,} of its files and folders could not be opened.")
    if look.unread:
        yield finding("touched", ref, f"{counted(look.unread, 'file')}, of the same size as recorded.")


def _describe_problems(counts: Mapping[str, int], *, quick: bool = False) -> str:
    words = {"extra": "not in the record", "changed": "with another size or time" if quick else "changed"}
    return listed(f"{counted(count, 'file')} {words.get(kind, kind)}" for kind, count in counts.items())


def _source_findings(ref: str, copy: Copy) -> Iterator[AuditFinding]:
    if copy.source_role != "official":
        detail = f"It is {wording.ROLES[copy.source_role]} ({copy.address or copy.source})."
        yield finding("mirror", ref, detail)
    if copy.upstream and copy.upstream.status in ("newer", "changed", "gone"):
        kind = "newer-version" if copy.upstream.status == "newer" else "not-at-source"
        yield finding(kind, ref, f"{copy.upstream.sentence} It was asked on {day(copy.upstream.at)}.")
    for repin in copy.repins:
        detail = f"{counted(repin.files, 'file')} on {day(repin.on)}, with the reason: “{repin.reason}”"
        yield finding("repinned", ref, detail)


def extent_findings(ref: str, copy: Copy) -> Iterator[AuditFinding]:
    if not copy.complete:
        yield finding("incomplete", ref, f"Held: {copy.extent}." if copy.extent else "It did not all arrive.")
    elif copy.part:
        yield finding("part-held", ref, f"Only a part was asked for: {copy.extent or 'some of its files'}.")
    elif lacks_tables(copy.extent):
        yield finding("incomplete", ref, f"Its source had only {copy.extent}.")


def expiry_findings(dataset: DatasetEntry, today: date) -> Iterator[AuditFinding]:
    yield from _ending_acceptances(dataset, today)
    if dataset.holding or dataset.files_left:
        yield from _accepted_by_another(dataset, today)
    if dataset.status != "removed":
        yield from _basis_findings(dataset, today)


def _ending_acceptances(dataset: DatasetEntry, today: date) -> Iterator[AuditFinding]:
    for acceptance in dataset.in_force:
        if not acceptance.expires or acceptance.expires - today > EXPIRES_SOON:
            continue
        if not (dataset.holding or dataset.files_left):
            kind = "acceptance-lapsed"
        else:
            kind = "acceptance-expired" if acceptance.expires < today else "acceptance-expiring"
        which = "The acceptance"
        if acceptance.dataset != dataset.ref:
            which += f" of {wording.label(acceptance.dataset)}, which it rests on,"
        detail = f"{which} by {acceptance.by} {wording.ending(acceptance, today)}."
        if dataset.files_left:
            detail += " Files of it are still on disk."
        yield finding(kind, dataset.ref, detail)


def _accepted_by_another(dataset: DatasetEntry, today: date) -> Iterator[AuditFinding]:
    own = [acceptance for acceptance in dataset.acceptances if acceptance.dataset == dataset.ref]
    latest_by_person = {acceptance.by.casefold(): acceptance for acceptance in own}
    lines = [
        f"{other.by}'s own acceptance {wording.ending(other, today)}, "
        f"and the latest is {own[-1].by}'s, of {day(own[-1].at)}."
        for other in latest_by_person.values()
        if by_another_person(other, own[-1])
    ]
    if lines:
        yield finding("accepted-by-another", dataset.ref, "\n".join(lines))


def _basis_findings(dataset: DatasetEntry, today: date) -> Iterator[AuditFinding]:
    """A permission is replaced only by one for the same use and host."""
    by_end = sorted(dataset.bases, key=lambda basis: basis.expires)
    latest = {(basis.use, host): basis for basis in by_end for host in basis.hosts or [""]}
    for basis in dataset.bases:
        if places := [host for (_, host), one in latest.items() if one is basis]:
            kind = "basis-expiring" if basis.expires - today <= EXPIRES_SOON else "written-basis"
            ending = wording.expiry(basis.expires, today)
            if basis.withdrawn:
                kind, ending = "basis-withdrawn", f"was withdrawn on {day(basis.withdrawn.at)}"
            elif basis.expires < today:
                kind = "basis-expired"
            use = wording.USE_PHRASES[basis.use] + (f" at {listed(places)}" if basis.hosts else "")
            yield finding(kind, dataset.ref, f"The permission from {basis.grantor} for {use} {ending}.")


def custody_findings(custody: Custody) -> Iterator[AuditFinding]:
    ref, incidents = custody.dataset, custody.of("incident")
    restricted_runs = custody.of("runs") if custody.restricted else []
    by_kind = {
        "incident-open": [one for one in incidents if one.open],
        "incident-closed": [one for one in incidents if not one.open],
        "outlived": custody.remains if custody.restricted and not custody.of("held") else [],
        "data-sent": custody.of("sent"),
        "send-refused": custody.of("stopped"),
        "send-unchecked": custody.of("not checked") if custody.guarded or not ref else [],
        "model-unrecorded": [one for one in restricted_runs if wording.UNRECORDED_MODEL in one.detail],
    }
    for kind, facts in by_kind.items():
        if lines := first_lines([one.sentence for one in facts], _MAX_NAMED):
            is_minor = kind in ("data-sent", "send-unchecked") and not custody.restricted
            yield finding(kind, ref, "\n".join(lines), severity="low" if is_minor else None)
    for period in custody.access:
        had = "had access" if period.how in ("holder", "granted") else "may have had access"
        if past := [lapse.sentence for lapse in period.lapses if not lapse.ongoing]:
            detail = "\n".join(f"The account {period.account} {had} with {lapse}." for lapse in past)
            yield finding("past-lapse", ref, detail, severity="low" if period.how == "accepted" else None)


def reader_findings(ref: str, access: model.AccessEntry, today: date) -> Iterator[AuditFinding]:
    """About the other accounts that can read a copy."""
    unaccepted = [reader for reader in access.accounts if reader.is_unaccepted(today)]
    lines = [_why_unaccepted(reader, today) for reader in unaccepted if reader.relied_on]
    names = [reader.account for reader in unaccepted if not reader.relied_on]
    strangers = first_few(names, _MAX_NAMED) if len(names) > _MAX_NAMED else listed(names)
    if access.everyone and access.needs_acceptance:
        among = f" Those with no acceptance on record include {strangers}." if strangers else ""
        lines.append(f"Every account on the computer can read it.{among}")
    elif strangers and access.kept_here:
        lines.append(f"No acceptance is on record for {strangers}, who can read it.")
    elif strangers:
        detail = f"The account {access.keeper} owns it. This record has no acceptance for {strangers}."
        yield finding("kept-by-another", ref, detail)
    if lines:
        yield finding("unaccepted-reader", ref, "\n".join(lines))
    if access.needs_acceptance:
        for group in access.unlisted_groups:
            yield finding("readers-unknown", ref, f"The group {group} can read it, and lists no members.")
    for reader in access.accounts:
        if not reader.can_read or reader.own or reader in unaccepted:
            continue
        acceptance = reader.relied_on
        if acceptance and acceptance.expires and acceptance.expires - today <= EXPIRES_SOON:
            detail = f"The acceptance for the account {reader.account} {wording.ending(acceptance, today)}."
            yield finding("reader-expiring", ref, detail)


def _why_unaccepted(reader: model.ReaderEntry, today: date) -> str:
    who, acceptance = f"The account {reader.account}", reader.relied_on
    if not reader.exists:
        return f"{who} is gone, and whoever is given its number, {reader.uid}, can read it."
    if reader.acceptance == "missing":
        return f"{who} can read it, and the agreement does not cover it."
    if acceptance is None or reader.acceptance_on(today) == "terms changed":
        return f"{who} can read it, and the terms have changed since it accepted them."
    which = f"the acceptance of {wording.label(acceptance.dataset)} by {acceptance.by}"
    return f"{who} can still read it, though {which} {wording.ending(acceptance, today)}."
