"""Which files are one table, where no recipe says: the shards of a split, or many documents of one kind."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from datamgr.catalog import globs
from datamgr.formats.known import format_of, unpacked_name
from datamgr.formats.locating import MANY
from datamgr.formats.rows import SPLIT

MANY_UNNUMBERED = 200
_DOCUMENTS = ("xml", "json")
# As the Hub, Spark and Dask cut up a table: train-00000-of-00002.jsonl, train/0000.parquet, part.0.parquet.
_SHARD = re.compile(
    r"(?P<stem>.+?)[-_]\d+-of-(?P<total>\d+)(-[0-9a-f]+)?(?P<ending>\..+)"
    r"|(?P<part>part[-._]\d+|\d{4,5}(?=\.parquet$)).*(?P<parquet>\.parquet)"
)
_DIGIT = re.compile(r"\d")


class Group(NamedTuple):
    name: str  # another group may have the same
    long_name: str  # with its folder
    pattern: str  # matches these paths and no others, so that a recipe can say the same
    paths: list[str]
    expected: int | None = None  # how many shards their names promise


def find_groups(paths: list[str], keep_apart: Iterable[str] = ()) -> list[Group]:
    free = {path for path in paths if not globs.is_side_file(path)}.difference(keep_apart)
    candidates = [path for path in free if format_of(path) in _DOCUMENTS]
    shards = [group for group in _shards(free) if globs.matches(group.pattern, paths) == group.paths]
    taken = {path for group in shards for path in group.paths}
    documents = _documents([path for path in candidates if path not in taken], paths)
    return sorted([*shards, *documents], key=lambda group: group.paths[0])


def _shards(free: set[str]) -> Iterator[Group]:
    found: defaultdict[tuple[str, str, str, int | None], list[str]] = defaultdict(list)
    for path in free:
        folder, _, name = path.rpartition("/")
        if (
            ("-of-" in name or name.endswith(".parquet"))
            and (shard := _SHARD.fullmatch(name))
            and format_of(path)
        ):
            if shard["stem"]:
                start, ending = globs.escape(shard["stem"]), globs.escape(shard["ending"])
                glob = f"{start}[-_][0-9]*-of-{shard['total']}*{ending}"
                found[folder, shard["stem"], glob, int(shard["total"])].append(path)
            else:
                found[folder, "", "part*.parquet" if name[0] == "p" else "[0-9]*.parquet", None].append(path)
    for (folder, stem, glob, total), paths in found.items():
        pattern, place = posixpath.join(globs.escape(folder), glob), posixpath.join(folder, stem).rstrip("/")
        if len(paths) > 1:
            name = posixpath.basename(place) or "data"
            yield Group(name, place or name, pattern, sorted(paths), total)


def _documents(paths: list[str], everything: list[str]) -> Iterator[Group]:
    """Splits stay apart, whether a folder or the file's own name tells them."""
    found: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    split_folders: dict[str, str] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        if folder not in split_folders:
            split_folders[folder] = _split_folder(folder)
        split = SPLIT.search(name)
        ending = name[unpacked_name(name).rfind(".") :].lower()
        found[split_folders[folder], split[0].lower() if split else "", ending].append(path)
    for (_, split_word, ending), alike in found.items():
        if len(alike) < MANY:
            continue
        if group := _group(alike, split_word, ending, everything):
            yield group
            continue
        by_folder = defaultdict(list)
        for path in alike:
            by_folder[posixpath.dirname(path)].append(path)
        yield from filter(None, (_group(some, split_word, ending, everything) for some in by_folder.values()))


def _split_folder(folder: str) -> str:
    while folder and not SPLIT.search(posixpath.basename(folder)):
        folder = posixpath.dirname(folder) if "/" in folder.strip("/") else ""
    return folder


def _group(alike: list[str], split: str, ending: str, everything: list[str]) -> Group | None:
    # Among numbered records, a file with no number is more likely to describe them.
    numbered = [path for path in alike if _DIGIT.search(path, path.rfind("/") + 1)]
    if len(numbered) >= max(MANY, 0.8 * len(alike)):
        paths, word = numbered, "*[0-9]*" if len(numbered) < len(alike) else "*"
    elif len(alike) >= MANY_UNNUMBERED:
        paths, word = alike, "*"
    else:
        return None
    folders = {path.rpartition("/")[0] for path in paths}
    folder = posixpath.commonpath(list(folders))
    within = posixpath.join(globs.escape(folder), "**" if folder and len(folders) > 1 else "")
    name = "-".join(filter(None, [posixpath.basename(folder), split])) or "documents"
    paths.sort()
    for glob in (f"*{split}*",) if split else dict.fromkeys((word, "*[0-9]*")):
        pattern = posixpath.join(within, glob + globs.escape(ending))
        if globs.matches(pattern, everything) == paths:
            return Group(name, posixpath.join(posixpath.dirname(folder), name), pattern, paths)
    return None
