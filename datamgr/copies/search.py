"""Search tools' caches and other folders for a dataset. An unchanged file is read only once."""

import gzip
import hashlib
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from datamgr.copies import kinds, places
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.leaks.inputs import File, Unopened, files_under
from datamgr.leaks.match.probe import Search
from datamgr.leaks.scanner import scan_inputs
from datamgr.progress import Progress
from datamgr.scanning.indexing import Indexer
from datamgr.scanning.searching import Searcher
from datamgr.store.copies import SKETCH_LINES, Copies, Copy, line_hashes, sketch_of
from datamgr.store.hashing import digest_file
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time

_MOST_COMPARED = 1 << 30  # bytes of open data, for the lines of one copy


class Searched(NamedTuple):
    copies: list[Copy]  # all that are known, and still there
    not_searched: list[str]


def find_copies(workspace: Workspace, ref: str, paths: Sequence[Path], progress: Progress) -> Searched:
    """What is found goes on record. `ref` may have been removed."""
    known = {dataset.ref: dataset for dataset in (*workspace.removed(), *workspace.held())}
    searcher = Searcher(workspace, "redistribute", ignore=known.keys() - {ref})
    try:
        files = _files(workspace, known.values(), ref, paths)
        _follow_moves(workspace, ref, [item for item in files if isinstance(item, File)])
        search = searcher.prepare(Indexer(progress))
        if search.targets or any(ref in owners for owners in search.known_files.values()):
            gaps = _search(workspace, search, ref, files, progress)
        else:
            gaps = [f"Any cache or folder, as there is no scan index of {ref}."]
    except DatamgrError as error:
        gaps = [f"Any cache or folder. {error}"]
    else:
        gaps += searcher.notes
    elsewhere = "Other folders, machines and backups, and files of numbers that no guarded run wrote."
    return Searched(workspace.store.copies.existing(ref), [*gaps, elsewhere])


def once_each(
    store: Copies,
    kind: str,
    version: str,
    paths: Iterable[str],
    examine: Callable[[list[str]], Iterable[Any]],
) -> dict[str, Any]:
    """`examine`'s result for each file that is there. It is kept until the file or `version` changes."""
    stamps = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            stamps[path] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {version}"
    results = store.examined(kind, stamps)
    if new := [path for path in stamps if path not in results]:
        fresh = dict(zip(new, examine(new), strict=True))
        store.keep_examined(kind, stamps, fresh)
        results |= fresh
    return results


def hashes_of(store: Copies, paths: Iterable[str]) -> dict[str, str]:
    paths = filter(kinds.is_named_as_data, paths)
    return once_each(store, "hash", "", paths, lambda new: (digest_file(path).sha256 for path in new))


def moved_copies(workspace: Workspace, sizes: Mapping[str, int]) -> dict[str, Copy]:
    """Records for those files that have the bytes of a copy elsewhere. Only one of its size is hashed."""
    store = workspace.store.copies
    sizes = {path: size for path, size in sizes.items() if size >= kinds.SMALLEST}
    alike = [copy for copy in store.of_sizes(set(sizes.values())) if copy.path not in sizes] if sizes else []
    known, wanted, moved = {copy.identity: copy for copy in alike}, {copy.bytes for copy in alike}, {}
    for path, sha256 in hashes_of(store, (path for path in sizes if sizes[path] in wanted)).items():
        with suppress(OSError):
            mtime_ns = os.stat(path).st_mtime_ns
            if sha256 and (copy := known.get(sha256) or known.get((sizes[path], mtime_ns))):
                moved[path] = copy._replace(path=path, mtime_ns=mtime_ns, sha256=sha256)
    return edited_copies(workspace, sizes.keys() - moved.keys()) | moved


def edited_copies(workspace: Workspace, paths: Iterable[str]) -> dict[str, Copy]:
    """Records for those files that have most lines of a `written` copy, and no record of their own."""
    store = workspace.store.copies
    if not (paths := list(filter(kinds.is_named_as_data, paths))) or not (known := store.sketched()):
        return {}
    cleared, edited = store.cleared(), dict[str, Copy]()
    by_line = defaultdict(list)
    for copy in known:
        for line in copy.sketch if copy.sha256 not in cleared else ():
            by_line[line].append(copy)
    room = 16 * SKETCH_LINES  # for the lines that have been added
    sketches = once_each(store, "sketch", "", paths, lambda new: (sketch_of(path, room) for path in new))
    for path, lines in sketches.items():
        for copy in {copy.path: copy for line in lines for copy in by_line.get(line, ())}.values():
            is_like = _has_most(lines, copy.sketch) and not store.get(path)
            if is_like and _has_most(lines, _own_lines(workspace, copy)):
                before = edited.get(path) or Copy(path, accounted=False)
                edited[path] = before._replace(
                    written=list(dict.fromkeys([*before.written, *copy.written])),
                    ancestors=sorted({*before.ancestors, *copy.ancestors}),
                )
    return {path: copy.as_it_lies(os.stat(path)) for path, copy in edited.items() if os.path.exists(path)}


def _has_most(lines: list[int], sketch: Collection[int]) -> bool:
    return bool(sketch) and len(set(sketch).intersection(lines)) >= 0.75 * len(sketch)


def _own_lines(workspace: Workspace, copy: Copy) -> set[int]:
    """Its sketch, less the lines of held open data. A file that is younger may have been made from it."""
    own, room, kind = set(copy.sketch), _MOST_COMPARED, f"lines {hash(tuple(copy.sketch))}"

    def shared(paths: list[str]) -> Iterable[list[int]]:
        return (_lines_among(path, copy.sketch) for path in paths)

    for dataset in sorted(workspace.held(), key=lambda one: one.ref not in copy.datasets):
        for file in () if dataset.restricted else workspace.store.files.page(dataset.ref):
            is_older = file.mtime_ns < copy.mtime_ns
            if own and room > 0 and is_older and not compare_size_and_time(dataset, [file]).damaged:
                room, place = room - file.bytes, dataset.locate(file)
                own.difference_update(*once_each(workspace.store.copies, kind, "", [place], shared).values())
    return own


def _lines_among(path: str, wanted: Collection[int]) -> list[int]:
    opener = gzip.open if path.endswith(".gz") else open
    with suppress(OSError, EOFError, zlib.error), opener(path, "rb") as stream:
        if b"\0" not in stream.read(512):
            stream.seek(0)
            return list(set(wanted).intersection(line_hashes(stream)))
    return []


def version_of(search: Search) -> str:
    indexes = [*(target.index for target in search.targets), *search.open_indexes]
    return hashlib.sha256(" ".join(index.seal for index in indexes).encode()).hexdigest()[:16]


def _files(
    workspace: Workspace, known: Iterable[Dataset], ref: str, paths: Sequence[Path]
) -> list[File | Unopened]:
    """By their real paths. A dataset's own files are no copies, wherever they lie."""
    recorded = [Path(copy.path) for copy in workspace.store.copies.existing(ref) if copy.found]
    roots = [root for root in (*places.caches(), *places.logs(), *recorded) if os.path.exists(root)]
    home, files = workspace.home, {}
    ours = [home.root, *([home.folder("data", ""), home.folder("tables", "")] if home.storage else [])]
    within = tuple(os.path.join(os.path.realpath(folder), "") for folder in ours)
    for item in files_under([*roots, *paths]):
        if isinstance(item, File | Unopened) and not (real := os.path.realpath(item.path)).startswith(within):
            files[real] = item._replace(path=real)
    maps = set(home.folder("tables", "").rglob("cache-*.arrow")) - set(home.folder("tables", ref).rglob("*"))
    for item in files_under([file.resolve() for file in sorted(maps)]):  # another table's, joined with this
        if isinstance(item, File):
            files[item.path] = item
    for dataset in known:
        if dataset.ref == ref and dataset.holding and dataset.holding.folder:
            for file in workspace.store.files.of(ref):
                files.pop(os.path.realpath(dataset.locate(file)), None)
    return list(files.values())


def _follow_moves(workspace: Workspace, ref: str, files: list[File]) -> None:
    """No scan finds a `written` copy that was moved or edited outside a run, but its hashes do."""
    store = workspace.store.copies
    listed = {copy.path for copy in store.existing(ref)}
    moved = moved_copies(workspace, {f.path: f.size for f in files if f.path not in listed}).values()
    # Held bytes that a run has merely copied are not made restricted by that.
    held = store.held_with({copy.sha256 for copy in moved})
    store.put(copy for copy in moved if copy.written and ref in copy.datasets and copy.sha256 not in held)


def _search(
    workspace: Workspace, search: Search, ref: str, items: list[File | Unopened], progress: Progress
) -> list[str]:
    store, files = workspace.store.copies, {item.path: item for item in items if isinstance(item, File)}

    def examine(paths: list[str]) -> Iterable[tuple[bool, list[str]]]:
        for scanned in scan_inputs(search, [files[path] for path in paths], None, progress):
            yield any(ref == one for _, one in scanned.found), [skip.reason for skip in scanned.skipped[:1]]

    results = once_each(store, ref, version_of(search), files, examine)
    found = {path for path, (holds_it, _) in results.items() if holds_it}
    loaded = {match["folder"] for match in map(places.LOADED.fullmatch, found) if match}
    changed = []
    for path, (holds_it, unread) in results.items():
        before = store.get(path)
        copy, match = before or Copy(path), places.LOADED.fullmatch(path)
        with suppress(OSError):
            status = os.stat(path)
            if holds_it and ref not in copy.found:
                copy = copy._replace(found=[*copy.found, ref])
            elif not (holds_it or unread or copy.is_unchanged(status)):  # it has been cleaned
                copy = copy._replace(found=[one for one in copy.found if one != ref])
            if match and match["folder"] in loaded and ref not in copy.datasets:  # such as its token ids
                copy = copy._replace(written=[*copy.written, (ref, None)], through_tool=None)
            if ref in copy.datasets:
                copy = copy.seen_again(status)
            if copy != (before or Copy(path)):
                changed.append(copy)
    store.put(changed)
    listed = {copy.path for copy in store.existing(ref)}
    reasons = Counter(why for path, (_, unread) in results.items() if path not in listed for why in unread)
    reasons.update(item.reason for item in items if isinstance(item, Unopened) and os.path.exists(item.path))
    return [f"{counted(count, 'file')}: {why}." for why, count in reasons.most_common()]
