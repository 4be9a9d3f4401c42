"""A bundle's signature: an in-toto statement about its tag manifest, in a DSSE envelope, with Ed25519."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from pydantic import Field

from datamgr.audit.document import FORMAT_VERSION
from datamgr.audit.model import Digest, LogEntry
from datamgr.catalog.base import Result
from datamgr.errors import UsageError
from datamgr.reports.bag import TAG_MANIFEST

ENVELOPE = "signature.dsse.json"
PAYLOAD_TYPE = "application/vnd.in-toto+json"
_PREDICATE_TYPE = "urn:datamgr:audit-bundle:v"
_LONGEST_KEY_FILE = 2**16


class _Subject(Result):
    name: str
    digest: dict[Literal["sha256"], Digest]


class _Predicate(Result):
    public_key: Digest
    log: LogEntry


class Statement(Result):
    subject: Annotated[list[_Subject], Field(min_length=1, max_length=1)]
    predicate: _Predicate

    @property
    def signer(self) -> str:
        return key_id(Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.predicate.public_key)))


def key_id(key: Ed25519PublicKey) -> str:
    """The id that in-toto's own tools give this key, so that they can check a bundle too."""
    form = {"keytype": "ed25519", "keyval": {"public": key.public_bytes_raw().hex()}, "scheme": "ed25519"}
    return hashlib.sha256(json.dumps(form, separators=(",", ":")).encode()).hexdigest()


def trusted_keys(files: Sequence[Path]) -> dict[str, Path]:
    """By key id."""
    return {_read_key_id(file): file for file in files}


def _read_key_id(file: Path) -> str:
    key = None
    if file.is_file() or file.is_fifo():
        with file.open("rb") as stream:
            content = stream.read(_LONGEST_KEY_FILE)
        # Windows PowerShell's `>` writes UTF-16, and a PEM is ASCII between the zero bytes.
        ascii_only = bytes(byte for byte in content if 0 < byte < 128)
        with suppress(ValueError, UnsupportedAlgorithm):
            key = load_pem_public_key(ascii_only)
    if not isinstance(key, Ed25519PublicKey):
        what = "is not an Ed25519 public key" if file.exists() else "does not exist"
        raise UsageError(
            f"{file} {what}, so nothing was checked. Ask the signer for what `datamgr key public` prints."
        )
    return key_id(key)


def sign(key: Ed25519PrivateKey, tag_manifest: bytes, log: LogEntry) -> bytes:
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": TAG_MANIFEST, "digest": {"sha256": hashlib.sha256(tag_manifest).hexdigest()}}],
        "predicateType": f"{_PREDICATE_TYPE}{FORMAT_VERSION}",
        "predicate": {"public_key": key.public_key().public_bytes_raw().hex(), "log": log.model_dump()},
    }
    return signed_envelope(key, json.dumps(statement).encode())


def signed_envelope(key: Ed25519PrivateKey, payload: bytes) -> bytes:
    return _envelope(payload, key.sign(_to_sign(payload)), key.public_key())


def verified_statement(envelope: bytes) -> Statement | None:
    """None unless the envelope is, byte for byte, what its signer wrote."""
    try:
        fields = json.loads(envelope)
        payload = base64.b64decode(fields["payload"])
        signature = base64.b64decode(fields["signatures"][0]["sig"])
        statement = json.loads(payload)
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(statement["predicate"]["public_key"]))
        key.verify(signature, _to_sign(payload))
        # The signature does not cover the envelope's spacing, key id or base64 padding, so compare them.
        if _envelope(payload, signature, key) != envelope:
            return None
        version = re.fullmatch(rf"{_PREDICATE_TYPE}([1-9][0-9]{{0,8}})", statement["predicateType"])
        if version is None:
            return None
        require_known_version(int(version[1]), "bundle")
        return Statement.model_validate_json(payload)
    except (ValueError, TypeError, LookupError, RecursionError, InvalidSignature):
        return None


def require_known_version(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise UsageError(
            f"its {what} format is version {version}, and this datamgr reads up to version {FORMAT_VERSION}. "
            "It was not checked. Upgrade datamgr."
        )


def _to_sign(payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def _envelope(payload: bytes, signature: bytes, key: Ed25519PublicKey) -> bytes:
    fields = {
        "payloadType": PAYLOAD_TYPE,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"keyid": key_id(key), "sig": base64.b64encode(signature).decode()}],
    }
    return f"{json.dumps(fields, indent=2)}\n".encode()
