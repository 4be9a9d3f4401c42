"""Compressed streams and archives. Nothing is ever unpacked to disk.

`members_of` goes through any of them from start to end. `Zip` and `Tar` index the same listings by name.
"""

from datamgr.formats.archives.members import Archive, Member
from datamgr.formats.archives.streams import BUFFER, decompress, in_memory, stream_of
from datamgr.formats.archives.walk import members_of

__all__ = ["BUFFER", "Archive", "Member", "decompress", "in_memory", "members_of", "stream_of"]
