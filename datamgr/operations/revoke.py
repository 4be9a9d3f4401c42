"""`revoke` and `basis --withdraw`: ending what was attested. It stays on record, with who, when and why."""

from collections.abc import Collection, Sequence

from datamgr.catalog.attestations import Acceptance, Basis, stated
from datamgr.catalog.base import DatasetResult
from datamgr.catalog.catalog import matching
from datamgr.catalog.verdicts import Decision
from datamgr.errors import DatamgrError, UsageError
from datamgr.progress import Progress
from datamgr.sharing import Synced, lapsed_readers, shut_out
from datamgr.store import events, log
from datamgr.store.permissions import accounts
from datamgr.terms.gate import decision, parse_host, parse_use
from datamgr.workspace import Workspace


class Revoked(DatasetResult):
    acceptance: Acceptance  # this and the name are those of the first
    acceptances: list[Acceptance]
    withdrawn: list[Basis]
    to_sync: list[str]  # held datasets that relied on a colleague's
    synced: dict[str, Synced]  # those of them to which a colleague had access
    problems: list[str]  # where the access may remain
    notes: list[str]
    still_accepted: list[str]  # the account's other acceptances in force

    @property
    def exit_status(self) -> int:
        return int(bool(self.problems))


def revoke(
    workspace: Workspace,
    name: str | None = None,
    *,
    reason: str,
    account: str | None = None,
    everyone: bool = False,
    progress: Progress | None = None,
) -> Revoked:
    """A name alone means every version, and no name every dataset."""
    if (everyone and account is not None) or (name is None and account is None):
        raise UsageError("Give NAME, --account USER, both, or NAME --everyone. Nothing was changed.")
    store, reason, colleague = workspace.store, stated(reason, "--reason"), _colleague_to_revoke(account)
    bound_by = {one.ref: {link.dataset for link in one.binding} for one in workspace.held()}
    with store.db.transaction():
        on_record = [*store.acceptances.all(), *store.colleagues.all()]
        latest = {(one.dataset, one.account, one.uid): one for one in on_record}
        theirs = [one for one in latest.values() if everyone or one.account == colleague]
        refs = {one.dataset for one in theirs}
        if name is not None:
            refs = set(matching(name, {*refs, *bound_by}) or [workspace.dataset(name).ref])
        dependent = [ref for ref, binding in bound_by.items() if binding & refs]
        # An acceptance of a derived dataset covers its parents, and would keep a way in.
        chosen = [one for one in theirs if one.dataset in refs or (everyone and one.dataset in dependent)]
        others = [one.dataset for one in theirs if one not in chosen and not one.expired(workspace.today)]
        ended = [_end(workspace, one, reason) for one in chosen if not one.revoked]
        if not ended:
            whose = "any account" if everyone else f"the account {colleague}" if colleague else "you"
            why = f"no acceptance is recorded for {whose}"
            if chosen:
                why = f"the acceptance for {whose} {chosen[0].ending}"
            hint = f" It has one in force for: {', '.join(others)}." if others and not everyone else ""
            raise UsageError(f"{name or account}: {why}. Nothing was changed.{hint}")
        bases = [] if colleague else [one for one in store.bases.all() if one.dataset in {*refs, *dependent}]
        withdrawn = [_withdraw(workspace, one, reason) for one in bases if not one.expired(workspace.today)]
    uids = {one.uid for one in chosen if one.uid}
    to_sync = dependent if uids else []
    synced, problems = _take_access(workspace, to_sync, uids, progress or Progress())
    notes = []
    if everyone and all(one.account for one in chosen):
        notes.append("You have no acceptance to end, so your own use goes on. Accept it, and revoke that.")
    first, _, version = ended[0].dataset.partition("@")
    return Revoked(
        name=first,
        version=version,
        acceptance=ended[0],
        acceptances=ended,
        withdrawn=withdrawn,
        to_sync=to_sync,
        synced=synced,
        problems=problems,
        notes=notes,
        still_accepted=[ref for ref in others if ref not in dependent] if colleague else [],
    )


def _colleague_to_revoke(account: str | None) -> str | None:
    """None for the owner. The account need not exist: it is often deleted before its access is revoked."""
    if account is None:
        return None
    if not account.strip():
        raise UsageError("--account needs a name. Nothing was changed.")
    found = accounts.named(account.strip())
    if found is None:
        return account.strip()
    return None if found == accounts.me() else found.name


def _end(workspace: Workspace, given: Acceptance, reason: str) -> Acceptance:
    store, ended = workspace.store, given.revoke(log.now(), log.account(), reason)
    if given.account:
        store.colleagues.replace(given, ended)
    else:
        store.acceptances.replace(given.dataset, given, ended)
    store.log.record(events.Revoked(whose=given.by, account=given.account, reason=reason), given.dataset)
    return ended


def _take_access(
    workspace: Workspace, refs: Sequence[str], uids: set[int], progress: Progress
) -> tuple[dict[str, Synced], list[str]]:
    """What was done to each copy, and where the access may remain. One failure holds up no other copy."""
    synced, problems = {}, list[str]()
    for ref in refs:
        progress.raise_if_cancelled()
        try:
            dataset = workspace.dataset(ref)
            if done := shut_out(workspace, dataset, uids, progress):
                synced[ref] = done
                readers = (one for one in lapsed_readers(workspace, dataset) if one.uid in uids)
                problems += (f"{one.account} can still read {ref}." for one in readers)
        except (DatamgrError, OSError) as error:
            problems.append(f"{ref} may still be readable until `datamgr access {ref} --sync`: {error}")
    return synced, problems


class Withdrawn(DatasetResult):
    bases: list[Basis]
    decisions: dict[str, Decision]  # as they now stand, by host or "". A parent's permission may still hold


def withdraw_basis(
    workspace: Workspace, name: str, *, use: str, reason: str, hosts: Sequence[str] = ()
) -> Withdrawn:
    """With no hosts, all that are in force for the use. A name alone means every version."""
    dataset, asked, reason = workspace.dataset(name), parse_use(use), stated(reason, "--reason")
    named, store = set(map(parse_host, hosts)), workspace.store
    with store.db.transaction():
        on_record = [one for ref in matching(name, store.bases.datasets()) for one in store.bases.all(ref)]
        current = [one for one in on_record if one.use == asked and not one.expired(workspace.today)]
        unknown = named.difference(*(one.hosts for one in current))
        if unknown or not current:
            where = f" at {', '.join(sorted(unknown))}" if unknown else ""
            raise UsageError(
                f"{dataset.name} has no written permission of its own in force for {asked}{where}. "
                "Nothing was changed. `datamgr show NAME` lists them. Withdraw a parent's under its name."
            )
        chosen = (one for one in current if not named or named & {*one.hosts})
        ended = [_withdraw(workspace, one, reason, named) for one in chosen]
    places = dict.fromkeys(host for one in ended for host in one.hosts or [""])
    decisions = {host: decision(workspace, dataset, asked, host=host or None) for host in places}
    return Withdrawn(**dataset.names, bases=ended, decisions=decisions)


def _withdraw(workspace: Workspace, basis: Basis, reason: str, hosts: Collection[str] = ()) -> Basis:
    """Where it names other hosts too, it is split in two, and the rest goes on from the same start."""
    store, kept = workspace.store, [host for host in basis.hosts if hosts and host not in hosts]
    ended = basis.model_copy(update={"hosts": [host for host in basis.hosts if host not in kept]})
    ended = ended.withdraw(log.now(), log.account(), reason)
    store.bases.replace(basis.dataset, basis, ended)
    if kept:
        store.bases.append(basis.dataset, basis.model_copy(update={"hosts": kept}))
    detail = ended.model_dump(include={"use", "grantor", "document_sha256", "hosts"})
    store.log.record(events.BasisWithdrawn(**detail, reason=reason), basis.dataset)
    return ended
