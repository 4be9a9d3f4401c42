"""`revoke`: end an acceptance. It changes no permission, and says where one is left to change."""

from datamgr.catalog.attestations import Acceptance, stated
from datamgr.catalog.base import Result
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.store import events, log
from datamgr.store.permissions import accounts
from datamgr.workspace import Workspace


class Revoked(Result):
    name: str
    version: str
    acceptance: Acceptance
    to_sync: list[str]  # held datasets that relied on it, which the account may still be able to read
    still_accepted: list[str]  # the account's other acceptances in force


def revoke(workspace: Workspace, name: str, *, reason: str, account: str | None = None) -> Revoked:
    dataset, store, reason = workspace.dataset(name), workspace.store, stated(reason, "--reason")
    colleague = _colleague(account)
    with store.db.transaction():
        theirs = store.colleagues.all() if colleague else store.acceptances.all()
        latest = {one.dataset: one for one in theirs if one.account == colleague}
        given = latest.pop(dataset.ref, None)
        others = [ref for ref, one in latest.items() if not one.expired(workspace.today)]
        if given is None or given.revoked:
            raise _nothing_to_revoke(dataset, colleague, given, others)
        ended = given.revoke(log.now(), log.account(), reason)
        if colleague:
            store.colleagues.replace(given, ended)
        else:
            store.acceptances.replace(dataset.ref, given, ended)
        workspace.log(events.Revoked(whose=given.by, account=colleague, reason=reason), dataset)
    dependent = [one.ref for one in workspace.held() if any(k.dataset == dataset.ref for k in one.binding)]
    return Revoked(
        name=dataset.name,
        version=dataset.recipe.version,
        acceptance=ended,
        to_sync=dependent if colleague else [],
        still_accepted=[ref for ref in others if ref not in dependent] if colleague else [],
    )


def _colleague(account: str | None) -> str | None:
    """None for the owner. The account need not exist: it is often deleted before its access is revoked."""
    if account is None:
        return None
    if not account.strip():
        raise UsageError("--account needs a name. Nothing was changed.")
    found = accounts.named(account.strip())
    if found is None:
        return account.strip()
    return None if found == accounts.me() else found.name


def _nothing_to_revoke(
    dataset: Dataset, colleague: str | None, given: Acceptance | None, others: list[str]
) -> UsageError:
    whose = f"the account {colleague}" if colleague else "your own account"
    why = f"the acceptance for {whose} {given.ending}" if given else f"no acceptance is recorded for {whose}"
    hint = f" It has one in force for: {', '.join(others)}." if others else ""
    return UsageError(f"{dataset.unambiguous_name}: {why}. Nothing was changed.{hint}")
