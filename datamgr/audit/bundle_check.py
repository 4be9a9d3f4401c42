"""Checking an audit bundle, which is untrusted input. Only files found inside it are ever opened."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from datamgr.audit import signature
from datamgr.audit.model import AuditState
from datamgr.catalog.base import Result
from datamgr.errors import UsageError
from datamgr.reports.bag import DECLARATION, MANIFEST, TAG_MANIFEST
from datamgr.store import folders
from datamgr.words import size

AUDIT_JSON = "data/audit.json"
MOST_FILES = 50_000
MOST_DEPTH = 8
LARGEST_FILE = 2**30
LARGEST_BUNDLE = 4 * 2**30
_LARGEST_ENVELOPE = 2**16
_LARGEST_MANIFEST = 2**24
_LINE = re.compile(r"([0-9a-f]{64})  (.+)")

Kind = Literal["changed", "missing", "extra", "signature", "malformed", "signer"]


class Fault(Result):
    kind: Kind
    path: str
    message: str


class _Versioned(Result):
    format_version: int


@dataclass
class BundleCheck:
    faults: list[Fault] = field(default_factory=list)
    files: int = 0
    signer: str | None = None
    audit: AuditState | None = None  # only where there is no fault

    def fault(self, kind: Kind, path: str, message: str) -> None:
        printable = path.encode(errors="backslashreplace").decode()
        self.faults.append(Fault(kind=kind, path=printable, message=message))


def check_bundle(folder: Path) -> BundleCheck:
    """Raises UsageError for what cannot be judged: no bundle, a newer format, or one past the limits."""
    if not folder.is_dir():
        what = "is a file. Name the bundle's folder, unpacked" if folder.exists() else "does not exist"
        raise UsageError(f"{folder} {what}. Nothing was checked.")
    if not any(os.path.lexists(folder / name) for name in (signature.ENVELOPE, "bagit.txt", TAG_MANIFEST)):
        raise UsageError(
            f"{folder} is not an audit bundle, so nothing was checked. Name the folder that holds bagit.txt."
        )
    try:
        return _Checker(folder).check()
    except UsageError as error:
        raise error.amend(before=f"{folder}: ") from None


class _Checker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.result = BundleCheck()
        self.sizes: dict[str, int] = {}

    def check(self) -> BundleCheck:
        result = self.result
        self._list_files()
        result.files = len(self.sizes)
        envelope = self._read(signature.ENVELOPE, _LARGEST_ENVELOPE)
        if envelope is None:
            return result
        statement = signature.verified_statement(envelope)
        if statement is None:
            result.fault("signature", signature.ENVELOPE, "has been changed, or is no signature of an audit.")
            return result
        result.signer = statement.signer

        # Trust runs from the signature to the tag manifest, from there to the manifest, and on to the files.
        expected = self._read_manifest(TAG_MANIFEST, statement.subject[0].digest.get("sha256"))
        payload = (
            self._read_manifest(MANIFEST, expected.pop(MANIFEST, None)) if expected is not None else None
        )
        if expected is None or payload is None:
            return result
        expected |= payload
        for path in sorted(
            self.sizes.keys() - expected.keys() - {signature.ENVELOPE, TAG_MANIFEST, MANIFEST}
        ):
            result.fault("extra", path, "was added after the bundle was signed.")
        declaration = self._read_verified("bagit.txt", expected.pop("bagit.txt", None), _LARGEST_ENVELOPE)
        document = self._read_verified(AUDIT_JSON, expected.pop(AUDIT_JSON, None), LARGEST_FILE)
        for path, digest in expected.items():
            if self._present(path):
                with (self.folder / path).open("rb") as stream:
                    self._matches(path, hashlib.file_digest(stream, "sha256").hexdigest(), digest)
        if document is not None and not result.faults:
            if declaration != DECLARATION:
                raise UsageError("it is not a BagIt 1.0 bag. It was not checked. Upgrade datamgr.")
            self._parse(document, statement)
        return result

    def _list_files(self) -> None:
        for seen, (path, entry) in enumerate(folders.entries(self.folder), 1):
            if seen > MOST_FILES or path.count("/") > MOST_DEPTH:
                raise _too_large(f"{MOST_FILES:,} files or {MOST_DEPTH} levels of folders")
            if entry.is_file(follow_symlinks=False):
                self.sizes[path] = entry.stat().st_size
            elif not entry.is_dir(follow_symlinks=False):
                self.result.fault("extra", path, "is a link or a device, which no bundle holds.")
        if sum(self.sizes.values()) > LARGEST_BUNDLE:
            raise _too_large(size(LARGEST_BUNDLE))

    def _present(self, path: str) -> bool:
        if path not in self.sizes:
            self.result.fault("missing", path, "is missing.")
        return path in self.sizes

    def _matches(self, path: str, found: str, expected: str | None) -> bool:
        if found != expected:
            self.result.fault("changed", path, "has been changed since the bundle was signed.")
        return found == expected

    def _read(self, path: str, limit: int) -> bytes | None:
        if not self._present(path):
            return None
        if self.sizes[path] > limit:
            self.result.fault("malformed", path, f"is over {size(limit)}, which datamgr never writes.")
            return None
        with (self.folder / path).open("rb") as stream:
            return stream.read(self.sizes[path] + 1)

    def _read_verified(self, path: str, digest: str | None, limit: int) -> bytes | None:
        """Returns the bytes that were hashed, so that the file cannot be swapped after its check."""
        content = self._read(path, limit)
        if content is not None and self._matches(path, hashlib.sha256(content).hexdigest(), digest):
            return content
        return None

    def _read_manifest(self, path: str, digest: str | None) -> dict[str, str] | None:
        content = self._read_verified(path, digest, _LARGEST_MANIFEST)
        if content is None:
            return None
        lines = [_LINE.fullmatch(line) for line in content.decode(errors="replace").splitlines()]
        listing = {line[2]: line[1] for line in lines if line}
        if len(listing) != len(lines) or len(lines) > MOST_FILES:
            self.result.fault("malformed", path, "is not a list of files as datamgr writes one.")
            return None
        return listing

    def _parse(self, document: bytes, statement: signature.Statement) -> None:
        try:
            audit = AuditState.model_validate_json(document)
        except ValidationError as error:
            with suppress(ValidationError):
                version = _Versioned.model_validate_json(document).format_version
                signature.require_known_version(version, "audit.json")
            where = ".".join(map(str, error.errors()[0]["loc"]))[:200] or "the top"
            self.result.fault("malformed", AUDIT_JSON, f"does not follow its schema, at {where}.")
            return
        if (audit.signer, audit.log) == (statement.signer, statement.predicate.log):
            self.result.audit = audit
        else:
            self.result.fault("malformed", AUDIT_JSON, "names another signer or log than the signature does.")


def _too_large(limit: str) -> UsageError:
    return UsageError(f"it is past the limit of {limit}, which no audit bundle reaches. It was not checked.")
