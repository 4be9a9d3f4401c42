"""`accept`, `revoke` and `basis`: recording what a person attests. None changes a file's permissions."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from datamgr.catalog.attestations import Acceptance, Account, Basis, stated
from datamgr.catalog.base import DatasetResult
from datamgr.catalog.terms import Terms
from datamgr.catalog.verdicts import Decision
from datamgr.dataset import Dataset
from datamgr.errors import RefusedError, UsageError
from datamgr.store import events, log
from datamgr.store.hashing import digest_file
from datamgr.store.log import now
from datamgr.store.permissions import accounts
from datamgr.terms import licences
from datamgr.terms.gate import ONLINE, decision, parse_host, parse_use, unsettled
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable


class Accepted(DatasetResult):
    acceptance: Acceptance
    warnings: list[str]


def affirmation_of(terms: Sequence[Terms]) -> str | None:
    return " ".join(one.affirmation for one in terms if one.affirmation) or None


def needs_reference(dataset: Dataset, adopt_only: bool) -> bool:
    return not adopt_only and any(one.needs_reference for one in dataset.terms)


def for_adoption_only(dataset: Dataset) -> bool:
    """Nobody should have to name a right to download in order to adopt a copy."""
    return needs_reference(dataset, adopt_only=False)


def accept(
    workspace: Workspace,
    name: str,
    *,
    by: str,
    purpose: str,
    reference: str | None = None,
    expires: date | None = None,
    adopt_only: bool = False,
    account: str | None = None,
) -> Accepted:
    """With `account`, it is that colleague's, and counts for nobody else."""
    dataset, colleague = workspace.dataset(name), colleague_named(account)
    terms = dataset.terms
    reference = stated(reference, "--reference") if reference and reference.strip() else None
    if not reference and needs_reference(dataset, adopt_only):
        raise UsageError(
            f"{dataset.name}: these terms need --reference, naming your subscription or permission. "
            f"{affirmation_of(terms) or ''} To use only a copy that you already have, give --adopt-only. "
            "Nothing was recorded."
        )
    acceptance = Acceptance(
        dataset=dataset.ref,
        by=stated(by, "--by"),
        at=now(),
        purpose=stated(purpose, "--purpose"),
        reference=reference,
        expires=expires,
        adopt_only=adopt_only,
        affirmation=None if adopt_only else affirmation_of(terms),
        fingerprints={one.id: one.fingerprint for one in terms},
        terms=terms,
        account=colleague.name if colleague else None,
        uid=colleague.uid if colleague else None,
    )
    detail = acceptance.model_dump(mode="json", exclude={"terms", "dataset", "at"}, exclude_none=True)
    with workspace.store.db.transaction(), workspace.logged(events.Accepted(**detail), dataset):
        if colleague:
            workspace.store.colleagues.append(acceptance)
        else:
            workspace.store.acceptances.append(dataset.ref, acceptance)
            licences.acknowledge(workspace, dataset)
    warnings = []
    if acceptance.expired(workspace.today):
        warnings.append(f"{expires} is in the past, so it has expired already.")
    if colleague and not reference:
        warnings.append(f"It has no reference, so `access --sync` will not let {colleague.name} in.")
    return Accepted(**dataset.names, acceptance=acceptance, warnings=warnings)


def colleague_named(account: str | None) -> Account | None:
    """None for the owner, whether or not their account is named."""
    if account is None:
        return None
    found = accounts.named(account.strip())
    if found is None:
        raise UsageError(f"This machine has no account called {account!r}. Nothing was recorded.")
    return None if found.uid == accounts.me().uid else found


def decline(workspace: Workspace, dataset: Dataset) -> None:
    workspace.log(events.Declined(), dataset)


class Revoked(DatasetResult):
    acceptance: Acceptance
    to_sync: list[str]  # held datasets that relied on it, which the account may still be able to read
    still_accepted: list[str]  # the account's other acceptances in force


def revoke(workspace: Workspace, name: str, *, reason: str, account: str | None = None) -> Revoked:
    dataset, store, reason = workspace.dataset(name), workspace.store, stated(reason, "--reason")
    colleague = _colleague_to_revoke(account)
    with store.db.transaction():
        theirs = store.colleagues.all() if colleague else store.acceptances.all()
        latest = {one.dataset: one for one in theirs if one.account == colleague}
        given = latest.pop(dataset.ref, None)
        others = [ref for ref, one in latest.items() if not one.expired(workspace.today)]
        if given is None or given.revoked:
            whose = f"the account {colleague}" if colleague else "your own account"
            why = f"no acceptance is recorded for {whose}"
            if given:
                why = f"the acceptance for {whose} {given.ending}"
            hint = f" It has one in force for: {', '.join(others)}." if others else ""
            raise UsageError(f"{dataset.unambiguous_name}: {why}. Nothing was changed.{hint}")
        ended = given.revoke(now(), log.account(), reason)
        if colleague:
            store.colleagues.replace(given, ended)
        else:
            store.acceptances.replace(dataset.ref, given, ended)
        workspace.log(events.Revoked(whose=given.by, account=colleague, reason=reason), dataset)
    dependent = [one.ref for one in workspace.held() if any(k.dataset == dataset.ref for k in one.binding)]
    return Revoked(
        **dataset.names,
        acceptance=ended,
        to_sync=dependent if colleague else [],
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


class BasisRecorded(DatasetResult):
    basis: Basis
    decision: Decision  # as it now stands


def record_basis(
    workspace: Workspace,
    name: str,
    *,
    use: str,
    document: Path,
    grantor: str,
    expires: date,
    by: str | None = None,
    note: str | None = None,
    hosts: Sequence[str] = (),
) -> BasisRecorded:
    dataset, asked = workspace.dataset(name), parse_use(use)
    if hosts and asked != ONLINE:
        raise UsageError(f"--host goes only with --use {ONLINE}. Nothing was recorded.")
    digest = digest_file(document)
    if digest.problem or not digest.bytes:
        raise UsageError(f"The document {document} is {digest.problem or 'empty'}. Nothing was recorded.")
    if expires < workspace.today:
        raise UsageError(f"{expires} is in the past. Nothing was recorded.")
    basis = Basis(
        dataset=dataset.ref,
        use=asked,
        grantor=stated(grantor, "--grantor"),
        by=stated(by or log.account(), "--by"),
        at=now(),
        expires=expires,
        document=printable(document.name),
        document_sha256=digest.sha256,
        note=stated(note, "--note") if note else None,
        terms=[terms.id for terms in dataset.terms],
        hosts=list(dict.fromkeys(map(parse_host, hosts))),
    )
    detail = basis.model_dump(
        include={"use", "grantor", "expires", "document_sha256", "hosts"}, exclude_defaults=True
    )
    with workspace.logged(events.BasisRecorded(**detail), dataset):
        alone = unsettled(workspace, dataset, asked)
        if alone.verdict == "forbidden":
            raise RefusedError(
                f"{dataset.name}: {asked} is forbidden, and a written basis settles only what is unclear. "
                f"{' '.join(alone.reasons)} Nothing was recorded."
            )
        if alone.verdict != "unclear":
            raise UsageError(f"{dataset.name}: {asked} is {alone.verdict} already. Nothing was recorded.")
        workspace.store.bases.append(dataset.ref, basis)
    settled = decision(workspace, dataset, asked, host=next(iter(basis.hosts), None))
    return BasisRecorded(**dataset.names, basis=basis, decision=settled)
