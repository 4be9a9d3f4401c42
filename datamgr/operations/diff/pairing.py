"""Which tables each copy has, and which of the mirror's stands for which of the official ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from datamgr import formats
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.tables import Layout, Table, find_path, spans
from datamgr.formats.known import is_known, unpacked_name
from datamgr.operations.diff.copies import Copy
from datamgr.tables.compare.tables import TableCopy
from datamgr.tables.discovery import discover
from datamgr.tables.records import layout_of

_HUB_PAPERS = re.compile(
    r"(.*/)?(readme\.md|\.git\w+|dataset_infos?\.json|dataset_dict\.json)", re.IGNORECASE
)
# As the Hub cuts up a split: train-00000-of-00002-1a2b.parquet, or train/0000.parquet.
_SHARD = re.compile(r"[-_]\d+-of-\d+(-[0-9a-f]+)?(?=\.)|/\d{4,5}(?=\.parquet$)")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")


def declared_tables(recipe: Recipe, copy: Copy) -> list[Table]:
    """A mirror with no tables of its own has the recipe's only if it has their files."""
    tables = recipe.tables_at(copy.spec)
    theirs = copy.spec.tables or copy.spec.role == "official"
    return tables if theirs or all(t.optional or find_path(t.file, copy.paths) for t in tables) else []


def files_to_read(copy: Copy, tables: Sequence[Table]) -> list[str]:
    if tables:
        return sorted({path for table in tables for path in _paths_of(table, copy)})
    return [path for path in copy.paths if is_known(path) and not is_hub_paper(path)]


def is_hub_paper(path: str) -> bool:
    return bool(_HUB_PAPERS.fullmatch(path))


def other_files(copy: Copy) -> int:
    return sum(not is_known(path) and not is_hub_paper(path) for path in copy.paths)


def sheets_of(copy: Copy, tables: Sequence[Table]) -> list[TableCopy]:
    sheets = [_declared(copy, table) for table in tables] if tables else _discovered(copy)
    for sheet in sheets:
        for path in (path for path, _ in sheet.parts if path in copy.problems):
            sheet.problem = f"{path} {copy.problems[path]}"
    return sheets


def paired(
    official: list[TableCopy], mirror: list[TableCopy]
) -> list[tuple[TableCopy | None, TableCopy | None]]:
    """In the official order. A mirror that has a table in two formats has both compared."""
    partners: defaultdict[int, list[TableCopy]] = defaultdict(list)
    left, right = list(official), list(mirror)
    named = any(sheet.declared for sheet in mirror) and any(sheet.declared for sheet in official)
    keys: list[Callable[[TableCopy], str | None]] = [lambda sheet: sheet.name]
    if not named:
        keys = [lambda s: _words(s.place), lambda s: _words(s.name), lambda s: _words(_base(s.place)), _split]
        keys += [lambda sheet: "the only one"] if len(official) == len(mirror) == 1 else []
    for key in keys:
        counts = Counter(map(key, left))
        owners = {key(sheet): sheet for sheet in left if key(sheet) and counts[key(sheet)] == 1}
        for sheet in right:
            if key(sheet) in owners:
                partners[id(owners[key(sheet)])].append(sheet)
        left = [sheet for sheet in left if id(sheet) not in partners]
        right = [sheet for sheet in right if key(sheet) not in owners]
    pairs: list[tuple[TableCopy | None, TableCopy | None]] = []
    for sheet in official:
        pairs += [(sheet, other) for other in partners.get(id(sheet), ())] or [(sheet, None)]
    return pairs + [(None, sheet) for sheet in right]


def _paths_of(table: Table, copy: Copy) -> list[str]:
    found = find_path(table.file, copy.paths)
    return found if spans(table.file, found) else sorted(found, key=len)[:1]


def _declared(copy: Copy, table: Table) -> TableCopy:
    paths = _paths_of(table, copy)
    place = _bare(table.member or (table.file if table.sheet is None else table.name))
    if not paths:
        return TableCopy(
            table.name, place, copy.files, [], table, f"{table.file} is not among its files.", True
        )
    if table.aligned and len(paths) > 1:
        return TableCopy(
            table.name, place, copy.files, [], table, "files that are joined by line are not compared."
        )
    return TableCopy(table.name, place, copy.files, [(path, layout_of(table)) for path in paths], table)


def _discovered(copy: Copy) -> list[TableCopy]:
    sheets: dict[tuple[str, str], TableCopy] = {}
    paths = files_to_read(copy, ())
    stems = Counter(_base(_bare(whole)) for whole in {_SHARD.sub("", path) for path in paths})
    for path in paths:
        whole, found, problem = _SHARD.sub("", path), [("", Layout())], None
        try:
            found = discover(copy.files[path], name=path) if path in copy.files else found
        except formats.FormatError as error:
            problem = str(error)
        stem = _base(_bare(whole))
        stem = stem if stems[stem] == 1 else whole
        for label, layout in found:
            name = f"{stem}/{label}" if len(found) > 1 else stem
            place = f"{_bare(whole)}/{_bare(label)}" if len(found) > 1 or layout.member else _bare(whole)
            sheet = sheets.setdefault((whole, label), TableCopy(name, place, copy.files))
            sheet.parts.append((path, layout))
            sheet.problem = sheet.problem or problem
    return list(sheets.values())


def _bare(path: str) -> str:
    if not is_known(path):
        return path
    return str(PurePosixPath(unpacked_name(path)).with_suffix(""))


def _base(place: str) -> str:
    return place.rpartition("/")[2]


def _words(text: str) -> str:
    words = re.findall(r"[^\W_]+", text.casefold())
    return " ".join(word for word in words if word != "data") or " ".join(words)


def _split(sheet: TableCopy) -> str | None:
    for text in (_base(sheet.place), sheet.name, sheet.place):
        if splits := {_SPLITS[word] for word in _words(text).split() if word in _SPLITS}:
            return " ".join(sorted(splits))
    return None
