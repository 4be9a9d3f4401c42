"""What each of a steward's forms does with its answers. These run as jobs."""

from datamgr.dates import parse_date
from datamgr.display.blocks import rendered
from datamgr.display.catalog import added_view
from datamgr.display.incidents import incident_view, opened_view
from datamgr.display.runs import copies_view
from datamgr.display.sharing import revoked_view
from datamgr.display.terms import basis_view, withdrawn_view
from datamgr.operations import incidents
from datamgr.operations.attest import record_basis
from datamgr.operations.revoke import revoke, withdraw_basis
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.workspace import Workspace

from ..controller import JobResult
from ..dialogs.dialog import Answers, several
from ..widgets import with_commands


def add_dataset(workspace: Workspace, answers: Answers, progress: Progress) -> JobResult:
    from datamgr.operations.add import add

    terms, parents = answers["terms"] or None, several(answers["parents"])
    added = add(
        workspace, answers["new"], [answers["source"]], terms=terms, parents=parents, progress=progress
    )
    ref = f"{added.name}@{added.version}"
    return JobResult("done", f"{added.name} is in your catalog.", rendered(added_view(added)), dataset=ref)


def revoke_account(workspace: Workspace, answers: Answers, progress: Progress) -> JobResult:
    name, reason, everyone = answers["every_version"] or None, answers["reason"], answers["account"] == "*"
    account = None if everyone else answers["account"]
    revoked = revoke(workspace, name, reason=reason, account=account, everyone=everyone, progress=progress)
    if revoked.problems:
        return JobResult("finding", "Revoked, but access may remain.", with_commands(revoked_view(revoked)))
    return JobResult("done", "Revoked.", with_commands(revoked_view(revoked)))


def record_permission(workspace: Workspace, answers: Answers, _: Progress) -> JobResult:
    recorded = record_basis(
        workspace,
        answers["dataset"],
        use=answers["use"],
        document=expanded(answers["document"]),
        grantor=answers["grantor"],
        expires=parse_date(answers["expires"]),
        hosts=several(answers["hosts"]),
    )
    return JobResult("done", "The permission is on record.", rendered(basis_view(recorded)))


def withdraw_permission(workspace: Workspace, answers: Answers, _: Progress) -> JobResult:
    name, hosts = answers["every_version"], several(answers["hosts"])
    withdrawn = withdraw_basis(workspace, name, use=answers["use"], reason=answers["reason"], hosts=hosts)
    return JobResult("done", "The permission is withdrawn.", rendered(withdrawn_view(withdrawn)))


def open_incident(workspace: Workspace, answers: Answers, _: Progress) -> JobResult:
    incident = incidents.open_incident(workspace, answers["dataset"], what=answers["what"])
    return JobResult("done", "The incident is on record.", rendered(opened_view(incident)))


def note(workspace: Workspace, answers: Answers, _: Progress) -> JobResult:
    incident = incidents.note_incident(workspace, answers["incident"], text=answers["text"])
    return JobResult("done", "The note is on record.", rendered(incident_view(incident)))


def close(workspace: Workspace, answers: Answers, _: Progress) -> JobResult:
    incident = incidents.close_incident(workspace, answers["incident"], reason=answers["reason"])
    return JobResult("done", "The incident is closed.", rendered(incident_view(incident)))


def find_copies(workspace: Workspace, answers: Answers, progress: Progress) -> JobResult:
    from datamgr.operations.copies import copies

    folders = [expanded(answers["folder"])] if answers["folder"] else []
    report = copies(workspace, answers["every_version"], folders, delete=False, progress=progress)
    state = "finding" if report.copies else "done"
    return JobResult(state, f"Looked for copies of {report.name}.", rendered(copies_view(report)))
