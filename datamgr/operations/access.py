"""`access`: who can read a copy beside who has accepted, and with `--sync`, making the two agree."""

from pydantic import Field

from datamgr.errors import UsageError
from datamgr.progress import Progress
from datamgr.sharing import Access, Synced, survey, sync_access
from datamgr.workspace import Workspace

OUTLASTS = "An ACL outlasts an expiry or a revocation, until the next `access --sync`."


class AccessReport(Access):
    synced: Synced | None = None
    notes: list[str] = Field(default_factory=list)


def access(
    workspace: Workspace, name: str, *, sync: bool = False, progress: Progress | None = None
) -> AccessReport:
    dataset = workspace.dataset(name)
    if not dataset.holding:
        raise UsageError(
            f"{dataset.unambiguous_name} is not held, so nobody can read it here. Nothing was changed."
        )
    workspace.require_within_reach(dataset)
    synced = sync_access(workspace, dataset, progress or Progress()) if sync else None
    found = survey(workspace, dataset)
    notes = [OUTLASTS] if sync or any(one.can_read and not one.own for one in found.accounts) else []
    if not found.kept_here and not found.ok:
        notes.append(
            f"The account {found.keeper} owns this copy. Only the acceptances in your own record count here."
        )
    return AccessReport(**dict(found), synced=synced, notes=notes)
