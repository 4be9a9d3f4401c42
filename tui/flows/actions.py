"""The keys that act on the row under the cursor, on any page.

One declaration gives a key its dialog, its footer text, its line in the help and its palette entry.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from textual.binding import Binding

from datamgr.progress import Progress
from datamgr.workspace import Workspace

from ..controller import Controller, JobResult
from ..dialogs.dialog import Answers, Field, Form
from ..dialogs.job import run_job
from . import complying, consent, obtaining, recording

Flow = Callable[[Controller, Answers], Awaitable[object]]  # with what the row says, by the name of a field


class Action(NamedTuple):
    title: str
    purpose: str
    flow: Flow


def _on_dataset(
    title: str, purpose: str, flow: Callable[..., Awaitable[object]], *, held: bool = False
) -> Action:
    async def start(controller: Controller, row: Answers) -> None:
        datasets = controller.overview.datasets if controller.overview else ()
        one = next((one for one in datasets if one.ref == row.get("dataset")), None)
        if one is None:
            controller.notify("Put the cursor on a row about a dataset of the catalog.", title=title)
        elif held and one.state == "not held":
            controller.notify(f"{one.unambiguous_name} is not held. Press f to fetch it.", title=title)
        elif flow is consent.accept_for_others:
            await flow(controller, one, row.get("account", ""))
        else:
            await flow(controller, one)

    return Action(title, purpose, start)


def _form(
    title: str, purpose: str, record: Callable[[Workspace, Answers, Progress], JobResult], *fields: Field
) -> Action:
    async def start(controller: Controller, row: Answers) -> None:
        row = {"every_version": row.get("dataset", "").partition("@")[0], **row}
        filled = [replace(field, value=row.get(field.name, "")) for field in fields]
        answers = await Form(controller, title, f"{purpose}.", filled, title.split()[0], dict).ask()
        if answers and await consent.unlock(controller):
            work, again = partial(record, controller.workspace, answers), partial(start, controller, answers)
            await run_job(controller, title, work, again)

    return Action(title, purpose, start)


_DATASET, _EVERY_VERSION = Field("dataset", "Dataset"), Field("every_version", "Dataset")
_USE = Field("use", "Use", hint="online-service, train, commercial or redistribute")
_INCIDENT = Field("incident", "Incident", hint="its id, from page 5")
_REASON = Field("reason", "Reason")
_weighty = partial(Field, required=False, weighty=True)

ACTIONS = {
    "f": _on_dataset("Fetch", "Fetch it: terms, login, source and files", obtaining.fetch_dataset),
    "v": _on_dataset("Verify", "Read every byte of it, and compare", obtaining.verify_one, held=True),
    "V": Action("Verify all", "Verify everything that is held", lambda c, _: obtaining.verify_all(c)),
    "r": _on_dataset("Repair", "Restore damaged files and stale tables", obtaining.repair_dataset, held=True),
    "+": _form(
        "Add a dataset",
        "Write a recipe to your own catalog. Nothing is fetched",
        recording.add_dataset,
        Field("new", "Name"),
        Field("source", "Source", hint="a link, a DOI or a folder", path=True),
        _weighty("terms", "Terms", hint="MIT, confidential…; empty asks the source"),
        _weighty("parents", "Made from", hint="optional: datasets whose terms pass on"),
    ),
    "A": _on_dataset("Adopt", "Check and record a copy that you already have", obtaining.adopt_copy),
    "a": _on_dataset("Accept terms", "Read its terms, and record an acceptance", consent.accept_again),
    "u": _on_dataset("Accept for accounts", "Record colleagues' acceptances", consent.accept_for_others),
    "w": _on_dataset("Who can read it", "Check and sync its readers", consent.show_readers, held=True),
    "R": _form(
        "Revoke",
        "End an acceptance, and take the access away at once",
        recording.revoke_account,
        replace(_EVERY_VERSION, hint="empty for every dataset", required=False),
        Field("account", "Account", hint="a colleague's, your own, or * for everyone"),
        _REASON,
    ),
    "P": _form(
        "Record a permission",
        "Settle an unclear use with a written permission",
        recording.record_permission,
        _DATASET,
        _USE,
        Field("document", "Document", hint="only its name and hash are kept", path=True),
        Field("grantor", "Given by"),
        _weighty("hosts", "Hosts", hint="for online-service: those that it opens"),
        Field("expires", "Last day", hint="YYYY-MM-DD"),
    ),
    "W": _form(
        "Withdraw a permission",
        "End a written permission. It stays on record",
        recording.withdraw_permission,
        _EVERY_VERSION,
        _USE,
        Field("hosts", "Hosts", hint="empty for all of them", required=False),
        _REASON,
    ),
    "!": _form(
        "Open an incident",
        "Record a disclosure. Put no patient's details in it",
        recording.open_incident,
        _DATASET,
        Field("what", "What happened"),
    ),
    "N": _form(
        "Note", "Add to an incident, such as who was told", recording.note, _INCIDENT, Field("text", "Note")
    ),
    "E": _form("Close an incident", "End an incident, with the reason", recording.close, _INCIDENT, _REASON),
    "C": _form(
        "Find copies",
        "Look for a dataset's copies. Nothing is deleted",
        recording.find_copies,
        _EVERY_VERSION,
        Field("folder", "Folder", hint="optional: besides tools' caches", required=False, path=True),
    ),
    "d": _on_dataset("Compare a mirror", "Compare a mirror with the official copy", obtaining.compare_mirror),
    "L": _on_dataset("Lock", "Write a lock file, for another lab to rebuild from", obtaining.write_lock),
    "c": _on_dataset("Cite", "Give its citations, and a statement of what was used", complying.cite_dataset),
    "e": _on_dataset("Export", "Copy it to pass on, if its terms allow", complying.export_dataset, held=True),
    "X": _on_dataset("Remove", "Delete it, and keep its history", complying.remove_dataset),
    "B": Action("Write bundle", "Write the signed audit bundle", lambda c, _: complying.write_bundle(c)),
    "i": Action(
        "Log in", "Log in to PhysioNet, Hugging Face or GitHub", lambda c, _: consent.choose_login(c)
    ),
}


def in_footer(keys: str) -> list[Binding]:
    return [Binding(key, f"app.act('{key}')", ACTIONS[key].title) for key in keys]
