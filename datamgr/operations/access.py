"""`access`: who can read a copy beside who has accepted, and with `--sync`, making the two agree."""

from datamgr.audit.disk import has_files_left
from datamgr.catalog.base import PassOrFail
from datamgr.copies.remains import has_files
from datamgr.errors import CancelledError, DatamgrError, UsageError
from datamgr.progress import Progress
from datamgr.sharing import Access, Synced, colleagues, survey, sync_access
from datamgr.terms.gate import entitlement
from datamgr.workspace import Workspace

OUTLASTS = "An ACL outlasts an expiry, until the next `access --sync`."


class AccessReport(Access):
    synced: Synced | None = None
    notes: list[str] = []


def access(
    workspace: Workspace, name: str, *, sync: bool = False, progress: Progress | None = None
) -> AccessReport:
    dataset = workspace.dataset(name)
    if not dataset.holding:
        message = f"{dataset.unambiguous_name} is not held, so who can read it was not looked at."
        if has_files_left(workspace, dataset.ref, dataset):
            places = {gone.remains_in for gone in workspace.deletions(dataset.ref) if gone.remains_in}
            where = ", ".join(sorted(filter(has_files, places))) or "place"
            message += f" Files of it remain in {where}, and whoever could read them still may."
        raise UsageError(f"{message} Nothing was changed.")
    workspace.require_within_reach(dataset)
    if sync:
        survey(workspace, dataset)  # to log whoever is about to be shut out
    synced = sync_access(workspace, dataset, progress or Progress()) if sync else None
    found = survey(workspace, dataset)
    notes = [OUTLASTS] if sync or any(one.can_read and not one.own for one in found.accounts) else []
    if not found.kept_here and not found.ok:
        notes.append(
            f"The account {found.keeper} owns this copy. Only the acceptances in your own record count here."
        )
    return AccessReport(**dict(found), synced=synced, notes=notes)


class AccessToAll(PassOrFail):
    datasets: list[AccessReport]
    problems: list[str]  # one for each dataset that could not be looked at, or synced


def access_to_all(
    workspace: Workspace, *, sync: bool = False, progress: Progress | None = None
) -> AccessToAll:
    """A sync leaves alone what anyone may read. One dataset's failure does not hold up the others."""
    held = [dataset for dataset in workspace.held() if not dataset.superseded]
    reports, problems = [], [] if held else ["Nothing is held, so nothing was looked at. Check DATAMGR_HOME."]
    for dataset in held:
        for_anyone = entitlement(workspace, dataset, None).state == "not needed"
        governed = not for_anyone or bool(colleagues(workspace, dataset))
        try:
            reports.append(access(workspace, dataset.ref, sync=sync and governed, progress=progress))
        except CancelledError:
            raise
        except (DatamgrError, OSError) as error:
            problems.append(f"{dataset.ref} was not checked: {error}")
    ok = not problems and all(one.ok for one in reports)
    return AccessToAll(ok=ok, datasets=reports, problems=problems)
