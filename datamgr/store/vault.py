"""The secrets that open the store: finding one, making slots for new ones, and the system keyring."""

import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from datamgr.errors import RefusedError, StoreError, StoreLockedError, UsageError, require_text
from datamgr.paths import expanded
from datamgr.store.folders import is_throwaway
from datamgr.store.home import Home
from datamgr.store.private_files import write_private
from datamgr.store.slots import Keys, Slot

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

SERVICE = "datamgr"
# Others, such as those of keyrings.alt, keep secrets in a readable file.
SECURE_BACKENDS = tuple(
    f"keyring.backends.{name}" for name in ("SecretService", "libsecret", "kwallet", "macOS", "Windows")
)


@cache
def secure_backend() -> "KeyringBackend | None":
    # Choosing a backend is slow, and on Linux every secure one needs a session bus.
    if sys.platform == "linux" and not os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        return None
    import keyring

    with suppress(Exception):
        chosen = keyring.get_keyring()
        for backend in getattr(chosen, "backends", [chosen]):
            if type(backend).__module__.startswith(SECURE_BACKENDS):
                secure: KeyringBackend = backend
                return secure
    return None


# Backends raise their own platforms' errors when locked or unreachable, so all are caught.


def read_secret(name: str) -> str | None:
    with suppress(Exception):
        if backend := secure_backend():
            return backend.get_password(SERVICE, name)
    return None


def lacks_secret(name: str) -> bool:
    """False too where the keyring cannot be asked."""
    with suppress(Exception):
        if backend := secure_backend():
            return backend.get_password(SERVICE, name) is None
    return False


def write_secret(name: str, secret: str) -> bool:
    """Whether the secret can now be read back."""
    with suppress(Exception):
        if backend := secure_backend():
            backend.set_password(SERVICE, name, secret)
            return backend.get_password(SERVICE, name) == secret
    return False


def delete_secret(name: str) -> bool:
    with suppress(Exception):
        if backend := secure_backend():
            backend.delete_password(SERVICE, name)
            return True
    return False


_KEY_FILE_PREFIX = b"datamgr-key-"
_ADD_A_SLOT = "`datamgr key add passphrase` or `datamgr key add key-file`"
_SHORTEST_KEY_FILE = 16
_LONGEST_KEY_FILE = 2**20


@dataclass
class Vault:
    home: Home
    bans_key_file: Callable[[], Path | None] = lambda: None  # gives the policy file that does
    passphrase: str | None = field(default=None, repr=False)
    ask_passphrase: Callable[[], str] | None = None
    notify: Callable[[str], None] = lambda text: None

    def read_keys(self) -> Keys:
        try:
            return Keys.read(self.home.keys)
        except FileNotFoundError:
            raise StoreError(
                f"The manifest DB is there, but its key slots ({self.home.keys}) are missing. Nothing was "
                "changed. Put that file back, or run `datamgr key restore` with a backup."
            ) from None

    def master_keys(self) -> list[bytes]:
        """One key, or the old and the new if a rotation was cut short."""
        keys = self.read_keys()
        # If the user gave a passphrase or key file, try no other: a wrong one should be reported.
        named = list(self._named_secrets(keys))
        for slot, secret in named or self._stored_secrets(keys):
            if masters := slot.open(secret):
                only_key = slot.path if not named and len(keys.slots) == 1 else None
                if only_key and is_throwaway(Path(only_key), self.home.root):
                    self.notify(
                        f"Warning: the manifest DB's only key, {only_key}, will be lost with this container "
                        "or at a restart, and the whole record with it. Run `datamgr key add passphrase` now."
                    )
                return masters
        takes_passphrase = any(slot.kind == "passphrase" for slot in keys.slots)
        if takes_passphrase and not named and self.ask_passphrase:
            self.passphrase = self.ask_passphrase()
            if self.passphrase:
                return self.master_keys()
        cause = "the passphrase or key file given is wrong" if named else "no key for it was found"
        ways = " or ".join(dict.fromkeys(self._how_to_open(slot) for slot in keys.slots))
        advice = ""
        if {slot.kind for slot in keys.slots} - {"backup"} == {"keyring"}:
            advice = (
                " Its key is only in a desktop's keyring, which ssh sessions and batch jobs cannot reach. "
                f"At that desktop, run {_ADD_A_SLOT} once."
            )
        raise StoreLockedError(
            f"The manifest DB is locked: {cause}. Nothing was changed. To open it, {ways}.{advice}",
            takes_passphrase=takes_passphrase,
        )

    def first_keys(self, master: bytes) -> Keys:
        keys = Keys(store_id=secrets.token_hex(8), slots=[])
        return keys.with_slots([self.default_slot(keys, master)])

    def default_slot(self, keys: Keys, master: bytes) -> Slot:
        if passphrase := self._given_passphrase():
            return Slot.create("passphrase", passphrase, master)
        named_file = self._given_key_file()
        if not named_file and (slot := self.keyring_slot(keys, master)):
            self.notify(
                "The manifest DB's key is only in this desktop's keyring, which ssh sessions and batch jobs "
                f"cannot reach. To work there too, run {_ADD_A_SLOT} here."
            )
            return slot
        default = self._default_key_file(keys)
        would_be_lost = not named_file and is_throwaway(default, self.home.root)
        policy = self.bans_key_file()
        if would_be_lost or policy:
            if self.ask_passphrase and (passphrase := self.ask_passphrase()):
                self.passphrase = passphrase
                return Slot.create("passphrase", passphrase, master)
            why, way = f"{policy} rules out a plain key file", "DATAMGR_PASSPHRASE"
            if not policy:
                why = f"A key file in {default.parent} would be lost with this container or at a restart"
                way += ", or DATAMGR_KEY_FILE to a file on a disk that lasts,"
            raise StoreLockedError(
                f"{why}, and there is no secure keyring. Nothing was changed. "
                f"Set {way} and run this command again.",
                takes_passphrase=True,
            )
        slot = self.key_file_slot(keys, master, named_file)
        self.notify(f"The manifest DB's key is in the owner-only file {slot.path}; see `datamgr key backup`.")
        return slot

    def keyring_slot(self, keys: Keys, master: bytes) -> Slot | None:
        secret = secrets.token_urlsafe(32)
        slot = Slot.create("keyring", secret, master)
        return slot if write_secret(keyring_name(keys, slot), secret) else None

    def key_file_slot(self, keys: Keys, master: bytes, file: Path | None) -> Slot:
        if policy := self.bans_key_file():
            raise RefusedError(f"{policy} rules out a plain key file. No slot was added.")
        file = (file or self._default_key_file(keys)).absolute()
        require_text(str(file))
        if not file.exists():
            write_private(file, _KEY_FILE_PREFIX + b"1:" + secrets.token_hex(32).encode() + b"\n")
        secret = _read_key_file(file)
        if len(secret) < _SHORTEST_KEY_FILE:
            raise UsageError(
                f"{file} cannot be read, or is too short to be a key ({_SHORTEST_KEY_FILE} bytes at least). "
                "Name a file that does not exist, and datamgr will make the key."
            )
        return Slot.create("key-file", secret, master, file)

    def _default_key_file(self, keys: Keys) -> Path:
        folder = platformdirs.user_config_path("datamgr", False, roaming=True)
        # On macOS the config folder is the data folder, and the key must not travel with the store.
        if folder.resolve().is_relative_to(self.home.root.resolve()):
            folder = self.home.root.with_name(self.home.root.name + "-keys")
        return folder / f"{keys.store_id}.key"

    def _given_passphrase(self) -> str | None:
        return self.passphrase or os.environ.get("DATAMGR_PASSPHRASE") or None

    def _given_key_file(self) -> Path | None:
        named = os.environ.get("DATAMGR_KEY_FILE")
        return expanded(named) if named else None

    def _named_secrets(self, keys: Keys) -> Iterator[tuple[Slot, str | bytes]]:
        passphrase, file = self._given_passphrase(), self._given_key_file()
        if file:
            yield from ((slot, _read_key_file(file)) for slot in keys.slots if slot.kind == "key-file")
        if passphrase:
            yield from ((slot, passphrase) for slot in keys.slots if slot.kind == "passphrase")

    def _stored_secrets(self, keys: Keys) -> Iterator[tuple[Slot, str | bytes]]:
        for slot in keys.slots:
            if slot.kind == "key-file" and slot.path:
                yield slot, _read_key_file(Path(slot.path))
                yield slot, _read_key_file(self._default_key_file(keys))  # the user's folder may have moved
        for slot in keys.slots:
            if slot.kind == "keyring" and (secret := read_secret(keyring_name(keys, slot))):
                yield slot, secret

    @staticmethod
    def _how_to_open(slot: Slot) -> str:
        return {
            "passphrase": "set DATAMGR_PASSPHRASE",
            "key-file": f"set DATAMGR_KEY_FILE to the key file that was at {slot.path}",
            "keyring": "unlock the system keyring",
            "backup": "run `datamgr key restore` with a backup",
        }[slot.kind]


def keyring_name(keys: Keys, slot: Slot) -> str:
    return f"store-{keys.store_id}-{slot.id}"


def _read_key_file(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            secret = stream.read(_LONGEST_KEY_FILE).strip()
    except OSError:
        return b""
    if secret.startswith(_KEY_FILE_PREFIX) and not secret.startswith(_KEY_FILE_PREFIX + b"1:"):
        raise StoreError(f"{file} was written by a newer datamgr. Nothing was changed. Upgrade datamgr.")
    return secret
