"""Who can read a copy, and accepting, revoking and syncing from there."""

from datamgr.display.blocks import rendered, sections
from datamgr.display.sharing import access_view, revoked_view
from datamgr.operations.access import access
from datamgr.operations.attest import Revoked, revoke
from datamgr.operations.overview import DatasetSummary

from ..controller import Controller
from ..dialogs.dialog import Notice
from ..dialogs.form import Answers, Field, Form
from .consent import accept_terms

_CHOICES = {"a": "Accept for…", "r": "Revoke…", "s": "Sync"}


async def show_readers(controller: Controller, one: DatasetSummary) -> None:
    choice, revoked = None, None
    while True:
        report = await controller.call(
            access, controller.workspace, one.ref, sync=choice == "s", progress=controller.request_progress
        )
        await controller.reload()
        body = sections(rendered(revoked_view(revoked)) if revoked else None, rendered(access_view(report)))
        choice = await Notice(f"Who can read {one.unambiguous_name}", body, _CHOICES).ask()
        if choice is None:
            return
        if choice == "a":
            await accept_terms(controller, await controller.dataset(one.ref), for_colleague=True)
        revoked = await _revoke(controller, one) if choice == "r" else None


async def _revoke(controller: Controller, one: DatasetSummary) -> Revoked | None:
    def submit(answers: Answers) -> Revoked:
        return revoke(controller.workspace, one.ref, reason=answers["reason"], account=answers["account"])

    fields = [Field("account", "Account", hint="a colleague's, or your own"), Field("reason", "Reason")]
    intro = "This ends that account's acceptance. It can read the files until you sync."
    title = f"Revoke an acceptance of {one.unambiguous_name}"
    return await Form(controller, title, intro, fields, "Revoke", submit).ask()
