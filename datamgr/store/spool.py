"""Log entries that wait, an encrypted file each, for a command that can write the home."""

import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from datamgr.cached import cached_property
from datamgr.errors import TransferError
from datamgr.store.private_files import write_private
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


class Spool:
    def __init__(
        self, vault: Vault, key: Callable[[], bytes], storage_folders: Callable[[], list[Path]]
    ) -> None:
        """`storage_folders` gives the folders that `[storage] data` has named."""
        self._vault, self._key, self._storage_folders = vault, key, storage_folders

    @cached_property
    def folders(self) -> list[Path]:
        """Entries go to the first. A lab may share a spool, so each store has its own folder there."""
        return [root / self._vault.read_keys().store_id for root in self._vault.home.spools]

    @cached_property
    def _former_folders(self) -> list[Path]:
        """Jobs that were queued or running when the data moved still write there."""
        folders = (place / "spool" / self._vault.read_keys().store_id for place in self._storage_folders())
        return [folder for folder in folders if folder not in self.folders and os.path.isdir(folder)]

    @property
    def missing_storage(self) -> Path | None:
        """`[storage] data`, if it has been used and is not there now."""
        storage = self._vault.home.storage
        return (
            storage if storage and not os.path.isdir(storage) and storage in self._storage_folders() else None
        )

    def put(self, entry: bytes) -> None:
        """It is on disk, whole, before this returns."""
        if not self.folders:
            raise NoSpoolError("there is nowhere for log entries to wait")
        folder, storage = self.folders[0], self._vault.home.storage
        if storage and folder.is_relative_to(storage) and not storage.is_dir():
            raise NoSpoolError(f"{storage}, where log entries would wait, is not there")
        name = f"{time.time_ns():020}-{secrets.token_hex(16)}.entry"
        header, nonce = b"%s%d\n" % (_MAGIC, FORMAT_VERSION), secrets.token_bytes(_NONCE_BYTES)
        # The name is authenticated too, so that a copy under another name cannot count twice.
        sealed = AESGCM(self._key()).encrypt(nonce, entry, header + name.encode())
        try:
            write_private(folder / name, header + nonce + sealed)
        except OSError as error:
            raise NoSpoolError(f"log entries cannot be written to {folder}: {error.strerror}") from None

    def waiting(self) -> list[Path]:
        """Oldest first."""
        files: list[Path] = []
        for folder in (*self.folders, *self._former_folders):
            with suppress(FileNotFoundError, NotADirectoryError):
                files += [folder / name for name in os.listdir(folder) if name.endswith(".entry")]
        return sorted(files, key=lambda file: file.name)

    def read(self, file: Path) -> bytes:
        with file.open("rb") as stream:
            header, nonce, sealed = stream.readline(40), stream.read(_NONCE_BYTES), stream.read(_MOST_BYTES)
        version = header.removeprefix(_MAGIC).strip()
        if version.isdigit() and int(version) > FORMAT_VERSION:
            raise UnreadableEntryError("was written by a newer datamgr")
        try:
            return AESGCM(self._key()).decrypt(nonce, sealed, header + os.fsencode(file.name))
        except (InvalidTag, ValueError):
            raise UnreadableEntryError("is damaged, or was altered") from None
