"""datamgr's own functions, in a program that may be guarded: they tell the guard what they hand over."""

import os

from datamgr.catalog.verdicts import Part
from datamgr.dataset import Dataset
from datamgr.errors import RefusedError
from datamgr.guarding import SETTINGS
from datamgr.terms.gate import protection
from datamgr.workspace import Workspace


def is_under_guard(workspace: Workspace) -> bool:
    """A guard that is alive, and knows this home's data."""
    return bool(_ask(workspace, {}))


def announce_read(workspace: Workspace, dataset: Dataset, part: Part | None) -> None:
    """Refuses where the run's use is not permitted, or where a guard is required and there is none."""
    answer = _ask(workspace, {"read": dataset.ref, "table": part and part.table})
    if refusal := answer.get("refusal"):
        raise RefusedError(str(refusal))
    if not answer and workspace.config.policy.require_guard and protection(workspace, dataset) == "guarded":
        raise RefusedError(
            f"{dataset.name}: your organisation's config lets guarded data be read only under the guard. "
            "Start the program with `datamgr run -- COMMAND`, or read it within `with datamgr.guard():`."
        )


def _ask(workspace: Workspace, question: dict[str, object]) -> dict[str, object]:
    """Empty where no guard of this home answers."""
    if not os.environ.get(SETTINGS):
        return {}
    from datamgr.guarding.child.datamgr_hook import ask_or_do_without, install, read_settings

    settings = read_settings()
    answer = ask_or_do_without(settings, {"home": os.path.realpath(workspace.home.root), **question})
    if "run" in answer:
        install(settings)  # a script that sets PYTHONPATH starts a Python without it
    return answer
