"""Whether a file may be recorded as part of a dataset. Every candidate passes through the one loop here."""

from collections.abc import Callable, Iterable, Sequence

from datamgr import formats
from datamgr.errors import TransferError
from datamgr.fetching.changes import note_changed_rows
from datamgr.fetching.expectations import WHOSE, Expectations, Expected
from datamgr.fetching.plan import Admitted, Candidate, Request
from datamgr.fetching.record import Recorder
from datamgr.formats.known import POINTER
from datamgr.store import folders
from datamgr.store.files import HashEvidence
from datamgr.store.holdings import Repin
from datamgr.store.log import now
from datamgr.tables.plan import TablePlan
from datamgr.tables.records import miscount, with_warning
from datamgr.transfer import explain_mismatch

_NOT_DATA = "not-data"


class _Unfit(Exception):
    def __init__(self, kind: str, message: str) -> None:
        self.kind, self.message = kind, message


def admit(
    request: Request,
    recorder: Recorder,
    candidates: Iterable[Candidate],
    data_paths: Sequence[str] | None = None,
    only_if: Callable[[list[Candidate]], bool] | None = None,
) -> bool:
    """Judge each, and record those that pass: at once or, with `only_if`, all or none at the end.

    `data_paths` are those of the whole dataset, by which its tables are named.
    """
    tables = recorder.plan_tables(data_paths) if data_paths else None
    judge, waiting = _Judge(request, recorder.expectations, tables), []
    for candidate in candidates:
        try:
            waiting.append((candidate, judge.verdict(candidate)))
        except _Unfit as unfit:
            if unfit.kind == "mismatch":
                note_changed_rows(request, recorder, candidate)
            _turn_away(request, recorder, candidate, unfit)
        else:
            note_changed_rows(request, recorder, candidate)
        if waiting and only_if is None:
            recorder.keep(*waiting.pop())
    taken = only_if is None or only_if([candidate for candidate, _ in waiting])
    for candidate, verdict in waiting:
        if taken:
            recorder.keep(candidate, verdict)
        elif not candidate.stays:
            recorder.folder.quarantine(candidate.file, candidate.listed.path, candidate.sha256)
    return taken


def _turn_away(request: Request, recorder: Recorder, candidate: Candidate, unfit: _Unfit) -> None:
    notes, path, message = request.notes, candidate.listed.path, unfit.message
    if not candidate.stays:
        if unfit.kind != _NOT_DATA:
            recorder.note_licence(candidate)
        kept = recorder.folder.quarantine(candidate.file, path, candidate.sha256)
        message += f" What arrived is kept at {kept}."
    if not candidate.stays and unfit.kind == _NOT_DATA:
        notes.failures.append((path, TransferError(f"{path}: {message}")))
    elif candidate.stays and candidate.listed.role != "data" and path not in recorder.records:
        notes.warn(f"{path} is not the source's own, and was left out.")
    else:
        notes.find(unfit.kind, message, path)


class _Judge:
    def __init__(self, request: Request, expectations: Expectations, tables: TablePlan | None) -> None:
        self._request, self._expectations, self._reason = request, expectations, request.options.repin
        self._tables = tables

    def verdict(self, candidate: Candidate) -> Admitted:
        listed, file, sha256 = candidate.listed, candidate.file, candidate.sha256
        path = listed.path
        if listed.role in ("built", "page"):  # no hash of either can be known beforehand
            return Admitted("built" if listed.role == "built" else "first-seen", candidate.tables)
        expected = self._standard(candidate)
        confirmed = expected is not None and expected.sha256 == sha256
        differs = expected is not None and not confirmed
        owned = bool(listed.other_hash) and not differs and not listed.disowns(file, sha256)
        # Bytes with the right hash are never refused for their looks, but git's may be of a pointer.
        arrived = None if confirmed else formats.check_arrival(file, path)
        if arrived and (not owned or arrived == POINTER.what):
            raise _Unfit(_NOT_DATA, f"is {arrived.rstrip('.')}, and not the data.")
        if expected and differs and not self._reason:
            raise _Unfit(
                "mismatch",
                f"does not have the expected SHA-256.\n"
                f"  expected {expected.sha256} ({WHOSE[expected.evidence]})\n  found    {sha256}\n"
                + explain_mismatch(file, expected.sha256, expected.bytes or listed.bytes),
            )

        evidence: HashEvidence = expected.evidence if expected and confirmed else "first-seen"
        if listed.other_hash and evidence != "repinned" and not differs:
            differs = not owned
            if differs and not self._reason:
                raise _Unfit("mismatch", f"does not have the source's own hash, {listed.other_hash}.")
            evidence = "published" if evidence == "first-seen" else evidence
        plan = self._tables if listed.role == "data" else None
        try:
            tables = plan.measure(path, file, sha256, trusted=confirmed or owned) if plan else []
        except formats.FormatError as error:
            kind = "unsafe" if isinstance(error, formats.UnsafeError) else _NOT_DATA
            raise _Unfit(kind, str(error).removeprefix(f"{path}: ").removeprefix(f"{path} ")) from None

        miscounts = {t.name: text for t in tables if (text := miscount(self._request.dataset, t))}
        # With no hash to go by, the count is the only check that there is.
        unproven = bool(miscounts) and expected is None and evidence == "first-seen"
        if unproven and not self._reason:
            name, text = next(iter(miscounts.items()))
            raise _Unfit("rows", f"table {name}: {text} No hash is known to confirm the file.")
        if unproven or differs:
            return Admitted("repinned", tables, self._repin(candidate, expected, self._reason))
        if evidence != "repinned":
            return Admitted(evidence, [with_warning(table, miscounts.get(table.name)) for table in tables])
        known = self._expectations.repins.get(path)
        if known is None or known.sha256 != sha256:
            known = self._repin(candidate, None, self._expectations.locked_reason(path))
        return Admitted(evidence, tables, known)

    def _standard(self, candidate: Candidate) -> Expected | None:
        """The hash to hold the file to. Where the source publishes one, that must hold as well as ours."""
        path, published, sha256 = candidate.listed.path, candidate.listed.sha256, candidate.sha256
        expected = self._expectations.of(path, published)
        if evidence := self._expectations.pinned(path, sha256):
            expected = Expected(sha256, candidate.bytes, evidence)
        if expected and expected.sha256 == sha256 != (published or sha256) and not expected.overrides_source:
            return Expected(str(published), candidate.listed.bytes, "published")
        return expected

    def _repin(self, candidate: Candidate, expected: Expected | None, reason: str | None) -> Repin:
        if self._reason and not candidate.stays and self._may_be_damaged(candidate):
            raise _Unfit(
                "mismatch",
                "does not have the hash that the source lists for it, so the download may be damaged. "
                "Run this command again: if the same bytes arrive twice, they are taken.",
            )
        was = self._expectations.pins.get(candidate.listed.path) or expected
        return Repin(
            source=self._request.source.id,
            path=candidate.listed.path,
            sha256=candidate.sha256,
            bytes=candidate.bytes,
            was=was.sha256 if was else None,
            reason=reason or "",
            at=now(),
        )

    def _may_be_damaged(self, candidate: Candidate) -> bool:
        """`--repin` takes what the source has now, and not an accident of one download."""
        listed, sha256, request = candidate.listed, candidate.sha256, self._request
        earlier = request.workspace.home.folder("quarantine", request.dataset.ref)
        seen = (earlier / folders.quarantine_name(listed.path, sha256)).exists()
        # A source that lists nothing has only the recipe's hashes, which are what is being replaced.
        return request.source.lists_files and not seen and listed.disowns(candidate.file, sha256)
