"""Upgrades of what earlier releases stored, where that takes the catalog or a dataset's files.

To add one, write a file with an `upgrade(store, catalog, held)` and call it in `Workspace._upgrade_once`.
It runs before the first verdict of every command, so it must cost little once it is done, and be safe to run
again after a kill. If a verdict depends on it and the home is read-only, it must raise.

Elsewhere, because of what they import: `store/migrations/` (the schema and the log), `tables/migrations.py`
(row counts) and `audit/migrations.py` (bundles).
"""
