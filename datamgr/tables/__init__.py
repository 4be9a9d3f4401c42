"""The tables that a dataset holds: finding, counting, typing and comparing them.

A fetch makes a `plan` of which files give which tables (`discovery` and `grouping` find those that no recipe
declares), `counting` reads them, `records` turns each count into a record, and `reconcile` updates the store.
A read then goes from a record to its `files`, and for `datamgr.table` on to `arrow`.
"""
