"""Who can read a copy, and accepting, revoking and syncing from there."""

from datamgr.display.access import access_view, revoked_view
from datamgr.display.kit import drawn, sections
from datamgr.operations.access import access
from datamgr.operations.overview import Standing
from datamgr.operations.revoke import Revoked, revoke

from ..desk import Desk
from ..dialogs.form import Answers, Field, Form
from ..dialogs.notice import Choice, Notice
from .access import accept_terms
from .obtaining import is_held

_CHOICES = [Choice("a", "Accept for…"), Choice("r", "Revoke…"), Choice("s", "Sync")]


async def show_readers(desk: Desk, one: Standing) -> None:
    if not is_held(desk, one, "share"):
        return
    choice, revoked = None, None
    while True:
        report = await desk.call(
            access, desk.workspace, one.ref, sync=choice == "s", progress=desk.until_closed
        )
        await desk.catch_up()
        body = sections(drawn(revoked_view(revoked)) if revoked else None, drawn(access_view(report)))
        choice = await desk.ask(Notice(f"Who can read {one.unambiguous_name}", body, _CHOICES))
        if choice is None:
            return
        if choice == "a":
            await accept_terms(desk, await desk.call(desk.workspace.dataset, one.ref), for_colleague=True)
        revoked = await _revoke(desk, one) if choice == "r" else None


async def _revoke(desk: Desk, one: Standing) -> Revoked | None:
    def take(answers: Answers) -> Revoked:
        return revoke(desk.workspace, one.ref, reason=answers["reason"], account=answers["account"])

    fields = [Field("account", "Account", hint="a colleague's, or your own"), Field("reason", "Reason")]
    intro = "This ends that account's acceptance. It can read the files until you sync."
    return await desk.ask(
        Form(desk, f"Revoke an acceptance of {one.unambiguous_name}", intro, fields, "Revoke", take)
    )
