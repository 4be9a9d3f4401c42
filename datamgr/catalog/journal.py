"""The part of a recipe that says how a journal's pages are read."""

from datamgr.catalog.base import Name, Strict


class Journal(Strict):
    links: Name = "links"  # the table that lists the articles
