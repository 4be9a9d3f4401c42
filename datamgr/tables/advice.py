"""What to say of a reading that is in doubt, or of a file with no table: with recipe lines to paste."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import tomli_w

from datamgr.catalog import globs
from datamgr.catalog.paperwork import is_paperwork
from datamgr.catalog.tables import Layout
from datamgr.formats.known import suffix, unpacked_name
from datamgr.formats.source import Note
from datamgr.store.holdings import TableRecord
from datamgr.words import counted

_NEW_TABLE = "[[tables]]"

_MOST_WARNINGS = 100  # `show` has them all
_MOST_ALIKE = 2
_MOST_NAMED = 3
_PLAIN_ENDING = re.compile(r"\.[a-z0-9]{1,8}")
_PART_OF_ZIP = re.compile(r"\.z\d\d+$|\.zip\.\d+$", re.IGNORECASE)
_SIDES = ((".source", ".target"), (".src", ".tgt"), (".src", ".trg"), (".src", ".dst"))


def declaration(name: str, file: str, layout: Layout) -> list[str]:
    """The lines that declare a table as it was found."""
    keys = {"name": name, "file": file, **layout.model_dump(exclude_defaults=True)}
    return [_NEW_TABLE, *tomli_w.dumps(keys).splitlines()]


def explain(note: Note, rows: int, start: Sequence[str] | None) -> str:
    """`start` declares the table, where the recipe does not."""
    guess = f", so no count is recorded (as it is read now, it has {counted(rows, 'row')})" * note.doubt
    if not note.choices:
        return f"{note.text}{guess}."
    given = {line.partition(" = ")[0] for line, _ in note.choices}
    lines = [line for line in start or () if line.partition(" = ")[0] not in given]
    lines += [f"{'# ' * bool(n)}{line}  # {when}" for n, (line, when) in enumerate(note.choices)]
    where = "the recipe" if start else "its table in the recipe"
    return _with_lines(f"{note.text}{guess}. To settle it, add to {where}:", lines)


def table_warnings(tables: Sequence[TableRecord]) -> list[str]:
    """The same advice for many tables is given for the first few."""
    warnings: list[str] = []
    alike: defaultdict[str, list[TableRecord]] = defaultdict(list)
    for table in tables:
        for text in table.warnings:
            if cause := re.split(r", so |\. ", text)[0] if _NEW_TABLE in text else "":
                alike[cause].append(table)
            if len(warnings) < _MOST_WARNINGS and not (cause and len(alike[cause]) > _MOST_ALIKE):
                warnings.append(f"table {table.name}: {text}")
    for cause, some in alike.items():
        if len(some) > _MOST_ALIKE:
            endings, more = {suffix(t.file) for t in some}, counted(len(some) - _MOST_ALIKE, "more table")
            could_join = len(endings) == 1 and len({table.file for table in some}) == len(some)
            hint = f' If they are one table, give it file = "*{min(endings)}".' * could_join
            warnings.append(f"likewise in {more}, which `show` lists: {cause}.{hint}")
    return warnings


def where_to_add(warnings: Sequence[str], recipe: Path | None, has_tables: bool) -> list[str]:
    if not (recipe and any(_NEW_TABLE in text for text in warnings)):
        return []
    others = " Once it declares a table, it has only those that it declares." * has_tables
    return [f"its recipe is {recipe}.{others} After an edit, run this command again."]


def without_tables(paths: Iterable[str], archive: str | None = None) -> Iterator[str]:
    """Of files, or of an archive's members, whose names give no format of rows."""
    by_ending = defaultdict(list)
    for path in sorted(paths):
        if not (globs.is_side_file(path) or is_paperwork(path) or posixpath.basename(path).startswith(".")):
            ending = ".z01" if _PART_OF_ZIP.search(path) else suffix(unpacked_name(path))
            by_ending[ending if _PLAIN_ENDING.fullmatch(ending) else ""].append(path)
    if parts := by_ending.pop(".z01", None):
        yield (
            f"no table comes from {_some(parts)}: the parts of a split zip are held but not read. "
            "To read it, join them, as `zip -s 0` does, and record the result."
        )
    if not by_ending:
        return
    every = [path for found in by_ending.values() for path in found]
    subject = f"{counted(len(every), 'member')} of {archive}" if archive else _some(every)
    commonest = sorted(by_ending, key=lambda ending: -len(by_ending[ending]))
    endings = ", ".join(ending or "no ending" for ending in commonest[:5]) + ", ..." * (len(commonest) > 5)
    text = f"no table comes from {subject}, since no format of rows goes by such a name ({endings})."
    yield _with_lines(
        f"{text} If there are rows, add to the recipe:", _table_of(by_ending, commonest, archive)
    )


def passed_over(archive: str, reasons: dict[str, str]) -> str:
    """By reason alone, since a member's name may be a patient's."""
    kinds = "; ".join(f"{count:,} that {why}" for why, count in Counter(reasons.values()).items())
    return f"{archive} is kept whole, but some of its members are not read: {kinds}."


def _table_of(by_ending: dict[str, list[str]], commonest: list[str], archive: str | None) -> list[str]:
    def lines(name: str, pattern: str) -> list[str]:
        return declaration(name, archive or pattern, Layout(member=pattern if archive else None))

    for one, other in _SIDES:
        others = set(by_ending.get(other, ()))
        stems = (path[: -len(one)] for path in by_ending.get(one, ()))
        if not archive and (stem := next((stem for stem in stems if stem + other in others), None)):
            pair = f'aligned = {{ {one[1:]} = "*{one}", {other[1:]} = "*{other}" }}  # joined line by line'
            return [*lines(posixpath.basename(stem), f"{globs.escape(stem)}.*"), pair]
    ending, paths = commonest[0], by_ending[commonest[0]]
    packing = paths[0][len(unpacked_name(paths[0])) :]
    pattern = paths[0] if len(paths) == 1 and not archive else f"*{ending}{packing}"
    choices = ['format = "files"  # a row for each file', 'format = "lines"  # a row for each line']
    first, second = choices[::-1] if len(paths) == 1 and ending == ".txt" else choices
    return [
        *lines(ending[1:] or "files", pattern),
        first,
        f"# {second}",
        '# format = "tsv"  # or "csv", "jsonl"',
    ]


def _some(paths: Sequence[str]) -> str:
    return ", ".join(paths) if len(paths) <= _MOST_NAMED else counted(len(paths), "file")


def _with_lines(text: str, lines: Iterable[str]) -> str:
    return "\n    ".join([text, *lines])
