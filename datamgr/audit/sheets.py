"""An audit as tables. A heading says in brackets how its column is known."""

import json
from collections.abc import Iterator, Sized
from datetime import date

from datamgr.audit import wording
from datamgr.audit.model import (
    AcceptanceEntry,
    Audit,
    AuditFinding,
    AuditState,
    DatasetEntry,
    Outside,
    ReaderEntry,
    Scope,
)
from datamgr.audit.workbook import Cell, Sheet
from datamgr.catalog.terms import USES
from datamgr.store.events import HOW

DATASET = [("dataset", 26), ("version", 9)]
FINDING = [("priority", 10), ("finding", 36), ("dataset", 26), ("detail", 60), ("advice", 50), ("known", 10)]
ACCEPTANCE = [
    ("accepted by (attested)", 22),
    ("accepted at (measured)", 20),
    ("purpose (attested)", 44),
    ("reference (attested)", 24),
    ("expires (attested)", 12),
]
READER = [
    *(("account (measured)", 16), ("can read (measured)", 11), ("acceptance (measured)", 14)),
    *ACCEPTANCE,
    *(("revoked at (measured)", 20), ("reason (attested)", 30)),
]


def workbook_sheets(audit: Audit) -> list[Sheet]:
    lists = [_permissions, _lineage, _acceptances, _readers, _bases, _deletions, _files, _tables]
    return [
        findings(audit),
        inventory(audit),
        *(make(audit) for make in lists),
        *_run_sheets(audit),
        history(audit),
        about(audit),
    ]


def findings(audit: AuditState) -> Sheet:
    return Sheet("Findings", FINDING, map(finding_row, audit.findings))


def scope_cell(scope: Scope, outside: Outside | None, made: date) -> str:
    return f"{wording.covers(scope, made)}. {wording.left_out(outside) if outside else ''}".strip()


def finding_row(found: AuditFinding) -> list[Cell]:
    priority = wording.SEVERITIES[found.severity]
    return [priority, found.title, found.dataset, found.detail, found.advice, found.known]


def inventory(audit: AuditState) -> Sheet:
    columns = [
        *DATASET,
        ("title (stated)", 34),
        ("status (measured)", 14),
        ("terms (stated)", 28),
        ("restricted (stated)", 11),
        *((f"{use} (stated)", 14) for use in USES),
        ("written basis (attested)", 28),
        ("acceptance (measured)", 14),
        *ACCEPTANCE,
        ("source (stated)", 40),
        ("source role (stated)", 18),
        ("origin (measured)", 12),
        ("obtained at (measured)", 20),
        ("complete (measured)", 12),
        ("extent (measured)", 18),
        *((f"{what} (measured)", 14) for what in ("files", "bytes", "rows", "repinned files")),
        ("verification (measured)", 20),
        ("verified at (measured)", 20),
        ("sha256 (measured)", 66),
        ("comparability (measured; licence attested)", 50),
        ("distinct rows (measured)", 14),
        ("part chosen (measured)", 12),
    ]
    terms = {one.key: one.id for one in audit.terms}
    covers = scope_cell(audit.scope, audit.outside, audit.generated_at.date())
    rows = (
        [*_padded(_inventory_row(dataset, terms), columns), dataset.files_left, covers]
        for dataset in audit.datasets
    )
    return Sheet("Inventory", [*columns, ("files left (measured)", 11), ("this audit covers", 50)], rows)


def _padded(cells: list[Cell], columns: Sized) -> list[Cell]:
    return cells + [None] * (len(columns) - len(cells))


def acceptance_cells(dataset: DatasetEntry) -> list[Cell]:
    """Of the acceptance that ends soonest."""
    return _acceptance_cells(dataset.in_force[0]) if dataset.in_force else _padded([], ACCEPTANCE)


def _acceptance_cells(one: AcceptanceEntry) -> list[Cell]:
    return [one.by, one.at, one.purpose, one.reference, one.expires]


def bases_cell(dataset: DatasetEntry) -> str:
    return "; ".join(
        f"{basis.use}{basis.where}: {basis.grantor}, until {basis.expires}" for basis in dataset.bases
    )


def _inventory_row(dataset: DatasetEntry, terms: dict[str, str]) -> list[Cell]:
    row: list[Cell] = [dataset.name, dataset.version, dataset.title, dataset.status]
    row += ["; ".join(dict.fromkeys(terms[link.terms] for link in dataset.lineage)), dataset.restricted]
    row += [*dataset.verdicts, bases_cell(dataset)]
    row += [dataset.acceptance, *acceptance_cells(dataset)]
    if copy := dataset.holding:
        row += [copy.address, copy.source_role, copy.origin, copy.obtained_at, copy.complete, copy.extent]
        row += [copy.file_count, copy.bytes, copy.rows, sum(repin.files for repin in copy.repins)]
        row += [wording.integrity(copy), copy.verified_at, copy.sha256]
        row.append(" ".join(f"{fact}: {value}." for fact, value in copy.comparability.items()))
        row += [copy.distinct_rows, copy.part]
    return row


def history(audit: Audit) -> Sheet:
    columns = [
        ("entry", 9),
        ("at (measured)", 21),
        ("account (measured)", 14),
        ("action", 10),
        ("dataset", 26),
        ("outcome (measured)", 12),
        ("summary", 60),
        ("detail (typed words are attested)", 60),
        ("hash", 66),
    ]
    encode = json.JSONEncoder(ensure_ascii=False).encode
    rows = (
        (e.seq, e.at, e.actor, e.action, e.dataset, e.outcome, e.summary, encode(e.detail), e.hash)
        for e in audit.events
    )
    return Sheet("History", columns, rows)


def _permissions(audit: AuditState) -> Sheet:
    columns = [*DATASET, ("use", 15), ("verdict", 12), ("reasons", 70), ("conditions", 44), ("known", 10)]
    rows = (
        (d.name, d.version, use, one.verdict, "\n".join(one.reasons), "\n".join(one.conditions), one.known)
        for d in audit.datasets
        for use, one in d.permissions.items()
    )
    return Sheet("Permissions", columns, rows)


def _lineage(audit: AuditState) -> Sheet:
    columns = [*DATASET, ("bound by (stated)", 28), ("how", 10), ("through", 26), ("terms (stated)", 40)]
    rows = (
        (d.name, d.version, link.dataset, link.via, link.child, link.terms)
        for d in audit.datasets
        for link in d.lineage
    )
    return Sheet("Lineage", columns, rows)


def _acceptances(audit: AuditState) -> Sheet:
    columns = [*DATASET, *ACCEPTANCE, ("latest", 8), ("adopt only (attested)", 12)]
    columns += [("affirmation (attested)", 44), ("given for", 26), ("terms (stated)", 40), ("standing", 44)]

    def rows() -> Iterator[list[Cell]]:
        for d in audit.datasets:
            for a in d.acceptances:
                yield [
                    *(d.name, d.version, *_acceptance_cells(a)),
                    *(a.current, a.adopt_only, a.affirmation, a.dataset, "\n".join(a.terms)),
                    wording.acceptance_status(a, d, audit.generated_at.date()),
                ]
            if why := wording.why_no_acceptance(d):
                yield [d.name, d.version, *[None] * (len(columns) - 3), why]

    return Sheet("Acceptances", columns, rows())


def _readers(audit: AuditState) -> Sheet:
    today = audit.generated_at.date()
    rows = (
        [d.name, d.version, *reader_cells(one, today)]
        for d in audit.datasets
        if d.access and d.access.is_shared
        for one in d.access.accounts
    )
    return Sheet("Readers", [*DATASET, *READER], rows)


def reader_cells(one: ReaderEntry, today: date) -> list[Cell]:
    cells: list[Cell] = [one.account, one.can_read, one.acceptance_on(today)]
    if one.relied_on:
        cells += _acceptance_cells(one.relied_on)
        if revoked := one.relied_on.revoked:
            cells += [revoked.at, revoked.reason]
    return _padded(cells, READER)


def _bases(audit: AuditState) -> Sheet:
    columns = [*DATASET, ("use", 15), ("recorded at (measured)", 20), ("document sha256 (measured)", 66)]
    columns += [
        (f"{what} (attested)", 24)
        for what in ("grantor", "expires", "recorded by", "document", "note", "hosts")
    ]
    rows = (
        [
            *(d.name, d.version, b.use, b.at, b.document_sha256, b.grantor, b.expires),
            *(b.by, b.document, b.note, ", ".join(b.hosts)),
        ]
        for d in audit.datasets
        for b in d.bases
    )
    return Sheet("Written permissions", columns, rows)


def _deletions(audit: AuditState) -> Sheet:
    columns = [*DATASET, *((f"{what} (measured)", 20) for what in ("at", "account", "files", "bytes"))]
    columns += [("reason (attested)", 40), ("what remains (measured)", 50), ("terms (stated)", 40)]
    rows = (
        [
            *(d.name, d.version, gone.at, gone.by, gone.files, gone.bytes, gone.reason),
            *(wording.what_remains(gone), "\n".join(gone.terms)),
        ]
        for d in audit.datasets
        for gone in d.deletions
    )
    return Sheet("Deletions", columns, rows)


def _files(audit: AuditState) -> Sheet:
    columns = [*DATASET, ("path", 40), ("bytes (measured)", 14), ("sha256 (measured)", 66)]
    columns += [("hash evidence", 14), ("address (measured)", 60), ("accessed at (measured)", 21)]

    def rows() -> Iterator[list[Cell]]:
        for d in audit.datasets:
            if not d.holding:
                continue
            for f in d.holding.files:
                yield [d.name, d.version, f.path, f.bytes, f.sha256, f.evidence, f.url, f.accessed_at]
            if (left_out := d.holding.file_count - len(d.holding.files)) > 0:
                yield [d.name, d.version, f"({left_out:,} not listed)"]

    return Sheet("Files", columns, rows())


def _tables(audit: AuditState) -> Sheet:
    columns = [*DATASET, ("table", 34), ("rows (measured)", 14), ("expected (stated)", 14), ("built", 8)]
    rows = (
        (d.name, d.version, table.name, table.rows, table.expected_rows, table.built)
        for d in audit.datasets
        if d.holding
        for table in d.holding.tables
    )
    return Sheet("Tables", columns, rows)


def _run_sheets(audit: AuditState) -> Iterator[Sheet]:
    if not audit.runs:
        return
    columns = [*DATASET, ("kind", 10), ("reached (measured)", 36), ("how (measured)", 50), ("runs", 30)]
    reached: list[list[Cell]] = []
    for d in audit.datasets:
        reached += [[d.name, d.version, "model", made, "made from it", None] for made in d.models]
        reached += [[d.name, d.version, "service", s.host, s.sentence, ", ".join(s.runs)] for s in d.services]
    yield Sheet("Reach", columns, reached)

    measured = ("account", "started at", "ended at", "program", "commit", "job", "exit status", "made")
    columns = [("run", 10), *((f"{what} (measured)", 20) for what in measured), ("use (attested)", 15)]
    rows = (
        [
            *(run.id, run.by, run.started_at, run.ended_at, run.program, run.commit, run.job),
            *(run.exit_status, ", ".join(run.outputs), run.use),
            "\n".join(f"{read.dataset} ({'; '.join(HOW[how] for how in read.how)})" for read in run.reads),
            "\n".join(f"{host.host}: {host.passed} passed, {host.refused} refused" for host in run.hosts),
        ]
        for run in audit.runs
    )
    yield Sheet("Runs", [*columns, ("read", 50), ("requests (measured)", 50)], rows)


def about(audit: AuditState) -> Sheet:
    rows: list[tuple[str, Cell]] = [
        ("Made at (UTC, as are all times)", audit.generated_at),
        ("Prepared by (attested)", audit.prepared_by),
        ("Computer account (measured)", audit.account),
        ("Datasets", ", ".join(audit.scope.datasets or ["all"])),
        ("History from", audit.scope.since or "the beginning"),
        ("History until", audit.scope.until or "the export"),
        ("Covers", scope_cell(audit.scope, audit.outside, audit.generated_at.date())),
        ("Made with", audit.generator),
        ("Format version", audit.format_version),
        ("Signing key", audit.signer),
        *wording.KNOWN.items(),
        *(("Organisation's rule", rule) for rule in audit.rules),
        *(("Not observed", limit) for limit in audit.not_observed),
    ]
    return Sheet("About", [("item", 32), ("value", 110)], rows)
