"""`verify --lock`: is a folder what a lock file says? It needs no key, manifest DB or network."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import Any

from datamgr.catalog.catalog import shadowed_by
from datamgr.catalog.lockfile import read_lock
from datamgr.errors import CheckFailedError, TransferError, UsageError
from datamgr.jama.summary import case_digests_in
from datamgr.lockfiles import compare, sealing
from datamgr.lockfiles.compare import Comparison, Deviation, finding
from datamgr.operations.verify import Verified, VerifyReport
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.reports.ci import Outcome, annotations, junit_xml
from datamgr.store import folders
from datamgr.store.hashing import Digest, digest_all, digest_file
from datamgr.tables.contents import pieces_of
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free
from datamgr.workspace.findings import Finding, by_kind
from datamgr.workspace.provenance import key_of

_SUITE = "datamgr.verify"
# Only the manifest DB knows where such a copy lies.
_NOT_IN_PLACE = "a copy recorded in place is not looked at here: `datamgr rebuild` holds it to the lock"


class LockVerifyReport(VerifyReport):
    lock: str
    deviations: list[Deviation]


def verify_lock(
    workspace: Workspace,
    lock_file: Path,
    data: Path | None = None,
    names: Sequence[str] = (),
    *,
    allow_missing: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> LockVerifyReport:
    """`data` holds NAME/VERSION/, as the home's own data folder does."""
    lock, catalog = read_lock(expanded(lock_file)), workspace.catalog
    own = [r for r in lock.recipes if shadowed_by(r, catalog.shipped) and catalog.is_vacant(r)]
    progress = progress or Progress()
    catalog, in_home = catalog.with_recipes(own), data is None
    data = expanded(data) if data else workspace.home.folder("data", "")
    # A mistyped --data would make every dataset absent, and --allow-missing would pass them all.
    if not data.is_dir() and (data.exists() or (allow_missing and not in_home)):
        raise UsageError(f"{data} is not a folder. --data names the folder that holds NAME/VERSION/.")
    entries, findings, datasets = compare.chosen_entries(lock, names), [], []
    places: dict[str, str] = {}  # by SHA-256
    for entry in sorted(entries, key=lambda entry: bool(entry.step)):
        found, folder = compare.contradictions(catalog, entry), data / entry.name / entry.version
        carried = next((recipe for recipe in lock.recipes if recipe.ref == entry.ref), None)
        comparison = Comparison(entry, compare.known_recipe(catalog, entry) or carried)
        if entry.ref in (recipe.ref for recipe in own):
            comparison.notes.append("the lock file's own dataset, and not the shipped one of that name")
        if entry.step and not folder.exists():
            folder = Path(entry.step.output)
        paths = [folder.name] if entry.step and folder.is_file() else list(folders.walk(folder))
        read: list[Digest] = []
        if entry.step and paths and not places.keys() >= set(entry.keyed_by):
            paths = []
            why = f"can be checked only once its input {', '.join(entry.step.inputs)} is there, as locked."
            found.append(finding(entry, "not-checked", why))
        elif entry.step and paths:
            within = folder.parent if folder.is_file() else folder
            read = [digest_file(within / path) for path in paths]
            hashed = {path: (f"{within}/{path}", one.sha256) for path, one in zip(paths, read, strict=True)}
            key = key_of(places[sha256] for sha256 in entry.keyed_by)
            differences, notes = sealing.compared(entry, pieces_of(hashed, Progress()), key)
            found += differences
            comparison.notes += [*notes, "its code was not compared"]
        elif paths:
            digests = _digests(comparison, folder, paths, progress, jobs=jobs, executor=executor)
            places |= {digest.sha256: f"{folder}/{path}" for path, digest in digests.items()}
            read = [digest for digest in digests.values() if not digest.problem]
            found += _differences(comparison, folder, paths, digests)
        elif allow_missing:
            comparison.notes.append("absent, which --allow-missing permits")
        else:
            message = f"was not checked: {folder} is absent or empty. --allow-missing permits that."
            found.append(finding(entry, "not-checked", message))
        if in_home and any(one.kind in ("not-checked", "missing") for one in found):
            comparison.notes.append(_NOT_IN_PLACE)
        findings += found
        datasets.append(
            Verified(
                name=entry.name,
                version=entry.version,
                ok=not found,
                checked=bool(paths),
                files=len(read),
                bytes=sum(digest.bytes for digest in read),
                notes=comparison.notes,
                names_are_sensitive=bool(entry.listing or entry.step),
            )
        )
    return LockVerifyReport(
        ok=not findings,
        findings=findings,
        datasets=datasets,
        lock=str(lock_file),
        deviations=[deviation for entry in entries for deviation in compare.deviations(catalog, entry)],
    )


def _digests(
    comparison: Comparison, folder: Path, paths: list[str], progress: Progress, **workers: Any
) -> dict[str, Digest]:
    entry, task = comparison.entry, f"Checking {comparison.entry.name}"
    sizes = {file.path: file.bytes for file in entry.files}
    if entry.listing:
        sizes |= dict.fromkeys(comparison.unnamed(paths), entry.listing.bytes // (entry.listing.files or 1))
    with progress.task(task, sum(sizes.values())):
        located = ((path, f"{folder}/{path}", size) for path, size in sizes.items())
        return dict(digest_all(located, progress, task, **workers))


def _differences(
    comparison: Comparison, folder: Path, paths: list[str], digests: dict[str, Digest]
) -> list[Finding]:
    entry, cases, found = comparison.entry, None, []
    try:
        if entry.cases or (comparison.recipe and comparison.recipe.journal):
            cases = case_digests_in(folder)
    except CheckFailedError as error:
        found.append(finding(entry, "unreadable", f"its cases cannot be read: {error}"))
    return found + comparison.differences(paths, digests, cases)


def _outcomes(report: VerifyReport) -> list[Outcome]:
    deviations = report.deviations if isinstance(report, LockVerifyReport) else []
    results = []
    for dataset in report.datasets:
        key = (dataset.name, dataset.version)
        findings = [finding for finding in report.findings if (finding.dataset, finding.version) == key]
        warnings = [
            f"Deviation from the catalog: {d.sentence}" for d in deviations if (d.dataset, d.version) == key
        ]
        if report.quick:
            warnings.append("Only sizes and times were compared.")
        results.append(
            Outcome(
                f"{dataset.name}@{dataset.version}",
                _problems(findings, dataset.names_are_sensitive),
                None if dataset.checked or findings else "Not checked: its data is absent.",
                warnings,
            )
        )
    if general := [finding for finding in report.findings if finding.dataset is None]:
        results.append(Outcome("manifest", _problems(general, names_are_sensitive=False)))
    return results


def require_free_for_junit(
    workspace: Workspace, file: Path, lock_file: Path | None, data: Path | None, bundle: Path | None
) -> None:
    """Before the work, which may take hours."""
    read = [(bundle, "the audit bundle")] if bundle else []
    if lock_file:
        read.append((expanded(lock_file), "the lock file"))
    if lock_file and data:
        entries = read_lock(expanded(lock_file)).datasets
        read += [(expanded(data) / e.name / e.version, f"the folder of {e.name}") for e in entries]
    with suppress(UsageError):
        if file.is_file() and file.suffix.lower() != ".xml" and read_lock(file):
            read.append((file, "a lock file"))
    require_free(workspace, file, also=read, signature=_SUITE.encode(), needs_store=lock_file is None)


def write_junit(report: VerifyReport, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.write_bytes(junit_xml(_SUITE, _outcomes(report)))
    except OSError as error:  # a failed write does not name its file
        raise TransferError(
            f"{file}: {error.strerror}. The check was made, but its report was not written."
        ) from None


def for_github(report: VerifyReport, lock_file: Path | None) -> Iterator[str]:
    return annotations(_outcomes(report), lock_file.as_posix() if lock_file else None)


def _problems(findings: list[Finding], names_are_sensitive: bool) -> list[tuple[str, str]]:
    hidden = [finding for finding in findings if finding.path and names_are_sensitive]
    shown = [finding for finding in findings if not (finding.path and names_are_sensitive)]
    return [(f.kind, " ".join(filter(None, [f.path, f.message]))) for f in shown] + [
        (kind, f"{counted(count, 'file')}, not named here since a name could identify a patient.")
        for kind, count in by_kind(hidden).items()
    ]
