"""`adopt`: hold a copy that the user already has to the same checks, and record it where it lies."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from datamgr.catalog.addresses import redact
from datamgr.catalog.origins import LocalSource
from datamgr.errors import UsageError, require_text
from datamgr.operations.fetch.admission import Admitted, Candidate
from datamgr.operations.fetch.build import build_tables
from datamgr.operations.fetch.conclusion import conclude
from datamgr.operations.fetch.intake import Intake
from datamgr.operations.fetch.locating import Located, locate
from datamgr.operations.fetch.options import FetchOptions
from datamgr.operations.fetch.result import FetchReport, Obtained
from datamgr.operations.fetch.survey import REPIN_ADVICE, note_extent, recount_tables, survey
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.sources.interface import RemoteFile
from datamgr.store import folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_all
from datamgr.store.holdings import Bystanders
from datamgr.store.log import timestamp
from datamgr.words import counted
from datamgr.workspace import Workspace, licences
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.findings import Finding
from datamgr.workspace.gate import require_usable
from datamgr.workspace.integrity import own_files, path_digest, printable
from datamgr.workspace.listing import listing_digest
from datamgr.workspace.selection import Selection

_Checked = tuple[FileRecord, Admitted]


def adopt(
    workspace: Workspace,
    name: str,
    path: Path,
    options: FetchOptions | None = None,
    progress: Progress | None = None,
) -> FetchReport:
    options, progress = options or FetchOptions(), progress or Progress()
    dataset = workspace.dataset(name, newest=True)
    require_usable(workspace, [dataset], "adopt")
    # A link list that a lock file left to be adopted comes before any of its pages.
    if dataset.recipe.journal and not awaits_adoption(dataset, options.source):
        from datamgr.operations.fetch.fetch import fetch

        return fetch(workspace, [dataset.ref], replace(options, saved=expanded(path)), progress)
    with workspace.exclusive(dataset, progress), workspace.logged_on_failure("adopt", dataset):
        dataset = workspace.dataset(dataset.ref)
        return FetchReport(datasets=[record_in_place(workspace, dataset, path, options, progress, "adopt")])


def awaits_adoption(dataset: Dataset, source_id: str | None) -> bool:
    """Whether the source is hashes alone, as a lock file gives it, and no copy has been named yet."""
    source, held = dataset.source(source_id), dataset.holding
    return isinstance(source, LocalSource) and not source.folder and not (held and held.source == source.id)


def local_place(workspace: Workspace, dataset: Dataset, source: LocalSource) -> Path:
    """The recipe's folder or, where it names none, what was adopted."""
    if source.folder:
        file = workspace.catalog.files.get(dataset.ref, workspace.home.config)
        return file.parent / os.path.expanduser(source.folder)
    if awaits_adoption(dataset, source.id):
        raise UsageError(
            f"its recipe has hashes and no address. Get a copy, then run: datamgr adopt {dataset.ref} PATH"
        )
    bystanders = workspace.store.bystanders.get(dataset.ref)
    alone = workspace.store.files.of(dataset.ref) if bystanders and bystanders.everything else ()
    return next((Path(dataset.locate(file)) for file in alone if file.location), dataset.folder)


def record_in_place(
    workspace: Workspace,
    dataset: Dataset,
    path: Path,
    options: FetchOptions,
    progress: Progress,
    action: str = "fetch",
) -> Obtained:
    source, selection = dataset.source(options.source), Selection(options.include)
    given = Path(os.path.abspath(os.path.expanduser(path)))
    folder, present = _contents(workspace, dataset, given)
    located = locate(dataset, source, folder, present)
    root = folder / located.root
    require_text(str(root))
    intake = Intake(
        workspace,
        dataset,
        source,
        options,
        progress,
        origin="local" if isinstance(source, LocalSource) else "adopted",
        folder=None if root == dataset.managed else root,
    )
    intake.warnings += located.warnings
    chosen = selection.of(located.offered)
    read_everything = survey(intake, selection)
    earlier = _earlier_contents(intake)
    checked = _check_new_files(intake, root, located, chosen, earlier)
    _check_listing(intake, checked)
    left_behind = sorted((earlier or set()) - located.places.keys()) if intake.replacing else []
    missing = _missing(intake, chosen, located) + ([] if options.repin else left_behind)
    # The copy that is held gives way only to one that is whole.
    would_lose = missing and intake.replacing and dataset.holding and dataset.holding.complete
    if not intake.findings and not would_lose and (checked or intake.records):
        first = not intake.records
        _record(intake, root, checked)
        for gone in left_behind:
            intake.drop(gone, options.repin or "")
        if first:
            _note_bystanders(intake, located, present, everything=given != folder)
        recount_tables(intake)
    absent = f"was not found in {given}."
    intake.findings += [Finding.about(dataset, "missing", absent, path) for path in dict.fromkeys(missing)]
    complete = note_extent(intake, selection, located.offered, chosen) and bool(intake.records)
    if intake.findings and not intake.begun and intake.records and (held := dataset.holding):
        complete = held.complete
        intake.update(extent=held.extent, include=held.include)
    if complete and not intake.findings:
        build_tables(intake)
    advice = _advice(
        intake, f"adopt {dataset.spelled} PATH" if action == "adopt" else f"fetch {dataset.spelled}"
    )
    return conclude(intake, action, complete=complete, read_everything=read_everything, advice=advice)


def _contents(workspace: Workspace, dataset: Dataset, given: Path) -> tuple[Path, list[str]]:
    if given.is_file():
        return given.parent, [given.name]
    if not given.is_dir():
        raise UsageError(f"There is no folder {given}. Nothing was recorded.")
    if given == dataset.managed:  # the way back from a lost manifest DB
        return given, sorted(path for path in folders.walk(given) if not path.startswith("built/"))
    if given.resolve().is_relative_to(workspace.home.root.resolve() / "data"):
        raise UsageError(f"{given} is a folder that datamgr keeps for another dataset. Nothing was recorded.")
    present = sorted(own_files(workspace, given))
    if not present:
        raise UsageError(f"{given} has no files. Nothing was recorded.")
    return given, present


def _earlier_contents(intake: Intake) -> set[str] | None:
    """Where a folder itself says what the dataset is, a file that joins or leaves it later is a change."""
    held = intake.dataset.holding
    if not held or held.origin != "local" or held.source != intake.source.id:
        return None
    if held.include or not held.complete:
        return None
    files = intake.workspace.store.files.of(held.dataset) if intake.replacing else intake.records.values()
    return {file.path for file in files if file.location is not None}


def _check_new_files(
    intake: Intake, root: Path, located: Located, chosen: list[RemoteFile], earlier: set[str] | None
) -> list[_Checked]:
    dataset, progress = intake.dataset, intake.progress
    new = [file for file in chosen if file.path in located.places and file.path not in intake.records]
    added = [] if earlier is None else [file for file in new if file.path not in earlier]
    if added and not intake.options.repin:
        message = "has been added since the folder was recorded."
        intake.findings += [Finding.about(dataset, "extra", message, printable(file.path)) for file in added]
        return []
    if unfit := next((file.path for file in new if printable(file.path) != file.path), None):
        raise UsageError(
            f"The name {printable(unfit)} is not valid text. Nothing was recorded. Rename the file."
        )
    admission = intake.admission([file.path for file in located.offered if file.role == "data"])
    places = {file.path: f"{root}{os.sep}{located.places[file.path]}" for file in new}
    if intake.replacing and intake.holding.folder:
        _refuse_links_to_held_copy(dataset, places.values())
    sized = [(file, places[file.path], _size(places[file.path])) for file in new]
    task, checked, accessed_at = f"Checking {dataset.name}", [], timestamp()
    progress.start(task, sum(size for _, _, size in sized))
    for file, digest in digest_all(sized, progress, task, jobs=intake.options.jobs):
        if digest.problem:
            intake.findings.append(
                Finding.about(dataset, "unreadable", f"cannot be read: {digest.problem}.", file.path)
            )
            continue
        verdict = admission.judge(Candidate(file, Path(places[file.path]), digest.sha256, digest.bytes))
        if isinstance(verdict, Admitted):
            record = FileRecord(
                path=file.path,
                role=file.role,
                bytes=digest.bytes,
                sha256=digest.sha256,
                mtime_ns=digest.mtime_ns,
                accessed_at=accessed_at,
                evidence=verdict.evidence,
                url=redact(file.url) if file.url else None,
                location=located.places[file.path] if intake.holding.folder else None,
            )
            checked.append((record, verdict))
        elif file.role == "data":
            intake.findings.append(verdict)
        else:
            intake.warnings.append(f"{file.path} is not the source's own, and was left out.")
    progress.finish(task)
    if added and checked:
        intake.log_detail |= {"added": len(added), "reason": intake.options.repin}
    return checked


def _check_listing(intake: Intake, checked: list[_Checked]) -> None:
    pin = next((pin for pin in intake.dataset.pins.listings if pin.source == intake.source.id), None)
    if pin is None or intake.records or intake.findings:
        return
    found = listing_digest((record.path, record.sha256) for record, _ in checked)
    if found != pin.sha256 and intake.options.repin:
        intake.log_detail |= {"listing": found, "expected": pin.sha256, "reason": intake.options.repin}
    elif found != pin.sha256:
        message = (
            f"the listing of {counted(len(checked), 'file')} does not have the expected digest: a file is "
            f"changed, missing, extra or named otherwise.\n  expected {pin.sha256}\n  found    {found}"
        )
        intake.findings.append(Finding.about(intake.dataset, "mismatch", message))


def _refuse_links_to_held_copy(dataset: Dataset, places: Iterable[str]) -> None:
    managed = os.path.realpath(dataset.managed) + os.sep
    if link := next((place for place in places if os.path.realpath(place).startswith(managed)), None):
        raise UsageError(f"{link} is a link to the copy that it would replace. Nothing was changed.")


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def _record(intake: Intake, root: Path, checked: list[_Checked]) -> None:
    for record, verdict in checked:
        if record.role == "licence":
            file = root / (record.location or record.path)
            licences.record_file(intake.workspace, intake.dataset, file, record.path, record.url)
        intake.record(record, verdict.tables, verdict.repin)
    intake.flush()


def _note_bystanders(intake: Intake, located: Located, present: list[str], everything: bool) -> None:
    ours = {file.location for file in intake.records.values()}
    inside = (path[len(located.root) :] for path in present if path.startswith(located.root))
    others = [path_digest(path) for path in inside if path not in ours]
    if (others or everything) and intake.holding.folder:
        intake.workspace.store.bystanders.put(
            intake.dataset.ref, Bystanders(digests=others, everything=everything)
        )
    if others:
        intake.warnings.append(f"{counted(len(others), 'other file')} in the folder did not belong to it.")


def _missing(intake: Intake, chosen: list[RemoteFile], located: Located) -> list[str]:
    acknowledged = {path for path, repin in intake.expectations.repins.items() if repin.sha256 is None}
    known = acknowledged.union(located.places, intake.records)
    return [file.path for file in chosen if file.role == "data" and file.path not in known]


def _advice(intake: Intake, command: str) -> str | None:
    kinds = {finding.kind for finding in intake.findings}
    shrunk = "missing" in kinds and intake.replacing and isinstance(intake.source, LocalSource)
    if intake.damaged or shrunk or kinds & {"mismatch", "rows", "extra"}:
        return f"Nothing in the folder was changed. {REPIN_ADVICE.format(command=command)}"
    if "missing" in kinds and intake.records:
        return (
            "What was found is recorded. Name that part with --include, "
            f"or get the rest with `datamgr fetch {intake.dataset.spelled}`."
        )
    return "Nothing was recorded." if kinds and not intake.records else None
