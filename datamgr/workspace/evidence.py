"""Terms that a source or a folder shows to apply. They bind a copy, whatever its label says."""

import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.lineage import Link
from datamgr.catalog.terms import USES, VERDICTS, Terms, refuses
from datamgr.catalog.verdicts import by_terms_alone
from datamgr.sources.answers import spdx_id
from datamgr.sources.checksums import CHECKSUMS
from datamgr.store.holdings import Evidence
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.licences import CREDENTIALED

UNSTATED = "unstated"
_TIERS = {
    "credentialed": CREDENTIALED,
    "restricted": "physionet-restricted-1.5.0",
    "contributor review": "physionet-contributor-review-1.5.0",
}
_TIER = re.compile(r"(credentialed|restricted)(?= health data| access\b)|contributor review")
_LICENCE_FILE = re.compile(r"(?i)(.*[/\\])?(licen[cs]es?|copying|dua)([-_. ][^/\\]*)?")
_PHYSIONET_TITLE = re.compile(r"physionet (credentialed|restricted|contributor review) health data")
_CC_TITLE = re.compile(r"\battribution((?:[- ]non-?commercial|[- ]no-?deriv\w+|[- ]share-?alike)*) \d\.\d\b")
_CC_ID = re.compile(r"cc[- ]by((?:[- ](?:nc|nd|sa))*)([- ]\d\.\d.*)?")
# These ask no more than a notice, as the open terms that we ship do.
_PERMISSIVE = re.compile(
    r"0?bsd|isc|unlicense|pddl|cdla-permissive|wtfpl|zlib|afl|mit|apache|cc0|(other|unknown|open access)$"
)
_TITLE_BYTES = 1000
_MOST_FILES = 200


def learn(workspace: Workspace, dataset: Dataset, shown: Iterable[Terms]) -> Dataset:
    """Record those of these terms that ask more than what binds it already, and give it with them."""
    lineage, store = list(dataset.lineage), workspace.store
    for terms in shown:
        if _asks_more(terms, lineage, dataset.shipped):
            lineage.append(link := Link(dataset=dataset.ref, terms=terms, via="recorded"))
            with store.db.transaction():
                found = Evidence(link=link, address=dataset.recipe.official.address)
                store.evidence.put(dataset.ref, found, terms.id)
                if held := store.holdings.get(dataset.ref):
                    changes = {"lineage": [*held.lineage, link], "licence_conflict": True}
                    store.holdings.put(dataset.ref, held.model_copy(update=changes))
    return replace(dataset, lineage=lineage, holding=dataset.holding and store.holdings.get(dataset.ref))


def conflict(dataset: Dataset) -> str:
    label, *others = dict.fromkeys(link.terms.id for link in dataset.lineage)
    name = dataset.holding and dataset.holding.declared_licence
    claim = f"its source declares the licence {name!r}" if name else "its files name another licence"
    which = (
        f"{' and '.join([label, *others])} all apply, and the strictest decides"
        if others
        else f"{label} applies"
    )
    return f"{claim}, which conflicts with its label {label}. Here {which}."


def examine(workspace: Workspace, dataset: Dataset) -> Dataset:
    """Look at a held copy again, since an earlier release may have recorded it under its label alone."""
    if dataset.holding is None or dataset.holding.made:
        return dataset
    files = (f for f in workspace.store.files.of(dataset.ref) if may_name_terms(f.path))
    shown = [*declared(workspace.catalog, dataset, dataset.holding.declared_licence)]
    shown += in_files(workspace.catalog, dataset, map(dataset.locate, files), dataset.holding.folder)
    return learn(workspace, dataset, shown)


def tiers_in(text: str) -> list[str]:
    """The ids of the PhysioNet terms that a licence's name or a badge names."""
    return [_TIERS[tier[0]] for tier in _TIER.finditer(text.lower())]


def declared(catalog: Catalog, dataset: Dataset, text: str | None) -> Iterator[Terms]:
    """What a source's own words for its licence and its tier of access come to."""
    text = (text or "").lower()
    if tiers := tiers_in(text):
        yield from map(catalog.terms_for, tiers)
        return
    label = dataset.lineage[0].terms
    for name in [text] if text and spdx_id(text) != text else filter(None, text.split(", ")):
        name = (spdx_id(name) or name).lower()
        if family := _CC_ID.fullmatch(name):  # its other versions have the same three limits
            name = f"cc-by{family[1].replace(' ', '-')}-4.0"
        if terms := catalog.terms.get(name):
            yield terms
        # Terms that we or the user drew up were drawn up with the licence in hand.
        elif not (dataset.shipped or _PERMISSIVE.match(name)) and label.id.lower() in shipped_catalog().terms:
            yield catalog.terms_for(UNSTATED)


def may_name_terms(path: str) -> bool:
    return path[-4:].lower() == ".zip" or bool(_LICENCE_FILE.fullmatch(path))


def in_files(
    catalog: Catalog, dataset: Dataset, places: Iterable[str], folder: str | None
) -> Iterator[Terms]:
    """By the titles of licence files: these, those in zips, and that of a project around `folder`."""
    for place in [*islice(places, _MOST_FILES), *_project_licence(folder)]:
        for opening in _openings(place):
            title = " ".join(opening.decode("utf-8", "replace").lower().split())
            if tier := _PHYSIONET_TITLE.search(title):
                yield catalog.terms_for(_TIERS[tier[1]])
            elif (cc := _CC_TITLE.search(title)) and not dataset.shipped:
                limits = (("commercial", "-nc"), ("deriv", "-nd"), ("alike", "-sa"))
                name = "".join(short for word, short in limits if word in cc[1])
                yield from declared(catalog, dataset, f"cc-by{name}")


def _project_licence(folder: str | None) -> Iterator[str]:
    for above in Path(os.path.realpath(folder)).parents if folder else ():
        if os.path.isfile(above / CHECKSUMS):
            yield str(above / "LICENSE.txt")
    if folder:
        yield os.path.join(folder, "LICENSE.txt")  # beside a single file that was recorded


def _openings(place: str) -> Iterator[bytes]:
    # A file that cannot be read is a finding of the check that hashes it.
    with suppress(OSError, zipfile.BadZipFile, RuntimeError, ValueError):
        if not os.path.isfile(place):
            return
        if place[-4:].lower() != ".zip":
            with open(place, "rb") as stream:
                yield stream.read(_TITLE_BYTES)
            return
        with zipfile.ZipFile(place) as archive:
            for name in islice(filter(_LICENCE_FILE.fullmatch, archive.namelist()), _MOST_FILES):
                with archive.open(name) as member:
                    yield member.read(_TITLE_BYTES)


def _asks_more(terms: Terms, lineage: list[Link], shipped: bool) -> bool:
    known = {name.lower() for link in lineage for name in (link.terms.id, link.terms.declared or "")}
    if terms.id.lower() in known:
        return False
    if terms.needs_acceptance:
        # The credentialed agreement holds all that the other tiers' do.
        return CREDENTIALED not in known
    for use in USES:
        ours, theirs = by_terms_alone(lineage, use), terms.clause(use)
        kept = {condition for link in lineage for condition in link.terms.clause(use).conditions}
        if VERDICTS.index(theirs.verdict) > VERDICTS.index(ours):
            return True
        if not (shipped or refuses(ours)) and (
            terms.unchanged_only or not kept.issuperset(theirs.conditions)
        ):
            return True
    return False
