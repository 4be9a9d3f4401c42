"""Log entries that wait, an encrypted file each, for a command that can write the home."""

import os
import secrets
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from datamgr.cached import cached_property
from datamgr.errors import TransferError
from datamgr.store.folders import is_throwaway
from datamgr.store.holdings import SpoolPlace, StoragePlace
from datamgr.store.private_files import write_private
from datamgr.store.records import Records
from datamgr.store.vault import Vault

FORMAT_VERSION = 1
_MAGIC = b"datamgr-spool-"
_NONCE_BYTES = 12
_MOST_BYTES = 2**24


class NoSpoolError(TransferError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The home is read-only here, and {cause}. Set DATAMGR_SPOOL to a folder that both this job and "
            "your later commands can write."
        )


class UnreadableEntryError(Exception):
    """Its text says why."""


@dataclass
class Spool:
    vault: Vault
    key: Callable[[], bytes]
    storage_places: Records[StoragePlace]
    named: Records[SpoolPlace]

    @cached_property
    def folders(self) -> list[Path]:
        """Entries go to the first. A lab may share a spool, so each store has its own folder there."""
        return [root / self.vault.read_keys().store_id for root in self.vault.home.spools]

    @cached_property
    def _former_folders(self) -> list[Path]:
        """Jobs still write there if they were queued before the data moved, or set DATAMGR_SPOOL alone."""
        roots = [Path(place.folder, "spool") for place in self.storage_places.all()]
        roots += (Path(place.folder) for place in self.named.all())
        folders = (root / self.vault.read_keys().store_id for root in roots)
        return [folder for folder in folders if folder not in self.folders and os.path.isdir(folder)]

    @property
    def missing_storage(self) -> Path | None:
        """`[storage] data`, if it has been used and is not there now."""
        storage = self.vault.home.storage
        is_away = storage and not os.path.isdir(storage)
        return storage if is_away and self.storage_places.get("", str(storage)) else None

    def remember(self) -> None:
        """So that later commands collect from it, with or without the variable."""
        named = self.vault.home.named_spool
        if named and not self.named.get("", str(named)):
            self.named.put("", SpoolPlace(folder=str(named)), str(named))

    @cached_property
    def _is_known(self) -> bool:
        """Whether the commands that write the home will look where this job's entries go."""
        home, named = self.vault.home, self.vault.home.named_spool
        if named is None or (home.storage and named == home.storage / "spool"):
            return True
        return bool(self.named.get("", str(named))) and not is_throwaway(named, home.root)

    def put(self, entry: bytes, kind: str = "entry") -> str | None:
        """It is on disk, whole, before this returns. Gives a warning if nothing is known to collect it."""
        if not self.folders:
            raise NoSpoolError("there is nowhere for log entries to wait")
        folder, storage = self.folders[0], self.vault.home.storage
        if storage and folder.is_relative_to(storage) and not storage.is_dir():
            raise NoSpoolError(f"{storage}, where log entries would wait, is not there")
        name = f"{time.time_ns():020}-{secrets.token_hex(16)}.{kind}"
        header, nonce = b"%s%d\n" % (_MAGIC, FORMAT_VERSION), secrets.token_bytes(_NONCE_BYTES)
        # The name is authenticated too, so that a copy under another name cannot count twice.
        sealed = AESGCM(self.key()).encrypt(nonce, entry, header + name.encode())
        try:
            write_private(folder / name, header + nonce + sealed)
        except OSError as error:
            raise NoSpoolError(f"log entries cannot be written to {folder}: {error.strerror}") from None
        if self._is_known:
            return None
        if storage and storage.is_dir():
            with suppress(OSError):  # under the same name, so it is logged once
                write_private(self.folders[-1] / name, header + nonce + sealed)
                return None
        return (
            f"This job's log entries wait in {folder.parent}, where no other command is known to look. That "
            "must be a shared disk that lasts. Where the home can be written, run "
            f"`DATAMGR_SPOOL={shlex.quote(str(folder.parent))} datamgr log` once, or they are lost."
        )

    def waiting(self, kind: str = "entry") -> list[Path]:
        """Oldest first."""
        files: list[Path] = []
        for folder in (*self.folders, *self._former_folders):
            with suppress(FileNotFoundError, NotADirectoryError):
                files += [folder / name for name in os.listdir(folder) if name.endswith(f".{kind}")]
        return sorted(files, key=lambda file: file.name)

    def read(self, file: Path) -> bytes:
        with file.open("rb") as stream:
            header, nonce, sealed = stream.readline(40), stream.read(_NONCE_BYTES), stream.read(_MOST_BYTES)
        version = header.removeprefix(_MAGIC).strip()
        if version.isdigit() and int(version) > FORMAT_VERSION:
            raise UnreadableEntryError("was written by a newer datamgr")
        try:
            return AESGCM(self.key()).decrypt(nonce, sealed, header + os.fsencode(file.name))
        except (InvalidTag, ValueError):
            raise UnreadableEntryError("is damaged, or was altered") from None
