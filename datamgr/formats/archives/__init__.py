"""Compressed streams and archives. Nothing is ever unpacked to disk."""

import io
from collections.abc import Iterator
from pathlib import PurePosixPath

from datamgr.formats.archives.members import Archive, Member
from datamgr.formats.archives.sevenzips import seven_zip_members
from datamgr.formats.archives.streams import BUFFER, decompress, in_memory, stream_of
from datamgr.formats.archives.tars import tar_members
from datamgr.formats.archives.zips import zip_members
from datamgr.formats.known import SEVEN_ZIP, TAR, ZIP, Format

__all__ = ["BUFFER", "Archive", "Member", "decompress", "in_memory", "members_of", "stream_of"]


def members_of(
    stream: io.BufferedReader, name: str, packing: Format, *, refuse_bombs: bool = True
) -> Iterator[Member]:
    """A compressed stream has one member. A tar's can each be opened only until the next is asked for.

    Listing and reading raise a FormatError for what is damaged. A caller that limits the unpacked bytes
    itself can turn off `refuse_bombs`.
    """
    if packing is ZIP:
        yield from zip_members(stream if stream.seekable() else in_memory(stream, name), name)
    elif packing is SEVEN_ZIP:
        yield from seven_zip_members(stream if stream.seekable() else in_memory(stream, name), name)
    elif packing is TAR:
        yield from tar_members(stream, name)
    else:
        yield Member(PurePosixPath(name).stem, lambda: decompress(stream, packing, name, refuse_bombs))
