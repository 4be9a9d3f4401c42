"""The files of an audit, as one signed bag, and those of a lab's report."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from datamgr.audit import sheets, signature
from datamgr.audit.bundle_check import LARGEST_FILE
from datamgr.audit.cyclonedx import bill_of_materials
from datamgr.audit.document import Audit, audit_schema
from datamgr.audit.lab import Lab
from datamgr.audit.page import audit_page, close_out_page, lab_page, render
from datamgr.audit.sheets import as_csv, as_workbook
from datamgr.errors import UsageError
from datamgr.progress import Progress
from datamgr.reports.bag import staging, write_bag
from datamgr.words import size


def write_bundle(
    dest: Path, audit: Audit, texts: Mapping[str, str], key: Ed25519PrivateKey, progress: Progress
) -> None:
    """`texts` are the sources' own licences, by their place in the bundle."""
    info = {
        "External-Description": "A datamgr audit. Open data/report.html in a web browser.",
        "Datamgr-Audit-Version": str(audit.format_version),
    }
    with progress.task("Writing the audit", None, unit="items"):
        write_bag(
            dest,
            (_checkable(path, content, progress) for path, content in _files(audit, texts)),
            info,
            tags={"README.txt": render("readme.txt.j2", audit=audit)},
            seal=lambda tag_manifest: {signature.ENVELOPE: signature.sign(key, tag_manifest, audit.log)},
        )


def _checkable(path: str, content: bytes, progress: Progress) -> tuple[str, bytes]:
    progress.raise_if_cancelled()
    if len(content) > LARGEST_FILE:
        raise UsageError(
            f"{path} would be over {size(LARGEST_FILE)}, too large to be checked. Nothing was written. "
            "Choose a shorter period with --since and --until."
        )
    return path, content


def _files(audit: Audit, texts: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    yield "audit.json", audit.model_dump_json(indent=1).encode()
    yield "audit.schema.json", json.dumps(audit_schema(), indent=1).encode()
    yield "report.html", audit_page(audit)
    if statement := close_out_page(audit):
        yield "close-out.html", statement
    yield "about.csv", as_csv(sheets.about(audit))
    yield "findings.csv", as_csv(sheets.findings(audit))
    yield "inventory.csv", as_csv(sheets.inventory(audit))
    yield "events.csv", as_csv(sheets.history(audit.events))
    yield "audit.xlsx", as_workbook(sheets.audit_sheets(audit), "Dataset audit")
    yield "bom.cdx.json", json.dumps(bill_of_materials(audit), ensure_ascii=False).encode()
    for terms in audit.terms:
        yield terms.file, render("terms.txt.j2", terms=terms)
    for path, text in texts.items():
        yield path, text.encode()


def write_lab(output: Path, lab: Lab) -> Path:
    """Returns the page. An `output` ending in .html is that alone, and any other is a folder."""
    with staging(output) as built:
        if output.suffix.lower() in (".html", ".htm"):
            built.write_bytes(lab_page(lab))
            return output
        built.mkdir()
        (built / "report.html").write_bytes(lab_page(lab))
        (built / "lab.json").write_bytes(lab.model_dump_json(indent=1).encode())
        (built / "holdings.csv").write_bytes(as_csv(sheets.holdings(lab)))
        (built / "lab.xlsx").write_bytes(as_workbook(sheets.lab_sheets(lab), "Lab dataset audit"))
        if statement := close_out_page(lab):
            (built / "close-out.html").write_bytes(statement)
    return output / "report.html"
