"""Views of audit bundles: written, checked and merged."""

import shlex
from collections.abc import Sequence

from more_itertools import map_reduce

from datamgr.audit.lab import Lab
from datamgr.audit.model import AuditFinding
from datamgr.audit.wording import SEVERITIES, label, limits
from datamgr.display.blocks import coloured, heading, indented, line, moment, styled, table
from datamgr.display.view import View
from datamgr.operations.audit import AuditExported, BundleReport, MergeReport
from datamgr.words import counted, first_few, first_lines

_MOST_NAMED = 4
_MOST_FAULTS = 20


def audit_view(made: AuditExported) -> View:
    yield f"Wrote a signed audit of {counted(made.datasets, 'dataset')} and {counted(made.events, 'event')}."
    if made.outside:
        yield styled(f"It covers {limits(made.scope, made.made_on, made.outside)}", "yellow")
    yield from _findings_by_kind(made.findings)
    yield f"\nRead it: {made.report}"
    if made.close_out:
        yield f"Print and sign the close-out statement: {made.close_out}"
    yield "Send the whole folder, and by another route your key: datamgr key public > signer.pem"
    yield f"They check it with: datamgr audit verify {shlex.quote(made.path)} --key signer.pem"


def _findings_by_kind(findings: Sequence[AuditFinding]) -> View:
    yield heading(counted(len(findings), "finding"))
    for (severity, title), about in map_reduce(findings, lambda one: (one.severity, one.title)).items():
        names = list(dict.fromkeys(label(one.dataset) for one in about if one.dataset))
        which = f": {first_few(names, _MOST_NAMED)}" if names else ""
        yield line("  ", coloured(severity, f"{SEVERITIES[severity]:8}"), f" {title} ({len(about):,}){which}")


def bundle_view(report: BundleReport) -> View:
    if not report.ok:
        yield line(coloured("failed", "FAILED"), f"  {report.path}: do not rely on it. Ask for it again.")
        faults = [f"{fault.kind}: {fault.path} {fault.message}" for fault in report.findings]
        yield from (f"  {text}" for text in first_lines(faults, _MOST_FAULTS, "--json"))
        return
    files, made = counted(report.files, "file"), moment(report.generated_at)
    yield line(coloured("ok"), f"  {report.path}: all {files} are as signed (made {made}).")
    if report.signer_confirmed:
        yield f"  The signer is confirmed by {report.key_file}."
    else:
        advice = ": anyone could have made it. Give --key FILE, with the signer's `datamgr key public`."
        yield line(styled("  The signer is unconfirmed", "yellow"), advice)


def merge_view(merged: MergeReport) -> View:
    for report in merged.bundles:
        yield from bundle_view(report)
    if merged.lab is None:
        yield "No report was written. Leave out or replace each bundle that failed."
    else:
        yield from _lab_view(merged.lab)
        yield f"\nRead it: {merged.path}"


def _lab_view(lab: Lab) -> View:
    held = []
    for row in (row for row in lab.datasets if row.is_held or row.has_files_left):
        ref, given = row.dataset.ref + (" (files left)" if row.dataset.files_left else ""), row.acceptance
        by, expires = (given.by, str(given.expires or "never")) if given else ("", "")
        held.append((ref, row.holder, row.standing(lab.today), by, expires))
    if held:
        yield heading("Held")
        yield indented(table(["dataset", "holder", "acceptance", "by", "expires"], held, ["holder", "by"]))
    for copy in lab.shared:
        yield heading(f"One copy of {copy.dataset}, kept by {copy.access.keeper}")
        accounts = copy.access.accounts
        readers = [(r.account, "yes" if r.can_read else "no", r.acceptance_on(lab.today)) for r in accounts]
        yield indented(table(["account", "can read", "acceptance"], readers))
    if told := [(one.dataset or "", one.summary) for one in lab.custody if one.restricted and one.summary]:
        yield heading("Restricted data")
        yield indented(table(["dataset", "on record"], told, wrap=["on record"]))
    for ref, silent in lab.no_audit.items():
        yield styled(f"No audit of {ref} came from: {', '.join(silent)}.", "yellow")
    if lab.outside_policy:
        yield styled(f"Not shown to be under the lab's policy: {'; '.join(lab.outside_policy)}.", "yellow")
    for one in lab.limited:
        yield styled(f"{one.bundle} covers {one.limits}", "yellow")
    yield from _findings_by_kind(lab.findings)
