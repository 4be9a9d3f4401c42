"""Replies that come with Content-Encoding although `identity` was asked for.

The label means one of two things: the file is itself gzip and must be kept as it is, or the server
compressed it on the way and it must be unpacked. The raw bytes are stored first, and then it is decided.
"""

import gzip
import threading
import zlib
from pathlib import Path

from datamgr.catalog.addresses import base_name
from datamgr.errors import CancelledError, TransferError
from datamgr.transfer.downloads import Download
from datamgr.transfer.partial_file import READ_BYTES, PartialFile
from datamgr.transfer.replies import GZIP, is_compression

GZIP_NAMES = (".gz", ".tgz", ".bgz", ".gzip", ".svgz", ".mgz")
GZIP_MAGIC = b"\x1f\x8b"
ALWAYS_UNPACKED = 256 * 2**20
HIGHEST_RATIO = 200


def is_gzip_file(download: Download) -> bool:
    return download.key.lower().endswith(GZIP_NAMES) or base_name(download.url).lower().endswith(GZIP_NAMES)


def was_packed_in_transit(download: Download, encoding: str, file: Path, sha256: str, where: str) -> bool:
    if not is_compression(encoding) or sha256 == download.sha256:
        return False
    if download.sha256 is None and download.bytes == file.stat().st_size:
        return False
    if encoding not in GZIP:
        raise TransferError(
            f"{where} sent the file in a compression other than gzip, though none was asked for. "
            "Nothing was kept. Ask the site's owner, or download it yourself and use `datamgr adopt`."
        )
    with file.open("rb") as stream:
        if stream.read(2) != GZIP_MAGIC:
            return False
    if not is_gzip_file(download):
        return True
    try:
        with gzip.open(file) as inner:
            return inner.read(2) == GZIP_MAGIC
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False


def unpack(
    file: Path, into: PartialFile, download: Download, stop: threading.Event, where: str
) -> tuple[str, int]:
    """The SHA-256 and size of what was inside."""
    limit = max(ALWAYS_UNPACKED, HIGHEST_RATIO * file.stat().st_size, download.bytes or 0)
    size = 0
    try:
        with gzip.open(file) as stream:
            while data := stream.read(READ_BYTES):
                if stop.is_set():
                    raise CancelledError
                if size + len(data) > limit:
                    raise TransferError(
                        f"{where} sent a compressed reply that unpacks to over {limit:,} bytes, more than "
                        f"{HIGHEST_RATIO} times its size. Nothing was kept. If that is right, pin its size."
                    )
                into.write(size, data)
                size += len(data)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise TransferError(
            f"{where} sent a compressed reply that is cut short or damaged. Nothing was kept. Try again."
        ) from None
    return into.finish(size), size
