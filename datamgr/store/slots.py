"""Key slots: the master key, sealed once for each secret that may open the store.

A slot's secret derives an X25519 key, and the master key is sealed to the public half. Rotation can then seal
a new master key for every slot, with only one slot's secret at hand.
"""

import hmac
import json
import secrets
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.errors import StoreError
from datamgr.store.private_files import write_private

Kind = Literal["keyring", "passphrase", "key-file", "backup"]
Hex = Annotated[str, Field(pattern=r"^([0-9a-f]{2})+$")]
_NONCE = bytes(12)  # each sealing key is used once
_MAX_BYTES = 2**20


class Sealed(Result):
    ephemeral: Hex
    ciphertext: Hex
    tag: Hex  # shows that someone who held the master key made this slot


class Slot(Result):
    id: str
    kind: Kind
    created_at: datetime
    public_key: Hex
    salt: Hex | None  # a backup's is only in the backup file, so the passphrase alone opens nothing
    path: str | None = None
    sealed: list[Sealed] = []  # two while a rotation is under way

    @classmethod
    def create(cls, kind: Kind, secret: str | bytes, master: bytes, path: Path | None = None) -> Self:
        salt = secrets.token_bytes(16)
        return cls(
            id=secrets.token_hex(4),
            kind=kind,
            created_at=datetime.now(UTC).replace(microsecond=0),
            public_key=_private_key(kind, secret, salt).public_key().public_bytes_raw().hex(),
            salt=salt.hex(),
            path=str(path) if path else None,
        ).sealing([master])

    def sealing(self, masters: Sequence[bytes]) -> Self:
        return self.model_copy(update={"sealed": [self._seal(master) for master in masters]})

    def open(self, secret: str | bytes) -> list[bytes]:
        """The master keys in this slot; none if the secret is wrong."""
        if self.salt is None:
            return []
        private = _private_key(self.kind, secret, bytes.fromhex(self.salt))
        try:
            return [
                _cipher(private, sealed.ephemeral).decrypt(_NONCE, bytes.fromhex(sealed.ciphertext), None)
                for sealed in self.sealed
            ]
        except (InvalidTag, ValueError):
            return []

    def was_made_with(self, master: bytes) -> bool:
        return any(hmac.compare_digest(sealed.tag, self._tag(master)) for sealed in self.sealed)

    def _seal(self, master: bytes) -> Sealed:
        ephemeral = X25519PrivateKey.generate()
        return Sealed(
            ephemeral=ephemeral.public_key().public_bytes_raw().hex(),
            ciphertext=_cipher(ephemeral, self.public_key).encrypt(_NONCE, master, None).hex(),
            tag=self._tag(master),
        )

    def _tag(self, master: bytes) -> str:
        return hmac.digest(master, f"datamgr slot {self.public_key}".encode(), "sha256").hex()


class Keys(Result):
    """The content of `keys.json`, and of a backup file."""

    format_version: Literal[1] = 1
    store_id: Hex
    slots: list[Slot]

    def with_slots(self, slots: Sequence[Slot]) -> Self:
        return self.model_copy(update={"slots": list(slots)})

    def write(self, file: Path) -> None:
        write_private(file, self.model_dump_json(indent=2).encode() + b"\n")

    @classmethod
    def read(cls, file: Path) -> Self:
        with file.open("rb") as stream:
            data = stream.read(_MAX_BYTES)
        try:
            document = json.loads(data)
            if document["format_version"] > 1:
                raise StoreError(
                    f"{file} was written by a newer datamgr. Nothing was changed. Upgrade datamgr."
                )
            return cls.model_validate(document)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise StoreError(
                f"{file} is damaged, or is not a file of datamgr's keys. Nothing was changed. "
                "Put back a good copy, or run `datamgr key restore` with a backup."
            ) from None


def _private_key(kind: Kind, secret: str | bytes, salt: bytes) -> X25519PrivateKey:
    if isinstance(secret, str):
        # Keyboards differ in how they compose an accented letter.
        secret = unicodedata.normalize("NFKC", secret).encode(errors="surrogateescape")
    if kind in ("passphrase", "backup"):
        seed = Scrypt(salt, 32, n=2**16, r=8, p=1).derive(secret)
    else:
        seed = HKDF(SHA256(), 32, salt, b"datamgr slot key").derive(secret)
    return X25519PrivateKey.from_private_bytes(seed)


def _cipher(private: X25519PrivateKey, public: str) -> AESGCM:
    shared = private.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(public)))
    return AESGCM(HKDF(SHA256(), 32, None, b"datamgr sealed master key").derive(shared))
