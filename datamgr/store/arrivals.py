"""Which files datamgr itself put in a dataset's folder, noted before each is moved there.

The manifest DB learns of a file up to a second later. After a kill in between, `remove` would take it for the
user's own. A name could identify a patient, so each line is a digest of one.
"""

import os
from collections.abc import Iterable

from datamgr.store.files import path_digest
from datamgr.store.home import Home
from datamgr.store.private_files import make_private_folder


def note(home: Home, dataset: str, path: str) -> None:
    make_private_folder(home.arrivals)
    descriptor = os.open(home.arrivals / dataset, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    with open(descriptor, "wb") as stream:
        stream.write(f"\n{path_digest(path)}".encode())  # the break ends any line that a kill cut short


def among(home: Home, dataset: str, paths: Iterable[str]) -> set[str]:
    try:
        noted = set((home.arrivals / dataset).read_bytes().split())
    except FileNotFoundError:
        return set()
    return {path for path in paths if path_digest(path).encode() in noted}


def forget(home: Home, dataset: str) -> None:
    (home.arrivals / dataset).unlink(missing_ok=True)
