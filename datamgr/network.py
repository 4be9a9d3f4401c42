"""The client for this user's network, and the credentials that they have stored."""

import json
from dataclasses import asdict
from typing import Literal

from datamgr.catalog.origins import SourceSpec
from datamgr.progress import Progress
from datamgr.sources.interface import Credential, Source
from datamgr.sources.registry import open_source
from datamgr.store import vault
from datamgr.transfer import Client
from datamgr.workspace import Workspace

# The store notes what became of a credential that was put in the keyring. `dropped` means that `logout`
# could not reach the keyring: the credential is still there, and must not be used.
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
        contact=network.contact,
        progress=progress,
    )


def connect(workspace: Workspace, spec: SourceSpec, client: Client) -> Source:
    return open_source(spec, client, lambda service: stored_credential(workspace, service))


def stored_credential(workspace: Workspace, service: str) -> Credential | None:
    # The store has one only if the latest login could not reach the keyring.
    kept: bytes | str | None = workspace.store.secret(_secret_name(service))
    if not kept and workspace.store.secret(_note_name(service)) != _DROPPED:
        kept = vault.read_secret(_secret_name(service))
    return Credential(**json.loads(kept)) if kept else None


def keep_credential(
    workspace: Workspace, service: str, credential: Credential
) -> Literal["keyring", "store"]:
    text = json.dumps(asdict(credential))
    in_keyring = vault.write_secret(_secret_name(service), text)
    with workspace.store.db.transaction():
        workspace.store.set_secret(_secret_name(service), None if in_keyring else text.encode())
        if in_keyring:
            workspace.store.set_secret(_note_name(service), _KEPT)
    return "keyring" if in_keyring else "store"


def drop_credential(workspace: Workspace, service: str) -> tuple[bool, bool]:
    """Returns whether a credential was deleted, and whether one remains in a keyring that is out of reach."""
    store, name = workspace.store, _secret_name(service)
    if in_store := store.secret(name) is not None:
        store.set_secret(name, None)
    deleted, still_in_keyring = vault.delete_secret(name), False
    if store.secret(_note_name(service)) in (_KEPT, _DROPPED):
        still_in_keyring = not deleted and not vault.lacks_secret(name)
        store.set_secret(_note_name(service), _DROPPED if still_in_keyring else _DELETED)
    return deleted or in_store, still_in_keyring


def _note_name(service: str) -> str:
    return f"keyring-{service}"


def _secret_name(service: str) -> str:
    return f"credential-{service}"
