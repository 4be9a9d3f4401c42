"""Where everything lies on disk."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import platformdirs

from datamgr.store.private_files import make_private_folder, write_private

Area = Literal["data", "partial", "quarantine", "index", "tables"]


@dataclass(frozen=True)
class Home:
    root: Path
    storage: Path | None = None  # `[storage] data`

    @classmethod
    def locate(cls, root: Path | None = None) -> Self:
        chosen = root or os.environ.get("DATAMGR_HOME") or platformdirs.user_data_dir("datamgr", False)
        return cls(Path(os.path.abspath(os.path.expanduser(chosen))))

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def database(self) -> Path:
        return self.root / "manifest.db"

    @property
    def keys(self) -> Path:
        return self.root / "keys.json"

    @property
    def catalog(self) -> Path:
        return self.root / "catalog"

    @property
    def arrivals(self) -> Path:
        return self.root / "arrivals"

    def folder(self, area: Area, dataset: str) -> Path:
        """`dataset` is NAME@VERSION."""
        base = self.storage if self.storage and area != "index" else self.root
        return base.joinpath(area, *dataset.split("@"))

    def make_folder(self, area: Area, dataset: str) -> Path:
        folder = self.folder(area, dataset)
        make_private_folder(folder)
        ignore = self.folder(area, "") / ".gitignore"
        if not ignore.exists():
            write_private(ignore, b"*\n")
        return folder

    def lock_file(self, name: str) -> Path:
        make_private_folder(self.root / "locks")
        return self.root / "locks" / f"{name}.lock"
