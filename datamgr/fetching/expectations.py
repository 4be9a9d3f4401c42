"""Which hash a file must have, and on whose word."""

from collections.abc import Mapping
from typing import NamedTuple

from datamgr.catalog.pins import FilePin
from datamgr.fetching.options import Locked
from datamgr.store.files import FileRecord, HashEvidence
from datamgr.store.holdings import Repin

WHOSE: dict[HashEvidence, str] = {
    "measured": "the catalog's pin",
    "reported": "the catalog's pin, which others reported",
    "stated": "the recipe's pin",
    "locked": "the lock file",
    "published": "the source's published hash",
    "repinned": "your own pin",
    "first-seen": "as first recorded",
    "built": "as built",
}


class Expected(NamedTuple):
    sha256: str
    bytes: int | None
    evidence: HashEvidence

    @property
    def overrides_source(self) -> bool:
        """Someone has looked and taken these bytes, so a published hash that differs is old news."""
        return self.evidence == "repinned"


class Expectations:
    def __init__(
        self,
        pins: dict[str, FilePin],
        repins: Mapping[str, Repin],
        records: dict[str, FileRecord],
        locked: Locked | None,
    ) -> None:
        self.pins, self.repins, self._records, self._locked = pins, repins, records, locked or Locked()

    @property
    def gone(self) -> set[str]:
        """The paths that someone has acknowledged to be no longer there."""
        return set(filter(self.is_gone, self.repins))

    def is_gone(self, path: str) -> bool:
        return path in self.repins and self.repins[path].sha256 is None

    def of(self, path: str, published: str | None = None) -> Expected | None:
        """The first of: a lock file's hash, a repin, the catalog's pin, the held file's, the source's."""
        own = self._without_lock(path, published)
        locked = self._locked.files.get(path)
        if locked is None or (own and own.sha256 == locked and own.evidence != "first-seen"):
            return own
        return Expected(locked, None, "repinned" if path in self._locked.repins else "locked")

    def pinned(self, path: str, sha256: str) -> HashEvidence | None:
        """The catalog's evidence for these bytes, which is as good after a repin as before."""
        pin = self.pins.get(path)
        return pin.evidence if pin and pin.sha256 == sha256 and path not in self._locked.files else None

    def locked_reason(self, path: str) -> str | None:
        return self._locked.repins.get(path)

    def _without_lock(self, path: str, published: str | None) -> Expected | None:
        if (repin := self.repins.get(path)) and repin.sha256:
            return Expected(repin.sha256, repin.bytes, "repinned")
        if pin := self.pins.get(path):
            return Expected(pin.sha256, pin.bytes, pin.evidence)
        record = self._records.get(path)
        if published and not (record and record.sha256 != published):
            return Expected(published, None, "published")
        if record:
            return Expected(record.sha256, record.bytes, record.evidence if not published else "first-seen")
        return None
