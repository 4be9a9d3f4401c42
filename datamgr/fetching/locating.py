"""Finding a dataset's files in a folder that somebody else laid out."""

import os
import posixpath
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from datamgr.catalog.addresses import base_name
from datamgr.catalog.origins import ChecksumList
from datamgr.catalog.pins import FilePin
from datamgr.catalog.tables import find_path, spans
from datamgr.errors import UsageError, require_text
from datamgr.fetching.plan import Request
from datamgr.sources.checksums import CHECKSUMS
from datamgr.sources.interface import RemoteFile
from datamgr.sources.physionet.project import files_in_checksums
from datamgr.sources.url import named_files
from datamgr.store import folders
from datamgr.store.hashing import digest_file
from datamgr.workspace.integrity import own_files

# As wget lays a project out, or as its zip unpacks.
_PROJECT_FOLDER = re.compile(r"(?:/files/(?P<slug>[^/]+)/|[/_-]v?)(?P<version>\d{1,3}(?:\.\d{1,3}){1,2})$")


class Located(NamedTuple):
    given: Path
    root: Path  # the folder that holds the dataset
    present: list[str]  # every file within the root
    offered: list[RemoteFile]  # what the dataset consists of
    places: dict[str, str]  # where each of those that was found is, within the root
    warnings: list[str]


def locate(request: Request, path: Path) -> Located:
    given = Path(os.path.abspath(os.path.expanduser(path)))
    folder, present = _contents(request, given)
    source, pins = request.source, request.dataset.pins.files_at(request.source.id)
    project, root, warnings = source.checksum_list, "", []
    if project and (lists := [p for p in present if f"/{p}".endswith(f"/{CHECKSUMS}")]):
        root, offered = _by_checksums(project, folder, lists)
        if not request.options.repin:
            warnings = _require_this_project(request, project, folder / root, offered)
        there = set(present)
        found = {file.path: root + file.path for file in offered if root + file.path in there}
    elif offered := named_files(source) or _files_in_recipe(request, present):
        if project:
            warnings.append(
                f"the folder has no {CHECKSUMS}, so its files were checked against our pins alone."
            )
        by_name = defaultdict(list)
        for one in present:
            by_name[posixpath.basename(one).lower()].append(one)
        found = {
            f.path: place for f in offered if (place := _find(f, pins.get(f.path), folder, by_name, present))
        }
        root = _common_root(found)
    elif project:
        raise UsageError(
            f"{folder} has no {CHECKSUMS}, which says what the project consists of. Nothing was recorded."
        )
    else:
        offered, found = [RemoteFile(p, "") for p in sorted({*present, *pins})], {p: p for p in present}
    require_text(str(folder / root))
    inside = [one[len(root) :] for one in present if one.startswith(root)]
    places = {name: place[len(root) :] for name, place in found.items()}
    return Located(given, folder / root, inside, offered, places, warnings)


def size_of(file: str | Path) -> int:
    try:
        return os.path.getsize(file)
    except OSError:
        return 0


def _contents(request: Request, given: Path) -> tuple[Path, list[str]]:
    if given.is_file():
        return given.parent, [given.name]
    if not given.is_dir():
        raise UsageError(f"There is no folder {given}. Nothing was recorded.")
    if given == request.dataset.managed:  # the way back from a lost manifest DB
        return given, sorted(path for path in folders.walk(given) if not path.startswith("built/"))
    if given.resolve().is_relative_to(request.workspace.home.folder("data", "").resolve()):
        raise UsageError(f"{given} is a folder that datamgr keeps for another dataset. Nothing was recorded.")
    present = sorted(own_files(request.workspace, given))
    if not present:
        raise UsageError(f"{given} has no files. Nothing was recorded.")
    return given, present


def _files_in_recipe(request: Request, present: list[str]) -> list[RemoteFile]:
    """The files that the recipe knows of, where the source's own list is not at hand."""
    dataset, source = request.dataset, request.source
    if not source.lists_files:
        return []
    names = []
    for table in dataset.recipe.tables_at(source):
        found = find_path(table.file, present)
        if found and spans(table.file, found):
            names += found
        elif found or not table.optional:
            names.append(table.file)
    pinned = list(dataset.pins.files_at(source.id))
    wanted = [path for name in source.wanted_files for path in _paths_meant_by(name, present)]
    others = [name for name in dict.fromkeys(names + wanted) if not find_path(name, pinned)]
    return [RemoteFile(path, "", **source.other_hashes(path)) for path in pinned + others]


def _paths_meant_by(name: str, present: list[str]) -> list[str]:
    """A folder or a glob means the files that are in it, without any folders that lie above."""
    folder = f"/{name.strip('/')}/"
    within = [folder[1:] + path.partition(folder)[2] for path in (f"/{p}" for p in present) if folder in path]
    return within or [path for path in present if path != name and fnmatchcase(path, name)] or [name]


def _by_checksums(source: ChecksumList, folder: Path, lists: list[str]) -> tuple[str, list[RemoteFile]]:
    project, version, address = source
    ours = [path for path in lists if f"/{path}".endswith(f"/{project}/{version}/{CHECKSUMS}")]
    ours = ours or [path for path in lists if project in path and version in path] or lists
    nearest = [path for path in ours if path.count("/") == min(path.count("/") for path in ours)]
    if len(nearest) > 1:
        raise UsageError(f"{folder} holds several projects. Name the folder of {project} {version}.")
    offered = files_in_checksums((folder / nearest[0]).read_bytes(), address)
    offered.append(RemoteFile(CHECKSUMS, address + CHECKSUMS, role="checksums"))
    return nearest[0][: -len(CHECKSUMS)], offered


def _require_this_project(
    request: Request, ours: ChecksumList, root: Path, offered: list[RemoteFile]
) -> list[str]:
    """A list of checksums agrees with its own folder, whichever project that is. Gives any warning."""
    pins, paths = request.dataset.pins.files_at(request.source.id), [file.path for file in offered]
    if any(
        file.path in pins and pins[file.path].sha256 == file.sha256 for file in offered if file.role == "data"
    ):
        return []
    tables = [table for table in request.dataset.recipe.tables_at(request.source) if not table.optional]
    named = _PROJECT_FOLDER.search(root.resolve().as_posix())
    slug, version = (named["slug"], named["version"]) if named else (None, None)
    if slug and slug.lower() != ours.project.lower():
        why = f"by its path it is the project {slug}"
    elif version and version != ours.version:
        why = f"by its path it is version {version}"
    elif tables and not any(find_path(table.file, paths) for table in tables):
        why = f"its {CHECKSUMS} lists none of that project's tables, such as {tables[0].file}"
    elif version or request.dataset.holding:
        return []
    else:
        return [
            f"nothing here shows that this is version {ours.version}. To compare it with the source's "
            f"own list, run: datamgr fetch {request.dataset.unambiguous_name} --refresh"
        ]
    raise UsageError(
        f"{root} is not {ours.project} {ours.version}: {why}. Nothing was recorded. Adopt it under a recipe "
        "for what it is or, if you have looked and it is the right data, give --repin REASON."
    )


def _find(
    file: RemoteFile, pin: FilePin | None, folder: Path, by_name: dict[str, list[str]], present: list[str]
) -> str | None:
    """The place of one file: by its pinned hash, or else by the longest match with the end of its path."""
    names = {posixpath.basename(file.path).lower(), base_name(file.url).lower()}
    candidates = [place for name in names for place in by_name.get(name, ())]
    if pin and len(candidates) != 1:
        # A browser may have renamed it, or several datasets' files may share its name.
        sized = candidates or [place for place in present if size_of(folder / place) == pin.bytes]
        for place in sized:
            if digest_file(folder / place).sha256 == pin.sha256:
                return place
    wanted = unquote(urlsplit(file.url).path) or file.path
    scores = {place: max(_shared_tail(place, wanted), _shared_tail(place, file.path)) for place in candidates}
    best = [place for place, score in scores.items() if score == max(scores.values())]
    if file.path in best:
        return file.path
    if len(best) > 1 and file.role == "data":
        raise UsageError(
            f"{folder} has several files that could be {file.path}, such as {best[0]} and {best[1]}. "
            "Nothing was recorded. Name a folder that holds just one."
        )
    if len(best) != 1:
        return None
    # `dev/key.json` is not `test/key.json`.
    in_other_folder = "/" in file.path and "/" in best[0] and scores[best[0]] == 1 and len(by_name) > 1
    return None if in_other_folder and not pin else best[0]


def _shared_tail(one: str, other: str) -> int:
    pairs = zip(reversed(one.lower().split("/")), reversed(other.lower().split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _common_root(found: dict[str, str]) -> str:
    roots = [
        place[: -len(path)] if f"/{place}".endswith(f"/{path}") else place[: place.rfind("/") + 1]
        for path, place in found.items()
    ]
    shared = posixpath.commonpath(roots) if roots else ""
    return shared and f"{shared}/"
