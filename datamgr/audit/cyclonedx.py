"""The held datasets, with their ancestors, as a CycloneDX 1.6 bill of materials."""

import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from datamgr.audit import wording
from datamgr.audit.document import AuditState
from datamgr.audit.model import Copy, DatasetEntry, FileEntry, TermsEntry
from datamgr.catalog.catalog import shipped_catalog
from datamgr.store.log import timestamp

Json = dict[str, Any]


def bill_of_materials(audit: AuditState) -> Json:
    terms = {one.key: one for one in audit.terms}
    components = {d.ref: _component(d, d.holding, terms) for d in audit.datasets if d.holding}
    parents: dict[str, set[str]] = {ref: set() for ref in components}
    for link in (link for d in audit.datasets if d.holding for link in d.lineage):
        if link.dataset not in components:
            components[link.dataset] = _identity(link.dataset) | {
                "scope": "excluded",  # its terms bind, but it is not among the holdings in this audit
                "licenses": [{"license": _licence(terms[link.terms])}],
            }
        if link.child and link.child != link.dataset:
            parents.setdefault(link.child, set()).add(link.dataset)
    held = [d.ref for d in audit.datasets if d.holding]
    elsewhere: list[Json] = []
    for one in audit.findings:
        place = components[one.dataset]["properties"] if one.dataset and one.dataset in held else elsewhere
        words = " ".join(filter(None, [f"{one.severity}:", one.dataset, one.detail]))
        place += _properties({f"finding:{one.kind}": words})
    about = {
        "format-version": audit.format_version,
        "signer": audit.signer,
        "scope": wording.covers(audit.scope, audit.generated_at.date()),
        "outside-scope": audit.outside and wording.left_out(audit.outside),
    }
    tool, _, version = audit.generator.partition(" ")
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "timestamp": timestamp(audit.generated_at),
            "tools": {"components": [{"type": "application", "name": tool, "version": version}]},
            "properties": _properties(about) + elsewhere,
        },
        # Even a whole audit knows only of what was given to datamgr.
        "compositions": [
            {"aggregate": "incomplete" if audit.scope.datasets else "unknown", "assemblies": held}
        ],
        "components": list(components.values()),
        "dependencies": [{"ref": ref, "dependsOn": sorted(parents.get(ref, ()))} for ref in components],
    }


def _identity(ref: str) -> Json:
    name, _, version = ref.partition("@")
    return {"type": "data", "bom-ref": ref, "name": name, "version": version}


def _component(dataset: DatasetEntry, copy: Copy, terms: Mapping[str, TermsEntry]) -> Json:
    facts = {
        "rows": copy.rows,
        "distinct-rows": copy.distinct_rows,
        "part": copy.part,
        "verification": wording.integrity(copy),
        "files": copy.file_count,
        "bytes": copy.bytes,
        "complete": copy.complete,
        "accessed-at": timestamp(copy.obtained_at),
        "verified-at": copy.verified_at and timestamp(copy.verified_at),
        "source-role": copy.source_role,
        "revision": copy.revision,
        "files-sha256": copy.sha256,
        "file-names-withheld": copy.names_withheld,
        "acceptance": dataset.acceptance,
        **{f"permission:{use}": one.verdict for use, one in dataset.permissions.items()},
        **{f"written-basis:{b.use}{b.where}": f"{b.grantor}, until {b.expires}" for b in dataset.bases},
        **{f"comparability:{fact.lower()}": value for fact, value in copy.comparability.items()},
        **{f"table:{table.name}:rows": table.rows for table in copy.tables},
        "made-by-run": dataset.made and dataset.made.run,
        "superseded-by": dataset.superseded_by,
        **{f"service:{one.host}:{one.passage or 'called'}": one.sentence for one in dataset.services},
        "purpose": next((acceptance.purpose for acceptance in dataset.in_force), None),
    }
    binding = {terms[link.terms].id: terms[link.terms] for link in dataset.lineage}
    classification = "restricted" if dataset.restricted else "public"
    data = {"type": "dataset", "name": dataset.name, "classification": classification}
    return _identity(dataset.ref) | {
        "description": dataset.title,
        "licenses": [{"license": _licence(one) | _licensing(dataset)} for one in binding.values()],
        **(_model(dataset) if dataset.made else {"data": [data]}),
        "externalReferences": _references(copy.address),
        "properties": _properties(facts),
        "components": [_file(file) for file in copy.files],
    }


def _model(dataset: DatasetEntry) -> Json:
    parents = dict.fromkeys(link.dataset for link in dataset.lineage if link.via == "parent")
    card = {"modelParameters": {"datasets": [{"ref": ref} for ref in parents]}}
    return {"type": "machine-learning-model", "modelCard": card}


def _licence(terms: TermsEntry) -> Json:
    # `id` takes SPDX ids alone, and a user's own terms may declare any text.
    spdx = terms.declared == terms.id and terms.id.lower() in shipped_catalog().terms
    named = {"id": terms.id} if spdx else {"name": terms.title}
    return named | ({"url": _uri(terms.url)} if terms.url and terms.url.startswith("http") else {})


def _licensing(dataset: DatasetEntry) -> Json:
    if not dataset.in_force:
        return {}
    acceptance = dataset.in_force[0]
    licensing: Json = {"licensee": {"individual": {"name": acceptance.by}}}
    licensing["lastRenewal"] = timestamp(acceptance.at)
    if acceptance.expires:
        licensing["expiration"] = f"{acceptance.expires}T23:59:59Z"
    if acceptance.reference:
        licensing["altIds"] = [acceptance.reference]
    return {"licensing": licensing}


def _file(file: FileEntry) -> Json:
    facts = {"bytes": file.bytes, "accessed-at": file.accessed_at, "hash-evidence": file.evidence}
    return {
        "type": "file",
        "name": file.path,
        "hashes": [{"alg": "SHA-256", "content": file.sha256}],
        "externalReferences": _references(file.url),
        "properties": _properties(facts),
    }


def _references(address: str | None) -> list[Json]:
    return [{"type": "distribution", "url": _uri(address)}] if address else []


def _uri(address: str) -> str:
    return quote(address, safe="%/:?=&#@+,;~")


def _properties(facts: Mapping[str, object]) -> list[Json]:
    return [
        {"name": f"datamgr:{name}", "value": str(value).lower() if isinstance(value, bool) else str(value)}
        for name, value in facts.items()
        if value is not None
    ]
