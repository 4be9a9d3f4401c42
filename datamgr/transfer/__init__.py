"""Requests and resumable downloads, for every kind of source."""

from datamgr.transfer.auth import Access
from datamgr.transfer.batch import download_all
from datamgr.transfer.client import Client
from datamgr.transfer.downloads import Arrival, Download, Failure
from datamgr.transfer.partial_downloads import require_space

__all__ = ["Access", "Arrival", "Client", "Download", "Failure", "download_all", "require_space"]
