"""The one gate: it gathers all that binds a copy, and is the only caller of the policy."""

from collections.abc import Sequence

from datamgr import policy
from datamgr.catalog.attestations import Acceptance
from datamgr.catalog.suggestions import suggest
from datamgr.catalog.terms import USES, Use
from datamgr.catalog.verdicts import AcceptanceState, Decision, Part
from datamgr.errors import NotAcceptedError, RefusedError, UsageError
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset


def parse_use(text: str) -> Use:
    for use in USES:
        if use == text.strip().lower().replace("_", "-"):
            return use
    raise UsageError(f"{text!r} is not a use.{suggest(text, USES)}")


def decision(workspace: Workspace, dataset: Dataset, use: Use, part: Part | None = None) -> Decision:
    bases = workspace.store.bases.all(dataset.ref)
    rules = workspace.config.policy
    return policy.decide(dataset.binding, use, today=workspace.today, part=part, bases=bases, rules=rules)


def unsettled(workspace: Workspace, dataset: Dataset, use: Use, part: Part | None = None) -> Decision:
    """What the terms and the authors say, before any written basis or rule of the organisation."""
    return policy.decide(dataset.binding, use, today=workspace.today, part=part)


def acceptance(workspace: Workspace, dataset: Dataset) -> tuple[AcceptanceState, Acceptance | None]:
    refs = dict.fromkeys(link.dataset for link in dataset.binding)
    given = [one for ref in refs for one in workspace.store.acceptances.all(ref)]
    return policy.acceptance_state(dataset.lineage, given, workspace.today, dataset.twins)


def acceptance_problem(workspace: Workspace, dataset: Dataset) -> str | None:
    state, latest = acceptance(workspace, dataset)
    if state == "expired" and latest:
        return f"the acceptance of its terms expired on {latest.expires}"
    return {
        "missing": "its terms have not been accepted",
        "terms changed": "its terms have changed since they were accepted",
    }.get(state)


def accept_command(dataset: Dataset) -> str:
    reference = any(link.terms.needs_reference for link in dataset.binding)
    return f"datamgr accept {dataset.ref} --by NAME --purpose TEXT" + (
        " --reference TEXT" if reference else ""
    )


def require_accepted(workspace: Workspace, datasets: Sequence[Dataset], action: str) -> None:
    """Refuse, naming every acceptance that is missing, and log that."""
    missing = [(d, problem) for d in datasets if (problem := acceptance_problem(workspace, d))]
    for dataset, problem in missing:
        workspace.log_failure(action, dataset, NotAcceptedError(f"{dataset.name}: {problem}."))
    if missing:
        lines = [f"{dataset.name}: {problem}." for dataset, problem in missing]
        # By now a rebuild has added the lock's recipes to the catalog.
        state = "Nothing was fetched" if action == "rebuild" else "Nothing was changed"
        lines.append(f"{state}. Read the terms with `datamgr show NAME`, then record your acceptance:")
        lines += [f"  {accept_command(dataset)}" for dataset, _ in missing]
        raise NotAcceptedError("\n".join(lines), [dataset.ref for dataset, _ in missing])


def require_retrieval_accepted(workspace: Workspace, dataset: Dataset) -> None:
    _, given = acceptance(workspace, dataset)
    if given and given.adopt_only:
        raise NotAcceptedError(
            "its terms were accepted for adoption only, so nothing was asked of its source. Use "
            f"`datamgr adopt {dataset.spelled} PATH`, or, if you may fetch it:\n  {accept_command(dataset)}",
            [dataset.ref],
        )


def require_permitted(workspace: Workspace, dataset: Dataset, use: Use, part: Part | None = None) -> None:
    answer = decision(workspace, dataset, use, part)
    if answer.refused:
        # A refusal is logged word for word.
        table = f", table {part.table}" if part and not dataset.names_are_sensitive else ""
        raise RefusedError(f"{dataset.name}{table}: {use} is {answer.verdict}. {' '.join(answer.reasons)}")


def require_usable(workspace: Workspace, datasets: Sequence[Dataset], action: str) -> None:
    """The gate before data is obtained or read."""
    for dataset in datasets if workspace.config.policy.commercial else ():
        try:
            require_permitted(workspace, dataset, "commercial")
        except RefusedError as error:
            error.amend(after="Your organisation's config says that every use here is commercial.")
            workspace.log_failure(action, dataset, error)
            raise
    require_accepted(workspace, datasets, action)
