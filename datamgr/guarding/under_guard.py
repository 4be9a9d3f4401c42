"""datamgr's own functions, in a program that may be guarded: they tell the guard what they hand over."""

import os
import sys
from functools import cache, partial
from pathlib import Path

from datamgr.catalog.verdicts import Part
from datamgr.dataset import Dataset
from datamgr.errors import RefusedError
from datamgr.guarding import SETTINGS
from datamgr.terms import gate
from datamgr.workspace import Workspace


def is_under_guard(workspace: Workspace) -> bool:
    """A guard that is alive, and knows this home's data."""
    return "run" in _ask(workspace, {})


def needs_guard(workspace: Workspace, dataset: Dataset) -> bool:
    """Whether handing it to a program starts one."""
    if gate.protection(workspace, dataset) != "guarded":
        return False
    forbidden = gate.decision(workspace, dataset, gate.ONLINE, host="").verdict == "forbidden"
    return forbidden or any(link.terms.needs_acceptance for link in dataset.binding)


def announce_read(workspace: Workspace, dataset: Dataset, part: Part | None, start_guard: bool) -> None:
    """Refuses where the run may not read it, or where a guard is required and there is none."""
    question: dict[str, object] = {"read": dataset.ref, "table": part and part.table}
    answer = _ask(workspace, question)
    if not answer and start_guard and needs_guard(workspace, dataset):
        from datamgr.guarding.in_process import guard_until_exit

        guard_until_exit(workspace, dataset.name, partial(_read_by_a_sender, workspace.home.root))
        answer = _ask(workspace, question)
    if refusal := answer.get("refusal"):
        raise RefusedError(str(refusal))
    file = workspace.policy.tightened_in("require_guard")
    if file and not answer and gate.protection(workspace, dataset) == "guarded":
        raise RefusedError(
            f"{dataset.name}: {file} lets guarded data be read only under the guard. "
            "Start the program with `datamgr run -- COMMAND`, or read it within `with datamgr.guard():`."
        )


@cache
def _read_by_a_sender(home: Path, refs: tuple[str, ...]) -> None:
    with Workspace(home, notify=partial(print, file=sys.stderr)) as workspace:
        for ref in refs:
            announce_read(workspace, workspace.dataset(ref), None, start_guard=True)


def _ask(workspace: Workspace, question: dict[str, object]) -> dict[str, object]:
    """Empty where no guard of this home answers."""
    if not os.environ.get(SETTINGS):
        return {}
    from datamgr.guarding.child.datamgr_hook import install, unwatched
    from datamgr.guarding.child.datamgr_link import GONE, Link, read_settings

    settings = read_settings()
    with unwatched():
        answer = Link(settings).report({"home": os.path.realpath(workspace.home.root), **question})
    if answer is None:
        return {"refusal": f"datamgr cannot record what this program reads: {GONE}"}
    if "run" in answer:
        install(settings)  # a script that sets PYTHONPATH starts a Python without it
    return answer
