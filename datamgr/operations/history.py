"""`log`: what has been done, and whether that record is whole."""

from typing import Any

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching
from datamgr.store.events import Entry
from datamgr.store.log import Chain
from datamgr.workspace import Workspace


class History(Result):
    events: list[Entry]  # oldest first
    chain: Chain

    @property
    def exit_status(self) -> int:
        return int(self.chain.broken_at is not None)


def history(workspace: Workspace, name: str | None = None, **limits: Any) -> History:
    """`limits` are those of `Log.events`: an action, a period, or the last few."""
    log = workspace.store.log
    # The history of a dataset outlives its recipe.
    refs = None if name is None else matching(name, log.datasets()) or [workspace.dataset(name).ref]
    return History(events=list(log.events(datasets=refs, **limits)), chain=log.check())
