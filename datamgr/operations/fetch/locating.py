"""Finding a dataset's files in a folder that somebody else laid out."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from datamgr.catalog.addresses import base_name
from datamgr.catalog.origins import HuggingFaceSource, PhysioNetSource, SourceSpec, UrlSource
from datamgr.catalog.pins import FilePin
from datamgr.catalog.tables import find_path
from datamgr.errors import UsageError
from datamgr.sources.checksums import parse_checksums
from datamgr.sources.interface import RemoteFile
from datamgr.store.hashing import digest_file
from datamgr.workspace.dataset import Dataset

CHECKSUMS = "SHA256SUMS.txt"
LICENCE = "LICENSE.txt"


@dataclass
class Located:
    root: str  # the folder that holds the dataset, within the one given: "" or ending in a slash
    offered: list[RemoteFile]  # what the dataset consists of
    places: dict[str, str]  # where each file that was found is, within the root
    warnings: list[str] = field(default_factory=list)


def locate(dataset: Dataset, source: SourceSpec, folder: Path, present: list[str]) -> Located:
    """`present` lists the folder's files."""
    pins = dataset.pins.files_at(source.id)
    if isinstance(source, PhysioNetSource) and (
        lists := [p for p in present if f"/{p}".endswith(f"/{CHECKSUMS}")]
    ):
        return _by_checksums(source, folder, present, lists)
    warnings = []
    if isinstance(source, UrlSource):
        offered = [
            RemoteFile(f.stored_as, f.url, role="licence" if f.licence else "data") for f in source.files
        ]
    elif isinstance(source, PhysioNetSource | HuggingFaceSource) and (
        named := _named(dataset, source, present)
    ):
        offered = [RemoteFile(path, "") for path in named]
        if isinstance(source, PhysioNetSource):
            warnings.append(
                f"the folder has no {CHECKSUMS}, so its files were checked against our pins alone."
            )
    elif isinstance(source, PhysioNetSource):
        raise UsageError(
            f"{folder} has no {CHECKSUMS}, which says what the project consists of. Nothing was recorded."
        )
    else:
        offered = [RemoteFile(path, "") for path in sorted({*present, *pins})]
        return Located("", offered, {path: path for path in present})

    by_name = defaultdict(list)
    for path in present:
        by_name[posixpath.basename(path).lower()].append(path)
    found = {
        f.path: place for f in offered if (place := _find(f, pins.get(f.path), folder, by_name, present))
    }
    root = _common_root(found)
    return Located(root, offered, {path: place[len(root) :] for path, place in found.items()}, warnings)


def _named(dataset: Dataset, source: PhysioNetSource | HuggingFaceSource, present: list[str]) -> list[str]:
    """The files that the recipe knows of, where the source's own list is not at hand."""
    tables = dataset.recipe.tables_at(source)
    names = [table.file for table in tables if not table.optional or find_path(table.file, present)]
    pinned = list(dataset.pins.files_at(source.id))
    names += source.files if isinstance(source, HuggingFaceSource) else []
    return pinned + [name for name in dict.fromkeys(names) if not find_path(name, pinned)]


def _by_checksums(source: PhysioNetSource, folder: Path, present: list[str], lists: list[str]) -> Located:
    ours = [path for path in lists if f"/{path}".endswith(f"/{source.slug}/{source.version}/{CHECKSUMS}")]
    ours = ours or [path for path in lists if source.slug in path and source.version in path] or lists
    nearest = [path for path in ours if path.count("/") == min(path.count("/") for path in ours)]
    if len(nearest) > 1:
        raise UsageError(
            f"{folder} holds several projects. Name the folder of {source.slug} {source.version}."
        )
    root = nearest[0][: -len(CHECKSUMS)]
    address = f"https://physionet.org/files/{source.slug}/{source.version}/"
    hashes = parse_checksums((folder / nearest[0]).read_bytes())
    offered = [
        RemoteFile(path, address + quote(path), sha256=sha256)
        for path, sha256 in hashes.items()
        if path != CHECKSUMS
    ]
    offered = [replace(file, role="licence") if file.path == LICENCE else file for file in offered]
    offered.append(RemoteFile(CHECKSUMS, address + CHECKSUMS, role="checksums"))
    there = set(present)
    return Located(root, offered, {file.path: file.path for file in offered if root + file.path in there})


def _find(
    file: RemoteFile, pin: FilePin | None, folder: Path, by_name: dict[str, list[str]], present: list[str]
) -> str | None:
    names = {posixpath.basename(file.path).lower(), base_name(file.url).lower()}
    candidates = [place for name in names for place in by_name.get(name, ())]
    if pin and len(candidates) != 1:
        # A browser may have renamed it, or several datasets' files may share its name.
        sized = candidates or [place for place in present if _size(folder / place) == pin.bytes]
        if right := next(
            (place for place in sized if digest_file(folder / place).sha256 == pin.sha256), None
        ):
            return right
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
    # `dev/key.json` is not `test/key.json`.
    elsewhere = "/" in file.path and "/" in (best or [""])[0] and scores[best[0]] == 1 and len(by_name) > 1
    return best[0] if len(best) == 1 and not (elsewhere and not pin) else None


def _size(file: Path) -> int:
    return file.stat().st_size if file.is_file() else -1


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
