"""Compressed streams and archives. Nothing is ever unpacked to disk."""

from datamgr.formats.archives.members import Archive, Member
from datamgr.formats.archives.streams import BUFFER, bomb, decompress, in_memory, starts_like_bomb, stream_of

__all__ = ["BUFFER", "Archive", "Member", "bomb", "decompress", "in_memory", "starts_like_bomb", "stream_of"]
