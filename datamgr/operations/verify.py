"""`verify`: is everything as it was recorded? It leaves the data untouched."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from datamgr.catalog.base import Result, UnambiguousName
from datamgr.catalog.catalog import matching
from datamgr.catalog.jama import CASES, CASES_FILE
from datamgr.dataset import Dataset
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.store.holdings import Check, Holding, lacks_tables
from datamgr.store.log import Chain, now
from datamgr.tables.files import table_files
from datamgr.tables.staleness import held_inputs, new_builds, stale_builds
from datamgr.terms.gate import acceptance, acceptance_problem
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding, by_kind
from datamgr.workspace.integrity import compare_size_and_time, extra_files, licence_changes, read_every_byte


class Verified(Result):
    name: str
    version: str
    unambiguous_name: UnambiguousName = ""
    ok: bool
    checked: bool = True
    files: int = 0
    bytes: int = 0
    notes: list[str] = Field(default_factory=list)  # no fault: a part, a mirror, a repin
    repairable: bool = False  # by `fetch`
    names_are_sensitive: bool = False


class VerifyReport(Result):
    ok: bool
    quick: bool = False
    findings: list[Finding]
    datasets: list[Verified]
    log: Chain | None = None
    grown_from: int | None = None  # the length of an earlier bundle's log, which this one only adds to

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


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
    datasets = _named(workspace, names) if names else workspace.held()
    chain = workspace.store.log.check()
    findings = _store_findings(workspace, chain)
    grown_from = None
    if bundle:
        from datamgr.operations.audit.verify import growth_since

        earlier, found = growth_since(workspace, bundle)
        findings += found
        grown_from = earlier.length if earlier and chain.broken_at is None else None
    elif not datasets:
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
    ordered = [verified[dataset.ref] for dataset in datasets]
    return VerifyReport(
        ok=not findings, quick=quick, findings=findings, datasets=ordered, log=chain, grown_from=grown_from
    )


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
    """The caller holds the dataset's lock."""
    holding = workspace.store.holdings.get(dataset.ref)
    if holding is None:
        absent = Verified(name=dataset.name, version=dataset.recipe.version, ok=False, checked=False)
        return absent, [Finding.about(dataset, "not-held", "is not held, so nothing was verified.")]
    if holding.made and holding.made.superseded_by:
        notes = [f"superseded by {holding.made.superseded_by}"]
        return Verified(
            name=dataset.name, version=dataset.recipe.version, ok=True, checked=False, notes=notes
        ), []
    with workspace.logged(events.Verified(), dataset) as event:
        check = _Verification(workspace, replace(dataset, holding=holding), holding, quick)
        found = check.run(set() if damaged is None else damaged, progress, jobs, executor)
        event.quick, event.findings, event.files, event.bytes = quick, found, check.files, check.bytes
    notes = describe_copy(holding)
    if workspace.home.read_only:
        notes.append("not kept as its last check, since the home is read-only")
    if workspace.home.storage and check.repairable and any(one.kind == "missing" for one in found):
        notes.append(f"files are missing from {workspace.home.storage}, as after a purge of scratch")
    if new := new_builds(workspace, dataset):
        notes.append(f"its recipe has gained {', '.join(new)}, which `fetch` or the first reading builds")
    verified = Verified(
        name=dataset.name,
        unambiguous_name=dataset.unambiguous_name,
        version=dataset.recipe.version,
        ok=not found,
        files=check.files,
        bytes=check.bytes,
        notes=notes + check.corrections,
        names_are_sensitive=dataset.names_are_sensitive,
        repairable=check.repairable or any(finding.kind in ("stale", "incomplete") for finding in found),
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


def _store_findings(workspace: Workspace, chain: Chain) -> list[Finding]:
    findings = []
    if chain.broken_at is not None:
        message = f"The log's chain is broken at entry {chain.broken_at:,}: it has been edited or cut."
        findings.append(Finding(dataset=None, kind="log-broken", message=message))
    workspace.store.db.require_sound()
    return findings


class _Verification:
    def __init__(self, workspace: Workspace, dataset: Dataset, holding: Holding, quick: bool) -> None:
        self.workspace, self.dataset, self.holding, self.quick = workspace, dataset, holding, quick
        self.files = self.bytes = 0
        self.repairable = False
        self.corrections: list[str] = []

    def run(
        self, damaged: set[tuple[str, str]], progress: Progress, jobs: int | None, executor: Executor | None
    ) -> list[Finding]:
        """Adds this dataset's damaged files to `damaged`."""
        dataset, store = self.dataset, self.workspace.store
        files = list(store.files.of(dataset.ref))
        self.files, self.bytes = len(files), sum(file.bytes for file in files)
        if self.quick:
            found = compare_size_and_time(dataset, files)
        else:
            found = read_every_byte(dataset, files, progress, total=self.bytes, jobs=jobs, executor=executor)
        damaged.update((dataset.ref, path) for path in found.damaged)
        self.repairable = any(file.location is None for file in files if file.path in found.damaged)
        on_disk = [found.damaged[path] for path in sorted(found.damaged)]
        on_disk += extra_files(self.workspace, dataset, files)
        if not self.workspace.home.read_only:
            with store.db.transaction():
                if found.touched:  # any write has the twins worked out anew
                    store.files.put(dataset.ref, found.touched)
                store.holdings.put(dataset.ref, self._after(on_disk))
        if not self.quick and store.has_earlier_counts(dataset.ref):
            from datamgr.tables.migrations import recount_tables  # which loads the readers

            records = {file.path: file for file in files}
            self.corrections = recount_tables(self.workspace, dataset, records, found.damaged, progress)
        return on_disk + self._stale(damaged) + self._standing()

    def _after(self, on_disk: list[Finding]) -> Holding:
        earlier = self.holding.checked
        if self.quick and earlier and earlier.problems and not earlier.quick:
            return self.holding  # only reading every byte can clear what reading every byte found
        check = Check(at=now(), by="verify", quick=self.quick, problems=by_kind(on_disk))
        passed = not on_disk and not self.quick and self.holding.complete
        return self.holding.model_copy(
            update={"checked": check} | ({"verified_at": check.at} if passed else {})
        )

    def _stale(self, damaged: set[tuple[str, str]]) -> list[Finding]:
        workspace, dataset = self.workspace, self.dataset
        stale = stale_builds(workspace, dataset)
        for build in dataset.recipe.builds:
            if build.name in stale or not workspace.store.tables.get(dataset.ref, build.name):
                continue
            for owner, table in held_inputs(workspace, dataset, build).values():
                files = table_files(workspace, owner, table)
                elsewhere = owner.ref != dataset.ref and compare_size_and_time(owner, files).damaged
                if elsewhere or any((owner.ref, file.path) in damaged for file in files):
                    stale[build.name] = f"its input {table.file} has changed on disk"
        paths = {CASES: CASES_FILE} | {build.name: build.path for build in dataset.recipe.builds}
        return [
            Finding.about(dataset, "stale", f"is stale: {why}.", paths[name]) for name, why in stale.items()
        ]

    def _standing(self) -> list[Finding]:
        dataset, holding = self.dataset, self.holding
        findings = licence_changes(self.workspace, dataset)
        if not holding.complete:
            extent = f": {holding.extent}" if holding.extent else ", as its fetch did not finish"
            findings.append(Finding.about(dataset, "incomplete", f"is incomplete{extent}."))
        if problem := acceptance_problem(self.workspace, dataset):
            state, _ = acceptance(self.workspace, dataset)
            kind = {"expired": "expired", "revoked": "expired", "missing": "not-accepted"}.get(
                state, "terms-changed"
            )
            findings.append(Finding.about(dataset, kind, f"{problem}."))
        if self.quick and holding.checked and holding.checked.problems and not holding.checked.quick:
            message = "failed its last full check, which a quick one cannot clear."
            findings.append(Finding.about(dataset, "unresolved", message))
        return findings
