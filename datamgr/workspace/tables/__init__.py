"""Which tables a dataset's files hold, and how many rows each has."""

from datamgr.workspace.tables.plan import TablePlan
from datamgr.workspace.tables.records import layout_of, miscount, table_extent, warned
from datamgr.workspace.tables.settling import settle_tables

__all__ = ["TablePlan", "layout_of", "miscount", "settle_tables", "table_extent", "warned"]
