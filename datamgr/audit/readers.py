"""Findings about who can read a copy, judged from an audit's entries, so that a merge can judge again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date

from datamgr.audit import wording
from datamgr.audit.concerns import finding
from datamgr.audit.lab import LabDataset, SharedCopy
from datamgr.audit.model import AccessEntry, AuditFinding, ReaderEntry
from datamgr.catalog.attestations import EXPIRES_SOON
from datamgr.reports.text import listed

READER_KINDS = ("unaccepted-reader", "readers-unknown", "kept-by-another", "reader-expiring")
_MOST_NAMED = 50


def reader_findings(ref: str, access: AccessEntry | None, today: date) -> Iterator[AuditFinding]:
    """The holder's own acceptance is left to the findings about that."""
    if access is None:
        return
    unaccepted = [one for one in access.accounts if one.is_unaccepted(today)]
    lines = [_why(one, today) for one in unaccepted if one.relied_on]
    strangers = _named([one.account for one in unaccepted if not one.relied_on])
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
    for group in access.unlisted_groups if access.needs_acceptance else ():
        yield finding("readers-unknown", ref, f"The group {group} can read it, and lists no members.")
    for one in access.accounts:
        given = one.relied_on if one.can_read and not one.own and one not in unaccepted else None
        if given and given.expires and given.expires - today <= EXPIRES_SOON:
            detail = f"The acceptance for the account {one.account} {wording.ending(given, today)}."
            yield finding("reader-expiring", ref, detail)


def _why(one: ReaderEntry, today: date) -> str:
    if not one.exists:
        return f"The account {one.account} is gone, and whoever is given its number, {one.uid}, can read it."
    if one.relied_on is None or one.standing(today) == "terms changed":
        return f"The account {one.account} can read it, and the terms have changed since it accepted them."
    given = one.relied_on
    whose = f"the acceptance of {wording.label(given.dataset)} by {given.by}"
    return f"The account {one.account} can still read it, though {whose} {wording.ending(given, today)}."


def _named(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return listed(names[:_MOST_NAMED] + [f"{more:,} more"] * (more > 0))


def shared_copies(rows: Iterable[LabDataset]) -> list[SharedCopy]:
    copies: defaultdict[tuple[str, str], list[tuple[LabDataset, AccessEntry]]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.as_of, reverse=True):
        if row.dataset.access:
            copies[row.copy_key].append((row, row.dataset.access))
    pooled = (_pooled(views) for _, views in sorted(copies.items()))
    return [copy for copy in pooled if copy.access.is_shared]


def _pooled(newest_first: list[tuple[LabDataset, AccessEntry]]) -> SharedCopy:
    """The keeper's record decides who may read: a reader's own word does not undo a revocation."""
    row, kept = next((view for view in newest_first if view[1].kept_here), newest_first[0])
    latest_row, latest = newest_first[0]
    if latest_row.as_of == row.as_of:
        latest = kept
    seen = {(one.account, one.uid): one for one in latest.accounts}
    readers = []
    for one in kept.accounts:
        now = seen.pop((one.account, one.uid), None)
        # A later look may not have listed the account, so only its own "no" takes a reader away.
        readers.append(one.model_copy(update={"can_read": now.can_read if now else one.can_read}))
    unknown = {"own": False, "acceptance": "missing", "relied_on": None}
    if kept.needs_acceptance:
        readers += (one.model_copy(update=unknown) for one in seen.values() if one.can_read and one.uid)
    update = {
        "accounts": readers,
        "everyone": kept.everyone or latest.everyone,
        "unlisted_groups": sorted({*kept.unlisted_groups, *latest.unlisted_groups}),
    }
    return SharedCopy(
        dataset=row.dataset.ref,
        holder=row.holder,
        holders={one.account: by.holder for by, view in newest_first for one in view.accounts if one.own},
        access=kept.model_copy(update=update),
    )
