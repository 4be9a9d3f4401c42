"""datamgr's own folders for one dataset. Bytes that it cannot make again are set aside, never deleted."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamgr.store import arrivals, folders
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file
from datamgr.store.home import Home
from datamgr.store.private_files import make_private_folder


class Folder:
    def __init__(self, home: Home, ref: str) -> None:
        self._home, self._ref, self._root = home, ref, home.folder("data", ref)
        self._made: set[str] = set()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A path to make a file at."""
        folder = self._home.make_folder("partial", self._ref) / "scratch"
        shutil.rmtree(folder, ignore_errors=True)  # left by a kill
        make_private_folder(folder)
        try:
            yield folder / "new"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def move_in(self, file: Path, path: str, sha256: str, earlier: FileRecord | None) -> int:
        """Put checked bytes in their place, and give their modification time."""
        target = f"{self._root}{os.sep}{path}"
        if (parent := os.path.dirname(target)) not in self._made:
            self._home.make_folder("data", self._ref)
            make_private_folder(Path(parent))
            self._made.add(parent)
        arrivals.note(self._home, self._ref, path)
        if str(file) != target:
            self.clear(path, earlier, sha256)
            shutil.move(file, target)
        os.chmod(target, 0o600)
        return os.stat(target).st_mtime_ns

    def clear(self, path: str, record: FileRecord | None = None, incoming_sha256: str | None = None) -> None:
        if not os.path.lexists(file := f"{self._root}{os.sep}{path}"):
            return
        sha256 = digest_file(file).sha256
        if sha256 == incoming_sha256 or (
            record and record.role in ("built", "page") and record.sha256 == sha256
        ):
            os.unlink(file)
        else:
            self.quarantine(Path(file), path, sha256)

    def quarantine(self, file: Path, path: str, sha256: str) -> Path:
        return folders.quarantine(self._home, self._ref, file, path, sha256)
