"""Files that hold several things: whether they are whole, and which tables are in them."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from datamgr.catalog import globs
from datamgr.catalog.tables import PLAIN_LAYOUT, Layout
from datamgr.formats.archives.zips import Zip
from datamgr.formats.errors import FormatError
from datamgr.formats.known import (
    POINTERS,
    ZIP,
    by_magic,
    by_suffix,
    format_of,
    is_archive,
    is_known,
    unpacked_name,
)
from datamgr.formats.locating import MANY, File, sources_in
from datamgr.formats.readers import json_forms
from datamgr.formats.reading import reader_of
from datamgr.formats.rows import SPLIT
from datamgr.formats.source import Source, require_format

MANY_UNNUMBERED = 200
_DOCUMENTS = ("xml", "json")
# As the Hub, Spark and Dask cut up a table: train-00000-of-00002.jsonl, train/0000.parquet, part.0.parquet.
_SHARD = re.compile(
    r"(?P<stem>.+?)[-_]\d+-of-(?P<total>\d+)(-[0-9a-f]+)?(?P<ending>\..+)"
    r"|(?P<part>part[-._]\d+|\d{1,5}(?=\.parquet$)).*(?P<parquet>\.parquet)"
)
_SPLIT_FOLDER = re.compile(rf"(^|/)({SPLIT.pattern}|tuning|held_out|data)$", re.IGNORECASE)
# What describes the shards that lie beside or below it, in Hugging Face's folders and in MEDS.
_SETTINGS = re.compile(r"(.*/)?((dataset_dict|dataset_info|state|metadata/dataset)\.json|cache-\w+\.arrow)")
_DIGIT = re.compile(r"\d")


class Group(NamedTuple):
    name: str  # another group may have the same
    long_name: str  # with its folder
    pattern: str  # matches these paths and no others, so that a recipe can say the same
    paths: list[str]
    expected: int | None = None  # how many shards their names promise

    @property
    def lacking(self) -> int:
        return max(0, (self.expected or 0) - len(self.paths))


def find_groups(paths: list[str], keep_apart: Iterable[str] = ()) -> list[Group]:
    free = {path for path in paths if not globs.is_side_file(path)}.difference(keep_apart)
    candidates = [path for path in free if format_of(path) in _DOCUMENTS]
    shards = [group for group in _shards(free) if globs.matches(group.pattern, paths) == group.paths]
    taken = {path for group in shards for path in group.paths}
    documents = _documents([path for path in candidates if path not in taken], paths)
    return sorted([*shards, *documents], key=lambda group: group.paths[0])


def settings_files(paths: list[str], groups: list[Group]) -> set[str]:
    shards = [group.paths[0] for group in groups if group.pattern.endswith((".arrow", "/[0-9]*.parquet"))]
    found = filter(None, map(_SETTINGS.fullmatch, paths if shards else ()))
    folders = {one[0]: (one[1] or "").removesuffix("metadata/") for one in found}
    return {path for path, folder in folders.items() if any(shard.startswith(folder) for shard in shards)}


def _shards(free: set[str]) -> Iterator[Group]:
    found: defaultdict[tuple[str, str, str, int | None], list[str]] = defaultdict(list)
    for path in free:
        folder, _, name = path.rpartition("/")
        may_be_shard = "-of-" in name or name.endswith(".parquet")
        if may_be_shard and (shard := _SHARD.fullmatch(name)) and format_of(path):
            if shard["stem"]:
                start, ending = globs.escape(shard["stem"]), globs.escape(shard["ending"])
                glob = f"{start}[-_][0-9]*-of-{shard['total']}*{ending}"
                found[folder, shard["stem"], glob, int(shard["total"])].append(path)
            else:
                found[folder, "", "part*.parquet" if name[0] == "p" else "[0-9]*.parquet", None].append(path)
    for (folder, stem, glob, total), paths in found.items():
        pattern, place = posixpath.join(globs.escape(folder), glob), posixpath.join(folder, stem).rstrip("/")
        if stem == "data" and glob.endswith(".arrow"):  # as `save_to_disk` names them
            place, is_table = folder, True
        elif glob == "[0-9]*.parquet" and min(map(len, paths)) < len(posixpath.join(folder, "0000.parquet")):
            # As MEDS lays them out. Elsewhere, 1.parquet may be a table of its own.
            is_table = bool(_SPLIT_FOLDER.search(folder))
        else:
            is_table = len(paths) > 1
        if is_table:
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


_LARGEST_POINTER = 1024


def check_file(file: File) -> dict[str, str]:
    """Raise for a cut archive, workbook or Parquet file. Returns why each skipped member is skipped."""
    known = by_suffix(file.name)
    if not known or known.text or globs.is_side_file(file.name):
        return {}
    if is_archive(file.name) or known.magic == ZIP.magic:
        archive = file.archive()
        if isinstance(archive, Zip):
            _refuse_pointers(archive)
        return archive.skipped
    if known.role == "rows" and hasattr(known.load(), "check"):
        known.load().check(file.source(PLAIN_LAYOUT))
    return {}


def _refuse_pointers(archive: Zip) -> None:
    for path, size in archive.sizes.items():
        if size <= _LARGEST_POINTER and archive.members[path].open:
            with archive.open(path) as stream:
                head = stream.read()
            if (found := by_magic(head)) and found.what in POINTERS:
                require_format(head, path, f"{path} in {archive.name}")


def discover(file: Path, *, name: str | None = None) -> list[tuple[str, Layout]]:
    """Each table's label and layout. A label is a sheet, a split, a member's path, or "" for the file."""
    with File(file, name) as opened:
        return tables_in(opened)


def tables_in(file: File) -> list[tuple[str, Layout]]:
    if not is_known(file.name):
        return []
    if not is_archive(file.name) and not _is_misnamed_zip(file):
        return _tables(file.source(PLAIN_LAYOUT))
    paths = list(file.archive().sizes)
    groups = [group for group in find_groups(paths) if not group.lacking]  # some shards are not the table
    names = Counter(group.long_name for group in groups)
    tables = [
        (g.long_name if names[g.long_name] == 1 else g.pattern, Layout(member=g.pattern)) for g in groups
    ]
    grouped = {path for group in groups for path in group.paths} | settings_files(paths, groups)
    single = [path for path in paths if format_of(path) and path not in grouped]
    file.archive().expect(single)
    for path in single:
        try:
            tables += _tables(file.member(path, Layout(member=path)))
        except FormatError:  # counting it will say why
            tables.append((path, Layout(member=path)))
    return tables


def splits_in(file: File, layout: Layout) -> list[tuple[str, Layout]]:
    """Where the one JSON object that `layout` leads to holds several."""
    return _splits(sources_in(file, layout)[0])


def _is_misnamed_zip(file: File) -> bool:
    source = file.source(PLAIN_LAYOUT)
    if source.format in ("xlsx", "xls", "parquet"):
        return False
    with source.open_stored() as stream:
        return by_magic(stream.peek()) is ZIP and "[Content_Types].xml" not in file.archive().sizes


def _tables(source: Source) -> list[tuple[str, Layout]]:
    member, reader = source.layout.member, reader_of(source)
    prefix = f"{member}/" if member else ""
    if hasattr(reader, "sheet_names"):
        return [(prefix + sheet, Layout(member=member, sheet=sheet)) for sheet in reader.sheet_names(source)]
    return [(prefix + key, layout) for key, layout in _splits(source)] or [(member or "", source.layout)]


def _splits(source: Source) -> list[tuple[str, Layout]]:
    found = json_forms.find_splits(source) if source.format == "json" else {}
    return [(key, Layout(member=source.layout.member, rows_at=path)) for key, path in found.items()]
