"""`key`: the slots that open the store, its master key, and backups of both."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from datamgr.catalog.base import Result
from datamgr.catalog.suggestions import suggest
from datamgr.errors import StoreError, StoreLockedError, UsageError
from datamgr.store import vault
from datamgr.store.connection import WrongKeyError
from datamgr.store.events import KeysChanged
from datamgr.store.locking import locked
from datamgr.store.private_files import delete_unfinished_copies
from datamgr.store.slots import Keys, Kind, Slot
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free

SHORTEST_PASSPHRASE = 8


class SlotView(Result):
    id: str
    kind: Kind
    created_at: datetime
    path: str | None


class KeyReport(Result):
    message: str = ""
    slots: list[SlotView]


def list_slots(workspace: Workspace) -> KeyReport:
    """Needs no key."""
    if not workspace.store.db.exists:
        return KeyReport(message="There is no manifest DB yet; the first fetch makes it.", slots=[])
    return _report(workspace.vault.read_keys(), "")


def add_slot(
    workspace: Workspace, kind: Kind, *, passphrase: str | None = None, file: Path | None = None
) -> KeyReport:
    if file and not file.exists():  # one that exists is only read
        require_free(workspace, file)
    with _changing(workspace) as (keys, master, event):
        if kind == "passphrase":
            slot = Slot.create(kind, _long_enough(passphrase), master)
        elif kind == "key-file":
            slot = workspace.vault.key_file_slot(keys, master, file)
        elif (in_keyring := workspace.vault.keyring_slot(keys, master)) is None:
            raise UsageError("There is no secure keyring here, or it is locked. No slot was added.")
        else:
            slot = in_keyring
        event.summary = f"Added the {kind} slot {slot.id}."
        return _save(workspace, keys.with_slots([*keys.slots, slot]), event.summary)


def remove_slot(workspace: Workspace, which: str) -> KeyReport:
    """`which` is a slot's id, or a kind of which there is one slot."""
    with _changing(workspace) as (keys, _, event):
        found = [slot for slot in keys.slots if which.lower() in (slot.id, slot.kind)]
        if len(found) != 1:
            hint = suggest("" if found else which, (slot.id for slot in found or keys.slots))
            raise UsageError(f"{which!r} names {len(found)} slots. Nothing was changed.{hint}")
        rest = [slot for slot in keys.slots if slot is not found[0]]
        if all(slot.kind == "backup" for slot in rest):
            raise UsageError(
                "That is the only way into the store. Nothing was changed. Add another slot first."
            )
        event.summary = f"Removed the {found[0].kind} slot {found[0].id}."
        advice = "If its secret may be known to others, also run `datamgr key rotate`."
        report = _save(workspace, keys.with_slots(rest), f"{event.summary} {advice}")
        if found[0].kind == "keyring":
            vault.delete_secret(vault.keyring_name(keys, found[0]))
    return report


def rotate(workspace: Workspace) -> KeyReport:
    with _changing(workspace) as (keys, old, event):
        if foreign := [slot.id for slot in keys.slots if not slot.was_made_with(old)]:
            raise StoreError(
                f"The slot {foreign[0]} was not made with this store's key, and rotating would let it in. "
                f"Nothing was changed. Remove it with `datamgr key remove {foreign[0]}`."
            )
        workspace.store.keep_derived_keys()
        new = secrets.token_bytes(32)
        # Every slot holds both keys until the DB is known to take the new one, so a kill locks nobody out.
        keys.with_slots([slot.sealing([old, new]) for slot in keys.slots]).write(workspace.home.keys)
        workspace.store.db.rekey(new)
        event.summary = message = "Rotated the master key. Every slot still opens the store."
        if any(slot.kind == "backup" for slot in keys.slots):
            file = workspace.home.keys
            message += f" Make a new backup: an earlier one now works only together with {file}."
        return _save(workspace, keys.with_slots([slot.sealing([new]) for slot in keys.slots]), message)


def back_up(workspace: Workspace, file: Path, passphrase: str) -> KeyReport:
    if file.exists():
        raise UsageError(f"{file} exists already. Nothing was changed. Name a new file.")
    require_free(workspace, file)
    with _changing(workspace) as (keys, master, event):
        slot = Slot.create("backup", _long_enough(passphrase), master)
        keys.with_slots([*keys.slots, slot]).write(file.absolute())
        event.summary = f"Made the backup {slot.id} of the keys."
        advice = (
            f"Keep {file} and its passphrase away from this machine. It holds keys only, not the manifest DB."
        )
        # The store keeps the slot too, so that the backup still works after a rotation.
        return _save(workspace, keys.with_slots([*keys.slots, _as_stored(slot)]), f"{event.summary} {advice}")


def restore(workspace: Workspace, file: Path, passphrase: str) -> KeyReport:
    """Open the store with a backup, and give it a new slot as a first run would."""
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
    if not workspace.home.database.exists():
        raise StoreError(f"There is no manifest DB at {workspace.home.database}. A backup holds keys only.")
    backup = keys = Keys.read(file)
    with locked(workspace.home.lock_file("keys")):
        with suppress(StoreError):
            keys = workspace.vault.read_keys()
        salts = {slot.id: slot.salt for slot in backup.slots if slot.kind == "backup" and slot.salt}
        slots = [
            s.model_copy(update={"salt": salts[s.id]}) for s in (*keys.slots, *backup.slots) if s.id in salts
        ]
        masters = [master for slot in slots for master in slot.open(passphrase)]
        if not masters:
            raise StoreLockedError("That passphrase does not open the backup. Nothing was changed.")
        try:
            workspace.store.db.open(masters)
        except WrongKeyError:
            raise StoreLockedError(
                "That backup does not open this manifest DB: it is of another store, or the master key was "
                f"rotated since and the backup's slot in {workspace.home.keys} is gone. Nothing was changed."
            ) from None
        master = workspace.store.db.master_key
        with workspace.logged(KeysChanged()) as event:
            kept = [_as_stored(slot) for slot in keys.slots if slot.was_made_with(master)]
            slot = workspace.vault.default_slot(keys, master)
            event.summary = f"Restored access from a backup, and added the {slot.kind} slot {slot.id}."
            return _save(workspace, keys.with_slots([*kept, slot]), event.summary)


def signing_key(workspace: Workspace) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(workspace.store.key_for("signing"))


def public_key(workspace: Workspace) -> str:
    """As PEM."""
    public = signing_key(workspace).public_key()
    return public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


@contextmanager
def _changing(workspace: Workspace) -> Iterator[tuple[Keys, bytes, KeysChanged]]:
    with locked(workspace.home.lock_file("keys")):
        master = workspace.store.db.master_key
        with workspace.logged(KeysChanged()) as event:
            yield workspace.vault.read_keys(), master, event


def _save(workspace: Workspace, keys: Keys, message: str) -> KeyReport:
    keys.write(workspace.home.keys)
    delete_unfinished_copies(workspace.home.keys)  # a slot that is removed must not live on in one
    return _report(keys, message)


def _as_stored(slot: Slot) -> Slot:
    """A backup's salt is only in the backup file."""
    return slot.model_copy(update={"salt": None}) if slot.kind == "backup" else slot


def _report(keys: Keys, message: str) -> KeyReport:
    return KeyReport(message=message, slots=[SlotView(**dict(slot)) for slot in keys.slots])


def _long_enough(passphrase: str | None) -> str:
    if not passphrase or len(passphrase) < SHORTEST_PASSPHRASE:
        raise UsageError(
            f"A passphrase needs {SHORTEST_PASSPHRASE} characters at least. Nothing was changed."
        )
    return passphrase
