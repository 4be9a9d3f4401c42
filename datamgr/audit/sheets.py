"""An audit, or a lab's audits, as tables. A heading says in brackets how its column is known."""

import csv
import io
import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any

import xlsxwriter
from more_itertools import chunked

from datamgr.audit import wording
from datamgr.audit.custody import HOW as HAD
from datamgr.audit.custody import Custody
from datamgr.audit.document import Audit
from datamgr.audit.lab import Lab
from datamgr.audit.model import AcceptanceEntry, AuditFinding, DatasetEntry, EventEntry, Known
from datamgr.catalog.terms import USES
from datamgr.store.events import HOW

Cell = str | int | date | datetime | None
Rows = Iterator[Sequence[Cell]]  # the headings first. A row may stop short of the last
ROWS_PER_SHEET = 1_048_575  # Excel's limit, less the header
MOST_RUNS = 1_000  # in the workbook, which is slow to write
_ROWS_MEASURED = 200  # for the width of a column
_NARROWEST = 20  # characters: in fewer, Excel would show a time or a large number as ####
_WIDEST = 66  # fits a SHA-256
_STYLES: dict[str, dict[str, object]] = {
    "heading": {"text_wrap": True, "bold": True, "bg_color": "#E8ECF1"},
    "text": {"text_wrap": True},
    "quoted": {"text_wrap": True, "quote_prefix": True},  # it stays text even after somebody edits the cell
    "int": {"num_format": "#,##0"},
    "date": {"align": "left", "num_format": "yyyy-mm-dd"},
    "datetime": {"align": "left", "num_format": "yyyy-mm-dd hh:mm:ss"},
}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
# Where Excel's separator is a semicolon, it starts a cell at one whatever the quotes say.
_FORMULA_WITHIN = re.compile(r"[;\t\n](?=[=+\-@])")


def as_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(headings := next(rows))
    writer.writerows([*map(_csv_cell, row), *[None] * (len(headings) - len(row))] for row in rows)
    # Without the byte order mark, Excel reads Chinese as a local code page.
    return text.getvalue().encode("utf-8-sig")


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        text = _FORMULA_WITHIN.sub(r"\g<0>'", cell) if _FORMULA_WITHIN.search(cell) else cell
        return f"'{text}" if _FORMULA.match(cell) else text
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:%Y-%m-%dT%H:%M:%SZ}" if isinstance(cell, datetime) else cell


def as_workbook(sheets: Mapping[str, Rows], title: str) -> bytes:
    output = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch, "use_zip64": True}
        with xlsxwriter.Workbook(output, options) as book:
            book.set_properties({"title": title})
            formats = {kind: book.add_format({"valign": "top", **style}) for kind, style in _STYLES.items()}
            for name, rows in sheets.items():
                headings = next(rows)
                for number, part in enumerate(list(chunked(rows, ROWS_PER_SHEET)) or [[]], 1):
                    sheet = book.add_worksheet(name if number == 1 else f"{name} {number}")
                    _fill(sheet, headings, part, formats)
    return output.getvalue()


def _fill(sheet: Any, headings: Sequence[Cell], rows: list[Sequence[Cell]], formats: dict[str, Any]) -> None:
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(rows), len(headings) - 1)
    measured = rows[:_ROWS_MEASURED]
    for column, heading in enumerate(headings):
        longest = max((len(str(row[column])) for row in measured if column < len(row)), default=0)
        sheet.set_column(column, column, min(max(longest + 2, _NARROWEST), _WIDEST))
        sheet.write_string(0, column, heading, formats["heading"])
    for line, row in enumerate(rows, 1):
        for column, cell in enumerate(row):
            if isinstance(cell, bool):
                sheet.write_string(line, column, "yes" if cell else "no", formats["text"])
            elif isinstance(cell, int | date):
                sheet.write(line, column, cell, formats[type(cell).__name__])
            elif cell:
                # XlsxWriter takes <r>...</r> for rich text of its own, and would write it unescaped.
                text = f" {cell}" if cell.startswith("<r>") else cell
                sheet.write_string(line, column, text, formats["quoted" if text[0] in "=+-@" else "text"])


def _known(how: Known, *headings: str) -> list[str]:
    return [f"{heading} ({how})" for heading in headings]


_DATASET = ["dataset", "version"]
_FINDING = ["priority", "finding", "dataset", "detail", "advice", "known"]
_ACCEPTANCE = ["accepted by (attested)", "accepted at (measured)"]
_ACCEPTANCE += _known("attested", "purpose", "reference", "expires")


def audit_sheets(audit: Audit) -> dict[str, Rows]:
    custody = [one.during(audit.scope) for one in audit.custody or ()]
    return {
        "Findings": findings(audit),
        "Who had it": _access(custody, audit.generated_at.date()),
        "Where it went": _facts(custody),
        "Inventory": inventory(audit),
        "Permissions": _permissions(audit),
        "Lineage": _lineage(audit),
        "Acceptances": _acceptances(audit),
        "Written permissions": _bases(audit),
        "Deletions": _deletions(audit),
        "Files": _files(audit),
        "Tables": _tables(audit),
        **({"Runs": _runs(audit)} if audit.runs else {}),
        "History": history(audit.events_besides_runs),
        "About": about(audit),
    }


def findings(audit: Audit) -> Rows:
    yield _FINDING
    yield from map(_finding_cells, audit.findings)


def inventory(audit: Audit) -> Rows:
    headings = [*_DATASET, "title (stated)", "status (measured)"]
    headings += [*_known("stated", "terms", "restricted", *USES), "written basis (attested)"]
    headings += ["acceptance (measured)", *_ACCEPTANCE, *_known("stated", "source", "source role")]
    headings += _known("measured", "origin", "obtained at", "complete", "extent", "files", "bytes", "rows")
    headings += _known("measured", "repinned files", "verification", "verified at", "sha256")
    headings += ["comparability (measured; licence attested)"]
    headings += _known("measured", "distinct rows", "part chosen")
    yield [*headings, "files left (measured)", "this audit covers"]
    terms = {one.key: one.id for one in audit.terms}
    for d in audit.datasets:
        row: list[Cell] = [d.name, d.version, d.title, d.status]
        row += ["; ".join(dict.fromkeys(terms[link.terms] for link in d.lineage)), d.restricted, *d.verdicts]
        row += [_bases_cell(d), d.acceptance, *_acceptance_cells(next(iter(d.in_force), None))]
        if copy := d.holding:
            row += [copy.address, copy.source_role, copy.origin, copy.obtained_at, copy.complete, copy.extent]
            row += [copy.file_count, copy.bytes, copy.rows, sum(repin.files for repin in copy.repins)]
            row += [wording.integrity(copy), copy.verified_at, copy.sha256]
            row.append(" ".join(f"{fact}: {value}." for fact, value in copy.comparability.items()))
            row += [copy.distinct_rows, copy.part]
        yield [*row, *[None] * (len(headings) - len(row)), d.files_left, _covers(audit)]


def _permissions(audit: Audit) -> Rows:
    yield [*_DATASET, "use", "verdict", "reasons", "conditions", "known"]
    for d in audit.datasets:
        for use, p in d.permissions.items():
            yield [d.name, d.version, use, p.verdict, "\n".join(p.reasons), "\n".join(p.conditions), p.known]


def _lineage(audit: Audit) -> Rows:
    yield [*_DATASET, "bound by (stated)", "how", "through", "terms (stated)"]
    for d in audit.datasets:
        for link in d.lineage:
            yield [d.name, d.version, link.dataset, link.via, link.child, link.terms]


def _acceptances(audit: Audit) -> Rows:
    headings = [*_ACCEPTANCE, "latest", *_known("attested", "adopt only", "affirmation"), "given for"]
    yield [*_DATASET, *headings, "terms (stated)", "standing"]
    for d in audit.datasets:
        for a in d.acceptances:
            cells = [*_acceptance_cells(a), a.current, a.adopt_only, a.affirmation, a.dataset]
            standing = wording.acceptance_status(a, d, audit.generated_at.date())
            yield [d.name, d.version, *cells, "\n".join(a.terms), standing]
        if why := wording.why_no_acceptance(d):
            yield [d.name, d.version, *[None] * len(headings), None, why]


def _bases(audit: Audit) -> Rows:
    attested = _known("attested", "grantor", "expires", "recorded by", "document", "note", "hosts")
    yield [*_DATASET, "use", *_known("measured", "recorded at", "document sha256"), *attested, "withdrawn at"]
    for d in audit.datasets:
        for b in d.bases:
            cells = (b.grantor, b.expires, b.by, b.document, b.note, ", ".join(b.hosts))
            withdrawn = b.withdrawn.at if b.withdrawn else None
            yield [d.name, d.version, b.use, b.at, b.document_sha256, *cells, withdrawn]


def _deletions(audit: Audit) -> Rows:
    measured = _known("measured", "at", "account", "files", "bytes")
    yield [*_DATASET, *measured, "reason (attested)", "what remains (measured)", "terms (stated)"]
    for d in audit.datasets:
        for gone in d.deletions:
            cells = (gone.at, gone.by, gone.files, gone.bytes)
            yield [d.name, d.version, *cells, gone.reason, wording.what_remains(gone), "\n".join(gone.terms)]


def _files(audit: Audit) -> Rows:
    headings = [*_DATASET, "path", *_known("measured", "bytes", "sha256"), "hash evidence"]
    yield [*headings, *_known("measured", "address", "accessed at")]
    for d in audit.datasets:
        if copy := d.holding:
            for f in copy.files:
                yield [d.name, d.version, f.path, f.bytes, f.sha256, f.evidence, f.url, f.accessed_at]
            if (left_out := copy.file_count - len(copy.files)) > 0:
                yield [d.name, d.version, f"({left_out:,} not listed)"]


def _tables(audit: Audit) -> Rows:
    yield [*_DATASET, "table", "rows (measured)", "expected (stated)", "built"]
    for d in audit.datasets:
        if d.holding:
            for table in d.holding.tables:
                yield [d.name, d.version, table.name, table.rows, table.expected_rows, table.built]


def _access(custody: Sequence[Custody], today: date) -> Rows:
    measured = _known("measured", "account", "how", "from", "until", "ending", "lapses")
    yield ["dataset", "record of", *measured, *_ACCEPTANCE, "at fault", "revoked at", "reason (attested)"]
    for one in custody:
        for row in one.access:
            until = "still" if row.is_open else row.until
            cells = (row.account, HAD[row.how], row.since or "not on record", until, row.ending)
            lapses = "\n".join(lapse.sentence for lapse in row.lapses)
            revoked = row.soonest.revoked if row.soonest else None
            ended: list[Cell] = [row.fault(today), *((revoked.at, revoked.reason) if revoked else ())]
            yield [one.dataset, row.holder, *cells, lapses, *_acceptance_cells(row.soonest), *ended]


def _facts(custody: Sequence[Custody]) -> Rows:
    yield ["dataset", "topic", "record of", "kind", "subject", "when", "detail", "still stands"]
    for one in custody:
        for heading, facts, none in one.topics():
            for f in facts:
                yield [one.dataset, heading, f.holder, f.kind, f.subject, f.when, f.detail, f.open]
            if not facts:
                yield [one.dataset, heading, None, None, None, None, none]
        yield from ([one.dataset, "Not known", None, None, None, None, gap] for gap in one.not_checked)


def _runs(audit: Audit) -> Rows:
    measured = ("account", "started at", "ended at", "program", "commit", "job", "exit status", "made")
    headings = ["run", *_known("measured", *measured), "use (attested)", "read", "requests (measured)"]
    yield [*headings, "watched (measured)", *_known("attested", "label", "statements")]
    if (earlier := len(audit.runs) - MOST_RUNS) > 0:
        yield [f"({earlier:,} earlier runs are in events.csv and audit.json)"]
    for run in audit.runs[-MOST_RUNS:]:
        cells = (run.by, run.started_at, run.ended_at, run.program, run.commit, run.job, run.exit_status)
        reads = (f"{read.dataset} ({'; '.join(HOW[how] for how in read.how)})" for read in run.reads)
        hosts = (f"{host.host}: {wording.requests(run, host)}" for host in run.hosts)
        row = [run.id, *cells, ", ".join(run.outputs), run.use, "\n".join(reads), "\n".join(hosts)]
        yield [*row, run.watched, run.label, " ".join(map(wording.statement, run.statements))]


def history(events: Sequence[EventEntry]) -> Rows:
    headings = ["entry", "at (measured)", "account (measured)", "action", "dataset", "outcome (measured)"]
    yield [*headings, "summary", "detail (typed words are attested)", "hash"]
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for e in events:
        yield [e.seq, e.at, e.actor, e.action, e.dataset, e.outcome, e.summary, encode(e.detail), e.hash]


def about(audit: Audit) -> Rows:
    yield "item", "value"
    yield "Made at (UTC, as are all times)", audit.generated_at
    yield "Prepared by (attested)", audit.prepared_by
    yield "Computer account (measured)", audit.account
    yield "Datasets", ", ".join(audit.scope.datasets or ["all"])
    yield "History from", audit.scope.since or "the beginning"
    yield "History until", audit.scope.until or "the export"
    yield "Covers", _covers(audit)
    yield "Made with", audit.generator
    yield "Format version", audit.format_version
    yield "Signing key", audit.signer
    yield from wording.KNOWN.items()
    yield from (("Organisation's rule", rule) for rule in audit.rules)
    yield from (("Not observed", limit) for limit in audit.not_observed)


def lab_sheets(lab: Lab) -> dict[str, Rows]:
    return {
        "Findings": _lab_findings(lab),
        "Who had it": _access(lab.custody, lab.today),
        "Where it went": _facts(lab.custody),
        "Holdings": holdings(lab),
        "Audits": _lab_audits(lab),
    }


def _lab_findings(lab: Lab) -> Rows:
    yield ["holder", *_FINDING]
    for found in lab.findings:
        yield [found.holder, *_finding_cells(found)]


def holdings(lab: Lab) -> Rows:
    headings = ["holder", *_DATASET, "status (measured)", *_known("stated", "terms", "restricted")]
    headings += ["acceptance (measured)", *_ACCEPTANCE, "written basis (attested)"]
    yield [*headings, "verification (measured)", "as of", "files left (measured)", "its audit covers"]
    for one in lab.datasets:
        d = one.dataset
        status = "access ended" if one.is_shut_out and d.holding else d.status
        row: list[Cell] = [one.holder, d.name, d.version, status, "; ".join(one.terms), d.restricted]
        row += [one.standing(lab.today), *_acceptance_cells(one.acceptance), _bases_cell(d)]
        yield [*row, one.verification, one.as_of, bool(d.files_left), one.covers]


def _lab_audits(lab: Lab) -> Rows:
    yield ["holder", "folder", "made", "covers", "replaced", "under the lab's policy", "rules"]
    for one in lab.bundles:
        bound, rules = bool(one.policies) and one.holder not in lab.outside_policy, "\n".join(one.rules)
        yield [one.holder, one.bundle, one.generated_at, one.limits, one.superseded, bound, rules]


def _covers(audit: Audit) -> str:
    return wording.limits(audit.scope, audit.generated_at.date(), audit.outside)


def _finding_cells(f: AuditFinding) -> list[Cell]:
    return [wording.SEVERITIES[f.severity], f.title, f.dataset, f.detail, f.advice, f.known]


def _acceptance_cells(one: AcceptanceEntry | None) -> list[Cell]:
    return [one.by, one.at, one.purpose, one.reference, one.expires] if one else [None] * len(_ACCEPTANCE)


def _bases_cell(dataset: DatasetEntry) -> str:
    return "; ".join(
        f"{b.use}{b.where}: {b.grantor}, {'withdrawn, ' if b.withdrawn else ''}until {b.expires}"
        for b in dataset.bases
    )
