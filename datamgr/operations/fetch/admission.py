"""Whether a file may be recorded as part of a dataset. Downloads and adopted files pass the same checks."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from datamgr import formats
from datamgr.operations.fetch.expectations import WHOSE, Expectations, Expected
from datamgr.sources.interface import RemoteFile
from datamgr.store.files import HashEvidence
from datamgr.store.hashing import git_blob_sha1
from datamgr.store.holdings import Repin, TableRecord
from datamgr.store.log import now
from datamgr.transfer import explain_mismatch
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.findings import Finding
from datamgr.workspace.tables import TablePlan, miscount, warned

NOT_DATA = "not-data"


class Candidate(NamedTuple):
    listed: RemoteFile
    file: Path
    sha256: str
    bytes: int


class Admitted(NamedTuple):
    evidence: HashEvidence
    tables: list[TableRecord]
    repin: Repin | None


@dataclass
class Admission:
    dataset: Dataset
    source_id: str
    expectations: Expectations
    plan: TablePlan
    repin_reason: str | None

    def judge(self, candidate: Candidate) -> Admitted | Finding:
        listed, file, sha256, size = candidate
        path = listed.path
        expected = self._standard(candidate)
        confirmed = expected is not None and expected.sha256 == sha256
        if (size or not confirmed) and (arrived := formats.check_arrival(file, path)):
            return self._finding(NOT_DATA, f"is {arrived.rstrip('.')}, and not the data.", path)
        if expected and not confirmed and not self.repin_reason:
            return self._mismatch(candidate, expected)

        evidence: HashEvidence = expected.evidence if expected and confirmed else "first-seen"
        if listed.git_sha1 and evidence != "repinned" and not (expected and not confirmed):
            if git_blob_sha1(file) != listed.git_sha1:
                return self._finding(
                    "mismatch", f"does not have the Hub's own hash, {listed.git_sha1}.", path
                )
            evidence = "published" if evidence == "first-seen" else evidence
        try:
            formats.check_container(file, path)
            tables = self.plan.measure(path, file, sha256) if listed.role == "data" else []
        except formats.FormatError as error:
            kind = "unsafe" if isinstance(error, formats.UnsafeError) else NOT_DATA
            return self._finding(kind, str(error).removeprefix(f"{path}: ").removeprefix(f"{path} "), path)

        miscounts = {t.name: text for t in tables if (text := miscount(self.dataset, t))}
        # With no hash to go by, the count is the only check that there is.
        unproven = bool(miscounts) and expected is None and evidence == "first-seen"
        if unproven and not self.repin_reason:
            name, text = next(iter(miscounts.items()))
            return self._finding("rows", f"table {name}: {text} No hash is known to confirm the file.", path)
        if unproven or (expected and not confirmed):
            return Admitted("repinned", tables, self._repin(candidate, expected, self.repin_reason))
        if evidence == "repinned":
            return Admitted(evidence, tables, self._repin_from_lock(candidate))
        return Admitted(evidence, [warned(table, miscounts.get(table.name)) for table in tables], None)

    def _standard(self, candidate: Candidate) -> Expected | None:
        """The hash to hold the file to. Where the source publishes one, that must hold as well as ours."""
        path, published, sha256 = candidate.listed.path, candidate.listed.sha256, candidate.sha256
        expected = self.expectations.of(path, published)
        if evidence := self.expectations.pinned(path, sha256):
            expected = Expected(sha256, candidate.bytes, evidence)
        if expected and expected.sha256 == sha256 and published and not expected.overrides_source:
            return (
                expected if published == sha256 else Expected(published, candidate.listed.bytes, "published")
            )
        return expected

    def _mismatch(self, candidate: Candidate, expected: Expected) -> Finding:
        cause = explain_mismatch(candidate.file, expected.sha256, expected.bytes or candidate.listed.bytes)
        message = (
            f"does not have the expected SHA-256.\n"
            f"  expected {expected.sha256} ({WHOSE[expected.evidence]})\n"
            f"  found    {candidate.sha256}\n{cause}"
        )
        return self._finding("mismatch", message, candidate.listed.path)

    def _repin_from_lock(self, candidate: Candidate) -> Repin | None:
        path = candidate.listed.path
        known = self.expectations.repins.get(path)
        if known and known.sha256 == candidate.sha256:
            return known
        return self._repin(candidate, None, self.expectations.locked_reason(path))

    def _repin(self, candidate: Candidate, expected: Expected | None, reason: str | None) -> Repin:
        pin = self.expectations.pins.get(candidate.listed.path)
        return Repin(
            source=self.source_id,
            path=candidate.listed.path,
            sha256=candidate.sha256,
            bytes=candidate.bytes,
            was=pin.sha256 if pin else expected.sha256 if expected else None,
            reason=reason or "",
            at=now(),
        )

    def _finding(self, kind: str, message: str, path: str) -> Finding:
        return Finding.about(self.dataset, kind, message, path)
