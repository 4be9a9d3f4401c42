"""What a source states of its dataset, read as the keys of a recipe."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin

from datamgr.catalog.addresses import identity
from datamgr.catalog.base import check_name
from datamgr.catalog.catalog import Catalog, matching
from datamgr.catalog.links import Keys, as_meant, doi_in, forwarding_address, known_kind, sources_of
from datamgr.catalog.origins import SPECS
from datamgr.catalog.origins.base import without_empty
from datamgr.catalog.reading import validate
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.terms import Terms
from datamgr.errors import GoneError, UsageError
from datamgr.network import connect, open_client
from datamgr.progress import Progress
from datamgr.sources.answers import one_line
from datamgr.sources.interface import Statement
from datamgr.sources.registry import source_class
from datamgr.terms.evidence import UNSTATED, tiers_in
from datamgr.transfer import Client
from datamgr.workspace import Workspace

MOST_HOPS = 5


class Described(NamedTuple):
    sources: list[Keys]
    keys: Keys  # the rest of the recipe
    notes: list[str]


def ask_source(workspace: Workspace, name: str, links: Sequence[str], progress: Progress) -> Described:
    with open_client(workspace, progress) as client, progress.waiting(f"Asking about {name}"):
        followed = [_follow_to_dataset(client, as_meant(link)) for link in links]
        first, *mirrors = sources_of(followed, asking=True)
        statement = None
        if SPECS[first["kind"]].downloads:
            first = source_class(first["kind"]).completed(first, client)
            spec = validate(SPECS[first["kind"]], first, "The source")
            statement = connect(workspace, spec, client).statement()
    if statement is None:
        raise UsageError(
            "This source states no licence. Give the page of its project, or --terms ID, such as MIT, "
            "CC-BY-4.0, unstated or confidential. Nothing was written."
        )
    catalog, notes = workspace.catalog, list(statement.notes)
    terms = _terms(catalog, statement, notes)
    known = {text: _in_catalog(catalog, text) for text in map(one_line, statement.parents) if text}
    released = statement.publishes_parents and terms != UNSTATED
    parents = {} if released else {recipe.ref: recipe for recipe in known.values() if recipe}
    origin = [recipe.name if recipe else text for text, recipe in known.items() if released or not recipe]
    if origin and not released:
        notes.append(f"The catalog lacks {', '.join(origin)}, whose terms may bind it too. See --parent.")
    version = statement.version and one_line(statement.version)
    first = without_empty(**first | statement.keys)
    stated = {
        "by": spec.model_copy(update=statement.keys).address,
        "on": workspace.today,
        "licence": statement.licence,
        "version": version,
        "access": statement.access,
        "parents": list(known),
    }
    cited = statement.citation and statement.citation.model_dump(exclude_defaults=True) | {"key": name}
    keys = {
        "version": version and _as_name(version),
        "terms": terms,
        "title": one_line(statement.title),
        "parents": [{"name": parent.name, "version": parent.version} for parent in parents.values()],
        "origin": origin,
        "stated": without_empty(**stated),
        "citations": cited and [cited],
    }
    return Described([first, *mirrors], without_empty(**keys), notes)


def _follow_to_dataset(client: Client, link: str) -> str:
    """A link that does not itself name its dataset is followed until it reaches one that does."""
    url, doi = forwarding_address(link), doi_in(link)
    if url is None:
        return link
    for _ in range(MOST_HOPS):
        response = client.request("GET", url, follow_redirects=False)
        if response.status_code == 404 and doi_in(url):
            raise GoneError(f"There is no DOI {doi}. Nothing was written.")
        if not response.has_redirect_location:
            if response.is_error:
                raise client.error_for(response, url)
            break
        url = urljoin(url, response.headers["location"])
        if url.startswith(("http://", "https://")) and known_kind(url):
            return url
    raise UsageError(
        f"{doi or 'The link'} leads to {client.describe(url)}, a page whose files datamgr cannot list. Give "
        "the links to the files, with --terms. Nothing was written."
    )


def _terms(catalog: Catalog, statement: Statement, notes: list[str]) -> str:
    licence = (statement.licence or "").lower()
    named = (one for one in catalog.terms.values() if licence and licence == _licence_name(catalog, one))
    terms = next(named, None)
    if statement.access and not (terms and terms.needs_acceptance):
        # Every agreement behind PhysioNet's login forbids sharing, whatever the licence beside it allows.
        chosen = tiers_in(statement.access)[0] if statement.signed_for else UNSTATED
        notes.append(
            f"Its files are not known to be open to all ({statement.access}), so its terms are {chosen}."
        )
        return chosen
    if terms is None:
        cause = (
            f"datamgr does not know the licence {statement.licence!r}" if licence else "It states no licence"
        )
        notes.append(f"{cause}, so its terms are {UNSTATED}.")
    return terms.id if terms else UNSTATED


def _licence_name(catalog: Catalog, terms: Terms) -> str | None:
    """As a source would give it. Terms that we drew up against a declared licence have none."""
    declared = (terms.declared or terms.id).lower()
    return declared if declared == terms.id.lower() or declared not in catalog.terms else None


def _in_catalog(catalog: Catalog, text: str) -> Recipe | None:
    """The dataset that a link, a DOI or a name means: in that very version, or else in the highest."""
    text, keys, place, page = as_meant(text), None, None, None
    doi = (doi_in(text) or "").lower()
    with suppress(ValueError):
        keys = known_kind(text) if "://" in text or doi else None
        # Not validated: a link to a project's latest version lacks a key, and still names its place.
        place = keys and SPECS[keys["kind"]].model_construct(**keys).place
        page = identity(text)
    found = [
        recipe
        for recipe in catalog.recipes.values()
        if (place and any(source.place == place for source in recipe.sources))
        or (recipe.homepage and identity(recipe.homepage) == page)
        or (doi and any((work.doi or "").lower() == doi for work in recipe.citations))
        or re.sub(r"[\W_]", "", text.lower()) == re.sub(r"[\W_]", "", recipe.name.lower())
    ]
    exact = [recipe for recipe in found if keys and recipe.version == keys.get("version")]
    if exact:
        return exact[0]
    return catalog.recipes[matching(found[0].name, catalog.recipes)[-1]] if found else None


def _as_name(version: str) -> str | None:
    try:
        return check_name(re.sub(r"[^A-Za-z0-9.+_-]+", "-", version).strip("-._+"))
    except ValueError:
        return None
