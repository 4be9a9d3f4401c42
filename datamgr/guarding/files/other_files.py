"""What a file is that a run reads and that is no dataset's own: a copy, a base model, or unaccounted for."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from datamgr.copies import kinds
from datamgr.copies.places import LOADED
from datamgr.copies.search import hashes_of, moved_copies, once_each, version_of
from datamgr.errors import DatamgrError
from datamgr.formats.known import by_magic
from datamgr.guarding.files.reads import Reads
from datamgr.guarding.files.written_files import WrittenFiles
from datamgr.store.copies import Copy

_WITHOUT_TEXT = ("image", "recording", "weights", "numbers")


class Open(NamedTuple):
    path: str
    at: int | None = None  # none if the open is waiting for us
    writes: bool = False
    is_own: bool = False  # whether the run had made the file by then


class OtherFiles:
    """With `enforce`, each dataset is put to the gate, and a refusal is raised."""

    def __init__(self, reads: Reads, written: WrittenFiles) -> None:
        self._store, self._live = reads.workspace.store, reads.live
        self._reads, self._written = reads, written
        self._known: tuple[int, frozenset[str]] | None = None
        self.unrecorded: list[Copy] = []

    def folders(self) -> tuple[int, frozenset[str]]:
        """Where other commands have recorded copies, and a number that differs once that may have changed."""
        version = self._store.db.changes_elsewhere()
        if not self._known or self._known[0] != version:
            self._known = version, frozenset(self._store.copies.folders())
        return self._known

    def recorded(self, path: str) -> Copy | None:
        folder = os.path.dirname(path)
        if folder in self._written.moved_to or folder in (self._known or self.folders())[1]:
            return self._store.copies.get(path)
        return None

    def follow(self, copy: Copy, opened: Open, enforce: bool, held: Sequence[str] = ()) -> bool:
        """Note what a recorded copy holds, and say if that accounts for it. It may be `held` as well."""
        try:
            status = os.stat(copy.path)
        except OSError:
            status = None
        in_git, cached = bool(kinds.GIT_OBJECT.match(copy.path)), LOADED.fullmatch(copy.path)
        unchanged = status and (in_git or copy.is_unchanged(status))  # git touches an object, but edits none
        if unchanged and copy.sha256 in self._store.copies.cleared():
            return False
        by_tool = cached["folder"] in self._written.loaded if cached else opened.writes or in_git
        sources = list(copy.through_tool if by_tool and copy.through_tool is not None else copy.written)
        if status and not (status.st_size and (copy.mtime_ns or kinds.may_hold_data(copy.path))):
            sources = []  # emptied, or put on record by a killed run before it was seen to be only settings
        found = copy.found
        if found and status and not unchanged:  # it may have been cleaned
            again, unread = self.look([copy.path]).get(copy.path, ([], True))
            found = found if unread else again
        if unchanged and copy.sha256 in self._store.copies.cleared("train"):
            sources = [(ref, None) for ref, _ in sources]
        covered = {*held, *self._reads.ancestors_of(held)}
        sources = [(ref, part) for ref, part in sources if part or ref not in covered]
        sources += [(ref, None) for ref in found if ref not in covered]
        known = self._reads.from_copy(copy.path, sources, opened.at, enforce)
        self._reads.base_models.update(dict.fromkeys(copy.base_models))
        is_whole = bool(unchanged or by_tool or not copy.written) and (by_tool or copy.through_tool is None)
        return known and copy.accounted and is_whole

    def examine(self, opens: dict[str, Open], enforce: bool) -> bool:
        """Whether all that they hold is now known."""
        sizes, written = {}, self._written
        for path in opens:
            with suppress(OSError):
                sizes[path] = os.path.getsize(path)
        retimed = self._only_retimed(sizes)
        opens = {path: one for path, one in opens.items() if path not in retimed}
        sizes = {path: size for path, size in sizes.items() if path not in retimed}
        own = {path for path, one in opens.items() if one.is_own and sizes.get(path) not in written.downloads}
        accounted = set()
        self.folders()
        for path, opened in opens.items():
            if path not in own and (copy := self.recorded(path)) and self.follow(copy, opened, enforce):
                accounted.add(path)
        unknown = {path: size for path, size in sizes.items() if path not in accounted and path not in own}
        accounted |= self._held_elsewhere(unknown, opens, enforce)
        unknown = {path: size for path, size in unknown.items() if path not in accounted}
        for path, copy in moved_copies(self._reads.workspace, unknown).items():
            self._put(copy)
            accounted |= {path} if self.follow(copy, opens[path], enforce) else set()

        watchlist, results = self._live.current(), self.look(list(sizes))
        for path, (found, _) in results.items():
            # An output may quote open data, which does not make the cache of that data a copy of it.
            found = [ref for ref in found if not (path in accounted and watchlist.held[ref].made)]
            if found and (kept := self._record(path, found)).sha256 not in self._store.copies.cleared():
                self._reads.from_copy(path, [(ref, None) for ref in found], opens[path].at, enforce)
                accounted |= {path} if kept.accounted and path not in own else set()
        for path, opened in opens.items():
            if path not in accounted and kinds.is_input(path):
                self._reads.took_in(path, opened.at, is_own=path in own)
        return all(path in results and not results[path][1] for path in opens if path not in accounted)

    def look(self, paths: list[str]) -> dict[str, tuple[list[str], bool]]:
        """The restricted datasets that are found in each file, and whether any of it went unread."""
        watchlist = self._live.current()
        results = {path: (list[str](), bool(watchlist.guarded)) for path in paths}
        if not (watchlist.restricted and (texts := list(filter(_may_have_text, paths)))):
            return results
        inspector = watchlist.indexes().of_files

        def examine(new: list[str]) -> list[tuple[list[str], bool]]:
            return [(list(seen.found), bool(seen.unread)) for seen in inspector.files(new)]

        seen = once_each(self._store.copies, "opened", version_of(inspector.search), texts, examine)
        for path, (found, unread) in seen.items():
            results[path] = watchlist.without_derivatives(found), unread and bool(watchlist.guarded)
        return results

    def _only_retimed(self, sizes: dict[str, int]) -> set[str]:
        """Held files that still have their recorded bytes, as after a restore from a backup."""
        folders = tuple(self._live.current().folders)
        near = (path for path in sizes if path.startswith(folders))
        alike = {p: f.sha256 for p in near for f in self._reads.records_of(p) if f.bytes == sizes[p]}
        return {path for path, _ in hashes_of(self._store.copies, alike).items() & alike.items()}

    def _held_elsewhere(self, sizes: dict[str, int], opens: dict[str, Open], enforce: bool) -> set[str]:
        """Held files that have been renamed or copied. Only one of the right size is hashed."""
        store, watchlist, accounted = self._store.copies, self._live.current(), set()
        alike = (path for path, size in sizes.items() if size >= kinds.SMALLEST and size in watchlist.sizes)
        hashes = hashes_of(store, alike)
        held = store.held_with(set(hashes.values())) if hashes else {}
        for path, sha256 in hashes.items():
            if sources := self._reads.owners(held.get(sha256, [])):
                self._reads.from_copy(path, sources, opens[path].at, enforce)
                self._record(path, [ref for ref, _ in sources if ref in watchlist.restricted])
                accounted.add(path)
        return accounted

    def _record(self, path: str, found: list[str]) -> Copy:
        before = self._store.copies.get(path) or Copy(path)
        ancestors = sorted({*before.ancestors, *self._reads.ancestors_of(found)})
        copy = before._replace(found=sorted({*before.found, *found}), ancestors=ancestors)
        with suppress(OSError):
            if found and (copy := copy.seen_again(os.stat(path))) != before and not path.startswith("/proc/"):
                self._put(copy)
        return copy

    def _put(self, copy: Copy) -> None:
        try:
            self._store.copies.put([copy])
        except DatamgrError:  # the read must still count
            self.unrecorded.append(copy)


def _may_have_text(path: str) -> bool:
    """A folder of images must not cost a scan for each."""
    try:
        with open(path, "rb", buffering=0) as stream:
            known = by_magic(stream.read(512))
    except OSError:
        return False
    return not (known and known.name in _WITHOUT_TEXT)
