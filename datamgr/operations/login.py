"""Keeping and dropping a credential."""

from typing import Literal

from datamgr.catalog.base import Result
from datamgr.catalog.suggestions import suggest
from datamgr.errors import UsageError
from datamgr.network import drop_credential, keep_credential, open_client
from datamgr.progress import Progress
from datamgr.sources.interface import Credential
from datamgr.sources.registry import SERVICES as SERVICES
from datamgr.sources.registry import source_class
from datamgr.store import events
from datamgr.store.holdings import AccountStanding
from datamgr.words import as_typed
from datamgr.workspace import Workspace


class LoggedIn(Result):
    service: str
    kept_in: Literal["keyring", "store"]
    tested: bool
    overridden: bool  # by a credential in the environment
    standing: AccountStanding | None = None


class LoggedOut(Result):
    service: str
    dropped: bool
    still_in_environment: bool
    still_in_keyring: bool = False  # which is out of reach

    @property
    def exit_status(self) -> int:
        return int(self.still_in_keyring)


def service_named(name: str) -> str:
    if name.lower() in SERVICES:
        return name.lower()
    raise UsageError(f"There is no service called {name!r}.{suggest(name, SERVICES)}")


def login(
    workspace: Workspace,
    service: str,
    *,
    username: str | None = None,
    password: str | None = None,
    token: str | None = None,
    progress: Progress | None = None,
) -> LoggedIn:
    service = service_named(service)
    workspace.home.require_writable()
    kind, takes_password = source_class(service), SERVICES[service].takes_password
    if not token and not (takes_password and username and password):
        wanted = "a user name and a password, or a token" if takes_password else "a token"
        raise UsageError(f"{service} needs {wanted}. Nothing was kept.")
    credential = (
        Credential(token) if token else Credential(None, as_typed(username or ""), as_typed(password or ""))
    )
    with workspace.logged(events.LoggedIn(service=service)) as event:
        with open_client(workspace, progress or Progress()) as client:
            tested = kind.check_credential(credential, client)
            standing = kind.account_standing(credential, client)
        kept_in = keep_credential(workspace, service, credential)
        event.summary = f"Kept a credential for {service} in the {kept_in}."
        if standing:
            event.summary += f" {standing.sentence}"
    overridden = bool(kind.from_environment())
    return LoggedIn(service=service, kept_in=kept_in, tested=tested, overridden=overridden, standing=standing)


def logout(workspace: Workspace, service: str) -> LoggedOut:
    service = service_named(service)
    workspace.home.require_writable()
    dropped, lives_on = drop_credential(workspace, service)
    if dropped:
        workspace.log(events.LoggedOut(summary=f"Dropped the credential for {service}."))
    return LoggedOut(
        service=service,
        dropped=dropped,
        still_in_keyring=lives_on,
        still_in_environment=bool(source_class(service).from_environment()),
    )
