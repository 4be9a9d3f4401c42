"""How an export, a removal and an audit look."""

from rich.console import RenderableType

from datamgr.display.parts import (
    bullets,
    line,
    linked,
    pairs,
    plain,
    sections,
    stack,
    titled,
    toned,
    warnings,
)
from datamgr.operations.audit.export import AuditExported
from datamgr.operations.export.export import ExportRefusedError, ExportReport
from datamgr.operations.remove import Removal
from datamgr.words import counted, size


def refusal_view(refusal: ExportRefusedError) -> RenderableType:
    return sections(
        "Nothing was written, and the attempt is on record.",
        titled("Why", bullets([linked(reason) for reason in refusal.reasons])),
        titled("The lawful route", refusal.route),
    )


def export_view(report: ExportReport) -> RenderableType:
    return sections(
        pairs([("Written to", report.path), ("For", report.recipient)]),
        titled("On these conditions", bullets(report.conditions)),
        warnings(report.warnings),
    )


def removal_view(removal: Removal) -> RenderableType:
    items = [
        stack(f"{item.what}: {counted(item.files, 'file')}, {size(item.bytes)}", plain(item.folder, "dim"))
        for item in removal.items
    ]
    unrecorded = f"{counted(removal.files_left, 'file')} that datamgr never recorded, in {removal.folder}"
    kept = [
        *([f"your own folder, {removal.remains_in}"] if removal.remains_in else []),
        *([unrecorded] if removal.files_left else []),
        "its history, its acceptances and a record of the deletion",
    ]
    return stack(
        titled("Deleted" if removal.done else "This deletes", bullets(items)), titled("Kept", bullets(kept))
    )


def bundle_view(bundle: AuditExported) -> RenderableType | None:
    found = [toned(severity, f"{count:,} {severity}  ") for severity, count in bundle.severities.items()]
    return pairs(
        [
            ("Bundle", bundle.path),
            ("Read first", bundle.report),
            ("Covers", f"{counted(bundle.datasets, 'dataset')}, {counted(bundle.events, 'event')}"),
            ("Findings", line(*found) or "none"),
            ("Signed by", bundle.signer),
        ]
    )
