"""How the `audit` commands end."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from datamgr.display.terminal import coloured, heading, moment, say, show, table, text
from datamgr.reports.audit.wording import SEVERITIES
from datamgr.words import counted

if TYPE_CHECKING:
    from datamgr.operations.audit.export import AuditExported
    from datamgr.operations.audit.merge import MergeReport
    from datamgr.operations.audit.verify import BundleReport
    from datamgr.reports.audit.model import AuditFinding

_MOST_FAULTS = 20
_STYLES = {"high": "red", "medium": "yellow", "low": "dim"}


def render_export(made: "AuditExported") -> None:
    say(f"Wrote a signed audit of {counted(made.datasets, 'dataset')} and {counted(made.events, 'event')}.")
    _findings(made.findings)
    say(f"\nRead it: {made.report}")
    say("Send the whole folder, and by another route your key: datamgr key public > signer.pem")
    say(f"They check it with: datamgr audit verify {shlex.quote(made.path)} --key signer.pem")


def render_bundle(report: "BundleReport") -> None:
    if not report.ok:
        say(coloured("failed", "FAILED"), f"  {report.path}: do not rely on this bundle. Ask for it again.")
        for fault in report.findings[:_MOST_FAULTS]:
            say(f"  {fault.kind}: {fault.path} {fault.message}")
        if len(report.findings) > _MOST_FAULTS:
            say(f"  and {len(report.findings) - _MOST_FAULTS:,} more, which --json lists")
        return
    made = f"made {moment(report.generated_at)}"
    say(coloured("ok"), f"  {report.path}: all {counted(report.files, 'file')} are as signed ({made}).")
    if report.signer_confirmed:
        say(f"  The signer is confirmed by {report.key_file}.")
    else:
        say(
            text("  The signer is unconfirmed", "yellow"),
            ": anyone could have made it. Give --key FILE, with the signer's `datamgr key public`.",
        )


def render_merge(merged: "MergeReport") -> None:
    for report in merged.bundles:
        render_bundle(report)
    if merged.lab is None:
        say("No report was written. Leave out or replace each bundle that failed.")
        return
    today = merged.lab.generated_at.date()
    rows = [
        (
            row.dataset.ref,
            row.holder,
            row.standing(today),
            row.acceptance.by if row.acceptance else "",
            str(row.acceptance.expires or "never") if row.acceptance else "",
        )
        for row in merged.lab.datasets
        if row.dataset.holding
    ]
    if rows:
        heading("Held")
        columns = ["dataset", "holder", "acceptance", "by", "expires"]
        show(table(columns, rows, wrap=["holder", "by"]), indent=2)
    _findings(merged.lab.findings)
    say(f"\nRead it: {merged.path}")


def _findings(findings: Sequence["AuditFinding"]) -> None:
    heading(counted(len(findings), "finding"))
    for (severity, title), times in Counter((f.severity, f.title) for f in findings).items():
        say("  ", text(f"{SEVERITIES[severity]:8}", _STYLES[severity]), f" {title} ({times:,})")
