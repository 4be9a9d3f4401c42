"""The client for this user's network, and the credentials that they have stored."""

import json
from dataclasses import asdict
from typing import Literal

from datamgr.catalog.origins import SourceSpec
from datamgr.progress import Progress
from datamgr.sources.interface import Credential, Source
from datamgr.sources.registry import open_source
from datamgr.store import keychain
from datamgr.store.events import LoggedIn
from datamgr.transfer import Client
from datamgr.workspace import Workspace

# What became of a credential that was put in the keyring. One that is dropped is still there, but never used.
_KEPT, _DROPPED, _DELETED = b"kept", b"dropped", b"deleted"


def open_client(
    workspace: Workspace, progress: Progress, connections: int | None = None, *, retry: bool = True
) -> Client:
    network = workspace.config.network
    return Client(
        workspace.config.rewrite,
        connections=connections or network.connections,
        retries=network.retries if retry else 0,
        timeout=network.timeout,
        backoff=network.backoff,
        progress=progress,
    )


def connect(workspace: Workspace, spec: SourceSpec, client: Client) -> Source:
    return open_source(spec, client, lambda service: stored_credential(workspace, service))


def stored_credential(workspace: Workspace, service: str) -> Credential | None:
    # The store has one only if the latest login could not reach the keyring.
    kept: bytes | str | None = workspace.store.secret(_name(service))
    if not kept and workspace.store.secret(_note(service)) != _DROPPED:
        kept = keychain.read_secret(_name(service))
    return Credential(**json.loads(kept)) if kept else None


def keep_credential(
    workspace: Workspace, service: str, credential: Credential
) -> Literal["keyring", "store"]:
    text = json.dumps(asdict(credential))
    in_keyring = keychain.write_secret(_name(service), text)
    with workspace.store.db.transaction():
        workspace.store.set_secret(_name(service), None if in_keyring else text.encode())
        if in_keyring:
            workspace.store.set_secret(_note(service), _KEPT)
    return "keyring" if in_keyring else "store"


def drop_credential(workspace: Workspace, service: str) -> tuple[bool, bool]:
    """Whether one was dropped, and whether one lives on in a keyring that is out of reach."""
    store, name = workspace.store, _name(service)
    if in_store := store.secret(name) is not None:
        store.set_secret(name, None)
    deleted, lives_on = keychain.delete_secret(name), False
    if _was_put_in_keyring(workspace, service):
        lives_on = not deleted and not keychain.lacks_secret(name)
        store.set_secret(_note(service), _DROPPED if lives_on else _DELETED)
    return deleted or in_store, lives_on


def _was_put_in_keyring(workspace: Workspace, service: str) -> bool:
    if note := workspace.store.secret(_note(service)):
        return note != _DELETED
    # The first release kept no note, but its log tells.
    login = LoggedIn(service=service, kept_in="keyring")
    entries = workspace.store.log.events(action=login.action)
    return any(entry.summary.startswith(login.sentence) for entry in entries)


def _note(service: str) -> str:
    return f"keyring-{service}"


def _name(service: str) -> str:
    return f"credential-{service}"
