"""What a fetch or an adoption can be asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from datamgr.catalog.attestations import stated


@dataclass(frozen=True)
class Locked:
    """What a lock file says that one dataset must be."""

    files: Mapping[str, str] = field(default_factory=dict)  # SHA-256 by path
    repins: Mapping[str, str] = field(default_factory=dict)  # reasons by path
    withdrawn: Mapping[str, str] = field(default_factory=dict)  # reasons by article id
    revision: str | None = None


@dataclass(frozen=True)
class FetchOptions:
    source: str | None = None
    include: Sequence[str] = ()
    repin: str | None = None  # the reason
    connections: int | None = None
    jobs: int | None = None
    refresh: bool = False  # ask the source again, even about what is held and intact
    repair: bool = False  # keep to the source and the part that are held
    locked: Locked | None = None
    # The rest concern a journal's articles.
    delay: float = 2.0
    limit: int | None = None
    cookies: Path | None = None
    transport: str = "httpx"
    saved: Path | None = None  # adopt them from here, and ask the journal for nothing

    def __post_init__(self) -> None:
        if self.repin is not None:
            object.__setattr__(self, "repin", stated(self.repin, "--repin"))
