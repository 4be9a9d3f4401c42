"""The one gate. It gathers acceptances, written bases and config, and is the only caller of the policy."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Literal, Protocol

from datamgr.catalog.attestations import Acceptance, Account
from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.config import Config
from datamgr.catalog.hosts import check_host
from datamgr.catalog.suggestions import suggest
from datamgr.catalog.terms import USES, Use
from datamgr.catalog.verdicts import AcceptanceState, Decision, Entitlement, Ground, Part
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError, NotAcceptedError, RefusedError, UsageError
from datamgr.store.store import Store
from datamgr.terms import policy

ONLINE: Use = "online-service"
LAPSED = ("expired", "revoked")


class Context(Protocol):
    """What the gate needs of a `Workspace`."""

    store: Store
    config: Config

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
    bases, rules = workspace.store.bases.all(dataset.ref), workspace.config.policy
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
        bases=bases,
        rules=rules,
        lapsed=lapsed,
        host=host,
        parents=parents,
    )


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
    return policy.acceptance_state(
        dataset.lineage, _acceptances(workspace, dataset), workspace.today, dataset.twins
    )


def _acceptances(workspace: Context, dataset: Dataset) -> list[Acceptance]:
    refs = dict.fromkeys(link.dataset for link in dataset.binding)
    return [one for ref in refs for one in workspace.store.acceptances.all(ref)]


def entitlement(workspace: Context, dataset: Dataset, account: Account | None) -> Entitlement:
    """Whether a colleague may read the copy, by their own acceptances. None stands for any stranger."""
    given = workspace.store.colleagues.of(account) if account else []
    answer = policy.entitlement(dataset.lineage, given, workspace.today, dataset.twins)
    commercial = workspace.config.policy.commercial
    if commercial and not answer.refusal and _decide(workspace, dataset, "commercial").refused:
        return answer._replace(refusal="every use here is commercial, which the terms do not permit")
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


def require_accepted(workspace: Context, datasets: Sequence[Dataset], action: str) -> None:
    """Refuse, naming every acceptance that is missing, and log that."""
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
    """The gate before data is obtained or read."""
    commercial = workspace.config.policy.commercial
    for dataset in datasets:
        if commercial and (answer := _decide(workspace, dataset, "commercial")).refused:
            error = _refusal(dataset, answer)
            error.amend(after="Your organisation's config says that every use here is commercial.")
            workspace.log_failure(action, dataset, error)
            raise error
    require_accepted(workspace, datasets, action)
