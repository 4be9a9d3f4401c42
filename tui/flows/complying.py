"""Exporting, citing, removing, and writing the audit bundle."""

from functools import partial
from pathlib import Path

from datamgr.dates import parse_date
from datamgr.display.audit import audit_view
from datamgr.display.blocks import bullets, linked, pairs, rendered, sections, titled, warnings
from datamgr.display.sharing import deletions, export_view, removal_view
from datamgr.errors import UsageError
from datamgr.operations.overview import DatasetSummary
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.words import counted, size

from ..controller import Controller, JobResult, NextStep
from ..dialogs.dialog import Answers, Field, Form, Notice, several
from ..dialogs.job import run_job
from .consent import unlock
from .obtaining import write_lock


async def export_dataset(controller: Controller, one: DatasetSummary) -> None:
    name = one.unambiguous_name
    intro = "A copy to pass on, made only if its terms allow that. The attempt goes on record either way."
    fields = [
        Field("dest", "Write to", f"{name}-export", "a new folder, or a name ending in .zip", path=True),
        Field("recipient", "Recipient", required=False),
    ]
    answers = await Form(controller, f"Export {name}", intro, fields, "Export", dict).ask()
    if not answers:
        return

    def work(progress: Progress) -> JobResult:
        from datamgr.operations.export.export import ExportRefusedError, export

        try:
            report = export(
                controller.workspace, one.ref, Path(answers["dest"]), answers["recipient"], progress
            )
        except ExportRefusedError as refusal:
            step = NextStep("Write a lock file", partial(write_lock, controller, one))
            why = sections(
                "Nothing was written, and the attempt is on record.",
                titled("Why", bullets([linked(reason) for reason in refusal.reasons])),
                titled("The lawful route", refusal.route),
            )
            return JobResult("refused", f"Refused: {name} may not be exported.", why, step)
        body = sections(rendered(export_view(report)), warnings(report.warnings))
        return JobResult("done", f"Exported {counted(report.files, 'file')}, {size(report.bytes)}.", body)

    await run_job(controller, f"Export {name}", work, partial(export_dataset, controller, one))


async def cite_dataset(controller: Controller, one: DatasetSummary) -> None:
    from datamgr.operations.cite import cite

    name = one.unambiguous_name
    cited = await controller.call(cite, controller.workspace, [one.ref])
    texts = {"b": ("BibTeX", cited.bibtex), "t": ("Text", cited.text), "s": ("Statement", cited.statement)}
    texts = {key: pair for key, pair in texts.items() if pair[1]}
    choices = {key: title for key, (title, _) in texts.items()}
    body = sections(*(titled(title, text) for title, text in reversed(texts.values())))
    if key := await Notice(f"Cite {name}: choose what to copy", body, choices).ask():
        controller.app.copy_to_clipboard(texts[key][1])
        controller.notify(f"Sent to the terminal's clipboard. If it has none, run: datamgr cite {name}")


async def remove_dataset(controller: Controller, one: DatasetSummary) -> None:
    from datamgr.operations.remove import plan_removal, remove

    name = one.unambiguous_name
    plan = await controller.call(plan_removal, controller.workspace, one.ref)
    if plan.is_empty:
        controller.notify(f"Nothing of {name} is here, so there is nothing to remove.")
        return

    def submit(answers: Answers) -> Answers:
        if answers["name"].lower() != name.lower():
            raise UsageError(f"Type {name} to remove it. Nothing was deleted.")
        return answers

    fields = [
        Field("name", "Its name", hint=f"type {name} to confirm"),
        Field("reason", "Reason", required=False),
    ]
    intro = sections(titled("This deletes", *deletions(plan)), "Its history and acceptances are kept.")
    answers = await Form(controller, f"Remove {name}", intro, fields, "Remove", submit).ask()
    if not answers:
        return

    def work(progress: Progress) -> JobResult:
        removal = remove(controller.workspace, one.ref, answers["reason"], progress)
        return JobResult("done", f"{name} is removed.", rendered(removal_view(removal)))

    await run_job(controller, f"Remove {name}", work)


async def write_bundle(controller: Controller) -> None:
    from datamgr.operations.audit import AuditExported, export_audit

    def submit(answers: Answers) -> partial[AuditExported]:
        since, until = (parse_date(answers[end]) if answers[end] else None for end in ("since", "until"))
        dest, names = expanded(answers["dest"]), several(answers["names"])
        return partial(
            export_audit, controller.workspace, dest, names, since, until, by=answers["by"] or None
        )

    intro = "A signed report for a compliance officer. It holds no data."
    fields = [
        Field("dest", "Write to", f"audit-{controller.workspace.today}", "a new folder", path=True),
        Field("by", "Prepared by", controller.remembered.get("by", ""), required=False),
        Field("names", "Datasets", hint="optional: all of them, unless you name some", required=False),
        Field("since", "From", hint="optional: YYYY-MM-DD", required=False),
        Field("until", "To", hint="optional: YYYY-MM-DD", required=False),
    ]
    form = Form(controller, "Write the audit bundle", intro, fields, "Write", submit)
    export = await form.ask() if await unlock(controller) else None
    if not export:
        return

    def work(progress: Progress) -> JobResult:
        bundle = export(progress=progress)
        body = sections(rendered(audit_view(bundle)), pairs([("Signed by", bundle.signer)]))
        return JobResult("done", "The audit bundle is written and signed.", body)

    await run_job(controller, "Write the audit bundle", work, partial(write_bundle, controller))
