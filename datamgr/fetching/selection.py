"""Which files `--include` means."""

import fnmatch
import re
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from datamgr.catalog.suggestions import suggest
from datamgr.errors import UsageError, require_text
from datamgr.sources.interface import RemoteFile
from datamgr.sources.physionet.refusals import ORIGIN
from datamgr.store.files import FileRecord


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
