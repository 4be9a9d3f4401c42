"""`add`: write a recipe to the user's catalog, and nothing else."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli_w

from datamgr.catalog.addresses import base_name, check_address, redact
from datamgr.catalog.base import Result, Spelled
from datamgr.catalog.catalog import matching
from datamgr.catalog.lineage import lineage_of
from datamgr.catalog.origins import SPECS
from datamgr.catalog.pins import Pins
from datamgr.catalog.reading import validate
from datamgr.catalog.recipe import Recipe
from datamgr.errors import UsageError, require_text
from datamgr.sources.registry import KINDS
from datamgr.store.folders import walk
from datamgr.store.private_files import write_private
from datamgr.workspace import Workspace


class Added(Result):
    name: str
    version: str
    spelled: Spelled
    recipe: str
    manifest: str | None
    terms: list[str]  # its own, then any that it inherits or carries
    needs_acceptance: bool


def add(
    workspace: Workspace,
    name: str,
    sources: Sequence[str],
    *,
    terms: str,
    sha256: Sequence[str] = (),
    parents: Sequence[str] = (),
    title: str | None = None,
    evaluation_only: bool = False,
) -> Added:
    catalog, folder = workspace.catalog, workspace.home.catalog
    bare, _, version = name.partition("@")
    specs = _sources(sources)
    identity = {"format_version": 1, "name": bare, "version": version or specs[0].get("version", "1")}
    document: dict[str, Any] = {**identity, "terms": catalog.terms_for(terms).id}
    ancestors = [{"name": p.name, "version": p.version} for p in map(catalog.recipe, parents)]
    optional = {"title": title, "evaluation_only": evaluation_only, "parents": ancestors}
    document |= {key: value for key, value in optional.items() if value} | {"sources": specs}
    require_text(str(title) + "".join(sources))
    recipe = validate(Recipe, document, "The recipe")

    recipe_file = folder / "recipes" / f"{recipe.ref if version else bare}.toml"
    if (taken := matching(recipe_file.stem, catalog.recipes)) or recipe_file.exists():
        where = catalog.files[taken[-1]] if taken else recipe_file
        raise UsageError(f"{name} is already in the catalog ({where}). Choose another name or NAME@VERSION.")
    pins = {**identity, "files": _pins(recipe, sha256)}
    trial = replace(catalog, pins={**catalog.pins, recipe.ref: validate(Pins, pins, "--sha256")})
    lineage = lineage_of(trial, recipe)

    manifest_file = folder / "manifests" / recipe_file.name
    # The pins go first: a recipe without them would be fetched unchecked.
    if sha256:
        write_private(manifest_file, tomli_w.dumps(pins).encode())
    write_private(recipe_file, tomli_w.dumps(document).encode())
    workspace.reread_catalog()
    return Added(
        name=recipe.name,
        spelled=workspace.dataset(recipe.ref).spelled,
        version=recipe.version,
        recipe=str(recipe_file),
        manifest=str(manifest_file) if manifest_file.exists() else None,
        terms=list(dict.fromkeys(link.terms.id for link in lineage)),
        needs_acceptance=any(link.terms.needs_acceptance for link in lineage),
    )


def _sources(given: Sequence[str]) -> list[dict[str, Any]]:
    """Addresses make one source together. A site that hosts copies is a mirror of any source beside it."""
    parsed = [_source(text) for text in given]
    files = [spec for spec in parsed if "kind" not in spec]
    copies = [spec for spec in parsed if "kind" in spec and SPECS[spec["kind"]].hosts_copies]
    official = [spec for spec in parsed if "kind" in spec and spec not in copies]
    official += [{"kind": "url", "files": _told_apart(files)}] if files else []
    if len(official) > 1:
        raise UsageError("Give addresses, or one folder, or one project. Nothing was written.")
    first, *mirrors = official + copies
    for number, mirror in enumerate(mirrors, 1):
        mirror |= {"id": mirror["kind"] + (f"-{number}" if number > 1 else ""), "role": "third-party-mirror"}
    return [first, *mirrors]


def _source(text: str) -> dict[str, Any]:
    """The source of the kind that knows this link, or else one file at a plain address."""
    for kind, spec in SPECS.items():
        if kind in (*KINDS, "local") and (keys := spec.from_link(text)) and not spec.file_address(text):
            return {"kind": kind, **keys}
    if re.match(r"https?://", text, re.IGNORECASE):
        try:
            if base_name(check_address(text)):
                return {"url": text}
        except ValueError as error:
            raise UsageError(f"An address cannot be used: it {error}. Nothing was written.") from None
        raise UsageError(f"{redact(text)} does not end in a file's name. Nothing was written.")
    without_secrets = re.sub(r"(?<=://).*@", "", text).partition("?")[0]
    raise UsageError(
        f"{without_secrets!r} is not a source. Give an http(s) address, a folder that exists, "
        "hf://datasets/ORG/REPO or physionet://SLUG/VERSION."
    )


def _told_apart(files: list[dict[str, str]]) -> list[dict[str, str]]:
    """Files with the same base name keep as much of their folders as it takes."""
    parts = [unquote(urlsplit(file["url"]).path).strip("/").split("/") for file in files]
    for depth in range(1, max(map(len, parts)) + 1):
        paths = ["/".join(path[-depth:]) for path in parts]
        if len({path.lower() for path in paths}) == len(paths):
            return (
                files if depth == 1 else [{**f, "path": path} for f, path in zip(files, paths, strict=True)]
            )
    return files


def _pins(recipe: Recipe, hashes: Sequence[str]) -> list[dict[str, str]]:
    source = recipe.official
    paths = [file.stored_as for file in source.named_files]
    if hashes and source.local_folder:
        folder = Path(source.local_folder)
        paths = [folder.name] if folder.is_file() else sorted(walk(folder))
    if hashes and len(hashes) != len(paths):
        raise UsageError(
            f"Give --sha256 once for each file, in order: there are {len(paths)} whose names are known now, "
            f"and it was given {len(hashes)} times. Nothing was written."
        )
    return [
        {"path": path, "sha256": sha256, "evidence": "stated"}
        for path, sha256 in zip(paths, hashes, strict=False)
    ]
