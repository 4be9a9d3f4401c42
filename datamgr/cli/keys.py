"""The `key` commands."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from datamgr.cli.face import Face, command
from datamgr.errors import UsageError

if TYPE_CHECKING:
    from datamgr.display.kit import View
    from datamgr.operations.keys import KeyReport

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group("key")
def key() -> None:
    """Manage the keys of the encrypted manifest DB.

    \b
    Example:
      datamgr key list
    """


@command("list", key)
def list_slots(face: Face) -> None:
    """List the slots, each of which opens the store.

    \b
    Example:
      datamgr key list
    """
    from datamgr.operations.keys import list_slots

    face.report(list_slots(face.workspace), _render)


@command("add", key)
@click.argument("kind", type=click.Choice(["passphrase", "keyring", "key-file"], case_sensitive=False))
@click.argument("file", type=_FILE, required=False)
def add(face: Face, kind: Literal["passphrase", "keyring", "key-file"], file: Path | None) -> None:
    """Add a slot.

    A passphrase is asked for, or read from DATAMGR_NEW_PASSPHRASE. A key FILE is made if it does not exist.

    \b
    Example:
      datamgr key add key-file /media/usb/datamgr.key
    """
    from datamgr.operations.keys import add_slot

    if file and kind != "key-file":
        raise UsageError("Only a key-file slot takes a FILE. A passphrase is never an argument.")
    passphrase = _secret(face, "DATAMGR_NEW_PASSPHRASE", "New passphrase") if kind == "passphrase" else None
    face.report(add_slot(face.workspace, kind, passphrase=passphrase, file=file), _render)


@command("remove", key)
@click.argument("slot")
def remove(face: Face, slot: str) -> None:
    """Remove a slot, named by its id or its kind.

    \b
    Example:
      datamgr key remove key-file
    """
    from datamgr.operations.keys import remove_slot

    face.report(remove_slot(face.workspace, slot), _render)


@command("rotate", key)
def rotate(face: Face) -> None:
    """Encrypt the store under a new master key.

    \b
    Example:
      datamgr key rotate
    """
    from datamgr.operations.keys import rotate

    face.report(rotate(face.workspace), _render)


@command("backup", key)
@click.argument("file", type=_FILE)
def backup(face: Face, file: Path) -> None:
    """Write a backup of the keys, under its own passphrase.

    The passphrase is asked for, or read from DATAMGR_BACKUP_PASSPHRASE.

    \b
    Example:
      datamgr key backup /media/usb/datamgr-keys.json
    """
    from datamgr.operations.keys import back_up

    passphrase = _secret(face, "DATAMGR_BACKUP_PASSPHRASE", "Passphrase for the backup")
    face.report(back_up(face.workspace, file, passphrase), _render)


@command("restore", key)
@click.argument("file", type=_FILE)
def restore(face: Face, file: Path) -> None:
    """Regain access to the store with a backup.

    The passphrase is asked for, or read from DATAMGR_BACKUP_PASSPHRASE.

    \b
    Example:
      datamgr key restore /media/usb/datamgr-keys.json
    """
    from datamgr.operations.keys import restore

    passphrase = _secret(face, "DATAMGR_BACKUP_PASSPHRASE", "Passphrase of the backup", twice=False)
    face.report(restore(face.workspace, file, passphrase), _render)


@command("public", key)
def public(face: Face) -> None:
    """Print the public key that checks your audit bundles.

    \b
    Example:
      datamgr key public > signer.pem
    """
    from datamgr.operations.keys import public_key

    pem = public_key(face.workspace)
    if face.as_json:
        face.print_json({"public_key": pem})
    else:
        click.echo(pem, nl=False)


def _secret(face: Face, variable: str, question: str, *, twice: bool = True) -> str:
    if given := os.environ.get(variable):
        return given
    if not face.interactive:
        raise UsageError(f"There is no terminal to ask at, so set {variable}. Nothing was changed.")
    return face.ask(question, hidden=True, twice=twice)


def _render(report: "KeyReport") -> "View":
    from datamgr.display.kit import moment, table

    yield report.message or None
    rows = [[slot.id, slot.kind, moment(slot.created_at), slot.path or ""] for slot in report.slots]
    yield table(["Slot", "Kind", "Made", "File"], rows, wrap=["File"])
