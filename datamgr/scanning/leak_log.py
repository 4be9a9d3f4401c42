"""A scan in each dataset's own history: the leaks that it found, and the earlier ones that it closes.

A clean scan of other files closes nothing. Since a name may be a patient's id, a leak's place is kept as
keyed digests: of the file, and then of each folder whose scan would cover it.
"""

import hmac
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path

from datamgr.leaks import git
from datamgr.leaks.inputs import Input
from datamgr.scanning.open_leaks import leaks_of
from datamgr.scanning.report import Leak, Place, ScanReport
from datamgr.store import events
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable

_Spot = tuple[str, Path]  # "files", "staged" or "history", and where


def log_leaks(
    workspace: Workspace, report: ScanReport, scan: events.Scanned, paths: Sequence[Path], inputs: list[Input]
) -> None:
    log = workspace.store.log
    found: defaultdict[str, list[Leak]] = defaultdict(list)
    for leak in report.findings:
        found[f"{leak.dataset}@{leak.version}"].append(leak)
    # Of a dataset that was once held, a leak may be text that can no longer be looked for.
    never_held = sorted(set(report.by_hash) - set(workspace.store.deletions.datasets()))
    clean = [
        ref for ref in report.datasets + never_held if ref not in found and ref not in report.not_indexed
    ]
    earlier = [one for one in leaks_of(log, clean) if not one.cleared and one.found.use == report.use]
    if not (found or earlier):
        return
    places = _Places(workspace.store.key_for("index"), scan, paths, inputs)
    for ref, leaks in found.items():
        hashes = sorted({leak.sha256 or "unread" for leak in leaks})
        event = events.LeakFound(
            use=report.use, sha256=hashes[: events.MOST_LOGGED], files=len(hashes), places=places.of(leaks)
        )
        log.record(event, ref)
    if not earlier:
        return
    covered, unread = places.covered(), list(map(places.chain, places.spots(report.skipped)))
    unread_itself, unread_within = {chain[0] for chain in unread}, {d for chain in unread for d in chain}
    for ref in clean:
        own = [one for one in earlier if one.entry.dataset == ref]
        closed = {
            place[0]
            for one in own
            for place in one.unchecked
            if covered.intersection(place)
            and unread_itself.isdisjoint(place)
            and place[0] not in unread_within
        }
        unplaced = (scan.history or not (scan.staged or scan.in_hook)) and report.files > len(unread)
        unplaced = unplaced and not all(one.is_placed for one in own)
        if closed or unplaced:
            allowed = sum(f"{leak.dataset}@{leak.version}" == ref for leak in report.allowed)
            cleared = events.LeakCleared(
                use=report.use, places=sorted(closed), unplaced=unplaced, allowed=allowed
            )
            log.record(cleared, ref)


class _Places:
    def __init__(self, key: bytes, scan: events.Scanned, paths: Sequence[Path], inputs: list[Input]) -> None:
        self._key, self._scan, self._paths, self._inputs = key, scan, paths, inputs
        self._top = cache(lambda repository: git.top_level(repository).resolve())

    def of(self, leaks: Sequence[Leak]) -> list[list[str]]:
        """Past a few files, the folder that holds them all stands for them."""
        spots = self.spots(leaks)
        if len(spots) > events.MOST_LOGGED:
            kinds = {kind for kind, _ in spots}
            shared = Path(os.path.commonpath([path for _, path in spots]))
            spots = {(kind, shared) for kind in kinds}
        return [self.chain(spot) for spot in sorted(spots)]

    def spots(self, reported: Iterable[Place]) -> set[_Spot]:
        wanted = {place.path for place in reported}
        named = (i for i in self._inputs if printable(i.path) in wanted)
        return set(map(self._spot, named))

    def chain(self, spot: _Spot) -> list[str]:
        kind, path = spot
        # A scan of a folder passes over its .git.
        around = takewhile(lambda inner: inner.name != ".git", (path, *path.parents))
        folders = [inner.parent for inner in around]
        # What was staged may since have been committed, so an empty index proves nothing: the files do.
        within = "history" if kind == "history" else "files"
        spots = dict.fromkeys([spot, *((within, one) for one in (path, *folders))])
        return list(map(self._digest, spots))

    def covered(self) -> set[str]:
        scan, paths, spots = self._scan, self._paths, set()
        if scan.history:
            spots |= {("history", _whole(path)) for path in paths or [self._top(Path.cwd())]}
        if scan.staged:
            spots |= {spot for spot in map(self._spot, self._inputs) if spot[0] == "staged"}
        if not (scan.staged or scan.history):
            spots |= {("files", _whole(path)) for path in paths}
        return set(map(self._digest, spots))

    def _spot(self, item: Input) -> _Spot:
        if not isinstance(item, git.Blob):
            # A file in a linked folder lies where the link does, so that the same scan closes its leak.
            path = Path(item.path)
            named = next((one for one in self._paths if path.is_relative_to(one)), path)
            return "history" if self._scan.history else "files", _whole(named) / path.relative_to(named)
        staged = self._scan.staged and not item.commit
        return "staged" if staged else "history", self._top(item.repository) / item.path

    def _digest(self, spot: _Spot) -> str:
        return hmac.digest(self._key, os.fsencode(f"{spot[0]}:{spot[1]}"), "sha256")[:8].hex()


def _whole(path: Path) -> Path:
    """A link to a file is a leak where the link lies."""
    if os.path.isdir(path):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)
