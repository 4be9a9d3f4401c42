"""The tables on each side of a comparison, and which of the mirror's stands for which official one."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Protocol

from datamgr import formats
from datamgr.catalog.origins import SourceSpec
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.tables import Layout, Table, find_path, spans
from datamgr.formats.known import is_known, unpacked_name
from datamgr.tables.compare.tables import TableCopy
from datamgr.tables.discovery import discover
from datamgr.tables.records import layout_of

_HUB_METADATA = re.compile(
    r"(.*/)?(readme\.md|\.git\w+|dataset_infos?\.json|dataset_dict\.json)", re.IGNORECASE
)
# As the Hub cuts up a split: train-00000-of-00002-1a2b.parquet, or train/0000.parquet.
_SHARD = re.compile(r"[-_]\d+-of-\d+(-[0-9a-f]+)?(?=\.)|/\d{4,5}(?=\.parquet$)")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")


class Side(Protocol):
    """The files of one side of a comparison."""

    spec: SourceSpec
    paths: list[str]  # all that it has
    files: dict[str, Path]  # those that were obtained and passed their checks
    problems: dict[str, str]


def declared_tables(recipe: Recipe, side: Side) -> list[Table]:
    """A mirror with no tables of its own has the recipe's only if it has their files."""
    tables = recipe.tables_at(side.spec)
    theirs = side.spec.tables or side.spec.role == "official"
    return tables if theirs or all(t.optional or find_path(t.file, side.paths) for t in tables) else []


def files_to_read(side: Side, tables: Sequence[Table]) -> list[str]:
    if tables:
        return sorted({path for table in tables for path in _paths_of(table, side)})
    return [path for path in side.paths if is_known(path) and not is_hub_metadata(path)]


def is_hub_metadata(path: str) -> bool:
    return bool(_HUB_METADATA.fullmatch(path))


def other_files(side: Side) -> int:
    return sum(not is_known(path) and not is_hub_metadata(path) for path in side.paths)


def copies_of(side: Side, tables: Sequence[Table]) -> list[TableCopy]:
    copies = [_declared(side, table) for table in tables] if tables else _discovered(side)
    for copy in copies:
        for path, _ in copy.parts:
            if path in side.problems:
                copy.problem = f"{path} {side.problems[path]}"
    return copies


def paired(
    official: list[TableCopy], mirror: list[TableCopy]
) -> list[tuple[TableCopy | None, TableCopy | None]]:
    """In the official order. A mirror that has a table in two formats has both compared."""
    partners: defaultdict[int, list[TableCopy]] = defaultdict(list)
    left, right = list(official), list(mirror)
    named = any(copy.declared for copy in mirror) and any(copy.declared for copy in official)
    keys: list[Callable[[TableCopy], str | None]] = [lambda copy: copy.name]
    if not named:
        keys = [lambda s: _words(s.stem), lambda s: _words(s.name), lambda s: _words(_base(s.stem)), _split]
        if len(official) == len(mirror) == 1:
            keys.append(lambda copy: "the only one")
    for key in keys:
        counts = Counter(map(key, left))
        owners = {key(copy): copy for copy in left if key(copy) and counts[key(copy)] == 1}
        for copy in right:
            if key(copy) in owners:
                partners[id(owners[key(copy)])].append(copy)
        left = [copy for copy in left if id(copy) not in partners]
        right = [copy for copy in right if key(copy) not in owners]
    pairs: list[tuple[TableCopy | None, TableCopy | None]] = []
    for copy in official:
        pairs += [(copy, other) for other in partners.get(id(copy), ())] or [(copy, None)]
    return pairs + [(None, copy) for copy in right]


def _paths_of(table: Table, side: Side) -> list[str]:
    found = find_path(table.file, side.paths)
    return found if spans(table.file, found) else sorted(found, key=len)[:1]


def _declared(side: Side, table: Table) -> TableCopy:
    paths = _paths_of(table, side)
    stem_path = _without_ending(table.member or (table.file if table.sheet is None else table.name))
    copy = TableCopy(table.name, stem_path, side.files, declared=table)
    if not paths:
        copy.problem, copy.absent = f"{table.file} is not among its files.", True
    elif table.aligned and len(paths) > 1:
        copy.problem = "files that are joined by line are not compared."
    else:
        copy.parts = [(path, layout_of(table)) for path in paths]
    return copy


def _discovered(side: Side) -> list[TableCopy]:
    copies: dict[tuple[str, str], TableCopy] = {}
    paths = files_to_read(side, ())
    stems = Counter(_base(_without_ending(whole)) for whole in {_SHARD.sub("", path) for path in paths})
    for path in paths:
        whole, found, problem = _SHARD.sub("", path), [("", Layout())], None
        try:
            found = discover(side.files[path], name=path) if path in side.files else found
        except formats.FormatError as error:
            problem = str(error)
        stem = _base(_without_ending(whole))
        stem = stem if stems[stem] == 1 else whole
        for label, layout in found:
            name = f"{stem}/{label}" if len(found) > 1 else stem
            stem_path = _without_ending(whole)
            if len(found) > 1 or layout.member:
                stem_path += f"/{_without_ending(label)}"
            copy = copies.setdefault((whole, label), TableCopy(name, stem_path, side.files))
            copy.parts.append((path, layout))
            copy.problem = copy.problem or problem
    return list(copies.values())


def _without_ending(path: str) -> str:
    if not is_known(path):
        return path
    return str(PurePosixPath(unpacked_name(path)).with_suffix(""))


def _base(stem_path: str) -> str:
    return stem_path.rpartition("/")[2]


def _words(text: str) -> str:
    words = re.findall(r"[^\W_]+", text.casefold())
    return " ".join(word for word in words if word != "data") or " ".join(words)


def _split(copy: TableCopy) -> str | None:
    for text in (_base(copy.stem), copy.name, copy.stem):
        if splits := {_SPLITS[word] for word in _words(text).split() if word in _SPLITS}:
            return " ".join(sorted(splits))
    return None
