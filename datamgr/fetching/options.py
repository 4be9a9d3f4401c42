"""What a fetch or an adoption can be asked for, and which files `--include` means."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from datamgr.catalog.attestations import stated
from datamgr.catalog.suggestions import suggest
from datamgr.errors import UsageError, require_text
from datamgr.jama.options import JournalOptions
from datamgr.sources.interface import RemoteFile
from datamgr.sources.physionet.refusals import ORIGIN
from datamgr.store.files import FileRecord


@dataclass(frozen=True)
class Locked:
    """What a lock file says that one dataset must be."""

    files: Mapping[str, str] = field(default_factory=dict)  # SHA-256 by path
    repins: Mapping[str, str] = field(default_factory=dict)  # reasons by path
    withdrawn: Mapping[str, str] = field(default_factory=dict)  # reasons by article id
    revision: str | None = None


@dataclass(frozen=True)
class FetchOptions(JournalOptions):
    source: str | None = None
    include: Sequence[str] = ()
    repin: str | None = None  # the reason
    connections: int | None = None
    jobs: int | None = None
    refresh: bool = False  # ask the source again, even about what is held and intact
    repair: bool = False  # keep to the source and the part that are held
    locked: Locked | None = None

    def __post_init__(self) -> None:
        if self.repin is not None:
            object.__setattr__(self, "repin", stated(self.repin, "--repin"))


class Selection:
    """A pattern matches a path, the end of one, or a folder in one. No pattern means everything."""

    def __init__(self, patterns: Sequence[str]) -> None:
        require_text("".join(patterns))
        self.patterns = list(dict.fromkeys(patterns))
        self._tests = {pattern: _compiled(pattern) for pattern in self.patterns}

    def takes(self, path: str, url: str | None = None) -> bool:
        return not self._tests or any(_matches(*test, path, url) for test in self._tests.items())

    def includes(self, file: RemoteFile | FileRecord) -> bool:
        """The licence and the checksums come with any part."""
        return file.role != "data" or self.takes(file.path, file.url)

    def of(self, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        for pattern, test in self._tests.items():
            if not any(_matches(pattern, test, file.path, file.url) for file in files):
                hint = suggest(pattern, (file.path for file in files[:1000]))
                raise UsageError(f"{pattern!r} matches none of its files.{hint} Nothing was changed.")
        return list(filter(self.includes, files))

    def is_met_by(self, paths: Sequence[str]) -> bool:
        """Known without the source's listing only where every pattern is the whole path of a file."""
        return bool(self.patterns) and set(self.patterns) <= set(paths)


def _compiled(pattern: str) -> re.Pattern[str]:
    tidy = pattern.replace("\\", "/").removeprefix("./").strip("/")
    either = "|".join(map(fnmatch.translate, (tidy, f"*/{tidy}", f"{tidy}/*", f"*/{tidy}/*")))
    return re.compile(either, re.IGNORECASE)


def _matches(pattern: str, test: re.Pattern[str], path: str, url: str | None) -> bool:
    # A file that is stored under its base name can still be chosen by the folder that it has at the source.
    # PhysioNet's paths are kept whole, and the `files/` in its addresses is not a project's own `files/`.
    if url and "/" in pattern and "/" not in path and not url.startswith(f"{ORIGIN}/files/"):
        return bool(test.match(path) or test.match(unquote(urlsplit(url).path)))
    return bool(test.match(path))
