"""Checking an audit bundle, which is untrusted input. Only files found inside it are ever opened."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, NoReturn

from pydantic import ValidationError

from datamgr.audit import signature
from datamgr.audit.document import AuditState
from datamgr.audit.model import LogEntry
from datamgr.catalog.base import PassOrFail, Result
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
_CHANGED = "has been changed since the bundle was signed."
_LINE = re.compile(r"([0-9a-f]{64})  (.+)")

Kind = Literal["changed", "missing", "extra", "signature", "malformed", "signer"]


class Fault(Result):
    kind: Kind
    path: str
    message: str


class _UnsoundError(Exception):
    """Past this fault, nothing more can be checked."""


class _Versioned(Result):
    format_version: int


class BundleReport(PassOrFail):
    path: str
    files: int
    signer: str | None  # the id of the key, where the signature itself is sound
    signer_confirmed: bool
    key_file: str | None = None  # the one that confirmed it
    generated_at: datetime | None = None
    datasets: int | None = None
    log: LogEntry | None = None
    findings: list[Fault]


def check_bundle(folder: Path, trusted: Mapping[str, Path]) -> tuple[BundleReport, AuditState | None]:
    """The audit is given only for a bundle that passes. If any keys are `trusted`, one must be its signer's.

    Raises UsageError for what cannot be judged: no bundle, a newer format, or one past the limits.
    """
    if not folder.is_dir():
        what = "is a file. Name the bundle's folder, unpacked" if folder.exists() else "does not exist"
        raise UsageError(f"{folder} {what}. Nothing was checked.")
    if not any(os.path.lexists(folder / name) for name in (signature.ENVELOPE, "bagit.txt", TAG_MANIFEST)):
        raise UsageError(
            f"{folder} is not an audit bundle, so nothing was checked. Name the folder that holds bagit.txt."
        )
    checker = _Checker(folder)
    try:
        audit = checker.check()
    except _UnsoundError:
        audit = None
    except UsageError as error:
        raise error.amend(before=f"{folder}: ") from None
    key_file = trusted.get(checker.signer or "")
    if trusted and checker.signer and not key_file:
        given = ", ".join(map(str, trusted.values()))
        checker.fault("signer", signature.ENVELOPE, f"was made with another key than {given}.")
    audit = None if checker.faults else audit
    report = BundleReport(
        ok=audit is not None,
        path=str(folder),
        files=len(checker.sizes),
        signer=checker.signer,
        signer_confirmed=bool(audit and key_file),
        key_file=str(key_file) if audit and key_file else None,
        generated_at=audit.generated_at if audit else None,
        datasets=len(audit.datasets) if audit else None,
        log=audit.log if audit else None,
        findings=checker.faults,
    )
    return report, audit


class _Checker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sizes: dict[str, int] = {}
        self.faults: list[Fault] = []
        self.signer: str | None = None

    def fault(self, kind: Kind, path: str, message: str) -> None:
        printable = path.encode(errors="backslashreplace").decode()
        self.faults.append(Fault(kind=kind, path=printable, message=message))

    def _stop(self, kind: Kind, path: str, message: str) -> NoReturn:
        self.fault(kind, path, message)
        raise _UnsoundError

    def check(self) -> AuditState | None:
        self._list_files()
        statement = signature.verified_statement(self._read(signature.ENVELOPE, _LARGEST_ENVELOPE))
        if statement is None:
            self._stop("signature", signature.ENVELOPE, "has been changed, or is no signature of an audit.")
        self.signer = statement.signer

        # Trust runs from the signature to the tag manifest, from there to the manifest, and on to the files.
        expected = self._read_manifest(TAG_MANIFEST, statement.subject[0].digest.get("sha256"))
        expected |= self._read_manifest(MANIFEST, expected.pop(MANIFEST, None))
        for path in sorted(self.sizes.keys() - {*expected, signature.ENVELOPE, TAG_MANIFEST, MANIFEST}):
            self.fault("extra", path, "was added after the bundle was signed.")
        for path in sorted(expected.keys() - {"bagit.txt", AUDIT_JSON}):
            if path not in self.sizes:
                self.fault("missing", path, "is missing.")
                continue
            with (self.folder / path).open("rb") as stream:
                if hashlib.file_digest(stream, "sha256").hexdigest() != expected[path]:
                    self.fault("changed", path, _CHANGED)
        declaration = self._read_verified("bagit.txt", expected.get("bagit.txt"), _LARGEST_ENVELOPE)
        document = self._read_verified(AUDIT_JSON, expected.get(AUDIT_JSON), LARGEST_FILE)
        if declaration != DECLARATION and not self.faults:
            raise UsageError("it is not a BagIt 1.0 bag. It was not checked. Upgrade datamgr.")
        return None if self.faults else self._parse(document, statement)

    def _list_files(self) -> None:
        for seen, (path, entry) in enumerate(folders.entries(self.folder), 1):
            if seen > MOST_FILES or path.count("/") > MOST_DEPTH:
                raise _too_large(f"{MOST_FILES:,} files or {MOST_DEPTH} levels of folders")
            if entry.is_file(follow_symlinks=False):
                self.sizes[path] = entry.stat().st_size
            elif not entry.is_dir(follow_symlinks=False):
                self.fault("extra", path, "is a link or a device, which no bundle holds.")
        if sum(self.sizes.values()) > LARGEST_BUNDLE:
            raise _too_large(size(LARGEST_BUNDLE))

    def _read(self, path: str, limit: int) -> bytes:
        if path not in self.sizes:
            self._stop("missing", path, "is missing.")
        if self.sizes[path] > limit:
            self._stop("malformed", path, f"is over {size(limit)}, which datamgr never writes.")
        with (self.folder / path).open("rb") as stream:
            return stream.read(self.sizes[path] + 1)

    def _read_verified(self, path: str, digest: str | None, limit: int) -> bytes:
        """Returns the bytes that were hashed, so that the file cannot be swapped after its check."""
        content = self._read(path, limit)
        if hashlib.sha256(content).hexdigest() != digest:
            self._stop("changed", path, _CHANGED)
        return content

    def _read_manifest(self, path: str, digest: str | None) -> dict[str, str]:
        content = self._read_verified(path, digest, _LARGEST_MANIFEST)
        lines = [_LINE.fullmatch(line) for line in content.decode(errors="replace").splitlines()]
        listing = {line[2]: line[1] for line in lines if line}
        if len(listing) != len(lines) or len(lines) > MOST_FILES:
            self._stop("malformed", path, "is not a list of files as datamgr writes one.")
        return listing

    def _parse(self, document: bytes, statement: signature.Statement) -> AuditState:
        try:
            audit = AuditState.model_validate_json(document)
        except ValidationError as error:
            with suppress(ValidationError):
                version = _Versioned.model_validate_json(document).format_version
                signature.require_known_version(version, "audit.json")
            where = ".".join(map(str, error.errors()[0]["loc"]))[:200] or "the top"
            self._stop("malformed", AUDIT_JSON, f"does not follow its schema, at {where}.")
        if (audit.signer, audit.log) != (statement.signer, statement.predicate.log):
            self.fault("malformed", AUDIT_JSON, "names another signer or log than the signature does.")
        return audit


def _too_large(limit: str) -> UsageError:
    return UsageError(f"it is past the limit of {limit}, which no audit bundle reaches. It was not checked.")
