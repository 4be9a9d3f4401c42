"""`audit merge`: check several people's bundles, and write one report. It needs no store."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

from datamgr.audit import wording
from datamgr.audit.acceptances import EXPIRY_KINDS, expiry_findings
from datamgr.audit.concerns import finding, gravity
from datamgr.audit.history import OPEN_LEAK_KINDS, PERIOD_KINDS
from datamgr.audit.lab import Contribution, Lab, LabDataset, LabFinding, lab_files, lab_page
from datamgr.audit.model import AuditFinding, DatasetEntry, Snapshot
from datamgr.audit.readers import READER_KINDS, reader_findings, shared_copies
from datamgr.audit.rules import LONG_AGO, extent_findings
from datamgr.catalog.base import Result
from datamgr.errors import UsageError
from datamgr.operations.audit.verify import BundleReport, examine, trusted_keys
from datamgr.reports.bag import require_vacant, staging
from datamgr.reports.text import day, scrubbed
from datamgr.store.log import now
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free

MOST_BUNDLES = 1_000
_JUDGED_AGAIN = (*EXPIRY_KINDS, *READER_KINDS, "incomplete", "part-held", "outside-scope")


class MergeReport(Result):
    ok: bool
    path: str | None  # the page; None where a bundle failed, and so nothing was written
    bundles: list[BundleReport]
    lab: Lab | None

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


class _Bundle(NamedTuple):
    name: str
    report: BundleReport
    snapshot: Snapshot


def merge_audits(
    bundles: Sequence[Path],
    keys: Sequence[Path] = (),
    output: Path | None = None,
    workspace: Workspace | None = None,
) -> MergeReport:
    """An `output` ending in .html is the page alone. Any other is a folder, with spreadsheets beside it."""
    folders = {bundle.resolve(): bundle for bundle in bundles}
    if not 0 < len(folders) <= MOST_BUNDLES:
        raise UsageError(f"Name between 1 and {MOST_BUNDLES:,} bundles. Nothing was written.")
    output = output or _unused_name()
    require_vacant(output)
    require_free(workspace or Workspace(), output, needs_store=False)
    if any(output.resolve().is_relative_to(folder) for folder in folders):
        raise UsageError(f"{output} is inside a bundle, and would break its signature. Nothing was written.")

    trusted = trusted_keys(keys)
    reports: list[BundleReport] = []
    by_signer: defaultdict[str, list[_Bundle]] = defaultdict(list)
    for folder, given in folders.items():
        report, snapshot = examine(given, trusted)
        reports.append(report)
        if snapshot:
            by_signer[snapshot.signer].append(_Bundle(_printable(folder.name), report, snapshot))
    if not all(report.ok for report in reports):
        return MergeReport(ok=False, path=None, bundles=reports, lab=None)

    lab = _lab(list(by_signer.values()))
    alone = output.suffix.lower() in (".html", ".htm")
    with staging(output) as built:
        if alone:
            built.write_bytes(lab_page(lab))
        else:
            built.mkdir()
            for name, content in lab_files(lab).items():
                (built / name).write_bytes(content)
    page = output if alone else output / "report.html"
    return MergeReport(ok=True, path=str(page.absolute()), bundles=reports, lab=lab)


def _unused_name() -> Path:
    names = (Path(f"lab-audit-{now().date()}{f'-{n}' if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not name.exists())


def _printable(name: str) -> str:
    return scrubbed(name.encode(errors="replace").decode())


def _lab(people: list[list[_Bundle]]) -> Lab:
    for bundles in people:
        bundles.sort(key=lambda one: (one.snapshot.generated_at, one.snapshot.log.length), reverse=True)
    merger = _Merger(now().date())
    for holder, bundles in sorted(zip(_holders(people), people, strict=True), key=lambda pair: pair[0]):
        merger.add(holder, bundles)
    shared = shared_copies(merger.datasets)
    for copy in shared:
        found = reader_findings(copy.dataset, copy.access, merger.today)
        merger.findings += (LabFinding(**dict(one), holder=copy.holder) for one in found)
    return Lab(
        shared=shared,
        generated_at=now(),
        bundles=merger.bundles,
        findings=sorted(merger.findings, key=gravity),
        datasets=sorted(merger.datasets, key=lambda row: row.dataset.ref),
    )


def _holders(people: list[list[_Bundle]]) -> list[str]:
    """A name for each signer. Names are only claimed, so two signers never share one."""
    names = [
        next(filter(None, (one.snapshot.prepared_by for one in bundles)), None)
        or f"{bundles[0].name} (account {bundles[0].snapshot.account})"
        for bundles in people
    ]
    shared = Counter(names)
    return [
        f"{name}, key {bundles[0].snapshot.signer[:8]}" if shared[name] > 1 else name
        for name, bundles in zip(names, people, strict=True)
    ]


class _Merger:
    def __init__(self, today: date) -> None:
        self.today = today
        self.bundles: list[Contribution] = []
        self.findings: list[LabFinding] = []
        self.datasets: list[LabDataset] = []

    def add(self, holder: str, newest_first: list[_Bundle]) -> None:
        """Each dataset comes from the latest bundle that would have covered it."""
        found: list[AuditFinding] = list(_about_signer(newest_first))
        seen: set[str] = set()
        covered = False
        for place, (name, report, snapshot) in enumerate(newest_first):
            fresh = [] if covered else [d for d in snapshot.datasets if d.ref not in seen]
            subjects = {dataset.ref for dataset in fresh} | ({None} if place == 0 else set())
            newer = [one.snapshot for one in newest_first[:place]]
            found += (f for f in snapshot.findings if f.dataset in subjects and f.kind not in _JUDGED_AGAIN)
            told = {(f.kind, f.dataset, f.detail) for f in found}
            carried = [
                f
                for f in snapshot.findings
                if f.dataset not in subjects
                and _left_out(f, newer)
                and (f.kind, f.dataset, f.detail) not in told
            ]
            found += carried
            if None in subjects or (subjects and snapshot.outside is None):
                found += _about_scope(name, snapshot)
            titles = {terms.key: terms.title for terms in snapshot.terms}
            for dataset in fresh:
                found += expiry_findings(dataset, self.today)
                found += extent_findings(dataset.ref, dataset.holding) if dataset.holding else ()
                terms = list(dict.fromkeys(titles.get(link.terms, link.terms) for link in dataset.lineage))
                self.datasets.append(
                    LabDataset(
                        holder=holder,
                        as_of=snapshot.generated_at,
                        terms=terms,
                        dataset=dataset,
                        verification=_verification(dataset, snapshot),
                    )
                )
            if subjects and self.today - snapshot.generated_at.date() > LONG_AGO:
                found.append(finding("old-audit", None, f"{name} was made on {day(snapshot.generated_at)}."))
            self.bundles.append(
                Contribution(
                    holder=holder,
                    bundle=name,
                    generated_at=snapshot.generated_at,
                    scope=snapshot.scope,
                    outside=snapshot.outside,
                    log=snapshot.log,
                    signer=snapshot.signer,
                    key_file=report.key_file and _printable(Path(report.key_file).name),
                    superseded=not (subjects or carried),
                )
            )
            seen.update(dataset.ref for dataset in fresh)
            covered = covered or snapshot.scope.datasets is None
        self.findings += (LabFinding(**dict(one), holder=holder) for one in found)


def _left_out(found: AuditFinding, newer: list[Snapshot]) -> bool:
    """Whether each later audit of its dataset could have passed over it for its period."""
    later = [one for one in newer if one.scope.datasets is None or found.dataset in one.scope.datasets]
    if found.kind in OPEN_LEAK_KINDS:
        return all(map(_may_hide_leaks, later))
    return found.kind in PERIOD_KINDS and all(one.scope.has_period for one in later)


def _may_hide_leaks(snapshot: Snapshot) -> bool:
    """An early audit counted nothing outside its period, and told of no leak found there."""
    return snapshot.scope.has_period and snapshot.outside is None


def _about_scope(name: str, snapshot: Snapshot) -> Iterator[AuditFinding]:
    if snapshot.outside:
        named = {"detail": wording.left_out(snapshot.outside, f"the latest audit, {name}")}
        yield from (f.model_copy(update=named) for f in snapshot.findings if f.kind == "outside-scope")
    elif snapshot.scope.is_limited:
        covers = wording.covers(snapshot.scope, snapshot.generated_at.date())
        detail = f"{name} covers {covers}. It does not count what it leaves out, which may be an open leak."
        yield finding("outside-scope", None, detail).model_copy(update={"severity": "medium"})


def _verification(dataset: DatasetEntry, snapshot: Snapshot) -> str | None:
    copy = dataset.holding
    # An early audit has what it saw on disk only as a finding, and took another time for a change.
    if (
        copy
        and not copy.look
        and any((f.kind, f.dataset) == ("changed-since", dataset.ref) for f in snapshot.findings)
    ):
        return "Sizes or dates differ from the record"
    return wording.integrity(copy) if copy else None


def _about_signer(newest_first: list[_Bundle]) -> Iterator[AuditFinding]:
    if not newest_first[0].report.signer_confirmed:
        yield finding("signer-unconfirmed", None, "No key was given to check the signature against.")
    for later, earlier in pairwise(newest_first):
        after, before = later.snapshot.log, earlier.snapshot.log
        if after.length <= before.length and after.head != before.head:
            detail = (
                f"The history in {later.name} ends at entry {after.length:,}, and does not continue that in "
                f"the earlier {earlier.name}, which ends at entry {before.length:,}."
            )
            yield finding("log-rolled-back", None, detail)
