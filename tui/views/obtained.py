"""How a fetch, an adoption or a verification ended."""

from collections.abc import Sequence

from rich.console import RenderableType

from datamgr.display.parts import (
    MOST_LINES,
    bullets,
    columns,
    figure,
    line,
    pairs,
    plain,
    sections,
    stack,
    toned,
    warnings,
)
from datamgr.operations.fetch.result import FetchReport, Obtained
from datamgr.operations.verify import VerifyReport
from datamgr.words import counted, size
from datamgr.workspace.findings import Finding

from .failures import failure_view


def fetch_headline(report: FetchReport) -> str:
    if failure := next((one.failure for one in report.datasets if one.failure), None):
        return str(failure).splitlines()[0]
    if findings := sum(len(one.findings) for one in report.datasets):
        return f"{counted(findings, 'finding')}: the copy is not as it should be."
    last = report.datasets[-1]
    return f"{last.name} is held: {last.extent or counted(last.files, 'file')}, {size(last.bytes)}."


def fetch_view(report: FetchReport) -> RenderableType:
    return sections(*(_obtained(one, named=len(report.datasets) > 1) for one in report.datasets))


def _obtained(one: Obtained, *, named: bool) -> RenderableType:
    downloaded = f"{counted(one.downloaded, 'file')}, {size(one.downloaded_bytes)}"
    facts = [
        ("Folder", one.folder),
        ("Source", f"{one.source} ({one.source_role})" if one.source_role != "official" else None),
        ("Downloaded", downloaded if one.downloaded else None),
        ("Restored", ", ".join(one.restored[:MOST_LINES])),
        ("Built", ", ".join(one.built)),
        *(one.journal.facts.items() if one.journal else ()),
    ]
    tables = [[table.name, figure(table.rows)] for table in one.tables[:MOST_LINES]]
    body = sections(
        failure_view(one.failure) if one.failure else None,
        findings_view(one.findings),
        one.advice if one.findings else None,
        warnings(one.warnings),
        pairs(facts),
        None if one.exit_status else columns(["Table", ">Rows"], tables),
    )
    return stack(plain(one.name, "bold") if named else None, body)


def findings_view(findings: Sequence[Finding]) -> RenderableType | None:
    return bullets(
        [
            line(plain(f"{f.kind}  ", "red"), f.path and plain(f"{f.path} ", "bold"), f.message)
            for f in findings
        ]
    )


def verify_headline(report: VerifyReport) -> str:
    if report.findings:
        return f"{counted(len(report.findings), 'finding')}. No data was changed."
    return f"Every byte of {counted(sum(one.files for one in report.datasets), 'file')} is as recorded."


def verify_view(report: VerifyReport) -> RenderableType:
    blocks = [findings_view([finding for finding in report.findings if finding.dataset is None])]
    passed = []
    for one in report.datasets:
        facts = "; ".join([f"{counted(one.files, 'file')}, {size(one.bytes)}", *one.notes])
        about = line(plain(one.name, "bold"), plain(f"  {facts}", "dim") if one.checked else None)
        if one.ok:
            passed.append(about)
        else:
            found = [f for f in report.findings if (f.dataset, f.version) == (one.name, one.version)]
            blocks.append(stack(about, findings_view(found)))
    whole = report.log and report.log.broken_at is None
    chain = report.log and f"The log's chain of {counted(report.log.length, 'event')} is whole."
    return sections(*blocks, bullets(passed, toned("ok")), plain(chain, "dim") if whole and chain else None)
