"""`export`: a copy to pass on, or a refusal. Nothing overrides a refusal."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamgr.catalog.attestations import stated
from datamgr.catalog.base import DatasetResult
from datamgr.catalog.verdicts import Decision, Part
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, RefusedError
from datamgr.lockfiles.writing import published_source
from datamgr.operations.export.papers import NOTHING, NotChecked, not_checked, papers
from datamgr.operations.tracing import trace
from datamgr.operations.verify import verify_held
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.reports.bag import require_vacant, write_bag
from datamgr.scanning.report import MOST_ALLOWED, ScanReport
from datamgr.store import events, folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_all
from datamgr.terms import evidence
from datamgr.terms.gate import acceptance_problem, decision
from datamgr.words import first_few, first_lines
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import own_files, printable, require_not_superseded

_MOST_NAMED = 10


class ExportRefusedError(RefusedError):
    def __init__(self, dataset: Dataset, reasons: Sequence[str], route: str) -> None:
        heading = f"{dataset.name}: export refused. Nothing was written."
        super().__init__("\n".join([heading, *(f"  {reason}" for reason in reasons), route]))
        self.reasons, self.route = list(reasons), route

    def describe(self) -> dict[str, object]:
        return super().describe() | {"reasons": self.reasons, "route": self.route}


class ExportReport(DatasetResult):
    path: str
    files: int
    bytes: int
    recipient: str | None
    conditions: list[str]
    warnings: list[str]
    not_checked: NotChecked


def export(
    workspace: Workspace,
    name: str,
    dest: Path,
    recipient: str | None = None,
    progress: Progress | None = None,
) -> ExportReport:
    """`dest` ending in .zip gives a zip, and anything else a folder."""
    progress, dest = progress or Progress(), Path(os.path.abspath(expanded(dest)))
    recipient = stated(recipient, "--recipient") if recipient else None
    dataset = workspace.dataset(name)
    event = events.Exported(recipient=recipient)
    with workspace.exclusive(dataset, progress), workspace.logged_on_failure(event, dataset):
        dataset = workspace.dataset(dataset.ref)
        dataset = evidence.examine(workspace.store, workspace.catalog, dataset, unpack=True)
        _require_permitted(workspace, dataset)
        unsearched = trace(workspace, [dataset], progress, thorough=True)
        permitted = _require_permitted(workspace, dataset := workspace.dataset(dataset.ref))
        if dataset.holding is None:
            raise CheckFailedError(f"{dataset.name} is not held. Nothing was written. Fetch it first.")
        require_not_superseded(dataset)
        require_vacant(dest)
        require_free(workspace, dest)

        _, findings = verify_held(workspace, dataset, progress)
        files = list(workspace.store.files.of(dataset.ref))
        # Before the findings, so that restricted data in an open folder is refused as what it is.
        scanned = _refuse_restricted_content(workspace, dataset, files, findings, progress)
        if findings:
            lines = first_lines([finding.sentence for finding in findings], _MOST_NAMED, "`datamgr verify`")
            lines.append("Only a verified copy is exported. Nothing was written.")
            raise CheckFailedError("\n".join(lines))
        warnings = [gap for ref, gap in unsearched.items() if ref != dataset.ref]  # the scan tells of its own
        if decision(workspace, dataset, "redistribute", Part("", built=True)).refused:
            kept = [file for file in files if file.role != "built"]
            if kept != files:
                warnings.append("built tables were left out: only unchanged copies may be passed on.")
            files = kept

        if dataset.holding.licence_conflict:
            warnings.append(evidence.conflict(dataset))

        exported = {printable(str(Path(dataset.locate(file)))): printable(file.path) for file in files}
        gaps = not_checked(workspace, dataset, scanned, exported) if scanned else NOTHING
        warnings += gaps.warnings()

        total = sum(file.bytes for file in files)
        done = events.Exported(
            recipient=recipient, files=len(files), bytes=total, conditions=permitted.conditions
        )
        if gaps != NOTHING:
            done.unread, done.not_indexed, done.removed = gaps.unread_files, gaps.not_indexed, gaps.removed
            done.allowances = [{"sha256": one.sha256, "reason": one.reason} for one in gaps.allowances]
        tags = papers(workspace, dataset, files, permitted, gaps)
        _write(dataset, files, tags, dest, progress, partial(workspace.log, done, dataset))
    return ExportReport(
        **dataset.names,
        path=str(dest),
        files=len(files),
        bytes=total,
        recipient=recipient,
        conditions=permitted.conditions,
        warnings=warnings,
        not_checked=gaps,
    )


def _require_permitted(workspace: Workspace, dataset: Dataset, remedy: str = "") -> Decision:
    decided = decision(workspace, dataset, "redistribute")
    if decided.refused:
        reasons = [f"Passing it on is {decided.verdict}: {reason}" for reason in decided.reasons]
        remedy = _where_rows_are(workspace, dataset) or remedy
        only_lapsed = all(ground.kind == "acceptance" for ground in decided.refusals)
        raise ExportRefusedError(
            dataset, reasons, "" if only_lapsed else remedy + _lawful_route(workspace, dataset)
        )
    if problem := acceptance_problem(workspace, dataset):
        route = f"Run `datamgr accept {dataset.unambiguous_name}`."
        raise ExportRefusedError(dataset, [f"{problem.capitalize()}."], route)
    return decided


def _where_rows_are(workspace: Workspace, dataset: Dataset) -> str:
    traces = {link.trace for link in dataset.twins if link.via == "rows" and link.child == dataset.ref}
    advice = ""
    if (written := workspace.store.traces.get(dataset.ref, "written")) and written.id in traces:
        traces.remove(written.id)
        hashes = {sha256 for sha256 in written.small_finds if not workspace.is_allowed(sha256)}
        paths = [printable(f.path) for f in workspace.store.files.of(dataset.ref) if f.sha256 in hashes]
        advice = (
            f"A run wrote {first_few(paths, _MOST_NAMED)} after it had read that data, perhaps in a form "
            "that no scan can find. If a file holds none of it: "
            "`datamgr false-alarm allow FILE --reason TEXT`.\n"
        )
    if traces:
        advice += (
            f"`datamgr scan {dataset.folder}` shows where the rows are. "
            f"An allowance for one file covers at most {MOST_ALLOWED} records.\n"
        )
    return advice


def _obtainable_parents(workspace: Workspace, dataset: Dataset) -> Iterator[str]:
    """An output with no recorded command cannot be rebuilt, so its own parents stand for it."""
    for parent in (workspace.dataset(one.ref) for one in dataset.recipe.parents):
        if parent.made and not parent.recipe.step:
            yield from _obtainable_parents(workspace, parent)
        else:
            yield parent.ref


def _lawful_route(workspace: Workspace, dataset: Dataset) -> str:
    if dataset.made and dataset.made.tested:
        return (
            f"Its weights hold the test data of {', '.join(dataset.made.tested)}. Train again without that."
        )
    if dataset.is_unstated_output:
        return (
            "Not all of its inputs are known. To state all the held data that it was made from: "
            f"`datamgr run --reads NAME --output PATH --as {dataset.name} -- true`."
        )
    lock = f"`datamgr lock {dataset.unambiguous_name}`"
    if dataset.recipe.step:
        return f"Publish your code and a lock file, {lock}. Others then run `datamgr rebuild --run`."
    if dataset.made and (parents := " ".join(dict.fromkeys(_obtainable_parents(workspace, dataset)))):
        return (
            "Share it only as the terms of its data allow. Or send your code and a lock file, from which "
            f"others can make their own: `datamgr lock {parents}`. See also `run --rebuildable`."
        )
    source = published_source(dataset, dataset.source(dataset.holding.source if dataset.holding else None))
    if source.kind == "local":
        return (
            f"Nobody else can download it, so {lock} only lets those who have a copy prove it the same. "
            "If a script makes it, `datamgr run --rebuildable` lets others make their own."
        )
    return (
        f"To share it lawfully, send a lock file, which holds no data: {lock}. "
        "The recipient runs `datamgr rebuild` under their own access, and gets the same data."
    )


def _refuse_restricted_content(
    workspace: Workspace,
    dataset: Dataset,
    files: list[FileRecord],
    findings: list[Finding],
    progress: Progress,
) -> ScanReport | None:
    """By hash, and then by the text, unless every file is as its publisher gave it."""
    recorded = {dataset.locate(file): file for file in files}
    changed = {finding.path for finding in findings if finding.kind == "changed"}
    unverified = [place for place, file in recorded.items() if file.path in changed]
    if any(finding.kind == "extra" for finding in findings):
        unverified += [place for place in _everything_in(workspace, dataset) if place not in recorded]
    digests = digest_all(((None, place, 0) for place in unverified), progress, "")
    twins = workspace.twins_of(dataset, (digest.sha256 for _, digest in digests if digest.bytes))
    remedy = (
        "The cause is a file that was put into its folder since it was recorded. "
        f"`datamgr verify {dataset.unambiguous_name}` names such files: take them out, and export again.\n"
    )
    _require_permitted(workspace, replace(dataset, find_twins=lambda _: twins), remedy)

    as_published = dataset.shipped and all(f.evidence in ("measured", "reported", "built") for f in files)
    if as_published and not unverified:
        return None
    from datamgr.operations.scan import scan

    places = [Path(place) for place in dict.fromkeys([*recorded, *unverified]) if os.path.isfile(place)]
    # Whatever permits passing on the dataset has been shown to cover its ancestors too.
    ignore = {link.dataset for link in dataset.binding}
    try:
        report = scan(workspace, places, allow_empty=True, ignore=ignore, build_large=True, progress=progress)
    except CheckFailedError as error:
        before = f"{dataset.name}: it could not be searched for the restricted data that you hold. "
        raise error.amend(before, "Nothing was written.") from None
    if report.findings:
        sources = sorted({finding.dataset for finding in report.findings})
        reasons = [f"It holds content of {source}, which may not be passed on." for source in sources]
        if any(finding.allowance for finding in report.findings):
            reasons.append(f"An allowance does not cover it: one covers at most {MOST_ALLOWED} records.")
        route = f"`datamgr scan {dataset.folder}` shows where. {_lawful_route(workspace, dataset)}"
        raise ExportRefusedError(dataset, reasons, route)
    if refs := report.unacknowledged:
        raise CheckFailedError(
            f"{dataset.name}: it could be searched for only part of {', '.join(refs)}. Nothing was written. "
            f"`datamgr index {' '.join(refs)}` says why. Put those files in a form that can be read, or add "
            "`--acknowledge REASON` to that command."
        )
    return report


def _everything_in(workspace: Workspace, dataset: Dataset) -> list[str]:
    places = [f"{dataset.managed}{os.sep}{path}" for path in folders.walk(dataset.managed)]
    if dataset.folder != dataset.managed:
        places += [f"{dataset.folder}{os.sep}{path}" for path in own_files(workspace, dataset.folder)]
    return places


def _write(
    dataset: Dataset,
    files: list[FileRecord],
    tags: dict[str, bytes],
    dest: Path,
    progress: Progress,
    log: Callable[[], None],
) -> None:
    def confirm(copied: dict[str, str]) -> None:
        progress.raise_if_cancelled()
        if sorted(copied.values()) != sorted(file.sha256 for file in files):
            raise CheckFailedError(
                f"{dataset.name}: a file changed while it was copied. Nothing was written."
            )
        log()  # first, so that no kill or full disk leaves a copy that the log does not know of

    def payload() -> Iterator[tuple[str, Path]]:
        for file in files:
            progress.raise_if_cancelled()
            yield file.path, Path(dataset.locate(file))
            progress.advance(task, file.bytes)

    task = f"Exporting {dataset.name}"
    info = {"External-Identifier": dataset.ref, "External-Description": dataset.recipe.title or dataset.name}
    with progress.task(task, sum(file.bytes for file in files)):
        as_zip = dest.suffix.lower() == ".zip"
        write_bag(dest, payload(), info, tags=tags, as_zip=as_zip, before_publishing=confirm)
