"""Restricted files that are known by their hash, though their dataset may not be held."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.paperwork import is_paperwork
from datamgr.catalog.verdicts import is_restricted
from datamgr.errors import UsageError
from datamgr.leaks.match.probe import KNOWN_BY, SMALLEST_FILE
from datamgr.store.records import Records
from datamgr.terms.binding import lineage_of
from datamgr.terms.twins import Retired
from datamgr.workspace import Workspace


def known_files(workspace: Workspace, ignore: Collection[str]) -> dict[str, set[str]]:
    """Datasets by the start of a hash: the catalog's pins, and what `remove` kept of a dataset."""
    catalog, owners, published = workspace.catalog, defaultdict(set), set()
    for ref, recipe in catalog.recipes.items():
        pins = [pin for pin in catalog.pins_for(recipe).files if not is_paperwork(pin.path)]
        starts = [pin.sha256[:KNOWN_BY] for pin in pins if pin.bytes is None or pin.bytes >= SMALLEST_FILE]
        restricted = True
        with suppress(UsageError):  # terms that cannot be read permit nothing
            restricted = bool(starts) and is_restricted(lineage_of(catalog, recipe))
        if restricted and ref not in ignore:
            for start in starts:
                owners[start].add(ref)
        elif not restricted and ref in shipped_catalog().recipes:
            published.update(starts)
    for retired in Records(workspace.store.db, "retired", Retired).all() if workspace.store.db.exists else ():
        if (ref := retired.lineage[0].dataset) not in ignore:
            for start in retired.hashes:
                owners[start[:KNOWN_BY]].add(ref)
    return {start: refs for start, refs in owners.items() if start not in published}
