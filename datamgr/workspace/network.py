"""The client for this user's network, and the credentials that they have stored."""

import json
from dataclasses import asdict
from typing import Literal

from datamgr.catalog.origins import SourceSpec
from datamgr.progress import Progress
from datamgr.sources.interface import Credential, Source
from datamgr.sources.registry import open_source
from datamgr.store import keychain
from datamgr.transfer import Client
from datamgr.workspace import Workspace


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
    kept = keychain.read_secret(_name(service)) or workspace.store.secret(_name(service))
    return Credential(**json.loads(kept)) if kept else None


def keep_credential(
    workspace: Workspace, service: str, credential: Credential
) -> Literal["keyring", "store"]:
    text = json.dumps(asdict(credential))
    in_keyring = keychain.write_secret(_name(service), text)
    workspace.store.set_secret(_name(service), None if in_keyring else text.encode())
    return "keyring" if in_keyring else "store"


def drop_credential(workspace: Workspace, service: str) -> bool:
    in_store = workspace.store.secret(_name(service)) is not None
    if in_store:
        workspace.store.set_secret(_name(service), None)
    return keychain.delete_secret(_name(service)) or in_store


def _name(service: str) -> str:
    return f"credential-{service}"
