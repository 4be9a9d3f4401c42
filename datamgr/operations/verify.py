"""`verify`: is everything as it was recorded? It leaves the data untouched."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from datamgr.catalog.base import DatasetResult, PassOrFail
from datamgr.catalog.catalog import matching
from datamgr.catalog.jama import CASES, CASES_FILE
from datamgr.copies.remains import drop_index, left_after_removal, needs_index
from datamgr.dataset import Dataset
from datamgr.operations.tracing import trace
from datamgr.progress import Progress
from datamgr.sharing import lapsed_readers
from datamgr.store import events
from datamgr.store.files import FileRecord
from datamgr.store.holdings import Check, Holding, lacks_tables
from datamgr.store.log import Chain, now
from datamgr.tables.schemas import record_schemas
from datamgr.tables.staleness import new_builds, stale_on_disk
from datamgr.terms.gate import acceptance, acceptance_problem
from datamgr.words import first_few
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding, by_kind
from datamgr.workspace.integrity import (
    Inspection,
    compare_size_and_time,
    extra_files,
    licence_changes,
    read_every_byte,
)
from datamgr.workspace.provenance import changes_since_made


class Verified(DatasetResult):
    ok: bool
    checked: bool = True
    files: int = 0
    bytes: int = 0
    notes: list[str] = []  # no fault: a part, a mirror, a repin
    repairable: bool = False  # by `fetch`
    names_are_sensitive: bool = False


class VerifyReport(PassOrFail):
    quick: bool = False
    findings: list[Finding]
    datasets: list[Verified]
    log: Chain | None = None
    removed: list[str] = []  # where nothing is held any more
    grown_from: int | None = None  # the length of an earlier bundle's log, which this one only adds to


def verify(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    quick: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    bundle: Path | None = None,
) -> VerifyReport:
    progress = progress or Progress()
    trace(workspace, _named(workspace, names) if names else None, progress)
    datasets = _named(workspace, names) if names else workspace.held()
    chain = workspace.store.log.check()
    workspace.store.db.require_sound()
    findings, grown_from = [], None
    if chain.broken_at is not None:
        message = f"The log's chain is broken at entry {chain.broken_at:,}: it has been edited or cut."
        findings.append(Finding(dataset=None, kind="log-broken", message=message))
    gone = [] if datasets else workspace.store.deletions.all()
    if bundle:
        from datamgr.operations.audit import growth_since

        earlier, found = growth_since(workspace, bundle)
        findings += found
        grown_from = earlier.length if earlier and chain.broken_at is None else None
    elif not (datasets or gone):
        message = "Nothing is held, so nothing was verified. Fetch a dataset first, or check DATAMGR_HOME."
        findings.append(Finding(dataset=None, kind="nothing-held", message=message))

    verified = {}
    damaged: set[tuple[str, str]] = set()
    # Ancestors first, so that what was built from a changed file is known to be stale.
    for dataset in sorted(datasets, key=lambda dataset: len(dataset.lineage)):
        workspace.require_within_reach(dataset)
        with nullcontext() if workspace.home.read_only else workspace.exclusive(dataset, progress):
            verified[dataset.ref], found = verify_held(
                workspace, dataset, progress, quick, jobs, executor, damaged
            )
        findings += found
    if not quick:
        record_schemas(workspace, datasets, progress)
    if not names:
        findings += _close_outs(workspace)
        findings += _files_left(workspace, {one.dataset for one in gone if one.restricted})
    ordered = [verified[dataset.ref] for dataset in datasets]
    return VerifyReport(
        ok=not findings,
        quick=quick,
        findings=findings,
        datasets=ordered,
        log=chain,
        grown_from=grown_from,
        removed=sorted({one.dataset for one in gone}),
    )


def _files_left(workspace: Workspace, refs: set[str]) -> Iterator[Finding]:
    for ref in sorted(refs):
        from datamgr.audit.disk import has_files_left  # which loads the audit's model

        if has_files_left(workspace, ref, None):
            name, _, version = ref.partition("@")
            message = "was removed, but files of it were left on disk, in its folder or under a link."
            yield Finding(dataset=name, version=version, kind="outlived", message=message)


def _close_outs(workspace: Workspace) -> Iterator[Finding]:
    """What remains of removed data. Once nothing does, the index that was kept for it goes too."""
    for ref, remains in left_after_removal(workspace).items():
        name, _, version = ref.partition("@")
        indexed = workspace.store.kept_indexes.get(ref)
        if not indexed:  # no scan can close its leaks any more, so only the audit tells of them
            remains = remains.model_copy(update={"open_leaks": 0})
        if remains.summary:
            message = f"was removed, but these remain: {remains.summary}. `datamgr remove {ref}` lists them."
            yield Finding(dataset=name, version=version, kind="outlived", message=message)
        elif indexed and not (workspace.home.read_only or needs_index(workspace, ref, remains)):
            drop_index(workspace, ref)


def _named(workspace: Workspace, names: Sequence[str]) -> list[Dataset]:
    """A name alone means every version that is held: none may pass unread."""
    held = workspace.store.holdings.datasets()
    refs = (ref for name in names for ref in matching(name, held) or [name])
    return list({dataset.ref: dataset for dataset in map(workspace.dataset, refs)}.values())


def verify_held(
    workspace: Workspace,
    dataset: Dataset,
    progress: Progress,
    quick: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    damaged: set[tuple[str, str]] | None = None,
) -> tuple[Verified, list[Finding]]:
    """The caller holds the dataset's lock. Its damaged files are added to `damaged`, as ref and path."""
    holding = workspace.store.holdings.get(dataset.ref)
    if holding is None:
        absent = Verified(**dataset.names, ok=False, checked=False)
        return absent, [Finding.about(dataset, "not-held", "is not held, so nothing was verified.")]
    if holding.made and holding.made.superseded_by:
        notes = [f"superseded by {holding.made.superseded_by}"]
        return Verified(**dataset.names, ok=True, checked=False, notes=notes), []
    dataset, damaged = replace(dataset, holding=holding), set() if damaged is None else damaged
    recounts = []
    with workspace.logged(events.Verified(), dataset) as event:
        files = list(workspace.store.files.of(dataset.ref))
        size = sum(file.bytes for file in files)
        if quick:
            on_disk = compare_size_and_time(dataset, files)
        else:
            on_disk = read_every_byte(dataset, files, progress, jobs=jobs, executor=executor)
        damaged.update((dataset.ref, path) for path in on_disk.damaged)
        found = _check_files(workspace, dataset, files, on_disk, quick)
        if not quick and workspace.store.has_earlier_counts(dataset.ref):
            from datamgr.tables.migrations import recount_tables  # which loads the readers

            by_path = {file.path: file for file in files}
            recounts = recount_tables(workspace, dataset, by_path, on_disk.damaged, progress)
        found += _stale_findings(workspace, dataset, damaged)
        # A model is no less sound for a later edit of its script. What others are to rebuild is.
        changes = changes_since_made(workspace, dataset, damaged)
        found += changes if dataset.recipe.step else []
        found += _status_findings(workspace, dataset, holding, quick)
        event.quick, event.findings, event.files, event.bytes = quick, found, len(files), size
    repairable = any(file.location is None for file in files if file.path in on_disk.damaged)
    notes = describe_copy(holding)
    if changes and not dataset.recipe.step:
        notes.append(first_few([f"{one.path or ''} {one.message}".strip(" .") for one in changes], 3))
    if workspace.home.read_only:
        notes.append("not kept as its last check, since the home is read-only")
    if workspace.home.storage and repairable and any(one.kind == "missing" for one in found):
        notes.append(f"files are missing from {workspace.home.storage}, as after a purge of scratch")
    if new := new_builds(workspace, dataset):
        notes.append(f"its recipe has gained {', '.join(new)}, which `fetch` or the first reading builds")
    verified = Verified(
        **dataset.names,
        ok=not found,
        files=len(files),
        bytes=size,
        notes=notes + recounts,
        names_are_sensitive=dataset.names_are_sensitive,
        repairable=repairable or any(finding.kind in ("stale", "incomplete") for finding in found),
    )
    return verified, found


def describe_copy(holding: Holding) -> list[str]:
    notes = [f"a part: {holding.extent}"] if holding.include and holding.extent else []
    if lacks_tables(holding.extent):
        notes.append(f"its source had only {holding.extent} (`fetch --refresh` asks again)")
    if holding.source_role != "official":
        notes.append(f"from the {holding.source_role.replace('-', ' ')} {holding.source}")
    if holding.repins:
        notes.append(f"repinned ({holding.repins:,}), so it deviates from what was expected")
    return notes


def _check_files(
    workspace: Workspace, dataset: Dataset, files: list[FileRecord], found: Inspection, quick: bool
) -> list[Finding]:
    """The damaged and extra files. Unless the home is read-only, the result is kept as its last check."""
    findings = [found.damaged[path] for path in sorted(found.damaged)]
    findings += extra_files(workspace, dataset, files)
    store, holding = workspace.store, dataset.holding
    if holding is None or workspace.home.read_only:
        return findings
    with store.db.transaction():
        if found.touched:  # any write has the twins worked out anew
            store.files.put(dataset.ref, found.touched)
        if not (quick and _failed_full_check(holding)):
            check = Check(at=now(), by="verify", quick=quick, problems=by_kind(findings))
            holding = holding.model_copy(update={"checked": check})
            if holding.complete and not findings and not quick:
                holding = holding.model_copy(update={"verified_at": check.at})
            store.holdings.put(dataset.ref, holding)
    return findings


def _failed_full_check(holding: Holding) -> bool:
    """Only reading every byte can clear what reading every byte found."""
    return bool(holding.checked and holding.checked.problems and not holding.checked.quick)


def _stale_findings(workspace: Workspace, dataset: Dataset, damaged: set[tuple[str, str]]) -> list[Finding]:
    paths = {CASES: CASES_FILE} | {build.name: build.path for build in dataset.recipe.builds}
    stale = stale_on_disk(workspace, dataset, damaged)
    return [Finding.about(dataset, "stale", f"is stale: {why}.", paths[name]) for name, why in stale.items()]


def _status_findings(workspace: Workspace, dataset: Dataset, holding: Holding, quick: bool) -> list[Finding]:
    findings = licence_changes(workspace, dataset)
    if not holding.complete:
        extent = f": {holding.extent}" if holding.extent else ", as its fetch did not finish"
        findings.append(Finding.about(dataset, "incomplete", f"is incomplete{extent}."))
    if problem := acceptance_problem(workspace, dataset):
        state, _ = acceptance(workspace, dataset)
        kinds = {"expired": "expired", "revoked": "expired", "missing": "not-accepted"}
        findings.append(Finding.about(dataset, kinds.get(state, "terms-changed"), f"{problem}."))
    for reader in lapsed_readers(workspace, dataset):
        cure = f"Run `datamgr access {dataset.unambiguous_name} --sync`."
        message = f"{reader.account} can still read it, though {reader.refusal}. {cure}"
        findings.append(Finding.about(dataset, "lapsed-reader", message))
    if quick and _failed_full_check(holding):
        message = "failed its last full check, which a quick one cannot clear."
        findings.append(Finding.about(dataset, "unresolved", message))
    return findings
