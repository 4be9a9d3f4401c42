"""Zips that a host makes afresh for each request: their members are stable, and their bytes are not."""

import hashlib
import shutil
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path

from datamgr.formats.archives.zips import Zip
from datamgr.formats.errors import FormatError
from datamgr.transfer.retrying import RetryableError

_UNIX = 3


def repack(sent: Path, into: Path, top: str | None = None) -> bool:
    """Sorted, undated and uncompressed, so that the SHA-256 depends on the members alone.

    `top` renames the top folder, which otherwise changes with the repository's name and the ref's spelling.
    """
    with sent.open("rb") as stream, zipfile.ZipFile(into, "w") as stable:
        try:
            archive = Zip(stream, "the archive")
        except FormatError:
            return False
        for path in sorted(archive.members, key=str.encode):
            entry = zipfile.ZipInfo(f"{top}/{_within_top(path)}" if top else path)
            entry.create_system, entry.external_attr = _UNIX, 0o100644 << 16
            entry.file_size = archive.sizes[path]
            try:
                with archive.open(path) as member, stable.open(entry, "w") as copy:
                    shutil.copyfileobj(member, copy)
            except FormatError:
                raise RetryableError("The archive arrived damaged, and was not kept. Try again.") from None
    return True


def members_digest(file: Path, match: str) -> str | None:
    """The SHA-256 of the matching members' `sha256sum` lines. None for an archive that cannot be read."""
    listing = hashlib.sha256()
    try:
        with file.open("rb") as stream:
            archive = Zip(stream, "the archive")
            for path in sorted(archive.members, key=str.encode):
                if fnmatchcase(_within_top(path), match):
                    with archive.open(path) as member:
                        digest = hashlib.file_digest(member, "sha256")
                    listing.update(f"{digest.hexdigest()}  {_within_top(path)}\n".encode())
    except FormatError:
        return None
    return listing.hexdigest()


def _within_top(path: str) -> str:
    return path.split("/", 1)[-1]
