"""What a request holds, by the scan's engine."""

import base64
import re
import threading
from contextlib import nullcontext
from typing import NamedTuple

from datamgr.guarding.contents import Message, Part, parts_of
from datamgr.leaks.decode.unpack import Hashed
from datamgr.leaks.inputs import Bytes
from datamgr.leaks.match.examine import Whole, examine
from datamgr.leaks.match.probe import Search
from datamgr.leaks.scanner import scan_inputs

_HEX_DIGITS = bytes(byte if chr(byte) in "0123456789abcdefABCDEF" else 32 for byte in range(256))
_HEX_HASH = re.compile(rb" ([^ ]{64})(?= )")
_BASE64_HASH = re.compile(rb"[A-Za-z0-9+/]{43}=")  # as S3 is told it, in a header
_WHAT = {"file": "a file", "passage": "text", "short-records": "text", "rows": "rows"}
_SMALL = 1 << 18
_queue = threading.Lock()


class Seen(NamedTuple):
    found: dict[str, str]  # by dataset, what of it: "text", "rows", "a file" or "the hash of a file"
    unread: list[str]  # why some of it could not be read


def inspect(search: Search, message: Message) -> Seen:
    """Threads that take turns at each of numpy's short calls all finish late, so small requests queue."""
    with _queue if len(message.body) <= _SMALL else nullcontext():
        return _inspect(search, message)


def _inspect(search: Search, message: Message) -> Seen:
    decoded = list(parts_of(message))
    parts = [part for part in decoded if isinstance(part, Part)]
    seen = Seen({}, [str(why) for why in decoded if not isinstance(why, Part)])

    inputs = [Bytes(part.name, part.data) for part in parts]
    for part, scanned in zip(parts, scan_inputs(search, inputs, jobs=1), strict=True):
        for (_, dataset), tally in scanned.found.items():
            seen.found.setdefault(dataset, _WHAT[min(tally.levels)])
        seen.unread.extend(skip.reason for skip in scanned.skipped if part.must_read)

    # The Hub skips the upload of a file whose hash it knows, so the hash alone can publish it.
    hashes = {
        one.decode()
        for part in parts
        for one in _HEX_HASH.findall(b" %b " % part.data.translate(_HEX_DIGITS))
    }
    hashes |= {base64.b64decode(value).hex() for _, value in message.headers if _BASE64_HASH.fullmatch(value)}
    for _, outcome in examine(search, ((0, Hashed((), sha256, 0)) for sha256 in hashes)):
        if isinstance(outcome, Whole):
            seen.found.setdefault(outcome.dataset, "the hash of a file")
    return seen
