"""The `key` commands."""

import os
from pathlib import Path
from typing import Literal

import click

from datamgr.cli.context import CommandContext, Group, command
from datamgr.cli.parameters import choice
from datamgr.errors import UsageError

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group("key", cls=Group)
def key() -> None:
    """Manage the keys of the encrypted manifest DB.

    $ datamgr key list
    """


@command("list", key)
def list_slots(ctx: CommandContext) -> None:
    """List the slots, each of which opens the store.

    $ datamgr key list
    """
    from datamgr.display.credentials import slots_view
    from datamgr.operations.keys import list_slots

    ctx.report(list_slots(ctx.workspace), slots_view)


@command("add", key)
@click.argument("kind", type=choice("passphrase", "keyring", "key-file"))
@click.argument("file", type=_FILE, required=False)
def add(ctx: CommandContext, kind: Literal["passphrase", "keyring", "key-file"], file: Path | None) -> None:
    """Add a slot.

    A passphrase is asked for, or read from DATAMGR_NEW_PASSPHRASE. A key FILE is made if it does not exist.

    $ datamgr key add key-file /media/usb/datamgr.key
    """
    from datamgr.display.credentials import slots_view
    from datamgr.operations.keys import add_slot

    if file and kind != "key-file":
        raise UsageError("Only a key-file slot takes a FILE. A passphrase is never an argument.")
    passphrase = _secret(ctx, "DATAMGR_NEW_PASSPHRASE", "New passphrase") if kind == "passphrase" else None
    ctx.report(add_slot(ctx.workspace, kind, passphrase=passphrase, file=file), slots_view)


@command("remove", key)
@click.argument("slot")
def remove(ctx: CommandContext, slot: str) -> None:
    """Remove a slot, named by its id or its kind.

    $ datamgr key remove key-file
    """
    from datamgr.display.credentials import slots_view
    from datamgr.operations.keys import remove_slot

    ctx.report(remove_slot(ctx.workspace, slot), slots_view)


@command("rotate", key)
def rotate(ctx: CommandContext) -> None:
    """Encrypt the store under a new master key.

    $ datamgr key rotate
    """
    from datamgr.display.credentials import slots_view
    from datamgr.operations.keys import rotate

    ctx.report(rotate(ctx.workspace), slots_view)


@command("backup", key)
@click.argument("file", type=_FILE)
def backup(ctx: CommandContext, file: Path) -> None:
    """Write a backup of the keys, under its own passphrase.

    The passphrase is asked for, or read from DATAMGR_BACKUP_PASSPHRASE.

    $ datamgr key backup /media/usb/datamgr-keys.json
    """
    from datamgr.display.credentials import slots_view
    from datamgr.operations.keys import back_up

    passphrase = _secret(ctx, "DATAMGR_BACKUP_PASSPHRASE", "Passphrase for the backup")
    ctx.report(back_up(ctx.workspace, file, passphrase), slots_view)


@command("restore", key)
@click.argument("file", type=_FILE)
def restore(ctx: CommandContext, file: Path) -> None:
    """Regain access to the store with a backup.

    The passphrase is asked for, or read from DATAMGR_BACKUP_PASSPHRASE.

    $ datamgr key restore /media/usb/datamgr-keys.json
    """
    from datamgr.display.credentials import slots_view
    from datamgr.operations.keys import restore

    passphrase = _secret(ctx, "DATAMGR_BACKUP_PASSPHRASE", "Passphrase of the backup", twice=False)
    ctx.report(restore(ctx.workspace, file, passphrase), slots_view)


@command("public", key)
def public(ctx: CommandContext) -> None:
    """Print the public key that checks your audit bundles.

    $ datamgr key public > signer.pem
    """
    from datamgr.operations.keys import public_key

    pem = public_key(ctx.workspace)
    if ctx.as_json:
        ctx.print_json({"public_key": pem})
    else:
        click.echo(pem, nl=False)


def _secret(ctx: CommandContext, variable: str, question: str, *, twice: bool = True) -> str:
    if given := os.environ.get(variable):
        return given
    if not ctx.interactive:
        raise UsageError(f"There is no terminal to ask at, so set {variable}. Nothing was changed.")
    return ctx.ask(question, hidden=True, twice=twice)
