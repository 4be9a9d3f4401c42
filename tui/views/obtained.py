"""How a fetch, an adoption or a verification ended."""

from collections.abc import Sequence

from rich.console import RenderableType

from datamgr.display.checks import checked, outcome
from datamgr.display.details import journal_view
from datamgr.display.kit import bullets, drawn, line, pairs, plain, sections, stack, warnings
from datamgr.display.obtained import obtained_view
from datamgr.fetching.result import FetchReport, Obtained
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
    restored = f" Restored {counted(len(last.restored), 'file')}." if last.restored else ""
    extent = last.extent or counted(last.files, "file")
    return f"{last.unambiguous_name or last.name} is held: {extent}, {size(last.bytes)}.{restored}"


def fetch_body(report: FetchReport) -> RenderableType:
    return sections(*map(_obtained, report.datasets))


def _obtained(one: Obtained) -> RenderableType:
    return sections(
        failure_view(one.failure) if one.failure else None,
        findings_view(one.findings),
        one.advice if one.findings else None,
        warnings(one.warnings),
        drawn([*obtained_view(one), *journal_view(one.journal)]),
    )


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
        about = line(plain(one.unambiguous_name or one.name, "bold"), plain(f"  {checked(one)}", "dim"))
        if one.ok:
            passed.append((plain(*outcome(one)), about))
        else:
            found = [f for f in report.findings if (f.dataset, f.version) == (one.name, one.version)]
            blocks.append(stack(about, findings_view(found)))
    whole = report.log and report.log.broken_at is None
    chain = report.log and f"The log's chain of {counted(report.log.length, 'event')} is whole."
    return sections(*blocks, pairs(passed, gap=1), plain(chain, "dim") if whole and chain else None)
