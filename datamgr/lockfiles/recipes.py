"""The user's own recipes and terms, in the form in which a lock file may publish them."""

from collections.abc import Iterable

from datamgr.catalog.addresses import is_redacted, redact
from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.origins import LocalSource, SourceSpec
from datamgr.catalog.recipe import Parent, Recipe
from datamgr.catalog.terms import Terms
from datamgr.dataset import Dataset
from datamgr.workspace import Workspace


def published_source(dataset: Dataset, source: SourceSpec) -> SourceSpec:
    """A folder, a signed address or a link to restricted data becomes a source that only `adopt` can meet."""
    if source.can_be_published and not source.grants_access:
        return source.without_secrets()
    if source.can_be_published and dataset.links_are_public and not is_redacted(source.link or ""):
        return source
    return LocalSource(kind="local", id=source.id, role=source.role, tables=source.tables)


def published_recipe(workspace: Workspace, dataset: Dataset) -> Recipe:
    """Without its prose and citations, which a rebuild does not need and which can name people."""
    recipe = dataset.recipe
    sources = [published_source(dataset, source) for source in recipe.sources]
    parents = [
        parent.model_copy(update={"version": workspace.dataset(parent.ref).recipe.version})
        for parent in recipe.parents
    ]
    if [source.kind for source in sources] != [source.kind for source in recipe.sources]:
        # The address that brought these terms is left out, so they are passed on as a parent's.
        for link in dataset.lineage:
            name, _, version = link.dataset.partition("@")
            if link.via == "source" and link.child == recipe.ref and name != recipe.name:
                parents += [] if name in (p.name for p in parents) else [Parent(name=name, version=version)]
    prose: dict[str, object] = {
        "title": "",
        "description": "",
        "homepage": None,
        "notes": [],
        "citations": [],
        "stated": None,
    }
    return recipe.model_copy(update={**prose, "sources": sources, "parents": parents})


def published_terms(terms: Terms) -> Terms:
    document = terms.model_dump(by_alias=True)
    document["url"] = _public_address(terms.url)
    for clause in document["permissions"].values():
        clause["read_at"] = _public_address(clause["read_at"])
    return Terms.model_validate(document)


def own_recipes_and_terms(
    workspace: Workspace, datasets: Iterable[Dataset]
) -> tuple[list[Recipe], list[Terms]]:
    """Of these datasets and all their ancestors, whatever does not ship."""
    recipes: dict[str, Recipe] = {}
    terms: dict[str, Terms] = {}
    pending = list(datasets)
    while pending:
        dataset = pending.pop()
        if not dataset.shipped and dataset.ref not in recipes:
            recipes[dataset.ref] = published_recipe(workspace, dataset)
            pending += [workspace.dataset(parent.ref) for parent in dataset.recipe.parents]
            terms |= {link.terms.id.lower(): link.terms for link in dataset.lineage}
    own = sorted(terms.keys() - shipped_catalog().terms.keys())
    return [recipes[ref] for ref in sorted(recipes)], [published_terms(terms[key]) for key in own]


def _public_address(place: str | None) -> str | None:
    """Anything but a web address may be a path on this machine."""
    return redact(place) if place and place.lower().startswith(("http://", "https://")) else None
