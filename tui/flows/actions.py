"""The keys that act on the row under the cursor, on any page.

One declaration gives a key its dialog, its footer text, its line in the help and its palette entry.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from textual.binding import Binding

from datamgr.progress import Progress

from ..controller import Answers, Controller, JobResult
from ..dialogs.dialog import Field, Form
from ..dialogs.job import run_job
from . import complying, consent, obtaining

Job = Callable[[Controller, Answers, Progress], JobResult]


class Action(NamedTuple):
    title: str
    purpose: str
    flow: Callable[[Controller, Answers], Awaitable[object]]  # given what the row says


def _form(title: str, purpose: str, job: Job, *fields: Field) -> Action:
    async def start(controller: Controller, row: Answers) -> None:
        name, today = row.get("dataset", "").partition("@")[0], controller.workspace.today
        defaults = {"every_version": name, "export": f"{name}-export", "bundle": f"audit-{today}"}
        known = defaults | controller.remembered | row
        filled = [replace(field, value=known.get(field.name, "")) for field in fields]
        answers = await Form(controller, title, f"{purpose}.", filled, title.split()[0], dict).ask()
        if answers and await consent.unlock(controller):
            work, again = partial(job, controller, answers), partial(start, controller, answers)
            await run_job(controller, title, work, again)

    return Action(title, purpose, start)


_DATASET, _EVERY_VERSION = Field("dataset", "Dataset"), Field("every_version", "Dataset")
_USE = Field("use", "Use", hint="online-service, train, commercial or redistribute")
_INCIDENT = Field("incident", "Incident", hint="its id, from page 5")
_REASON = Field("reason", "Reason")
_optional = partial(Field, required=False)
_weighty = partial(Field, required=False, weighty=True)

ACTIONS = {
    "f": Action("Fetch", "Fetch it: terms, login, source and files", obtaining.fetch_dataset),
    "v": Action("Verify", "Read every byte of it, and compare", obtaining.check),
    "V": Action("Verify all", "Verify everything that is held", partial(obtaining.check, every=True)),
    "r": Action("Repair", "Restore damaged files and stale tables", obtaining.repair_dataset),
    "+": _form(
        "Add a dataset",
        "Write a recipe to your own catalog. Nothing is fetched",
        complying.add_dataset,
        Field("new", "Name"),
        Field("source", "Source", hint="a link, a DOI or a folder", path=True),
        _weighty("terms", "Terms", hint="MIT, confidential…; empty asks the source"),
        _weighty("parents", "Made from", hint="optional: datasets whose terms pass on"),
    ),
    "A": Action("Adopt", "Check and record a copy that you already have", obtaining.adopt_copy),
    "a": Action("Accept terms", "Read its terms, and record an acceptance", consent.accept_again),
    "u": Action("Accept for accounts", "Record colleagues' acceptances", consent.accept_for_others),
    "w": Action("Who can read it", "Check and sync its readers", consent.show_readers),
    "R": _form(
        "Revoke",
        "End an acceptance, and take the access away at once",
        complying.revoke_account,
        replace(_EVERY_VERSION, hint="empty for every dataset", required=False),
        Field("account", "Account", hint="a colleague's, your own, or * for everyone"),
        _REASON,
    ),
    "P": _form(
        "Record a permission",
        "Settle an unclear use with a written permission",
        complying.record_permission,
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
        complying.withdraw_permission,
        _EVERY_VERSION,
        _USE,
        Field("hosts", "Hosts", hint="empty for all of them", required=False),
        _REASON,
    ),
    "!": _form(
        "Open an incident",
        "Record a disclosure. Put no patient's details in it",
        complying.open_incident,
        _DATASET,
        Field("what", "What happened"),
    ),
    "N": _form("Note", "Add to an incident: who was told", complying.note, _INCIDENT, Field("text", "Note")),
    "E": _form("Close an incident", "End an incident, with the reason", complying.close, _INCIDENT, _REASON),
    "C": _form(
        "Find copies",
        "Look for a dataset's copies. Nothing is deleted",
        complying.find_copies,
        _EVERY_VERSION,
        Field("folder", "Folder", hint="optional: besides tools' caches", required=False, path=True),
    ),
    "d": Action("Compare a mirror", "Compare a mirror with the official copy", obtaining.compare_mirror),
    "L": Action("Lock", "Write a lock file, for another lab to rebuild from", obtaining.write_lock),
    "c": Action("Cite", "Give its citations, and a statement of what was used", complying.cite_dataset),
    "e": _form(
        "Export",
        "Copy it to pass on, if its terms allow. The attempt goes on record",
        complying.export_dataset,
        _DATASET,
        Field("export", "Write to", hint="a new folder, or a name ending in .zip", path=True),
        _optional("recipient", "Recipient"),
    ),
    "X": Action("Remove", "Delete it, and keep its history", complying.remove_dataset),
    "B": _form(
        "Write bundle",
        "Write a signed audit for a compliance officer. It holds no data",
        complying.write_bundle,
        Field("bundle", "Write to", hint="a new folder", path=True),
        _optional("by", "Prepared by"),
        _optional("names", "Datasets", hint="optional: all of them, unless you name some"),
        _optional("since", "From", hint="optional: YYYY-MM-DD"),
        _optional("until", "To", hint="optional: YYYY-MM-DD"),
    ),
    "i": Action("Log in", "Log in to PhysioNet, Hugging Face or GitHub", consent.choose_login),
}


def in_footer(keys: str) -> list[Binding]:
    return [Binding(key, f"app.act('{key}')", ACTIONS[key].title) for key in keys]
