"""The command line. A command parses, calls one operation, and renders its result.

Command modules import only click at the top, so that `--help` and completion stay quick.
"""

from datamgr.cli.root import main

__all__ = ["main"]
