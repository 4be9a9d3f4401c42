"""`SHA256SUMS.txt`, as PhysioNet and `sha256sum` write it."""

import io
import re

from datamgr.catalog.base import check_relative_path
from datamgr.errors import TransferError

CHECKSUMS = "SHA256SUMS.txt"
MOST_BYTES = 512 * 2**20
MOST_FILES = 4_000_000
LONGEST_LINE = 4096

_LINE = re.compile(r"([0-9a-fA-F]{64})[ \t]+\*?(?:\./)?(.+)")


class ChecksumsError(TransferError):
    """Names a line by its number only: a path can hold a patient's id."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{CHECKSUMS} cannot be used: {problem}.")


def parse_checksums(data: bytes) -> dict[str, str]:
    """Each listed path with its SHA-256, in the file's order."""
    if len(data) > MOST_BYTES:
        raise ChecksumsError(f"it is larger than the limit of {MOST_BYTES // 2**20} MiB")
    # Counted first: holding that many entries would take over a gigabyte.
    if max(data.count(b"\n"), data.count(b"\r")) > MOST_FILES:
        raise ChecksumsError(f"it has more than the limit of {MOST_FILES:,} lines")
    hashes: dict[str, str] = {}
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")
    try:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), 1):
            if len(line.removesuffix("\n")) > LONGEST_LINE:
                raise ChecksumsError(f"line {number} is longer than the limit of {LONGEST_LINE:,} characters")
            if not (entry := line.strip()) or entry.startswith("#"):
                continue
            if not (match := _LINE.fullmatch(entry)):
                raise ChecksumsError(f"line {number} is not a SHA-256 (64 hexadecimal digits) and a path")
            if hashes.setdefault(check_relative_path(match[2]), digest := match[1].lower()) != digest:
                raise ChecksumsError(f"line {number} gives a second, different hash for a file")
            if len(hashes) > MOST_FILES:
                raise ChecksumsError(f"it lists more than the limit of {MOST_FILES:,} files")
    except UnicodeDecodeError:
        raise ChecksumsError("it is not UTF-8 text") from None
    except ValueError as error:
        raise ChecksumsError(f"the path on line {number} is unsafe: it {error}") from None
    if not hashes:
        raise ChecksumsError("it lists no files")
    return hashes
