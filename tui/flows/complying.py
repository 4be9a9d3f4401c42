"""Exporting, citing, removing, and writing the audit bundle."""

from functools import partial
from pathlib import Path

from datamgr.dates import parse_date
from datamgr.display.kit import bullets, drawn, linked, pairs, sections, titled, warnings
from datamgr.display.outgoing import audit_view, deletions, export_view, removal_view
from datamgr.errors import UsageError
from datamgr.operations.overview import Standing
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.words import counted, size

from ..desk import Desk
from ..dialogs.form import Answers, Field, Form
from ..dialogs.notice import Choice, Notice
from ..jobs import Ending, Step
from .access import unlock
from .obtaining import is_held
from .proving import write_lock
from .running import run_job


async def export_dataset(desk: Desk, one: Standing) -> None:
    if not is_held(desk, one, "export"):
        return
    intro = "A copy to pass on, made only if its terms allow that. The attempt goes on record either way."
    fields = [
        Field(
            "dest",
            "Write to",
            f"{one.unambiguous_name}-export",
            "a new folder, or a name ending in .zip",
            path=True,
        ),
        Field("recipient", "Recipient", required=False),
    ]
    answers = await desk.ask(Form(desk, f"Export {one.unambiguous_name}", intro, fields, "Export", dict))
    if not answers:
        return

    def work(progress: Progress) -> Ending:
        from datamgr.operations.export.export import ExportRefusedError, export

        try:
            report = export(desk.workspace, one.ref, Path(answers["dest"]), answers["recipient"], progress)
        except ExportRefusedError as refusal:
            step = Step("Write a lock file", partial(write_lock, desk, one))
            why = sections(
                "Nothing was written, and the attempt is on record.",
                titled("Why", bullets([linked(reason) for reason in refusal.reasons])),
                titled("The lawful route", refusal.route),
            )
            return Ending("refused", f"Refused: {one.unambiguous_name} may not be exported.", why, step)
        body = sections(drawn(export_view(report)), warnings(report.warnings))
        return Ending("done", f"Exported {counted(report.files, 'file')}, {size(report.bytes)}.", body)

    await run_job(desk, f"Export {one.unambiguous_name}", work, partial(export_dataset, desk, one))


async def cite_dataset(desk: Desk, one: Standing) -> None:
    from datamgr.operations.cite import cite

    cited = await desk.call(cite, desk.workspace, [one.ref])
    texts = {"b": ("BibTeX", cited.bibtex), "t": ("Text", cited.text), "s": ("Statement", cited.statement)}
    texts = {key: pair for key, pair in texts.items() if pair[1]}
    choices = [Choice(key, name) for key, (name, _) in texts.items()]
    body = sections(*(titled(name, text) for name, text in reversed(texts.values())))
    if key := await desk.ask(Notice(f"Cite {one.unambiguous_name}: choose what to copy", body, choices)):
        desk.app.copy_to_clipboard(texts[key][1])
        desk.tell(
            f"Sent to the terminal's clipboard. If it has none, run: datamgr cite {one.unambiguous_name}"
        )


async def remove_dataset(desk: Desk, one: Standing) -> None:
    from datamgr.operations.remove import plan_removal, remove

    plan = await desk.call(plan_removal, desk.workspace, one.ref)
    if plan.is_empty:
        desk.tell(f"Nothing of {one.unambiguous_name} is here, so there is nothing to remove.")
        return

    def take(answers: Answers) -> Answers:
        if answers["name"].lower() != one.unambiguous_name.lower():
            raise UsageError(f"Type {one.unambiguous_name} to remove it. Nothing was deleted.")
        return answers

    fields = [
        Field("name", "Its name", hint=f"type {one.unambiguous_name} to confirm"),
        Field("reason", "Reason", required=False),
    ]
    intro = sections(titled("This deletes", *deletions(plan)), "Its history and acceptances are kept.")
    answers = await desk.ask(Form(desk, f"Remove {one.unambiguous_name}", intro, fields, "Remove", take))
    if not answers:
        return

    def work(progress: Progress) -> Ending:
        removal = remove(desk.workspace, one.ref, answers["reason"], progress)
        return Ending("done", f"{one.unambiguous_name} is removed.", drawn(removal_view(removal)))

    await run_job(desk, f"Remove {one.unambiguous_name}", work)


async def write_bundle(desk: Desk) -> None:
    from datamgr.operations.audit.export import export_audit

    def take(answers: Answers) -> Answers:
        for day in filter(None, [answers["since"], answers["until"]]):
            parse_date(day)
        return answers

    intro = "A signed report for a compliance officer. It holds no data."
    fields = [
        Field("dest", "Write to", f"audit-{desk.workspace.today}", "a new folder", path=True),
        Field("by", "Prepared by", desk.typed.get("by", ""), required=False),
        Field("names", "Datasets", hint="optional: all of them, unless you name some", required=False),
        Field("since", "From", hint="optional: YYYY-MM-DD", required=False),
        Field("until", "To", hint="optional: YYYY-MM-DD", required=False),
    ]
    form = Form(desk, "Write the audit bundle", intro, fields, "Write", take)
    answers = await desk.ask(form) if await unlock(desk) else None
    if not answers:
        return

    def work(progress: Progress) -> Ending:
        since, until = (parse_date(answers[end]) if answers[end] else None for end in ("since", "until"))
        dest, names = expanded(answers["dest"]), answers["names"].replace(",", " ").split()
        bundle = export_audit(
            desk.workspace, dest, names, since, until, by=answers["by"] or None, progress=progress
        )
        body = sections(drawn(audit_view(bundle)), pairs([("Signed by", bundle.signer)]))
        return Ending("done", "The audit bundle is written and signed.", body)

    await run_job(desk, "Write the audit bundle", work, partial(write_bundle, desk))
