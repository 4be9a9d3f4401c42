"""Citing and removing a dataset, and the job that each of a steward's forms starts with its answers."""

from functools import partial
from pathlib import Path

from datamgr.dates import parse_date
from datamgr.display.blocks import bullets, linked, pairs, rendered, sections, titled, warnings
from datamgr.display.catalog import added_view
from datamgr.display.incidents import incident_view, opened_view
from datamgr.display.runs import copies_view
from datamgr.display.sharing import deletions, export_view, removal_view, revoked_view
from datamgr.display.terms import basis_view, withdrawn_view
from datamgr.errors import UsageError
from datamgr.operations import incidents
from datamgr.operations.attest import record_basis
from datamgr.operations.revoke import revoke, withdraw_basis
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.words import counted, size

from ..controller import Answers, Controller, JobResult, NextStep
from ..dialogs.dialog import Field, Form, Notice, several
from ..dialogs.job import run_job
from ..widgets import with_commands
from .obtaining import write_lock


async def cite_dataset(controller: Controller, row: Answers) -> None:
    from datamgr.operations.cite import cite

    name = (await controller.dataset(row)).unambiguous_name
    cited = await controller.call(cite, controller.workspace, [row["dataset"]])
    texts = {"b": ("BibTeX", cited.bibtex), "t": ("Text", cited.text), "s": ("Statement", cited.statement)}
    choices = {key: title for key, (title, text) in texts.items() if text}
    body = sections(*(titled(title, text) for title, text in reversed(texts.values())))
    if key := await Notice(f"Cite {name}: choose what to copy", body, choices).ask():
        controller.app.copy_to_clipboard(texts[key][1])
        controller.notify(f"Sent to the terminal's clipboard. If it has none, run: datamgr cite {name}")


async def remove_dataset(controller: Controller, row: Answers) -> None:
    from datamgr.operations.remove import plan_removal, remove

    name = (await controller.dataset(row)).unambiguous_name
    plan = await controller.call(plan_removal, controller.workspace, row["dataset"])
    if plan.is_empty:
        raise UsageError(f"Nothing of {name} is here, so there is nothing to remove.")

    def submit(answers: Answers) -> Answers:
        if answers["name"].lower() != name.lower():
            raise UsageError(f"Type {name} to remove it. Nothing was deleted.")
        return answers

    def work(reason: str, progress: Progress) -> JobResult:
        removal = remove(controller.workspace, row["dataset"], reason, progress)
        return JobResult("done", f"{name} is removed.", rendered(removal_view(removal)))

    fields = [Field("name", "Its name", hint=f"type {name}"), Field("reason", "Reason", required=False)]
    intro = sections(titled("This deletes", *deletions(plan)), "Its history and acceptances are kept.")
    if answers := await Form(controller, f"Remove {name}", intro, fields, "Remove", submit).ask():
        await run_job(controller, f"Remove {name}", partial(work, answers["reason"]))


def export_dataset(controller: Controller, answers: Answers, progress: Progress) -> JobResult:
    from datamgr.operations.export.export import ExportRefusedError, export

    name, dest = answers["dataset"], Path(answers["export"])
    try:
        report = export(controller.workspace, name, dest, answers["recipient"], progress)
    except ExportRefusedError as refusal:
        step = NextStep("Write a lock file", partial(write_lock, controller, answers))
        why = titled("Why", bullets([linked(reason) for reason in refusal.reasons]))
        body = sections("Nothing was written.", why, titled("The lawful route", refusal.route))
        return JobResult("refused", f"Refused: {name} may not be exported.", body, step)
    body = sections(rendered(export_view(report)), warnings(report.warnings))
    return JobResult("done", f"Exported {counted(report.files, 'file')}, {size(report.bytes)}.", body)


def write_bundle(controller: Controller, answers: Answers, progress: Progress) -> JobResult:
    from datamgr.display.audit import audit_view
    from datamgr.operations.audit import export_audit

    since, until = (parse_date(answers[end]) if answers[end] else None for end in ("since", "until"))
    dest, names, by = expanded(answers["bundle"]), several(answers["names"]), answers["by"] or None
    bundle = export_audit(controller.workspace, dest, names, since, until, by=by, progress=progress)
    body = sections(rendered(audit_view(bundle)), pairs([("Signed by", bundle.signer)]))
    return JobResult("done", "The audit bundle is written and signed.", body)


def add_dataset(controller: Controller, answers: Answers, progress: Progress) -> JobResult:
    from datamgr.operations.add import add

    sources, terms, parents = [answers["source"]], answers["terms"] or None, several(answers["parents"])
    new = add(controller.workspace, answers["new"], sources, terms=terms, parents=parents, progress=progress)
    ref = f"{new.name}@{new.version}"
    return JobResult("done", f"{new.name} is in your catalog.", rendered(added_view(new)), dataset=ref)


def revoke_account(controller: Controller, answers: Answers, progress: Progress) -> JobResult:
    name, reason, everyone = answers["every_version"] or None, answers["reason"], answers["account"] == "*"
    workspace, account = controller.workspace, None if everyone else answers["account"]
    revoked = revoke(workspace, name, reason=reason, account=account, everyone=everyone, progress=progress)
    if revoked.problems:
        return JobResult("finding", "Revoked, but access may remain.", with_commands(revoked_view(revoked)))
    return JobResult("done", "Revoked.", with_commands(revoked_view(revoked)))


def record_permission(controller: Controller, answers: Answers, _: Progress) -> JobResult:
    recorded = record_basis(
        controller.workspace,
        answers["dataset"],
        use=answers["use"],
        document=expanded(answers["document"]),
        grantor=answers["grantor"],
        expires=parse_date(answers["expires"]),
        hosts=several(answers["hosts"]),
    )
    return JobResult("done", "The permission is on record.", rendered(basis_view(recorded)))


def withdraw_permission(controller: Controller, answers: Answers, _: Progress) -> JobResult:
    name, use, hosts = answers["every_version"], answers["use"], several(answers["hosts"])
    withdrawn = withdraw_basis(controller.workspace, name, use=use, reason=answers["reason"], hosts=hosts)
    return JobResult("done", "The permission is withdrawn.", rendered(withdrawn_view(withdrawn)))


def open_incident(controller: Controller, answers: Answers, _: Progress) -> JobResult:
    incident = incidents.open_incident(controller.workspace, answers["dataset"], what=answers["what"])
    return JobResult("done", "The incident is on record.", rendered(opened_view(incident)))


def note(controller: Controller, answers: Answers, _: Progress) -> JobResult:
    incident = incidents.note_incident(controller.workspace, answers["incident"], text=answers["text"])
    return JobResult("done", "The note is on record.", rendered(incident_view(incident)))


def close(controller: Controller, answers: Answers, _: Progress) -> JobResult:
    incident = incidents.close_incident(controller.workspace, answers["incident"], reason=answers["reason"])
    return JobResult("done", "The incident is closed.", rendered(incident_view(incident)))


def find_copies(controller: Controller, answers: Answers, progress: Progress) -> JobResult:
    from datamgr.operations.copies import copies

    folders = [expanded(answers["folder"])] if answers["folder"] else []
    if folders and not folders[0].exists():
        raise UsageError(f"Nothing was searched: there is no {folders[0]}.")
    report = copies(controller.workspace, answers["every_version"], folders, delete=False, progress=progress)
    state = "finding" if report.copies else "done"
    return JobResult(state, f"Looked for copies of {report.name}.", rendered(copies_view(report)))
