"""0.1.0 recorded only the ids of a removed dataset's terms. They are looked up on each reading."""

from collections.abc import Callable
from contextlib import suppress

from datamgr.catalog.catalog import Catalog
from datamgr.catalog.terms import Link
from datamgr.catalog.verdicts import is_restricted
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.store.holdings import Deletion


def upgraded(deletion: Deletion, catalog: Catalog, look_up: Callable[[str], Dataset]) -> Deletion:
    if deletion.lineage:
        return deletion
    lineage = _lineage(deletion, catalog, look_up)
    restricted = not lineage or is_restricted(lineage)
    return deletion.model_copy(update={"lineage": lineage, "restricted": restricted})


def _lineage(deletion: Deletion, catalog: Catalog, look_up: Callable[[str], Dataset]) -> list[Link]:
    """Empty if any of its terms has left the catalog."""
    with suppress(UsageError):  # its recipe may be gone
        lineage = look_up(deletion.dataset).lineage
        if deletion.terms == list(dict.fromkeys(link.terms.id for link in lineage)):
            return lineage
    if not all(name.lower() in catalog.terms for name in deletion.terms):
        return []
    return [
        Link(dataset=deletion.dataset, terms=catalog.terms[name.lower()], via="recorded" if place else "own")
        for place, name in enumerate(deletion.terms)
    ]
