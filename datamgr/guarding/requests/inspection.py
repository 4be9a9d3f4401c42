"""What a request or a file holds, by the scan's engine."""

import base64
import re
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from datamgr.copies.kinds import SMALL
from datamgr.guarding.requests.contents import Message, Part, parts_of
from datamgr.leaks.decode.folding import Folded
from datamgr.leaks.decode.pieces import Event, Hashed
from datamgr.leaks.index.file import Prefilter
from datamgr.leaks.index.fingerprints import VALUE, Fingerprinter, Kind
from datamgr.leaks.inputs import Bytes, File, Input
from datamgr.leaks.match.examine import Whole, examine
from datamgr.leaks.match.probe import Search
from datamgr.leaks.sampling import samples
from datamgr.leaks.scanner import ids_in, scan_inputs

_HEX_DIGITS = bytes(byte if chr(byte) in "0123456789abcdefABCDEF" else 32 for byte in range(256))
_HEX_AS_ZERO = re.sub(rb"[^ ]", b"0", _HEX_DIGITS)
_HEX_HASH = re.compile(rb" ([^ ]{64})(?= )")
_BASE64_HASH = re.compile(rb"[A-Za-z0-9+/]{43}=")  # as S3 is told it, in a header
_WHAT = {"file": "a file", "passage": "text", "short-records": "text", "rows": "rows"}
_SMALL_REQUEST = 1 << 18
_LARGEST_BATCH, _GATHER_SECONDS = 64, 0.0001
_MANY_REQUESTS = 8  # more will follow, and between them they will touch most of an index
_READ_WHOLE = 4 << 20  # bytes of a file; of a larger one, about as much is sampled
_SEVERAL_IDS = 3
_SHORTEST_NAME = 4  # letters


@dataclass
class Seen:
    found: dict[str, str] = field(default_factory=dict)  # by dataset, what of it: "text", "rows", "a file"
    unread: list[str] = field(default_factory=list)  # why some of it could not be read


@dataclass
class _Batch:
    messages: list[Message] = field(default_factory=list)
    seen: list[Seen] = field(default_factory=list)
    done: threading.Event = field(default_factory=threading.Event)


class Inspector:
    def __init__(self, search: Search, public: Collection[str], published: Collection[str]) -> None:
        """`published` are those of the `public` datasets that are, byte for byte, as anyone can get them."""
        self.search = replace(search, prefilter=Prefilter.of([target.index for target in search.targets]))
        self._public, self._published = public, published
        self._batch, self._joining = _Batch(), threading.Lock()
        self._small, self._large = threading.Lock(), threading.Lock()
        self._requests = 0

    def request(self, message: Message) -> Seen:
        """The engine's cost is mostly for each call, so small requests that wait together share one."""

        def alone(search: Search) -> Seen:
            return _requests(search, [message])[0]

        self._requests += 1
        if self._requests == _MANY_REQUESTS:
            for target in self.search.targets:
                target.index.read_ahead()
        if len(message.body) > _SMALL_REQUEST:
            with self._large:  # one at a time, since decoding takes several times its size
                return self._excused(alone(self.search), alone)
        with self._joining:
            batch, place = self._batch, len(self._batch.messages)
            batch.messages.append(message)
        if place:
            batch.done.wait()
        else:
            self._examine(batch)
        return self._excused(batch.seen[place] if batch.seen else alone(self.search), alone)

    def _examine(self, batch: _Batch) -> None:
        """By the thread that began it. If that fails, each of the others examines its own request."""
        try:
            with self._small:
                count = 0
                while count < (count := len(batch.messages)) < _LARGEST_BATCH:  # while more keep coming
                    time.sleep(_GATHER_SECONDS)
                with self._joining:
                    self._batch = _Batch()
                batch.seen = _requests(self.search, batch.messages)
        finally:
            batch.done.set()

    def files(self, paths: Sequence[str]) -> list[Seen]:
        groups = [[(item, True) for item in samples(path, _READ_WHOLE)] for path in paths]
        results = []
        for path, group, first in zip(paths, groups, _parts(self.search, groups), strict=True):
            results.append(seen := self._excused(first, lambda search: _parts(search, [group])[0]))  # noqa: B023
            if not group or not isinstance(group[0][0], File):
                seen.unread.append("it was only sampled" if group else "it could not be opened")
            elif group[0][0].size <= SMALL:  # it would pass for settings
                with suppress(OSError):
                    counts = ids_in(self.search, Path(path).read_text(errors="replace"))
                    for ref, (known, alike) in counts.items():
                        if known >= _SEVERAL_IDS and 2 * known >= alike and ref not in self._public:
                            seen.found.setdefault(ref, "ids")
        return results

    def singled_out(self, text: str, phrases: list[str]) -> dict[str, str]:
        """Too little for a scan: one id in `text`, or a phrase that is a whole cell, as a name is."""
        search, folded = self.search, Folded(phrases)
        lengths = np.minimum(np.diff(folded.part_starts), VALUE)
        cells = Fingerprinter(search.key).spans(Kind.VALUE, folded, folded.part_starts[:-1], lengths)
        cells = cells[(lengths >= _SHORTEST_NAME) & ~search.is_open(cells)]
        found = {target.dataset: "a value" for target in search.targets if target.index.has(cells).any()}
        return found | dict.fromkeys(ids_in(search, text), "an id")

    def _excused(self, seen: Seen, again: Callable[[Search], Seen]) -> Seen:
        """A model's predictions quote the benchmark that they answer. That does not guard its questions."""
        search, public = self.search, {ref: what for ref, what in seen.found.items() if ref in self._public}
        if len(public) == len(seen.found):
            return seen
        excuses = [t.index for t in search.targets if t.dataset in public and t.dataset in self._published]
        if excuses:
            seen.found = public | again(replace(search, open_indexes=search.open_indexes + excuses)).found
        return seen


def _requests(search: Search, messages: list[Message]) -> list[Seen]:
    decoded = [list(parts_of(message)) for message in messages]
    parts = [[part for part in some if isinstance(part, Part)] for some in decoded]
    results = _parts(search, [[(Bytes(p.name, p.data), p.must_read) for p in some] for some in parts])
    hashes: list[tuple[int, Event]] = []
    for number, message in enumerate(messages):
        results[number].unread[:0] = [str(why) for why in decoded[number] if not isinstance(why, Part)]
        # The Hub skips the upload of a file whose hash it knows, so the hash alone can publish it.
        likely = (part.data for part in parts[number] if b"0" * 64 in part.data.translate(_HEX_AS_ZERO))
        texts = (b" %b " % data.translate(_HEX_DIGITS) for data in likely)
        named = {one.decode() for text in texts for one in _HEX_HASH.findall(text)}
        named |= {base64.b64decode(one).hex() for _, one in message.headers if _BASE64_HASH.fullmatch(one)}
        hashes += [(number, Hashed((), sha256, 0)) for sha256 in named]
    for number, outcome in examine(search, hashes):
        if isinstance(outcome, Whole):
            results[number].found.setdefault(outcome.dataset, "the hash of a file")
    return results


def _parts(search: Search, groups: list[list[tuple[Input, bool]]]) -> list[Seen]:
    """One result for each group of inputs. With each input comes whether it must be read in full."""
    results = [Seen() for _ in groups]
    flat = [(seen, *pair) for seen, group in zip(results, groups, strict=True) for pair in group]
    items = list(dict.fromkeys(item for _, item, _ in flat))  # a client's requests have the same headers
    scans = dict(zip(items, scan_inputs(search, items, jobs=1), strict=True))
    for seen, item, must_read in flat:
        scanned = scans[item]
        for (_, dataset), tally in scanned.found.items():
            seen.found.setdefault(dataset, _WHAT[min(tally.levels)])
        seen.unread.extend(skip.reason for skip in scanned.skipped if must_read)
    return results
