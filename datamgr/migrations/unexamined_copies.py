"""0.1.0 recorded a copy under its recipe's terms alone, whatever licence lay among its files."""

import os
from collections.abc import Callable
from contextlib import suppress

from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.verdicts import is_restricted
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.store.holdings import Examined
from datamgr.store.store import Store


def upgrade(store: Store, catalog: Catalog, held: Callable[[], list[Dataset]]) -> None:
    refs = set(store.holdings.datasets()) - set(store.examined.datasets()) - shipped_catalog().recipes.keys()
    if not refs:
        return
    for dataset in (one for one in held() if one.ref in refs):
        if not dataset.made:
            _examine(store, catalog, dataset)
        if os.access(dataset.folder, os.R_OK):  # otherwise its disk may not be mounted today
            with suppress(DatamgrError):  # a read-only home: the next command examines it again
                store.examined.put(dataset.ref, Examined())


def _examine(store: Store, catalog: Catalog, dataset: Dataset) -> None:
    from datamgr.terms import evidence

    found = evidence.in_copy(store, catalog, dataset)
    if is_restricted(dataset.lineage):
        # Already restricted: tighten the verdicts, but ask for no new acceptance.
        found = [terms.model_copy(update={"needs_acceptance": False}) for terms in found]
    else:
        # The project's tier of access was never recorded. The agreement that was kept is the next best sign.
        for document in store.documents.all(dataset.ref):
            if document.kind == "agreement":
                found += evidence.named_in(catalog, dataset, document.text)
    evidence.learn(store, dataset, found)
