"""Terms that a source or a folder shows to apply. They bind a copy, whatever its label says."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.terms import CREDENTIALED, PHYSIONET_TIERS, Terms
from datamgr.dataset import Dataset
from datamgr.sources.answers import spdx_id
from datamgr.sources.checksums import CHECKSUMS
from datamgr.store.holdings import Evidence
from datamgr.store.store import Store
from datamgr.terms import binding
from datamgr.terms.licences import licence_texts, may_hold_licence

UNSTATED = "unstated"
_TIER = re.compile(r"(credentialed|restricted)(?= health data| access\b)|contributor review")
_LICENCE = "LICENSE.txt"
_WGET_FOLDER = re.compile(r"/physionet\.org/files/([^/]+)")
_VERSIONED = re.compile(r"(.+-)?\d+(\.\d+)+")  # as wget and PhysioNet's zips name a project's folder
_DECORATION = re.compile(r"<[^<>]*>|[*_#=]")
_BEFORE_TITLE = re.compile(r"^(the |creative commons )")
_PHYSIONET_TITLE = re.compile(r"physionet (credentialed|restricted|contributor review) health data")
_CC_TITLE = re.compile(r"\battribution((?:[- ]non-?commercial|[- ]no-?deriv\w+|[- ]share-?alike)*) \d\.\d\b")
_CC_SHORT = re.compile(r"(?:\bcc[- ]|creativecommons\.org/licenses/)by((?:[- ](?:nc|nd|sa)\b)+)")
_CC_ID = re.compile(r"cc[- ]by((?:[- ](?:nc|nd|sa))*)([- ]\d\.\d.*)?")
# These ask no more than a notice, as the open terms that we ship do.
_PERMISSIVE = re.compile(
    r"0?bsd|isc|unlicense|pddl|cdla-permissive|wtfpl|zlib|afl|mit|apache|cc0|(other|unknown|open access)$"
)
_TITLE_LENGTH = 1000
_MOST_ENTRIES = 1000


def learn(store: Store, dataset: Dataset, shown: Iterable[Terms]) -> Dataset:
    """Record those of the terms `shown` that ask more than its lineage does. Returns the updated dataset."""
    new = binding.from_evidence(dataset, shown)
    for link in new:
        # Going on without them would give verdicts by the label alone.
        store.db.home.require_writable(f"recording the stricter terms of {dataset.name}")
        with store.db.transaction():
            found = Evidence(link=link, address=dataset.recipe.official.address)
            store.evidence.put(dataset.ref, found, link.terms.id)
            if held := store.holdings.get(dataset.ref):
                changes = {"lineage": [*held.lineage, link], "licence_conflict": True}
                store.holdings.put(dataset.ref, held.model_copy(update=changes))
    lineage = [*dataset.lineage, *new]
    return replace(dataset, lineage=lineage, holding=dataset.holding and store.holdings.get(dataset.ref))


def conflict(dataset: Dataset) -> str:
    label, *others = dict.fromkeys(link.terms.id for link in dataset.lineage)
    name = dataset.holding and dataset.holding.declared_licence
    claim = f"its source declares the licence {name!r}" if name else "its files name another licence"
    which = f"{label} applies"
    if others:
        which = f"{' and '.join([label, *others])} all apply, and the strictest decides"
    return f"{claim}, which conflicts with its label {label}. Here {which}."


def examine(store: Store, catalog: Catalog, dataset: Dataset, *, unpack: bool = False) -> Dataset:
    """Search a held copy for licences again, and record any that is stricter than its terms."""
    if dataset.made:
        return dataset
    return learn(store, dataset, in_copy(store, catalog, dataset, unpack))


def in_copy(store: Store, catalog: Catalog, dataset: Dataset, unpack: bool = False) -> list[Terms]:
    """The terms that a held copy's source declared, and those that its licence files name."""
    if not (holding := dataset.holding):
        return []
    files = (file for file in store.files.of(dataset.ref) if may_hold_licence(file.path))
    return [
        *declared(catalog, dataset, holding.declared_licence),
        *in_files(catalog, dataset, map(dataset.locate, files), holding.folder, unpack),
    ]


def tiers_in(text: str) -> list[str]:
    """The ids of the PhysioNet terms that a licence's name or a badge names."""
    return [PHYSIONET_TIERS[tier[0]] for tier in _TIER.finditer(text.lower())]


def declared(catalog: Catalog, dataset: Dataset, text: str | None) -> Iterator[Terms]:
    """What a source's own words for its licence and its tier of access come to."""
    text = (text or "").lower()
    if tiers := tiers_in(text):
        yield from map(catalog.terms_for, tiers)
        return
    label = dataset.lineage[0].terms
    names = [text] if text and spdx_id(text) != text else text.split(", ")
    for name in filter(None, names):
        name = (spdx_id(name) or name).lower()
        if family := _CC_ID.fullmatch(name):  # its other versions have the same three limits
            name = f"cc-by{family[1].replace(' ', '-')}-4.0"
        if terms := catalog.terms.get(name):
            yield terms
        # A shipped recipe, or terms that the user wrote, already took this licence into account.
        elif not (dataset.shipped or _PERMISSIVE.match(name)) and label.id.lower() in shipped_catalog().terms:
            yield catalog.terms_for(UNSTATED)


def in_files(
    catalog: Catalog, dataset: Dataset, places: Iterable[str], folder: str | None, unpack: bool = False
) -> Iterator[Terms]:
    """By the licence files among `places` or packed in them, and by the project that `folder` lies in."""
    real_places = _real_places(folder)
    if not dataset.shipped:
        yield from _of_shipped_projects(catalog, real_places)
    beside = [os.path.join(folder, _LICENCE)] if folder else []  # a single file that was recorded
    above = [str(up / _LICENCE) for real in real_places for up in real.parents if _is_project(up)]
    for place in dict.fromkeys([*places, *beside, *above]):
        for text in licence_texts(place, unpack and not dataset.shipped):
            yield from named_in(catalog, dataset, text)


def around(catalog: Catalog, dataset: Dataset) -> Terms | None:
    """The PhysioNet terms that its place suggests: a licence further above, or wget's folders."""
    holding, tiers = dataset.holding, set(PHYSIONET_TIERS.values())
    if holding is None or holding.has_stated_tier or any(link.terms.id in tiers for link in dataset.lineage):
        return None
    real_places = _real_places(holding.folder)
    for place in (up / _LICENCE for real in real_places for up in real.parents):
        for text in licence_texts(str(place), unpack=False):
            if tier := next((t for t in named_in(catalog, dataset, text) if t.id in tiers), None):
                return tier
    # A protected project can carry an open licence, so only its page or the catalog tells its tier.
    shipped = (recipe.official.checksum_list for recipe in shipped_catalog().recipes.values())
    unknown = _wget_projects(real_places) - {project.project for project in shipped if project}
    return catalog.terms_for(CREDENTIALED) if unknown else None


def _is_project(folder: Path) -> bool:
    return bool(_VERSIONED.fullmatch(folder.name)) or os.path.isfile(folder / CHECKSUMS)


def named_in(catalog: Catalog, dataset: Dataset, text: str) -> Iterator[Terms]:
    """Further down, only a title counts: a second licence has one, and a mention of another has none."""
    text = _DECORATION.sub(" ", text.lower())
    opening = " ".join(text[:_TITLE_LENGTH].split())
    lines = [_BEFORE_TITLE.sub("", " ".join(line.split())) for line in text.splitlines()]
    for tier in filter(None, [_PHYSIONET_TITLE.search(opening), *map(_PHYSIONET_TITLE.match, lines)]):
        yield catalog.terms_for(PHYSIONET_TIERS[tier[1]])
    if dataset.shipped:
        return
    titles = [_CC_TITLE.search(opening), _CC_SHORT.search(opening), *map(_CC_TITLE.match, lines)]
    for cc in filter(None, titles):
        limits = (("commercial", "nc"), ("deriv", "nd"), ("alike", "sa"))
        name = "".join(f"-{short}" for word, short in limits if word in cc[1] or short in cc[1])
        yield from declared(catalog, dataset, f"cc-by{name}")


def _real_places(folder: str | None) -> list[Path]:
    """The folder's real path, and where the links at its top lead."""
    if not folder:
        return []
    links = []
    with suppress(OSError), os.scandir(folder) as entries:
        links = [entry.path for entry in islice(entries, _MOST_ENTRIES) if entry.is_symlink()]
    # One for each folder that they lead into.
    targets = {target.parent: target for target in map(Path, map(os.path.realpath, links))}
    return [Path(os.path.realpath(folder)), *targets.values()]


def _wget_projects(real_places: list[Path]) -> set[str]:
    return {found[1] for real in real_places if (found := _WGET_FOLDER.search(real.as_posix()))}


def _of_shipped_projects(catalog: Catalog, real_places: list[Path]) -> Iterator[Terms]:
    """wget brings no licence with a part of a project, but its folders spell the address."""
    slugs = _wget_projects(real_places)
    for recipe in shipped_catalog().recipes.values():
        if (project := recipe.official.checksum_list) and project.project in slugs:
            yield catalog.terms_for(recipe.terms)
