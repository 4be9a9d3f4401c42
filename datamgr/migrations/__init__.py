"""Upgrades of what earlier releases stored, where that takes the catalog or a dataset's files.

To add one, write a file with an `upgrade(store, catalog, held)` and call it below. It runs before the first
verdict of every command, so it must cost little once it is done, and be safe to run again after a kill. If a
verdict depends on it and the home is read-only, it must raise.

Elsewhere, because of what they import: `store/migrations/` (the schema and the log), `tables/migrations.py`
(row counts) and `audit/migrations.py` (bundles).
"""

from collections.abc import Callable

from datamgr.catalog.catalog import Catalog
from datamgr.dataset import Dataset
from datamgr.migrations import unexamined_copies
from datamgr.store.store import Store


def upgrade_home(store: Store, catalog: Catalog, held: Callable[[], list[Dataset]]) -> None:
    unexamined_copies.upgrade(store, catalog, held)
