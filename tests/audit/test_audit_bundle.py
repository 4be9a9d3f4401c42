"""The bundle, as other people's tools read it."""

import csv
import hashlib
import io
import json
import re
from pathlib import Path

import bagit
import jsonschema
import openpyxl
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from lxml import html
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from datamgr.audit import sheets as sheets
from datamgr.audit.document import audit_schema
from datamgr.audit.finding_kinds import FINDING_KINDS

CHINESE = "评估中文医学问答模型"
HOSTILE = [
    '=HYPERLINK("http://example.invalid/","click")',
    "<script>alert(1)</script><img src=x onerror=alert(1)>",
    "<r><t>raw</t></r>",
    "@SUM(1)",
    "-2+3;=1+1",
    "{=1+1} {{ 7 * 7 }}",
    CHINESE,
]


def read_csv(file):
    return list(csv.DictReader(io.StringIO(file.read_bytes().decode("utf-8-sig"), newline="")))


def valid_bom(bundle):
    text = (bundle / "data" / "bom.cdx.json").read_text(encoding="utf-8")
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    return json.loads(text)


def test_bagit_validates_it(bundle):
    bag = bagit.Bag(str(bundle))
    bag.validate()
    named = {"report.html", "audit.json", "inventory.csv", "events.csv", "audit.xlsx", "bom.cdx.json"}
    assert {f"data/{name}" for name in named} <= set(bag.payload_entries())


def test_securesystemslib_verifies_a_statement_about_the_tag_manifest_and_the_log(bundle):
    key = SSlibKey.from_crypto(load_pem_public_key((bundle.parent / "signer.pem").read_bytes()))
    envelope = Envelope.from_dict(json.loads((bundle / "signature.dsse.json").read_bytes()))
    assert envelope.verify([key], 1) == {key.keyid: key}
    statement = json.loads(envelope.payload)
    digest = hashlib.sha256((bundle / "tagmanifest-sha256.txt").read_bytes()).hexdigest()
    assert statement["subject"] == [{"name": "tagmanifest-sha256.txt", "digest": {"sha256": digest}}]
    last = json.loads((bundle / "data" / "audit.json").read_bytes())["events"][-1]
    assert statement["predicate"]["log"] == {"length": last["seq"], "head": last["hash"], "broken_at": None}


def test_the_bill_of_materials_is_strictly_valid_and_has_signatory_expiry_and_lineage(bundle):
    bom = valid_bom(bundle)
    notes, ward = bom["components"]
    assert notes["licenses"][0]["license"]["id"] == "MIT"
    assert [file["name"] for file in notes["components"]] == ["notes.csv"]
    licence = ward["licenses"][0]["license"]
    assert (licence["name"], licence["licensing"]["expiration"]) == ("Confidential", "2099-01-01T23:59:59Z")
    assert licence["licensing"]["licensee"] == {"individual": {"name": "Lab manager"}}
    assert ward["data"][0]["classification"] == "restricted"
    assert {"ref": "ward@1", "dependsOn": ["notes@1"]} in bom["dependencies"]


def test_every_shipped_licence_and_an_awkward_address_make_a_valid_bill(holder, server):
    parents = [part for ref in holder.workspace().catalog.recipes for part in ("--parent", ref)]
    server.files["问 [1].csv"] = b"a\n1\n"
    holder.run("add", "mixed", f"{server.url}/问 [1].csv", "--terms", "MIT", *parents)
    holder.accept("mixed", "--reference", "Approval 7")
    holder.run("fetch", "mixed")
    for terms in holder.workspace().catalog.terms.values():
        if terms.declared == terms.id:
            holder.hold(f"under-{terms.id}", terms.id)
    bom = valid_bom(holder.bundle())
    refs = [component["bom-ref"] for component in bom["components"]]
    assert len(refs) == len(set(refs))
    assert {parent for one in bom["dependencies"] for parent in one["dependsOn"]} <= set(refs)


def test_audit_json_follows_the_schema_that_is_shipped_with_it(bundle):
    schema = json.loads((bundle / "data" / "audit.schema.json").read_bytes())
    audit = json.loads((bundle / "data" / "audit.json").read_bytes())
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(audit, schema)
    audit["datasets"][0]["permissions"]["train"]["verdict"] = "maybe"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(audit, schema)


def test_the_manual_names_every_field_and_finding():
    manual = (Path(__file__).parents[2] / "docs/guides/audit.md").read_text(encoding="utf-8")
    schema = audit_schema()
    fields = {field for part in [schema, *schema["$defs"].values()] for field in part["properties"]}
    assert (fields | FINDING_KINDS.keys()) - set(re.findall(r"`([\w-]+)`", manual)) == set()


def test_the_page_is_self_contained_with_findings_first_and_no_dead_link(bundle):
    page = html.fromstring((bundle / "data" / "report.html").read_bytes())
    assert [section.get("id") for section in page.iter("section")][:9] == [
        *(
            "findings",
            "custody",
            "glossary",
            "inventory",
            "permissions",
            "acceptances",
            "history",
            "limits",
            "sign-off",
        )
    ]
    assert {link for _, _, link, _ in page.iterlinks()} <= {f"#{name}" for name in page.xpath("//@id")}
    assert set(page.xpath("//span[@class='known']/text()")) >= {"measured", "stated", "attested"}
    assert page.xpath("//ul[@class='tree']/li[strong='ward']/ul/li/strong/text()") == ["notes"]
    assert "ehrnoteqa 1.0.1 (never obtained)" in page.get_element_by_id("acceptances").text_content()


def test_a_persons_words_stay_text_in_every_format(holder):
    for number, words in enumerate(HOSTILE):
        holder.hold(f"set{number}", "unstated", "--title", words)
        holder.run("accept", f"set{number}", "--by", words, "--purpose", words, "--reference", words)
    holder.basis("set0", "train", 90, grantor=HOSTILE[1])
    holder.run("export", "set0", holder.files / "out", "--recipient", HOSTILE[1], status=3)
    bundle = holder.bundle("--by", HOSTILE[1])
    merged = holder.files / "lab"
    holder.run("audit", "merge", bundle, "--output", merged)
    data = bundle / "data"

    audit = json.loads((data / "audit.json").read_bytes())
    assert [dataset["acceptances"][0]["purpose"] for dataset in audit["datasets"]] == HOSTILE
    assert [component["description"] for component in valid_bom(bundle)["components"]] == HOSTILE
    for file in (data / "report.html", merged / "report.html"):
        page = html.fromstring(file.read_bytes())
        assert not page.xpath("//script | //img | //r")
        assert all(words in page.text_content() for words in HOSTILE)
    for file in (data / "inventory.csv", data / "events.csv", merged / "holdings.csv"):
        assert file.read_bytes().startswith(b"\xef\xbb\xbf")
        cells = [cell for row in read_csv(file) for cell in row.values()]
        assert not [cell for cell in cells if re.search(r"(^|;)[=+\-@]", cell)]
        assert any(CHINESE in cell for cell in cells)
    assert read_csv(data / "inventory.csv")[0]["purpose (attested)"] == f"'{HOSTILE[0]}"
    for file in (data / "audit.xlsx", merged / "lab.xlsx"):
        cells = [cell for sheet in openpyxl.load_workbook(file) for row in sheet for cell in row]
        assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
        assert set(HOSTILE) <= {str(cell.value).strip() for cell in cells}


def test_rows_past_excels_limit_go_on_to_another_sheet(monkeypatch):
    monkeypatch.setattr(sheets, "ROWS_PER_SHEET", 2)
    content = sheets.as_workbook({"History": ([cell] for cell in ("n", *range(5)))}, "Title")
    book = openpyxl.load_workbook(io.BytesIO(content))
    assert {sheet.title: [n for (n,) in sheet.values] for sheet in book} == {
        "History": ["n", 0, 1],
        "History 2": ["n", 2, 3],
        "History 3": ["n", 4],
    }


def test_a_long_log_is_whole_in_the_tables_and_cut_on_the_page_with_refusals_kept(holder):
    holder.hold("notes")
    with holder.workspace() as workspace, workspace.store.db.transaction():
        workspace.store.log.append("load", "notes@1", "refused", "The early refusal.")
        for number in range(1000):
            workspace.store.log.append("load", "notes@1", "ok", f"Gave access {number}.")
    data = holder.bundle() / "data"
    assert len(read_csv(data / "events.csv")) == 1002
    assert openpyxl.load_workbook(data / "audit.xlsx", read_only=True)["History"].max_row == 1003
    history = html.fromstring((data / "report.html").read_bytes()).get_element_by_id("history").text_content()
    assert "The early refusal." in history
    assert "leaves out 852 of the entries" in history


def test_an_occupied_destination_or_a_datasets_folder_is_refused(holder):
    folder = holder.hold("notes")
    assert "already exists" in holder.run("audit", "export", folder, status=2).err
    assert "inside the folder of notes" in holder.run("audit", "export", folder / "audit", status=2).err
    assert [file.name for file in folder.iterdir()] == ["notes.csv"]


def test_no_folder_is_written_under_the_name_of_a_zip(holder, tmp_path):
    assert "is a folder" in holder.run("audit", "export", tmp_path / "audit.zip", status=2).err
    assert not (tmp_path / "audit.zip").exists()
