"""`add`: write a recipe to the user's catalog, and nothing else."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import tomli_w

from datamgr.catalog.base import DatasetResult
from datamgr.catalog.catalog import matching, shadowed_by
from datamgr.catalog.links import must_ask, sources_of
from datamgr.catalog.origins import SPECS
from datamgr.catalog.pins import Pins
from datamgr.catalog.reading import validate
from datamgr.catalog.recipe import Citation, Recipe, Stated
from datamgr.errors import UsageError, require_text
from datamgr.fetching.statements import Described, ask_source
from datamgr.progress import Progress
from datamgr.store.folders import walk
from datamgr.store.private_files import write_private
from datamgr.terms.binding import lineage_of
from datamgr.workspace import Workspace


class Added(DatasetResult):
    recipe: str
    manifest: str | None
    terms: list[str]  # its own, then any that it inherits or carries
    needs_acceptance: bool
    stated: Stated | None = None  # by the source, where it was asked
    title: str = ""
    citations: list[Citation] = []
    parents: list[str] = []
    origin: list[str] = []
    notes: list[str] = []


def add(
    workspace: Workspace,
    name: str,
    sources: Sequence[str],
    *,
    terms: str | None = None,
    sha256: Sequence[str] = (),
    parents: Sequence[str] = (),
    title: str | None = None,
    evaluation_only: bool = False,
    progress: Progress | None = None,
) -> Added:
    """Without `terms`, the source is asked for them. With them, no request is made."""
    workspace.home.require_writable()
    catalog, folder = workspace.catalog, workspace.home.catalog
    bare, _, version = name.partition("@")
    require_text(str(title) + "".join(sources))
    ancestors = [{"name": p.name, "version": p.version} for p in map(catalog.recipe, parents)]
    if terms is None:
        specs, keys, notes = ask_source(workspace, bare, sources, progress or Progress())
    else:
        specs, keys, notes = _as_given(catalog.terms_for(terms).id, sources, version, hashed=bool(sha256))
    identity = {"format_version": 1, "name": bare, "version": version or keys.get("version", "1")}
    ancestors += [parent for parent in keys.get("parents", ()) if parent not in ancestors]
    optional = {"title": title, "evaluation_only": evaluation_only, "parents": ancestors}
    document = identity | keys | identity | {key: value for key, value in optional.items() if value}
    if sha256 and specs[0]["kind"] == "links":  # a pin goes by path, and these have none yet
        _require_one_each(sha256, len(specs[0]["files"]))
        specs[0]["files"] = [f | {"sha256": h} for f, h in zip(specs[0]["files"], sha256, strict=True)]
        sha256 = ()
    document["sources"] = specs
    recipe = validate(Recipe, document, "The recipe")

    recipe_file = folder / "recipes" / f"{recipe.ref if version else bare}.toml"
    shadowed = shadowed_by(recipe, catalog.shipped)
    namesakes = [ref for ref in shadowed if catalog.recipes[ref] in catalog.shipped]
    replaceable = [ref for ref in namesakes if not workspace.store.holdings.get(ref)]
    taken = [ref for ref in matching(recipe_file.stem, catalog.recipes) if ref not in replaceable]
    if taken or recipe_file.exists():
        where = catalog.files[taken[-1]] if taken else recipe_file
        raise UsageError(f"{name} is already in the catalog ({where}). Choose another name or NAME@VERSION.")
    pins = {**identity, "files": _pins(recipe, sha256)}
    trial = replace(catalog, pins={**catalog.pins, recipe.ref: validate(Pins, pins, "--sha256")})
    if namesakes and replaceable == namesakes:
        notes.append(f"datamgr ships {namesakes[-1]} too. In this home, {bare} now means your own dataset.")
    lineage = lineage_of(trial, recipe)

    manifest_file = folder / "manifests" / recipe_file.name
    # The pins go first: a recipe without them would be fetched unchecked.
    if sha256:
        write_private(manifest_file, tomli_w.dumps(pins).encode())
    write_private(recipe_file, tomli_w.dumps(document).encode())
    workspace.reread_catalog()
    return Added(
        **workspace.dataset(recipe.ref).names,
        recipe=str(recipe_file),
        manifest=str(manifest_file) if manifest_file.exists() else None,
        terms=list(dict.fromkeys(link.terms.id for link in lineage)),
        needs_acceptance=any(link.terms.needs_acceptance for link in lineage),
        stated=recipe.stated,
        title=recipe.title,
        citations=recipe.citations,
        parents=[parent.ref for parent in recipe.parents],
        origin=recipe.origin,
        notes=notes,
    )


def _as_given(terms: str, links: Sequence[str], version: str, *, hashed: bool) -> Described:
    specs = sources_of(links, hashed=hashed)
    first = specs[0]
    needed = SPECS[first["kind"]].model_fields.get("version")
    if needed and needed.is_required() and not first.setdefault("version", version):
        raise must_ask("That link names no version", "NAME@VERSION or the link of one version")
    return Described(specs, {"terms": terms, "version": str(first.get("version", "1"))}, [])


def _pins(recipe: Recipe, hashes: Sequence[str]) -> list[dict[str, str]]:
    source = recipe.official
    paths = [file.stored_as for file in source.named_files]
    if hashes and source.local_folder:
        folder = Path(source.local_folder)
        paths = [folder.name] if folder.is_file() else sorted(walk(folder))
    _require_one_each(hashes, len(paths))
    pairs = zip(paths, hashes, strict=False)
    return [{"path": path, "sha256": sha256, "evidence": "stated"} for path, sha256 in pairs]


def _require_one_each(hashes: Sequence[str], files: int) -> None:
    if hashes and len(hashes) != files:
        raise UsageError(
            f"Give --sha256 once for each file, in order: there are {files} whose names are known now, "
            f"and it was given {len(hashes)} times. Nothing was written."
        )
