"""One hash for a set of files."""

import hashlib
from collections.abc import Iterable


def listing_digest(files: Iterable[tuple[str, str]]) -> str:
    """Of (path, SHA-256) pairs: the SHA-256 of what `sha256sum` prints for them, in order of path."""
    digest = hashlib.sha256()
    for path, sha256 in sorted(files):
        digest.update(f"{sha256}  {path}\n".encode())
    return digest.hexdigest()
