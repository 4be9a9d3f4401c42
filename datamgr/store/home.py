"""Where everything lies on disk."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import platformdirs

from datamgr.cached import cached_property
from datamgr.paths import expanded
from datamgr.store.private_files import make_private_folder, write_private

Area = Literal["data", "partial", "quarantine", "index", "tables"]
# Where a dataset's bytes lie, and go with `[storage] data`. All but the first are for the owner alone.
DATA_AREAS: tuple[Area, ...] = ("data", "partial", "quarantine", "tables")


@dataclass
class Home:
    root: Path
    storage: Path | None = None  # `[storage] data`

    def __post_init__(self) -> None:
        self.config = self.root / "config.toml"
        self.database = self.root / "manifest.db"
        self.keys = self.root / "keys.json"
        self.catalog = self.root / "catalog"
        self.arrivals = self.root / "arrivals"

    @classmethod
    def locate(cls, root: Path | None = None) -> Self:
        chosen = root or os.environ.get("DATAMGR_HOME") or platformdirs.user_data_dir("datamgr", False)
        return cls(Path(os.path.abspath(os.path.expanduser(chosen))))

    @cached_property
    def read_only(self) -> bool:
        return _read_only_by_environment() or any(
            os.path.exists(path) and not os.access(path, os.W_OK) for path in (self.root, self.database)
        )

    def require_writable(self, what: str = "this command") -> None:
        """Fails as a read-only mount would, but before any work is done."""
        if self.read_only:
            cause = " because DATAMGR_READONLY is set" if _read_only_by_environment() else ""
            message = f"{what} must write the home, which is read-only here{cause}"
            raise OSError(errno.EROFS, message, str(self.root))

    @property
    def named_spool(self) -> Path | None:
        named = os.environ.get("DATAMGR_SPOOL")
        return expanded(named).absolute() if named else None

    @property
    def spools(self) -> list[Path]:
        folders = [self.named_spool, self.storage and self.storage / "spool"]
        return list(dict.fromkeys(filter(None, folders)))

    def folder(self, area: Area, dataset: str) -> Path:
        """`dataset` is NAME@VERSION."""
        base = self.storage if self.storage and area != "index" else self.root
        return base.joinpath(area, *dataset.split("@"))

    def side_folders(self, dataset: str) -> list[Path]:
        """Its partial, quarantine and tables folders that exist. They hold its content too."""
        return [folder for area in DATA_AREAS[1:] if os.path.isdir(folder := self.folder(area, dataset))]

    def make_folder(self, area: Area, dataset: str) -> Path:
        self.require_writable()
        folder = self.folder(area, dataset)
        make_private_folder(folder)
        ignore = self.folder(area, "") / ".gitignore"
        if not ignore.exists():
            write_private(ignore, b"*\n")
        return folder

    def lock_file(self, name: str) -> Path:
        self.require_writable()
        make_private_folder(self.root / "locks")
        return self.root / "locks" / f"{name}.lock"


def _read_only_by_environment() -> bool:
    return os.environ.get("DATAMGR_READONLY", "").strip().lower() not in ("", "0", "false", "no", "off")
