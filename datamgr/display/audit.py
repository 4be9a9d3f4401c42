"""Views of audit bundles: written, checked and merged."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from datamgr.audit.model import Severity
from datamgr.audit.wording import SEVERITIES, covers, label, left_out
from datamgr.display.blocks import coloured, heading, indented, line, moment, styled, table
from datamgr.display.view import View
from datamgr.words import counted, first_few, first_lines

if TYPE_CHECKING:
    from datamgr.audit.custody import Custody
    from datamgr.audit.model import AuditFinding
    from datamgr.operations.audit import AuditExported, BundleReport, MergeReport

_MOST_NAMED = 4
_MOST_FAULTS = 20


def audit_view(made: "AuditExported") -> View:
    yield f"Wrote a signed audit of {counted(made.datasets, 'dataset')} and {counted(made.events, 'event')}."
    if made.outside:
        yield styled(f"It covers {covers(made.scope, made.made_on)}. {left_out(made.outside)}", "yellow")
    yield from _findings_by_kind(made.findings)
    yield f"\nRead it: {made.report}"
    if made.close_out:
        yield f"Print and sign the close-out statement: {made.close_out}"
    yield "Send the whole folder, and by another route your key: datamgr key public > signer.pem"
    yield f"They check it with: datamgr audit verify {shlex.quote(made.path)} --key signer.pem"


def _findings_by_kind(findings: Sequence["AuditFinding"]) -> View:
    yield heading(counted(len(findings), "finding"))
    same: defaultdict[tuple[Severity, str], list[str]] = defaultdict(list)
    for found in findings:
        same[found.severity, found.title].append(label(found.dataset or ""))
    for (severity, title), about in same.items():
        names = list(dict.fromkeys(filter(None, about)))
        which = f": {first_few(names, _MOST_NAMED)}" if names else ""
        yield line("  ", coloured(severity, f"{SEVERITIES[severity]:8}"), f" {title} ({len(about):,}){which}")


def _whereabouts(custody: Sequence["Custody"]) -> View:
    if rows := [
        (one.dataset, one.summary) for one in custody if one.dataset and one.restricted and one.summary
    ]:
        yield heading("Restricted data")
        yield indented(table(["dataset", "on record"], rows, wrap=["on record"]))


def bundle_view(report: "BundleReport") -> View:
    if not report.ok:
        yield line(
            coloured("failed", "FAILED"), f"  {report.path}: do not rely on this bundle. Ask for it again."
        )
        faults = [f"{fault.kind}: {fault.path} {fault.message}" for fault in report.findings]
        yield from (f"  {text}" for text in first_lines(faults, _MOST_FAULTS, "--json"))
        return
    made = f"made {moment(report.generated_at)}"
    yield line(
        coloured("ok"), f"  {report.path}: all {counted(report.files, 'file')} are as signed ({made})."
    )
    if report.signer_confirmed:
        yield f"  The signer is confirmed by {report.key_file}."
    else:
        yield line(
            styled("  The signer is unconfirmed", "yellow"),
            ": anyone could have made it. Give --key FILE, with the signer's `datamgr key public`.",
        )


def merge_view(merged: "MergeReport") -> View:
    for report in merged.bundles:
        yield from bundle_view(report)
    if merged.lab is None:
        yield "No report was written. Leave out or replace each bundle that failed."
        return
    today = merged.lab.generated_at.date()
    rows = [
        (
            f"{row.dataset.ref} (files left)" if row.dataset.files_left else row.dataset.ref,
            row.holder,
            row.standing(today),
            row.acceptance.by if row.acceptance else "",
            str(row.acceptance.expires or "never") if row.acceptance else "",
        )
        for row in merged.lab.datasets
        if row.is_held or row.has_files_left
    ]
    if rows:
        yield heading("Held")
        yield indented(
            table(["dataset", "holder", "acceptance", "by", "expires"], rows, wrap=["holder", "by"])
        )
    for copy in merged.lab.shared:
        yield heading(f"One copy of {copy.dataset}, kept by {copy.access.keeper}")
        readers = [
            (r.account, "yes" if r.can_read else "no", r.acceptance_on(today)) for r in copy.access.accounts
        ]
        yield indented(table(["account", "can read", "acceptance"], readers))
    yield from _whereabouts(merged.lab.custody)
    for ref, accounts in merged.lab.no_audit.items():
        yield styled(f"No audit of {ref} came from: {', '.join(accounts)}.", "yellow")
    if outside_policy := merged.lab.outside_policy:
        yield styled(f"Not shown to be under the lab's policy: {'; '.join(outside_policy)}.", "yellow")
    for one in merged.lab.bundles:
        if one.scope.is_limited and not one.superseded:
            outside = left_out(one.outside, "it") if one.outside else "What it leaves out is not counted."
            yield styled(
                f"{one.bundle} covers {covers(one.scope, one.generated_at.date())}. {outside}", "yellow"
            )
    yield from _findings_by_kind(merged.lab.findings)
    yield f"\nRead it: {merged.path}"
