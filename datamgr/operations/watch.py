"""Noticing what other commands have changed, for the terminal UI, which stays open."""

from contextlib import suppress
from pathlib import Path

from datamgr.catalog.config import read_config
from datamgr.catalog.policies import policy_files
from datamgr.paths import expanded
from datamgr.workspace import Workspace


class Watch:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._files: object = None
        self._record: object = None

    def changed(self) -> bool:
        """Whether anything changed since the last call: true at first. Rereads the config and catalog."""
        workspace, before = self._workspace, (self._files, self._record)
        db = workspace.store.db
        self._record = (db.changes_elsewhere(), workspace.store.log.head(), workspace.today)
        files = self._settings_on_disk()
        if self._files not in (None, files):
            workspace.config = read_config(workspace.home.config)
            workspace.reread_catalog()
        self._files = files  # only now, so that a broken config is refused until it is mended
        return before != (self._files, self._record)

    def _settings_on_disk(self) -> set[tuple[Path, int, int]]:
        home = self._workspace.home
        catalogs = [home.catalog, *(home.root / expanded(f) for f in self._workspace.config.catalogs)]
        folders = (one / kind for one in catalogs for kind in ("recipes", "manifests", "licenses"))
        files = [home.config, *policy_files(catalogs), *(file for one in folders for file in one.glob("*"))]
        stamps = set()
        for file in files:
            with suppress(OSError):
                status = file.stat()
                stamps.add((file, status.st_mtime_ns, status.st_size))
        return stamps
