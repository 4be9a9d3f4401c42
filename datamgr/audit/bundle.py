"""An audit's files, as one signed bag."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from datamgr.audit import sheets, signature
from datamgr.audit.bundle_check import LARGEST_FILE
from datamgr.audit.cyclonedx import bill_of_materials
from datamgr.audit.document import Audit, audit_schema
from datamgr.audit.page import audit_page, close_out_page, render
from datamgr.audit.sheets import as_csv, as_workbook
from datamgr.errors import UsageError
from datamgr.progress import Progress
from datamgr.reports.bag import write_bag
from datamgr.words import size


def write_bundle(
    dest: Path, audit: Audit, texts: Mapping[str, str], key: Ed25519PrivateKey, progress: Progress
) -> None:
    """`texts` are the sources' own licences, by their place in the bundle."""

    def payload() -> Iterator[tuple[str, bytes]]:
        for path, content in _files(audit, texts):
            progress.raise_if_cancelled()
            if len(content) > LARGEST_FILE:
                raise UsageError(
                    f"{path} would be over {size(LARGEST_FILE)}, too large to be checked. Nothing was "
                    "written. Choose a shorter period with --since and --until."
                )
            yield path, content

    info = {
        "External-Description": "A datamgr audit. Open data/report.html in a web browser.",
        "Datamgr-Audit-Version": str(audit.format_version),
    }
    with progress.task("Writing the audit", None, unit="items"):
        write_bag(
            dest,
            payload(),
            info,
            tags={"README.txt": render("readme.txt.j2", audit=audit)},
            seal=lambda tag_manifest: {signature.ENVELOPE: signature.sign(key, tag_manifest, audit.log)},
        )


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
