"""The one gate. It gathers acceptances, written bases and rules, and is the only caller of the policy."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Literal, Protocol

from datamgr.catalog.attestations import Acceptance, Account
from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.hosts import check_host
from datamgr.catalog.policies import Opening, Policy
from datamgr.catalog.suggestions import suggest
from datamgr.catalog.terms import USES, Use
from datamgr.catalog.verdicts import AcceptanceState, Decision, Entitlement, Ground, Part
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError, NotAcceptedError, RefusedError, UsageError
from datamgr.store import log
from datamgr.store.permissions import accounts
from datamgr.store.store import Store
from datamgr.terms import policy

ONLINE: Use = "online-service"
LAPSED = ("expired", "revoked")
_OPENED: dict[Opening, str] = {
    "permission": "opened by a written permission",
    "metrics": "named in --metrics or `[guard] metrics`",
    "internal": "named in --internal or `[guard] internal`",
}


class Context(Protocol):
    """What the gate needs of a `Workspace`."""

    store: Store

    @property
    def policy(self) -> Policy: ...
    @property
    def catalog(self) -> Catalog: ...
    @property
    def today(self) -> date: ...
    def dataset(self, name: str) -> Dataset: ...
    def log_failure(self, event: str, dataset: Dataset | None, error: DatamgrError) -> None: ...


def parse_use(text: str) -> Use:
    for use in USES:
        if use == text.strip().lower().replace("_", "-"):
            return use
    raise UsageError(f"{text!r} is not a use.{suggest(text, USES)}")


def parse_host(text: str) -> str:
    try:
        return check_host(text)
    except ValueError as error:
        raise UsageError(f"--host {error}, such as api.example.org.") from None


def decision(
    workspace: Context, dataset: Dataset, use: Use, part: Part | None = None, *, host: str | None = None
) -> Decision:
    """A held copy permits nothing once its acceptance lapses. Until it is held, a lapse does not count."""
    state, given = acceptance(workspace, dataset) if dataset.holding else (None, None)
    return _decide(workspace, dataset, use, part, given if state in LAPSED else None, host)


def _decide(
    workspace: Context,
    dataset: Dataset,
    use: Use,
    part: Part | None = None,
    lapsed: Acceptance | None = None,
    host: str | None = None,
) -> Decision:
    parents = []
    if any(map(workspace.store.bases.all, dataset.ancestors)):
        with suppress(UsageError):  # with a parent's recipe gone, only its own basis counts
            named = [workspace.dataset(parent.ref) for parent in dataset.recipe.parents]
            parents = [_decide(workspace, parent, use, host=host) for parent in named]
    return policy.decide(
        dataset.binding,
        use,
        today=workspace.today,
        part=part,
        bases=[one.within(dataset.terms) for one in workspace.store.bases.all(dataset.ref)],
        rules=workspace.policy,
        account=_own_account(dataset),
        lapsed=lapsed,
        host=host,
        parents=parents,
    )


def _own_account(dataset: Dataset) -> str | None:
    """Only where the terms list their personnel. A variable such as LOGNAME is the last resort."""
    if all(terms.personnel is None for terms in dataset.terms):
        return None
    return accounts.me().name if accounts.SUPPORTED and accounts.exists(accounts.me()) else log.account()


def outside_agreement(workspace: Context, dataset: Dataset, account: Account | None = None) -> str | None:
    """Why no acceptance can hold for a colleague or, with none, for the owner."""
    name = account.name if account else _own_account(dataset)
    return policy.outside_agreement(dataset.binding, workspace.today, name)


def protection(workspace: Context, dataset: Dataset) -> Literal["guarded", "public"] | None:
    """What the guard makes of it: "public" where all that objects is data which anyone can download."""
    refusals = decision(workspace, dataset, ONLINE, host="").refusals
    if not refusals:
        return None
    return "public" if all(_is_public(workspace, ground) for ground in refusals) else "guarded"


def _is_public(workspace: Context, ground: Ground) -> bool:
    shipped = shipped_catalog()
    recipe = shipped.recipes.get(ground.dataset)
    if recipe is None or recipe != workspace.catalog.recipes.get(ground.dataset):
        return False
    terms = shipped.terms_for(recipe.terms)
    return terms.id == ground.terms and not terms.needs_acceptance


def unsettled(workspace: Context, dataset: Dataset, use: Use, part: Part | None = None) -> Decision:
    """What the terms and the authors say, before any written basis or rule of the organisation."""
    return policy.decide(dataset.binding, use, today=workspace.today, part=part)


def acceptance(workspace: Context, dataset: Dataset) -> tuple[AcceptanceState, Acceptance | None]:
    state, given = policy.acceptance_state(
        dataset.lineage, _acceptances(workspace, dataset), workspace.today, dataset.twins
    )
    if state not in LAPSED and outside_agreement(workspace, dataset):
        return "missing", None
    return state, given


def _acceptances(workspace: Context, dataset: Dataset) -> list[Acceptance]:
    refs = dict.fromkeys(link.dataset for link in dataset.binding)
    return [one.within(dataset.terms) for ref in refs for one in workspace.store.acceptances.all(ref)]


def entitlement(workspace: Context, dataset: Dataset, account: Account | None) -> Entitlement:
    """Whether a colleague may read the copy, by their own acceptances. None stands for any stranger."""
    given = [one.within(dataset.terms) for one in workspace.store.colleagues.of(account)] if account else []
    answer = policy.entitlement(dataset.lineage, given, workspace.today, dataset.twins)
    if account and (why := outside_agreement(workspace, dataset, account)):
        return answer._replace(state=answer.state if answer.state in LAPSED else "missing", refusal=why)
    file = workspace.policy.tightened_in("commercial")
    if file and not answer.refusal and _decide(workspace, dataset, "commercial").refused:
        return answer._replace(refusal=f"by {file} every use is commercial, which the terms do not permit")
    return answer


def to_accept(workspace: Context, datasets: Sequence[Dataset]) -> list[Dataset]:
    """Whose terms a person must accept for these: an acceptance of a child does not renew its parent's."""
    needed = {}
    for dataset in datasets:
        given = _acceptances(workspace, dataset)
        while lapsed := policy.lapsed_ancestor(dataset.binding, given, workspace.today):
            with suppress(UsageError):  # its recipe is gone, and the refusal names it
                needed[lapsed.dataset] = workspace.dataset(lapsed.dataset)
            given.append(lapsed.model_copy(update={"expires": None, "revoked": None}))
        state, _ = policy.acceptance_state(dataset.lineage, given, workspace.today, dataset.twins)
        if state not in ("accepted", "not needed"):
            needed[dataset.ref] = dataset
    return list(needed.values())


def acceptance_problem(workspace: Context, dataset: Dataset) -> str | None:
    if why := outside_agreement(workspace, dataset):
        return why
    state, latest = acceptance(workspace, dataset)
    if state in LAPSED and latest:
        whose = "its terms" if latest.dataset == dataset.ref else f"{latest.dataset}, which it comes from,"
        return f"the acceptance of {whose} {latest.ending}"
    return {
        "missing": "its terms have not been accepted",
        "terms changed": "its terms have changed since they were accepted",
    }.get(state)


def accept_command(dataset: Dataset) -> str:
    command = f"datamgr accept {dataset.ref} --by NAME --purpose TEXT"
    needs_reference = any(link.terms.needs_reference for link in dataset.binding)
    return f"{command} --reference TEXT" if needs_reference else command


def require_within_agreement(
    workspace: Context, dataset: Dataset, action: str, account: Account | None = None
) -> None:
    if why := outside_agreement(workspace, dataset, account):
        cure = "Whoever keeps its terms file can add an account to `personnel`."
        if any(terms.has_ended(workspace.today) for terms in dataset.terms):
            cure = (
                "To renew it, give its terms file a new `version` and `expires`. Everyone then accepts again."
            )
        error = RefusedError(f"{dataset.name}: {why}. Nothing was changed. {cure}")
        workspace.log_failure(action, dataset, error)
        raise error


def require_hosts_permitted(workspace: Context, opening: Opening, hosts: Sequence[str | None]) -> None:
    """None stands for every host, as in a written permission that names none."""
    for host in hosts:
        if why := workspace.policy.objection(opening, host):
            raise RefusedError(
                f"{host or 'An unnamed host'} may not be {_OPENED[opening]}: {why} Nothing was done."
            )


def require_run_permitted(
    workspace: Context, internal: list[str], metrics: list[str], no_watch: bool
) -> None:
    require_hosts_permitted(workspace, "internal", internal)
    require_hosts_permitted(workspace, "metrics", metrics)
    if no_watch and (file := workspace.policy.tightened_in("require_guard")):
        raise RefusedError(f"`require_guard` in {file} rules out --no-watch. Nothing was run.")


def require_accepted_as_found(workspace: Context, dataset: Dataset) -> None:
    """For terms that its source has just shown to apply. The caller logs the refusal."""
    if acceptance_problem(workspace, dataset):
        raise NotAcceptedError(
            f"its source puts it under the terms {dataset.lineage[-1].terms.id}, whatever its recipe says, "
            "and they have not been accepted. Nothing was downloaded. Read them with "
            f"`datamgr show {dataset.unambiguous_name}`, then record your acceptance:\n"
            f"  {accept_command(dataset)}",
            [dataset.ref],
        )


def require_retrieval_accepted(workspace: Context, dataset: Dataset) -> None:
    _, given = acceptance(workspace, dataset)
    if given and given.adopt_only:
        raise NotAcceptedError(
            "its terms were accepted for adoption only, so nothing was asked of its source. Use "
            f"`datamgr adopt {dataset.unambiguous_name} PATH`, or, if you may fetch it:\n"
            f"  {accept_command(dataset)}",
            [dataset.ref],
        )


def require_permitted(
    workspace: Context, dataset: Dataset, use: Use, part: Part | None = None, *, host: str | None = None
) -> Decision:
    answer = decision(workspace, dataset, use, part, host=host)
    if answer.refused:
        raise _refusal(dataset, answer, part)
    return answer


def _refusal(dataset: Dataset, answer: Decision, part: Part | None = None) -> RefusedError:
    # A refusal is logged word for word, and a table's name could be a patient's.
    table = f", table {part.table}" if part and part.table and not dataset.names_are_sensitive else ""
    reasons = " ".join(answer.reasons)
    return RefusedError(f"{dataset.name}{table}: {answer.use} is {answer.verdict}. {reasons}")


def require_usable(workspace: Context, datasets: Sequence[Dataset], action: str) -> None:
    """The gate before data is obtained or read. It names every acceptance that is missing, and logs that."""
    file = workspace.policy.tightened_in("commercial")
    for dataset in datasets:
        if file and (answer := _decide(workspace, dataset, "commercial")).refused:
            error = _refusal(dataset, answer)
            error.amend(after=f"By your organisation's {file}, every use here is commercial.")
            workspace.log_failure(action, dataset, error)
            raise error
    for dataset in datasets:
        require_within_agreement(workspace, dataset, action)
    missing = [(d, problem) for d in datasets if (problem := acceptance_problem(workspace, d))]
    for dataset, problem in missing:
        workspace.log_failure(action, dataset, NotAcceptedError(f"{dataset.name}: {problem}."))
    if missing:
        lines = [f"{dataset.name}: {problem}." for dataset, problem in missing]
        # By now a rebuild has added the lock's recipes to the catalog.
        state = "Nothing was fetched" if action == "rebuild" else "Nothing was changed"
        lines.append(f"{state}. Read the terms with `datamgr show NAME`, then record your acceptance:")
        needed = to_accept(workspace, datasets)
        lines += [f"  {accept_command(dataset)}" for dataset in needed]
        raise NotAcceptedError("\n".join(lines), [dataset.ref for dataset in needed])
