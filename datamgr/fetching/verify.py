"""Whether a file may be recorded, why it might differ, and which rows it would change. It writes nothing."""

import codecs
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from datamgr import formats
from datamgr.fetching.plan import WHOSE, Candidate, Expectations, Expected, HeldCopy, Note, Request, Verified
from datamgr.formats.known import POINTERS
from datamgr.store import folders
from datamgr.store.files import FileRecord, HashEvidence
from datamgr.store.holdings import Repin
from datamgr.store.log import now
from datamgr.tables.compare.result import UPSTREAM
from datamgr.tables.plan import TablePlan
from datamgr.tables.records import miscount, with_warning

MOST_COMPARED = 50  # tables, in one run
NOT_DATA = "not-data"  # such as a sign-in page
READ_BYTES = 2**20
# Beyond this, a rehash is tried only if the sizes allow that it could succeed.
LARGEST_BLIND_REHASH = 256 * 2**20
BOM = codecs.BOM_UTF8
_GIT = "git's autocrlf setting and some editors do this"
Undo = Callable[[bytes, bool, bool], bytes]  # takes a block, and whether it is the first and the last


class Rejected(NamedTuple):
    kind: str  # of the finding
    message: str


def verify(
    request: Request, expectations: Expectations, plan: TablePlan | None, candidate: Candidate
) -> Verified | Rejected:
    """By its hash where one is known, and otherwise by its looks and its counts of rows."""
    listed, sha256, reason = candidate.listed, candidate.sha256, request.options.repin
    path, expected = listed.path, _expected(expectations, candidate)
    file = formats.File(candidate.place, path, candidate.content)
    candidate = candidate._replace(content=None)  # a folder's candidates are kept until the last has passed
    confirmed = expected is not None and expected.sha256 == sha256
    differs = expected is not None and not confirmed
    has_other_hash = (
        bool(listed.other_hash) and not differs and not listed.fails_its_hash(candidate.file, sha256)
    )
    # Bytes with the right hash are never refused for their looks, but git's hash may be that of a pointer.
    looks_like = None if confirmed else formats.check_arrival(file.path, path, file.content)
    if looks_like and (not has_other_hash or looks_like in POINTERS):
        cure = f" Get it with `{POINTERS[looks_like]}`." if looks_like in POINTERS else ""
        return Rejected(NOT_DATA, f"is {looks_like.rstrip('.')}, and not the data.{cure}")
    if expected and differs and not reason:
        return Rejected(
            "mismatch",
            f"does not have the expected SHA-256.\n"
            f"  expected {expected.sha256} ({WHOSE[expected.evidence]})\n  found    {sha256}\n"
            + explain_mismatch(candidate.file, expected.sha256, expected.bytes or listed.bytes),
        )

    if listed.by_size and not (confirmed or reason) and listed.fails_its_hash(candidate.file, sha256):
        return Rejected("mismatch", f"does not have the size that its source lists, {listed.bytes} bytes.")
    evidence: HashEvidence = expected.evidence if expected and confirmed else "first-seen"
    if listed.other_hash and evidence != "repinned" and not differs:
        differs = not has_other_hash
        if differs and not reason:
            return Rejected("mismatch", f"does not have the source's own hash, {listed.other_hash}.")
        if evidence == "first-seen":
            evidence = "published"
    tables = []
    if plan and listed.role == "data":
        try:
            tables = plan.measure(file, sha256, trusted=confirmed or has_other_hash)
        except formats.FormatError as error:
            kind = "unsafe" if isinstance(error, formats.UnsafeError) else NOT_DATA
            return Rejected(kind, str(error).removeprefix(f"{path}: ").removeprefix(f"{path} "))

    miscounts = {t.name: text for t in tables if (text := miscount(request.dataset, t))}
    # With no hash to go by, the count is the only check that there is.
    unproven = bool(miscounts) and expected is None and evidence == "first-seen"
    if unproven and not reason:
        name, text = next(iter(miscounts.items()))
        return Rejected("rows", f"table {name}: {text} No hash is known to confirm the file.")
    if not (unproven or differs):
        if evidence != "repinned":
            return Verified(candidate, evidence, [with_warning(t, miscounts.get(t.name)) for t in tables])
        if (known := expectations.repins.get(path)) and known.sha256 == sha256:
            return Verified(candidate, "repinned", tables, known)
        expected, reason = None, expectations.locked.repins.get(path)  # the repin is a lock file's

    if request.options.repin and _may_be_damaged(request, candidate):
        return Rejected(
            "mismatch",
            "does not have the hash that the source lists for it, so the download may be damaged. "
            "Run this command again: if the same bytes arrive twice, they are taken.",
        )
    was = expectations.pins.get(path) or expected
    repin = Repin(
        source=request.source.id,
        path=path,
        sha256=sha256,
        bytes=candidate.bytes,
        was=was.sha256 if was else None,
        reason=reason or "",
        at=now(),
    )
    return Verified(candidate, "repinned", tables, repin)


def comparable_record(request: Request, held: HeldCopy, path: str) -> FileRecord | None:
    """The held file, if a refresh can compare another with it."""
    record = held.records.get(path) if request.options.refresh else None
    return record if record and record.role == "data" and path not in held.damaged else None


def changed_rows(request: Request, held: HeldCopy, candidate: Candidate, room: int) -> Iterator[Note]:
    """How the source has changed a held file's tables, while both editions are at hand."""
    path, dataset = candidate.listed.path, request.dataset
    record = comparable_record(request, held, path)
    if record is None or record.sha256 == candidate.sha256 or candidate.stays:
        return
    if room <= 0:
        yield f"only the first {MOST_COMPARED} changed tables were compared."
        return
    from datamgr.tables.compare.tables import TableCopy, compare

    declared = {table.name: table for table in dataset.recipe.tables}
    for table in request.workspace.store.tables.all(dataset.ref):
        if table.paths_among([path]):
            name = f"{table.name} ({path})" if table.spans else table.name
            old, new = (
                TableCopy(name, name, {path: file}, [(path, table.layout)], declared.get(table.name))
                for file in (Path(dataset.locate(record)), candidate.file)
            )
            yield compare(name, old, new, request.progress, UPSTREAM)


def _expected(expectations: Expectations, candidate: Candidate) -> Expected | None:
    """The hash to hold the file to. Where the source publishes one, that must hold as well as ours."""
    path, published, sha256 = candidate.listed.path, candidate.listed.sha256, candidate.sha256
    expected = expectations.of(path, published)
    if evidence := expectations.pinned(path, sha256):
        expected = Expected(sha256, candidate.bytes, evidence)
    agrees_with_ours = expected and expected.sha256 == sha256 and not expected.overrides_source
    if agrees_with_ours and published and published != sha256:
        return Expected(published, candidate.listed.bytes, "published")
    return expected


def _may_be_damaged(request: Request, candidate: Candidate) -> bool:
    """`--repin` takes what the source has now, and not an accident of one download."""
    # A source that lists nothing has only the recipe's hashes, which are what is being replaced.
    if candidate.stays or not request.source.lists_files:
        return False
    listed, quarantine = candidate.listed, request.workspace.home.folder("quarantine", request.dataset.ref)
    arrived_before = (quarantine / folders.quarantine_name(listed.path, candidate.sha256)).exists()
    return not arrived_before and listed.fails_its_hash(candidate.file, candidate.sha256)


_GROWTHS: dict[str, Undo] = {
    f"Only its line ends differ: it has CRLF where LF was expected ({_GIT}).": (
        lambda block, first, last: block.replace(b"\r\n", b"\n")
    ),
    "It differs only by a byte order mark (BOM) added at its start, as Excel and Notepad do.": (
        lambda block, first, last: block.removeprefix(BOM) if first else block
    ),
    "It differs only by a byte order mark (BOM) and CRLF, as when a file is saved again on Windows.": (
        lambda block, first, last: (block.removeprefix(BOM) if first else block).replace(b"\r\n", b"\n")
    ),
    "It differs only by a line end added after its last line, as some editors do.": (
        lambda block, first, last: block.removesuffix(b"\n").removesuffix(b"\r") if last else block
    ),
}
_LOSSES: dict[str, Undo] = {
    f"Only its line ends differ: it has LF where CRLF was expected ({_GIT}).": (
        lambda block, first, last: block.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    ),
    "It differs only by lacking the byte order mark (BOM) at its start.": (
        lambda block, first, last: BOM + block if first else block
    ),
    "It differs only by lacking the line end after its last line.": (
        lambda block, first, last: block + b"\n" if last else block
    ),
}


def explain_mismatch(file: Path, expected_sha256: str, expected_bytes: int | None) -> str:
    """One sentence. A cause that it states as fact was proven by undoing it and hashing again."""
    size = file.stat().st_size
    if size == 0:
        return "It is empty, so it was probably truncated at its source or on the way."
    if proven := _proven_change(file, size, expected_sha256.lower(), expected_bytes):
        return proven
    if expected_bytes is None:
        return "The upstream file has probably changed, or this copy is truncated or damaged."
    if size < expected_bytes:
        return f"It has {size:,} of the {expected_bytes:,} bytes expected, so it was truncated or replaced."
    if size > expected_bytes:
        return f"It has {size:,} bytes and not {expected_bytes:,}, so the upstream file has probably changed."
    return "Its size is as expected, so the upstream file has changed in place, or this copy is damaged."


def _proven_change(file: Path, size: int, sha256: str, expected_bytes: int | None) -> str | None:
    if size == expected_bytes or (expected_bytes is None and size > LARGEST_BLIND_REHASH):
        return None
    changes = _GROWTHS | _LOSSES
    if expected_bytes is not None:
        changes = _GROWTHS if size > expected_bytes else _LOSSES
    digests = {sentence: hashlib.sha256() for sentence in changes}
    with file.open("rb") as stream:
        if b"\0" in stream.peek(8192)[:8192]:
            return None
        while block := stream.read(READ_BYTES):
            if block.endswith(b"\r") and stream.peek(1)[:1] == b"\n":  # never split between two blocks
                block += stream.read(1)
            for sentence, undo in changes.items():
                digests[sentence].update(undo(block, stream.tell() == len(block), stream.tell() >= size))
    return next((sentence for sentence, digest in digests.items() if digest.hexdigest() == sha256), None)
