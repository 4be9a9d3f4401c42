"""The released address of `Workspace`."""

from datamgr.workspace import Workspace

__all__ = ["Workspace"]
