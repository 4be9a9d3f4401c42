"""Recording that a person accepts a dataset's terms."""

from collections.abc import Sequence
from datetime import date

from datamgr.catalog.attestations import Acceptance, Account, stated
from datamgr.catalog.base import Result
from datamgr.catalog.terms import Terms
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.store import events
from datamgr.store.log import now
from datamgr.store.permissions import accounts
from datamgr.terms import licences
from datamgr.workspace import Workspace


class Accepted(Result):
    name: str
    version: str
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
    version = dataset.recipe.version
    return Accepted(name=dataset.name, version=version, acceptance=acceptance, warnings=warnings)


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
