"""The manifest DB's passphrase, a source's login, and whose acceptance of terms lets them read a copy."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from datamgr.catalog.terms import USES
from datamgr.dataset import Dataset
from datamgr.dates import parse_date
from datamgr.display.blocks import bullets, key_hint, rendered, sections, styled, titled
from datamgr.display.credentials import login_view
from datamgr.display.sharing import access_view
from datamgr.display.terms import terms_to_read
from datamgr.errors import StoreLockedError, UsageError
from datamgr.operations.access import access
from datamgr.operations.attest import Accepted, accept, affirmation_of, decline, needs_reference
from datamgr.operations.login import SERVICES, LoggedIn, login
from datamgr.store import log
from datamgr.terms.gate import to_accept

from ..controller import Answers, Controller
from ..dialogs.dialog import Field, Form, Notice, several
from ..widgets import with_commands

_KEPT = "It is tested first, then kept in your keyring or, with none, in the encrypted store."


async def unlock(controller: Controller) -> bool:
    """Open the store, or make it, asking for a passphrase only if nothing else will do."""
    workspace = controller.workspace
    try:
        await controller.call(workspace.store.db.open)
    except StoreLockedError as locked:
        if not locked.takes_passphrase:
            raise
    else:
        return True

    def submit(answers: Answers) -> bool:
        if answers.get("again", answers["passphrase"]) != answers["passphrase"]:
            raise UsageError("The two differ. Type them again.")
        workspace.vault.passphrase = answers["passphrase"]
        with suppress(StoreLockedError):
            workspace.store.db.open()
            return True
        raise UsageError("That passphrase does not open it. Try again.")

    fields = [Field("passphrase", "Passphrase", secret=True)]
    if workspace.store.db.exists:
        intro = "The manifest DB, which records what you hold and have accepted, is locked."
        return bool(await Form(controller, "Unlock datamgr", intro, fields, "Unlock", submit, "Quit").ask())
    intro = "The manifest DB is about to be made, and is encrypted. It cannot be opened without this."
    fields.append(Field("again", "Once more", secret=True))
    return bool(await Form(controller, "Choose a passphrase", intro, fields, "Create", submit).ask())


async def accept_again(controller: Controller, row: Answers) -> bool:
    return await accept_terms(controller, await controller.dataset(row))


async def accept_each(controller: Controller, datasets: Sequence[Dataset], adopt_only: bool = False) -> bool:
    for dataset in datasets:
        if not await accept_terms(controller, dataset, adopt_only=adopt_only):
            return False
    return await unlock(controller)


async def accept_own_terms(controller: Controller, dataset: Dataset, *, adopt_only: bool = False) -> bool:
    """For work that fetches none of the dataset's parents."""
    needed = await controller.call(to_accept, controller.workspace, [dataset])
    return await accept_each(controller, needed, adopt_only)


async def accept_terms(
    controller: Controller, dataset: Dataset, *, adopt_only: bool = False, colleague: str | None = None
) -> bool:
    """With `colleague` it is for other accounts, and the form opens with that one."""
    if not await unlock(controller):
        return False
    name, terms = dataset.unambiguous_name, dataset.terms
    conditions = [f"{use}: {text}" for one in terms for use in USES for text in one.clause(use).conditions]
    reading = sections(
        rendered(terms_to_read(name, terms, adopt_only)),
        titled("Conditions", bullets(conditions)),
        styled("Accepting signs nothing with the publisher.", "dim"),
    )
    choices = {"a": "Accept…", "d": "Decline"} if colleague is None else {"a": "Record their acceptance…"}
    choice = await Notice(f"Terms of {name}", reading, choices, "Not now").ask()
    if choice == "d":
        await controller.call(decline, controller.workspace, dataset)
        controller.notify(f"{name}: its terms were not accepted. Nothing was changed.")
    if choice != "a":
        return False

    remembered = controller.remembered

    def submit(answers: dict[str, Any]) -> Accepted:
        if colleague is not None:
            answers["account"] = several(answers["account"]) or [answers["account"]]
        else:
            remembered.update(by=answers["by"], purpose=answers["purpose"])
        answers["expires"] = parse_date(answers["expires"]) if answers["expires"] else None
        return accept(controller.workspace, dataset.ref, adopt_only=adopt_only, **answers)

    cited = needs_reference(dataset, adopt_only)
    reference = "your subscription or permission" if cited else "optional: an agreement or approval number"
    fields = [
        Field("by", "Your name", remembered.get("by", "")),
        Field("purpose", "Purpose", remembered.get("purpose", ""), "what the data will be used for"),
        Field("reference", "Reference", hint=reference, required=cited),
        Field("expires", "Expires", hint="optional: YYYY-MM-DD", required=False),
    ]
    if colleague is not None:
        fields[0] = Field("by", "Their name")
        fields[2] = Field("reference", "Reference", hint="their own signed agreement")
        fields.insert(0, Field("account", "Accounts", colleague, "one or more, on this machine"))
    affirmed = "It covers adopting a copy, and no download." if adopt_only else affirmation_of(terms)
    intro = sections("This goes on record, with the terms as they read now.", styled(affirmed or "", "bold"))
    accepted = await Form(controller, f"Accept the terms of {name}", intro, fields, "Accept", submit).ask()
    await controller.reload()
    if accepted is None:
        return False
    for warning in accepted.warnings:
        controller.notify(warning, "warning")
    return not accepted.warnings


async def choose_login(controller: Controller, _: Answers) -> None:
    services: dict[str, str] = {}
    for name in SERVICES:
        services[next(letter for letter in name if letter not in services)] = name
    choices = {key: SERVICES[name].title for key, name in services.items()}
    if key := await Notice("Log in", "A fetch asks for a login when it needs one.", choices, "Cancel").ask():
        await log_in(controller, services[key])


async def log_in(controller: Controller, service: str) -> bool:
    def submit(answers: Answers) -> LoggedIn:
        name, secret = answers.get("username"), answers["secret"]
        credential = {"username": name, "password": secret} if name else {"token": secret.strip()}
        return login(controller.workspace, service, progress=controller.request_progress, **credential)

    way = SERVICES[service]
    if way.takes_password:
        intro = f"Give your {way.title} login, or a token and no user name. {_KEPT}"
        fields = [
            Field("username", "User name", hint="empty for a token", required=False),
            Field("secret", "Password", secret=True),
        ]
    else:
        intro = f"Give an access token that may read. {_KEPT}"
        fields = [Field("secret", "Token", secret=True)]
    form = Form(controller, f"Log in to {way.title}", intro, fields, "Log in", submit)
    result = await form.ask() if await unlock(controller) else None
    if not result:
        return False
    told = " ".join(map(str, login_view(result)))
    controller.notify(told, "warning" if result.overridden else "information")
    return not result.overridden


async def accept_for_others(controller: Controller, row: Answers) -> None:
    dataset, account = await controller.dataset(row), row.get("account", "")
    colleague = "" if account == log.account() else account
    if await accept_terms(controller, dataset, colleague=colleague) and dataset.holding:
        await show_readers(controller, row)


async def show_readers(controller: Controller, row: Answers, *, sync: bool = False) -> None:
    dataset, progress = await controller.dataset(row, held=True), controller.request_progress
    report = await controller.call(access, controller.workspace, dataset.ref, sync=sync, progress=progress)
    await controller.reload()
    hint = key_hint("Page `5` lists the readers: there `R` revokes one, and `u` accepts for more.")
    body = sections(with_commands(access_view(report)), hint)
    choices = {"y": "Sync with the acceptances"}
    if await Notice(f"Who can read {dataset.unambiguous_name}", body, choices).ask():
        await show_readers(controller, row, sync=True)
