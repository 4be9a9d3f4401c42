"""`add`: write a recipe to the user's catalog, and nothing else."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli_w

from datamgr.catalog.addresses import base_name, check_address, redact
from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching
from datamgr.catalog.lineage import lineage_of
from datamgr.catalog.origins import LocalSource, UrlSource
from datamgr.catalog.pins import Pins
from datamgr.catalog.reading import validate
from datamgr.catalog.recipe import Recipe
from datamgr.errors import UsageError, require_text
from datamgr.store.folders import walk
from datamgr.store.private_files import write_private
from datamgr.workspace import Workspace

_HUB = re.compile(r"hf://datasets/([^/@]+/[^/@]+)(?:@([^/]+))?(?:/(.*))?", re.IGNORECASE)
_HUB_PAGE = re.compile(r"https://(?:huggingface\.co|hf\.co)/datasets/([^/@]+/[^/@?]+)/?()()", re.IGNORECASE)
_PHYSIONET = re.compile(
    r"(?:physionet://|https://(?:www\.)?physionet\.org/(?:content|files)/)([^/]+)/([^/]+)/?", re.IGNORECASE
)


class Added(Result):
    name: str
    version: str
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
        version=recipe.version,
        recipe=str(recipe_file),
        manifest=str(manifest_file) if manifest_file.exists() else None,
        terms=list(dict.fromkeys(link.terms.id for link in lineage)),
        needs_acceptance=any(link.terms.needs_acceptance for link in lineage),
    )


def _sources(given: Sequence[str]) -> list[dict[str, Any]]:
    """Addresses make one source together. A Hub repository beside another source is a mirror of it."""
    parsed = [_source(text) for text in given]
    files = [file for spec in parsed if spec["kind"] == "url" for file in spec["files"]]
    hubs = [spec for spec in parsed if spec["kind"] == "huggingface"]
    official = [spec for spec in parsed if spec["kind"] in ("local", "physionet")]
    official += [{"kind": "url", "files": _told_apart(files)}] if files else []
    if len(official) > 1:
        raise UsageError("Give addresses, or one folder, or one PhysioNet project. Nothing was written.")
    first, *mirrors = official + hubs
    for number, mirror in enumerate(mirrors, 1):
        mirror |= {"id": "huggingface" + (f"-{number}" if number > 1 else ""), "role": "third-party-mirror"}
    return [first, *mirrors]


def _source(text: str) -> dict[str, Any]:
    if match := _HUB.fullmatch(text) or _HUB_PAGE.fullmatch(text):
        optional = {"revision": match[2], "files": match[3] and [match[3]]}
        return {"kind": "huggingface", "repo": match[1], **{k: v for k, v in optional.items() if v}}
    if match := _PHYSIONET.fullmatch(text):
        return {"kind": "physionet", "slug": match[1], "version": match[2]}
    if re.match(r"https?://", text, re.IGNORECASE):
        try:
            if base_name(check_address(text)):
                return {"kind": "url", "files": [{"url": text}]}
        except ValueError as error:
            raise UsageError(f"An address cannot be used: it {error}. Nothing was written.") from None
        raise UsageError(f"{redact(text)} does not end in a file's name. Nothing was written.")
    if text and "://" not in text and os.path.exists(os.path.expanduser(text)):
        return {"kind": "local", "folder": os.path.abspath(os.path.expanduser(text))}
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
    paths = [file.stored_as for file in source.files] if isinstance(source, UrlSource) else []
    if hashes and isinstance(source, LocalSource):
        folder = Path(source.folder)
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
