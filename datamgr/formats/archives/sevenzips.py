"""7-Zip archives, by py7zr. Their members are packed together, so all are unpacked at once, in memory."""

import io
from collections.abc import Iterator
from functools import partial
from typing import IO

from datamgr.formats import limits
from datamgr.formats.archives.members import Archive, Member
from datamgr.formats.errors import NotReadError, damaged
from datamgr.formats.known import SEVEN_ZIP

_UNPACK = "Unpack it with `7z x`, and add that folder."


def seven_zip_members(stream: IO[bytes], name: str) -> Iterator[Member]:
    """`stream` must be seekable."""
    py7zr, most = SEVEN_ZIP.library(name), limits.LARGEST_IN_MEMORY
    if not py7zr.is_7zfile(stream):
        raise NotReadError(f"{name} does not begin as a 7-Zip archive does.")
    unpacked = py7zr.io.BytesIOFactory(most)
    try:
        with py7zr.SevenZipFile(stream, max_extract_size=most) as archive:
            entries = [entry for entry in archive.list() if not entry.is_directory]
            if sum(entry.uncompressed for entry in entries) > most:
                raise NotReadError(f"{name} unpacks to over {limits.in_mib(most)}. {_UNPACK}")
            archive.extractall(factory=unpacked)
            contents = [unpacked.get(entry.filename) if entry.uncompressed else None for entry in entries]
    except NotReadError:
        raise
    except (py7zr.PasswordRequired, py7zr.UnsupportedCompressionMethodError, KeyError):
        raise NotReadError(f"{name} is encrypted, or packed in a way that is not read. {_UNPACK}") from None
    except Exception as error:  # each of its codecs has a class of its own
        if getattr(error, "errno", None):
            raise
        raise damaged(name, "a 7-Zip archive") from None
    for entry, content in zip(entries, contents, strict=True):
        yield Member(entry.filename, partial(_open, content), entry.uncompressed, is_link=entry.is_symlink)


def _open(content: IO[bytes] | None) -> io.BufferedReader:
    if content:
        content.seek(0)
    return io.BufferedReader(io.BytesIO(content.read() if content else b""))


class SevenZip(Archive):
    def __init__(self, stream: IO[bytes], name: str) -> None:
        super().__init__(name)
        for member in seven_zip_members(stream, name):
            self._add(member)
