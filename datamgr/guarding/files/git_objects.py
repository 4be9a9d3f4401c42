"""What a run commits. Git links each object into place unseen, and later packs it with all the others."""

import hashlib
import os
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from datamgr.copies import kinds
from datamgr.store.copies import Copies, Copy
from datamgr.store.hashing import digest_file

_MOST_READ = 16 << 20  # bytes


def as_copies(objects: Iterable[Copy], harmless: Iterable[str]) -> Iterator[Copy]:
    """Those that may hold data. `harmless` are the files that the run opened and that are no copies.

    Each goes by the hash of its content, so that clearing a file clears what was committed of it.
    """
    by_size: dict[int, list[str]] = {}
    for path in harmless:
        with suppress(OSError):
            by_size.setdefault(os.path.getsize(path), []).append(path)
    for copy in objects:
        with suppress(OSError, zlib.error), open(copy.path, "rb") as stream:
            header, _, body = (
                zlib.decompressobj().decompress(stream.read(_MOST_READ), _MOST_READ).partition(b"\0")
            )
            copy = copy._replace(sha256=hashlib.sha256(body).hexdigest())
            if header.startswith(b"blob"):
                if all(digest_file(path).sha256 != copy.sha256 for path in by_size.get(len(body), ())):
                    yield copy
            elif not header.startswith(b"tree") and kinds.is_data(body):
                yield copy._replace(through_tool=[])  # `git status` opens a commit, so only a push counts


def pushed(store: Copies, opened: Collection[str]) -> Iterator[Copy]:
    """The recorded objects that a run has opened, or that lie in a pack which it has."""
    cleared = store.cleared()
    for folder in {match[1] for match in map(kinds.GIT_OBJECTS.match, opened) if match}:
        copies = [copy for copy in store.under(folder) if copy.sha256 not in cleared]
        listings = [path for path in opened if copies and path.startswith(folder) and path.endswith(".idx")]
        packed = b"".join(Path(path).read_bytes() for path in listings if os.path.exists(path))
        for copy in copies:
            loose = kinds.GIT_OBJECT.match(copy.path)
            if copy.path in opened or (loose and bytes.fromhex(loose[2].replace("/", "")) in packed):
                yield copy
