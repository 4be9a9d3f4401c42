"""Requests and resumable downloads, for every kind of source."""

from datamgr.transfer.access import Access
from datamgr.transfer.client import Client

__all__ = ["Access", "Client"]
