"""Working out which of a source's files are needed, and downloading them."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from datamgr.catalog.addresses import is_redacted, redact
from datamgr.catalog.origins import SourceSpec
from datamgr.errors import AccessDeniedError, TransferError, UsageError
from datamgr.fetching.plan import WHOSE, Candidate, HeldCopy, NotArrived, Note, Plan, Request
from datamgr.fetching.verify import comparable_record
from datamgr.sources.interface import RemoteFile, Source
from datamgr.store import folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file
from datamgr.store.holdings import Holding
from datamgr.store.log import timestamp
from datamgr.transfer import Arrival, Client, Download, Failure, download_all, require_space
from datamgr.transfer.partial_downloads import drop_partials
from datamgr.transfer.retrying import NetworkError
from datamgr.words import counted
from datamgr.workspace.findings import Finding

# A file that is known to differ is downloaded only to compare its rows, and only up to this size.
_LARGEST_COMPARED = 2**28
_SLOW_BYTES = 2**20  # past this, a download by the slow route is worth a word about the quick one
_OTHER_EDITION = (
    "It is another version or project, and nothing was downloaded. `datamgr remove` forgets it and leaves "
    "the folder as it is; then fetch or adopt the right one."
)


def is_all_held(request: Request, held: HeldCopy) -> bool:
    """Whether that is known without asking the source."""
    source, selection, holding = request.source, request.selection, request.dataset.holding
    if holding is None or held.replacing or request.options.refresh or not source.lists_files:
        return False
    files = [f for f in held.records.values() if f.role not in ("built", "page") and selection.takes(f.path)]
    patterns = set(selection.patterns)
    covered = holding.include is None or (bool(patterns) and patterns.issubset(holding.include))
    return (
        ((holding.complete and covered) or selection.is_met_by([file.path for file in files]))
        and not request.has_edited_source(holding)
        and bool(files)
        and all(file.location is not None or _is_as_expected(held, file) for file in files)
    )


def source_to_ask(request: Request, holding: Holding) -> SourceSpec:
    """At the locked or held revision: a branch moves, and a repair must not move with it."""
    source, options = request.source, request.options
    if options.locked and options.locked.revision:
        return source.at_revision(options.locked.revision)
    if holding.revision and not options.refresh and not request.has_edited_source(holding):
        return source.at_revision(holding.revision)
    return source


def plan_downloads(
    request: Request, held: HeldCopy, offered: list[RemoteFile], chosen: list[RemoteFile]
) -> tuple[Plan, list[Note]]:
    notes: list[Note] = []
    if others := _adopted_files_that_differ(request, held, offered):
        # Files in the user's folder cannot be replaced, so nothing else is fetched to lie beside them.
        unproven = any(file.evidence in ("published", "first-seen") for file in others)
        cause = _OTHER_EDITION if unproven else "They have their pinned hashes, so the source has changed."
        message = (
            f"the source lists other bytes, or none, for {counted(len(others), 'file')} of the adopted "
            f"folder, this among them. {cause}"
        )
        notes.append(request.finding("other-edition", message, others[0].path))
        if unproven:
            return Plan(offered, chosen, other_edition=True), notes
    refresh = request.options.refresh
    wanted = [file for file in chosen if _is_needed(request, held, file, refresh)]
    if not refresh and _may_mix_editions(request, held, wanted):
        refresh = True
        wanted = [file for file in chosen if _is_needed(request, held, file, refresh)]
    needed = []
    for file in wanted:
        if mismatch := _listed_mismatch(request, held, file, refresh):
            notes.append(mismatch)
        else:
            needed.append(file)
    listed = {file.path for file in offered}
    downloaded = (f for f in held.records.values() if f.role == "data" and f.location is None)
    if former := [file.path for file in downloaded if file.path not in listed]:
        notes.append(
            f"it still holds {counted(len(former), 'file')} that its source no longer lists, such "
            f"as {former[0]}. To be rid of that, `datamgr remove` it and fetch it again."
        )
    return Plan(offered, chosen, needed, refresh), notes


def require_addresses(plan: Plan) -> None:
    for file in plan.needed:
        if is_redacted(file.url):
            raise UsageError(
                f"{file.path} needs a signed address, which only a recipe keeps. Nothing was downloaded. "
                "Give it one with `datamgr add`, or `datamgr adopt` a copy."
            )


def download(
    request: Request, held: HeldCopy, plan: Plan, source: Source, client: Client
) -> Iterator[Candidate | Note]:
    """Each file that the plan needs, as it arrives."""
    dataset, wanted = request.dataset, {file.path: file for file in plan.needed}
    for found in _already_on_disk(request, held, plan):
        yield found._replace(via=client.rewritten(found.listed.url))
        del wanted[found.listed.path]
    if here := [file.path for file in plan.needed if file.path not in wanted]:
        drop_partials(request.workspace.home.folder("partial", dataset.ref), here)
    if not wanted:
        return
    files = [_with_known_size_and_hash(request, held, file) for file in wanted.values()]
    with request.progress.waiting(f"Asking for {dataset.name}"):
        files = source.sizes(files)
    downloads = {f.path: Download(f.path, f.url, f.bytes, f.sha256, source.access_for(f.url)) for f in files}
    # A candidate is verified against the file as it was listed, without what was filled in here.
    yield from _by_quickest_route(request, source, client, wanted, downloads)


def _is_as_expected(held: HeldCopy, file: FileRecord) -> bool:
    expected = held.expectations.of(file.path)
    return file.path not in held.damaged and expected is not None and expected.sha256 == file.sha256


def _is_needed(request: Request, held: HeldCopy, file: RemoteFile, refresh: bool) -> bool:
    record = held.records.get(file.path)
    if record is None:
        return refresh or not held.expectations.is_gone(file.path)
    if record.location is not None:
        return False
    if not _is_as_expected(held, record):
        return True
    if file.sha256:
        return file.sha256 != record.sha256 and (refresh or record.evidence != "repinned")
    if file.other_hash:
        is_in_doubt = refresh or request.has_edited_source(held.holding)
        return is_in_doubt and file.fails_its_hash(Path(request.dataset.locate(record)), record.sha256)
    return refresh or (record.evidence == "first-seen" and record.url not in (None, redact(file.url)))


def _may_mix_editions(request: Request, held: HeldCopy, needed: list[RemoteFile]) -> bool:
    """Whether a repin, now or in an unfinished run, may leave new files beside those of an old edition."""
    if request.options.repin and any(file.role == "data" for file in needed):
        return True
    if held.was_complete or request.options.locked:
        return False
    repins = held.expectations.repins.values()
    latest = max((timestamp(repin.at) for repin in repins if repin.sha256 and repin.was), default="")
    data = (file for file in held.records.values() if file.role == "data")
    return any(file.accessed_at <= latest and file.evidence != "repinned" for file in data)


def _adopted_files_that_differ(
    request: Request, held: HeldCopy, offered: list[RemoteFile]
) -> list[FileRecord]:
    listed = {file.path: file for file in offered}
    adopted = [f for f in held.records.values() if f.location is not None and f.path not in held.damaged]
    has_checksums = any(file.role == "checksums" for file in adopted)

    def differs(file: FileRecord) -> bool:
        if file.path in listed:
            return listed[file.path].fails_its_hash(Path(held.dataset.locate(file)), file.sha256)
        return has_checksums

    data = (f for f in adopted if f.role == "data" and f.evidence != "repinned")
    return [file for file in data if request.selection.includes(file) and differs(file)]


def _listed_mismatch(request: Request, held: HeldCopy, file: RemoteFile, refresh: bool) -> Finding | None:
    """Hours of downloading would only show what the source's own list shows now."""
    expected = held.expectations.of(file.path, file.sha256)
    if not file.sha256 or not expected or expected.sha256 == file.sha256 or file.role != "data":
        return None
    if request.options.repin or (expected.overrides_source and not refresh):
        return None
    record = comparable_record(request, held, file.path)
    if record and record.sha256 != file.sha256 and (file.bytes or record.bytes) <= _LARGEST_COMPARED:
        return None
    message = (
        "the source lists another SHA-256 for it, so it was not downloaded.\n"
        f"  expected {expected.sha256} ({WHOSE[expected.evidence]})\n"
        f"  listed   {file.sha256}\nThe file has probably changed upstream."
    )
    return request.finding("mismatch", message, file.path)


def _already_on_disk(request: Request, held: HeldCopy, plan: Plan) -> Iterator[Candidate]:
    """The right bytes may be in quarantine, or have been moved in just before a kill."""
    dataset = request.dataset
    quarantine = request.workspace.home.folder("quarantine", dataset.ref)
    quarantined = set(folders.walk(quarantine))
    unrecorded = set() if held.replacing else set(folders.walk(dataset.managed)) - held.records.keys()
    if not (quarantined or unrecorded):
        return
    for file in plan.needed:
        sha256 = file.sha256
        if not request.options.repin and (expected := held.expectations.of(file.path, sha256)):
            sha256 = expected.sha256
        if sha256 is None or (plan.refresh and not file.sha256):
            continue
        places = [f"{dataset.managed}{os.sep}{file.path}"] if file.path in unrecorded else []
        if (name := folders.quarantine_name(file.path, sha256)) in quarantined:
            places.append(str(quarantine / name))
        for place in places:
            if not os.path.islink(place) and (digest := digest_file(place)).sha256 == sha256:
                yield Candidate(file, Path(place), sha256, digest.bytes)
                break


def _with_known_size_and_hash(request: Request, held: HeldCopy, file: RemoteFile) -> RemoteFile:
    """So that the source is not asked for the size. Under `--repin`, a pin says nothing of what will come."""
    if request.options.repin or (file.sha256 and file.bytes is not None):
        return file
    if not (known := held.expectations.of(file.path, file.sha256)):
        return file
    size = known.bytes if file.bytes is None else file.bytes
    return replace(file, bytes=size, sha256=file.sha256 or known.sha256)


def _by_quickest_route(
    request: Request, source: Source, client: Client, listed: dict[str, RemoteFile], left: dict[str, Download]
) -> Iterator[Candidate | Note]:
    """By the source's shortcut, such as Amazon S3, where it has one, and by its own address for the rest."""
    name, progress, mode = request.dataset.name, request.progress, request.workspace.config.network.s3
    partial = request.workspace.home.make_folder("partial", request.dataset.ref)
    require_space(partial, total := sum(one.bytes or 0 for one in left.values()))

    def candidate(one: Arrival) -> Candidate:
        file = listed[one.download.key]
        return Candidate(file, one.file, one.sha256, one.bytes, via=one.requested_url, at=one.accessed_at)

    quick = None
    try:
        with progress.waiting(f"Asking for {name}"):
            quick = None if mode == "off" else source.shortcut(mode)
    except (AccessDeniedError, TransferError) as error:
        if total > _SLOW_BYTES:
            why = str(error).removesuffix(".")
            progress.note(f"{name}: its website is slow. Amazon S3 is quicker, and was not used: {why}.")
    if quick:
        # Only files with a hash from the source itself may come from elsewhere.
        vouched = [path for path in left if listed[path].sha256 and listed[path].role == "data"]
        routed, cut_off = 0, False
        rerouted = [replace(left[p], url=quick.folder + quote(p), access=quick.access) for p in vouched]
        for one in download_all(client, rerouted, partial, progress):
            path = one.download.key
            if isinstance(one, Failure):
                if isinstance(one.error, NetworkError):  # the next run resumes it; the slow route could not
                    cut_off = True
                    yield NotArrived(path, one.error)
            elif one.sha256 == listed[path].sha256:
                del left[path]
                routed += 1
                yield {"route": quick.name, "routed": routed}
                yield candidate(one)
            else:
                one.file.unlink()
        if cut_off:
            return
        if lacking := len(vouched) - routed:
            yield f"{quick.name} lacks or differs in {counted(lacking, 'file')}, so the website was asked."
    for one in download_all(client, list(left.values()), partial, progress):
        yield NotArrived(one.download.key, one.error) if isinstance(one, Failure) else candidate(one)
