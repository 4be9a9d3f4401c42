"""`accept` and `basis`: recording what a person attests. Neither changes a file's permissions."""

from collections.abc import Sequence
from datetime import date
from itertools import product
from pathlib import Path

from datamgr.catalog.attestations import Acceptance, Account, Basis, stated
from datamgr.catalog.base import DatasetResult
from datamgr.catalog.terms import Terms
from datamgr.catalog.verdicts import Decision
from datamgr.dataset import Dataset
from datamgr.errors import RefusedError, UsageError
from datamgr.store import events, log
from datamgr.store.hashing import digest_file
from datamgr.store.permissions import accounts
from datamgr.terms import gate, licences
from datamgr.terms.gate import ONLINE, decision, parse_host, parse_use, unsettled
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable


class Accepted(DatasetResult):
    acceptance: Acceptance  # this and the name are those of the first
    acceptances: list[Acceptance]
    warnings: list[str]
    notes: list[str]


def _shortened(given: Sequence[Acceptance | Basis], asked: date | None) -> list[str]:
    ends = {one.dataset: one.expires for one in given if one.expires != asked}
    return [f"Shortened to {end}, when the agreement for {ref} ends." for ref, end in ends.items()]


def affirmation_of(terms: Sequence[Terms]) -> str | None:
    return " ".join(one.affirmation for one in terms if one.affirmation) or None


def needs_reference(dataset: Dataset, adopt_only: bool) -> bool:
    return not adopt_only and any(one.needs_reference for one in dataset.terms)


def for_adoption_only(dataset: Dataset) -> bool:
    """Nobody should have to name a right to download in order to adopt a copy."""
    return needs_reference(dataset, adopt_only=False)


def accept(
    workspace: Workspace,
    *names: str,
    by: str,
    purpose: str,
    reference: str | None = None,
    expires: date | None = None,
    adopt_only: bool = False,
    account: str | Sequence[str] | None = None,
) -> Accepted:
    """One for each dataset and account, or none at all. A colleague's counts for nobody else."""
    datasets = {dataset.ref: dataset for dataset in map(workspace.dataset, names)}
    whose = colleagues_named(account)
    reference = stated(reference, "--reference") if reference and reference.strip() else None
    given = []
    for dataset, colleague in product(datasets.values(), whose):
        terms = dataset.terms
        gate.require_within_agreement(workspace, dataset, "accept", colleague)
        if not reference and needs_reference(dataset, adopt_only):
            raise UsageError(
                f"{dataset.name}: these terms need --reference, naming your agreement or permission. "
                f"{affirmation_of(terms) or ''} To use only a copy that you already have, give --adopt-only. "
                "Nothing was recorded."
            )
        acceptance = Acceptance(
            dataset=dataset.ref,
            by=stated(by, "--by"),
            at=log.now(),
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
        given.append(acceptance.within(terms))
    with workspace.store.db.transaction():
        for acceptance in given:
            _record(workspace, datasets[acceptance.dataset], acceptance)
    warnings = []
    if expires and expires < workspace.today:
        warnings.append(f"{expires} is in the past, so it has expired already.")
    if not reference and (others := ", ".join(one.name for one in whose if one)):
        warnings.append(f"It has no reference, so `access --sync` will not let {others} in.")
    first = datasets[given[0].dataset]
    notes = _shortened(given, expires)
    return Accepted(**first.names, acceptance=given[0], acceptances=given, warnings=warnings, notes=notes)


def _record(workspace: Workspace, dataset: Dataset, acceptance: Acceptance) -> None:
    detail = acceptance.model_dump(mode="json", exclude={"terms", "dataset", "at"}, exclude_none=True)
    with workspace.logged(events.Accepted(**detail), dataset):
        if acceptance.account:
            workspace.store.colleagues.append(acceptance)
        else:
            workspace.store.acceptances.append(dataset.ref, acceptance)
            licences.acknowledge(workspace, dataset)


def colleagues_named(account: str | Sequence[str] | None) -> list[Account | None]:
    """None stands for the owner, whether or not their account is named."""
    named: list[Account | None] = []
    for name in [account] if isinstance(account, str) else account or ():
        if (found := accounts.named(name.strip())) is None:
            raise UsageError(f"This machine has no account called {name!r}. Nothing was recorded.")
        named.append(None if found.uid == accounts.me().uid else found)
    return list(dict.fromkeys(named)) or [None]


def decline(workspace: Workspace, dataset: Dataset) -> None:
    workspace.log(events.Declined(), dataset)


class BasisRecorded(DatasetResult):
    basis: Basis
    decision: Decision  # as it now stands
    notes: list[str]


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
        at=log.now(),
        expires=expires,
        document=printable(document.name),
        document_sha256=digest.sha256,
        note=stated(note, "--note") if note else None,
        terms=[terms.id for terms in dataset.terms],
        hosts=list(dict.fromkeys(map(parse_host, hosts))),
    ).within(dataset.terms)
    if basis.expired(workspace.today):
        gate.require_within_agreement(workspace, dataset, "basis")
    detail = basis.model_dump(
        include={"use", "grantor", "expires", "document_sha256", "hosts"}, exclude_defaults=True
    )
    with workspace.logged(events.BasisRecorded(**detail), dataset):
        if asked == ONLINE:
            gate.require_hosts_permitted(workspace, "permission", basis.hosts or [None])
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
    return BasisRecorded(**dataset.names, basis=basis, decision=settled, notes=_shortened([basis], expires))
