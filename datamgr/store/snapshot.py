"""A private copy of the manifest DB, taken with no lock while another machine may be writing it.

SQLite journals a page before it changes it, and every commit rewrites the first page. So if the journal and
the first page are the same after the copy as before, the pair is what a crash at one moment would have left,
and opening it rolls back whatever was not committed.
"""

import random
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from datamgr.errors import StoreError
from datamgr.store.connection import BUSY_SECONDS

_PAGE = 4096


class Snapshot:
    def __init__(self, source: Path) -> None:
        self._source, self._folder = source, tempfile.mkdtemp(prefix="datamgr-")
        self.file = Path(self._folder, source.name)
        try:
            self._take()
        except BaseException:
            self.delete()
            raise

    @property
    def is_outdated(self) -> bool:
        return time.monotonic() >= self._next_copy_at and _state(self._source) != self._state

    def delete(self) -> None:
        """An open connection goes on reading it. Windows keeps it until that is closed."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _take(self) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while (started := time.monotonic()) < deadline:
            self._state = _state(self._source)
            shutil.copyfile(self._source, self.file)
            if _state(self._source) == self._state:
                if journal := self._state[1]:
                    Path(f"{self.file}-journal").write_bytes(journal)
                # Beside a busy writer, a reader would otherwise do little but copy.
                self._next_copy_at = started + 5 * (time.monotonic() - started)
                return
            time.sleep(random.uniform(0, 0.02))
        raise StoreError(
            f"The manifest DB ({self._source}) could not be read: another command has been changing it for "
            f"{BUSY_SECONDS} s without a pause. Run this command again when that one ends."
        )


def _state(file: Path) -> tuple[bytes, bytes | None]:
    """The first page and the journal. The page is read on both sides, so that no commit falls between."""
    while True:
        first_page, journal = _first_page(file), None
        with suppress(FileNotFoundError):
            journal = Path(f"{file}-journal").read_bytes()
        if _first_page(file) == first_page:
            return first_page, journal


def _first_page(file: Path) -> bytes:
    # Opened afresh each time, which is what makes an NFS client drop its cache.
    with file.open("rb") as stream:
        return stream.read(_PAGE)
