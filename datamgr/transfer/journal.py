"""The record of which parts of a partial file have arrived.

One line of JSON, then a line `START END CRC32` for each block, appended after the block is written. Nothing
is synced: a block that a power cut lost fails its CRC, and is fetched again.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

from datamgr.errors import TransferError
from datamgr.transfer.editions import Edition

FORMAT_VERSION = 1
LARGEST_BLOCK = 16 * 2**20

_BLOCK = re.compile(rb"(\d{1,18}) (\d{1,18}) (\d{1,10})\n")


class Block(NamedTuple):
    start: int
    end: int
    crc: int


class Journal(NamedTuple):
    edition: Edition
    blocks: list[Block]


def header_line(identity: str, edition: Edition) -> bytes:
    header = {"format_version": FORMAT_VERSION, "identity": identity, **edition._asdict()}
    return json.dumps(header).encode() + b"\n"


def block_line(block: Block) -> bytes:
    # The first line end parts it from a line that a kill left unfinished.
    return b"\n%d %d %d\n" % block


def read_journal(file: Path, identity: str) -> Journal | None:
    """None if it is damaged, or is about another download."""
    try:
        with file.open("rb") as stream:
            header = json.loads(stream.readline(4096))
            if header["format_version"] > FORMAT_VERSION:
                raise TransferError(
                    f"A newer datamgr began a download in {file.parent}. It is untouched. "
                    "Upgrade datamgr, or delete that folder to start afresh."
                )
            edition = Edition(*(header[name] for name in Edition._fields))
            size = edition.size
            if header["identity"] != identity or not isinstance(size, int):
                return None
            if not isinstance(edition.validator, str | None):
                return None
            blocks = [
                Block(*map(int, match.groups())) for line in stream if (match := _BLOCK.fullmatch(line))
            ]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None
    return Journal(
        edition, sorted(b for b in blocks if b.start < b.end <= min(size, b.start + LARGEST_BLOCK))
    )
