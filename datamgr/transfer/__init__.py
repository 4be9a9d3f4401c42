"""Requests and resumable downloads, for every kind of source."""

from datamgr.transfer.auth import Access
from datamgr.transfer.batch import download_all
from datamgr.transfer.client import Client
from datamgr.transfer.leftovers import drop_partials
from datamgr.transfer.mismatch import explain_mismatch
from datamgr.transfer.results import Arrival, Download, Failure
from datamgr.transfer.space import require_space

__all__ = [
    "Access",
    "Arrival",
    "Client",
    "Download",
    "Failure",
    "download_all",
    "drop_partials",
    "explain_mismatch",
    "require_space",
]
