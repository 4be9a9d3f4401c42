"""The one check of a path that a user asks datamgr to write: it must be no part of the store or a dataset."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import get_args

from datamgr.errors import StoreError, UsageError
from datamgr.paths import expanded
from datamgr.store import folders
from datamgr.store.home import Area
from datamgr.store.store import Store
from datamgr.workspace import Workspace

Place = tuple[Path, str]  # a file or folder, and what a refusal calls it
# Of a folder's entries, shallowest first. All are looked at where a file of another kind would be replaced.
_MOST_SEARCHED = 20_000


def require_free(
    workspace: Workspace,
    dest: Path,
    *,
    also: Iterable[Place] = (),
    signature: bytes | None = None,
    needs_store: bool = True,
) -> None:
    """`also` is what the command reads. `signature` is near the start of an earlier output of this kind.

    Without `needs_store` no passphrase is asked for, and a store that stays locked is no error.
    """
    target = _Target(dest, signature)
    for place, what in [*_own_places(workspace), *also]:
        target.refuse_if_in(place, what)
    try:
        if needs_store:
            held = list(_held_places(workspace, workspace.store))
        else:
            with Workspace(workspace.home.root) as silent:
                held = list(_held_places(workspace, silent.store))
    except StoreError:
        if needs_store:
            raise
        held = [(workspace.home.folder("data", ""), "datamgr's data folder")]
        if target.replaces_other_kind:
            raise UsageError(
                f"{dest} already exists, and the manifest DB cannot be opened to tell whether it is recorded "
                "data. Nothing was written. Name a new file."
            ) from None
    for place, what in held:
        target.refuse_if_in(place, what)
    for place, what in [*held, *also]:
        target.refuse_if_linked_from(place, what)


def _own_places(workspace: Workspace) -> Iterator[Place]:
    home = workspace.home
    for suffix in ("", "-journal", "-wal", "-shm", ".new"):
        yield Path(f"{home.database}{suffix}"), "the manifest DB"
    yield home.keys, "the manifest DB's key slots"
    yield home.config, "datamgr's settings"
    for folder in (home.root / "locks", home.arrivals):
        yield folder, "datamgr's own folder"
    for area in get_args(Area):
        yield home.folder(area, ""), f"datamgr's {area} folder"
    yield home.catalog, "your catalog"
    for catalog in workspace.config.catalogs:  # often a repository, whose root is the place for a lock file
        for part in ("recipes", "manifests", "licenses"):
            yield home.root / expanded(catalog) / part, "a catalog"
    key_files = [os.environ.get("DATAMGR_KEY_FILE")]
    with suppress(StoreError, OSError):
        key_files += [slot.path for slot in workspace.vault.read_keys().slots]
    for key_file in filter(None, key_files):
        yield expanded(key_file), "a key file of the manifest DB"


def _held_places(workspace: Workspace, store: Store) -> Iterator[Place]:
    for holding in store.holdings.all():
        ref, name = holding.dataset, holding.recipe.name
        yield workspace.home.folder("data", ref), f"the folder of {name}"
        if holding.folder is None:
            continue
        bystanders = store.bystanders.get(ref)
        if bystanders and bystanders.everything:
            for location in filter(None, (file.location for file in store.files.of(ref))):
                yield Path(holding.folder, location), f"a recorded file of {name}"
        else:
            yield Path(holding.folder), f"the folder of {name}"


class _Target:
    def __init__(self, dest: Path, signature: bytes | None) -> None:
        self._dest, self._real = dest, Path(os.path.realpath(dest))
        typed = Path(os.path.abspath(dest))
        self._own = _identity(self._real)
        # By identity too, since a mount or another letter case gives one folder two real paths.
        self._above = {_identity(path) for path in (self._real, *self._real.parents, *typed.parents)} - {None}
        self.replaces_other_kind = False
        if signature and os.path.isfile(dest):
            with open(dest, "rb") as stream:
                start = stream.read(200)
            self.replaces_other_kind = bool(start) and signature not in start

    def refuse_if_in(self, place: Path, what: str) -> None:
        if relation := self._relation(place):
            raise self._refusal(f"{relation} {what}")

    def refuse_if_linked_from(self, folder: Path, what: str) -> None:
        """A dataset's files may be links to anywhere, and writing there would change the dataset."""
        entries = folders.entries(folder, follow_links=True, on_error=folders.ignore_error)
        for _, entry in islice(entries, None if self.replaces_other_kind else _MOST_SEARCHED):
            suspect = entry.is_symlink() or (self._own and entry.inode() == self._own[1])
            if suspect and self._relation(Path(entry.path)):
                raise self._refusal(f"is reached by a link in {what}")

    def _relation(self, place: Path) -> str | None:
        if identity := _identity(place):
            same, inside = identity == self._own, identity in self._above
        else:
            real = os.path.realpath(place)
            same, inside = str(self._real) == real, self._real.is_relative_to(real)
        if same:
            return "is"
        return "is inside" if inside else None

    def _refusal(self, why: str) -> UsageError:
        return UsageError(f"{self._dest} {why}. Nothing was written. Name another place.")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
