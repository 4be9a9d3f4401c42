"""Warnings about a table whose reading is in doubt, or a file with no table, with recipe lines to paste."""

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
from datamgr.words import counted, first_few

_NEW_TABLE = "[[tables]]"

_MOST_WARNINGS = 100  # `show` has them all
_MOST_ALIKE = 2
_MOST_NAMED = 3
_PLAIN_ENDING = re.compile(r"\.[a-z0-9]{1,8}")
_OPEN_IT = "Open it with {}, in the folder that `datamgr path` gives."
_NOT_READ = {  # by the end of a name
    r"\.z\d\d+": "a split zip is not read. Join its parts with `zip -s 0`, and add the result.",
    r"\.(tar|t?gz|bz2|xz|zst|zip|7z)[._-]?(part[._-]?)?(\d+|a[a-z])": (
        "a split archive is not read. Join its parts in order with `cat PARTS > WHOLE`, and add the result."
    ),
    r"\.rar": "RAR is not read. Unpack it with `unrar x`, and add that folder.",
    r"\.(dcm|dicom)": f"DICOM is not read. {_OPEN_IT.format('pydicom')}",
    r"\.hea": f"WFDB is not read. {_OPEN_IT.format('wfdb')}",
    r"\.nii(\.gz)?": f"NIfTI is not read. {_OPEN_IT.format('nibabel')}",
    r"\.[eb]df": f"EDF is not read. {_OPEN_IT.format('pyedflib')}",
    r"\.(h5|hdf5|h5ad)": f"HDF5 is not read. {_OPEN_IT.format('h5py')}",
}
_NOT_READ_ENDING = re.compile(f"(?i)({'|'.join(_NOT_READ)})$")
_DELIMITED_ENDINGS = (".tab", ".data", ".rrf", ".vcf", ".maf", ".conll", ".iob", ".bio")
_ALIGNED_ENDINGS = ((".source", ".target"), (".src", ".tgt"), (".src", ".trg"), (".src", ".dst"))


def declaration(name: str, file: str, layout: Layout) -> list[str]:
    """The lines that declare a table as it was found."""
    keys = {"name": name, "file": file, **layout.model_dump(exclude_defaults=True)}
    return [_NEW_TABLE, *tomli_w.dumps(keys).splitlines()]


def explain(notes: Sequence[Note], rows: int, start: Sequence[str] | None) -> list[str]:
    """With one block to paste for them all. `start` declares the table, where the recipe does not."""
    texts, lines, given = [], [], set[str]()
    for note in sorted(notes, key=lambda note: note.doubt):
        if note.choices:
            texts.append(note.text)
            for position, (line, when) in enumerate(note.choices):
                key = line.partition(" = ")[0]
                if position or key in given:
                    lines.append(f"# {line}  # {when}")
                else:
                    lines.append(f"{line}  # {when}")
                    given.add(key)
    uncounted = f", so no count is recorded (as it is read now, it has {counted(rows, 'row')})"
    warnings = [f"{note.text}{uncounted if note.doubt else ''}." for note in notes if not note.choices]
    if texts:
        text = "; ".join(texts) + (uncounted if any(note.doubt and note.choices for note in notes) else "")
        kept = [line for line in start or () if line.partition(" = ")[0] not in given]
        where = "the recipe" if start else "its table in the recipe"
        warnings.append(_with_lines(f"{text}. To settle it, add to {where}:", [*kept, *lines]))
    return warnings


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
            hint = f' If they are one table, give it file = "*{min(endings)}".' if could_join else ""
            warnings.append(f"likewise in {more}, which `show` lists: {cause}.{hint}")
    return warnings


def where_to_add(warnings: Sequence[str], recipe: Path | None, has_tables: bool) -> list[str]:
    if not (recipe and any(_NEW_TABLE in text for text in warnings)):
        return []
    others = " Once it declares a table, it has only those that it declares." if has_tables else ""
    return [f"its recipe is {recipe}.{others} After an edit, run this command again."]


def without_tables(paths: Iterable[str], archive: str | None = None) -> Iterator[str]:
    """Of files, or of an archive's members, whose names give no format of rows."""

    def subject(some: list[str]) -> str:
        return f"{counted(len(some), 'member')} of {archive}" if archive else _names_or_count(some)

    by_ending, by_cause, paths = defaultdict(list), defaultdict(list), sorted(paths)
    # A WFDB record's signals and annotations have any ending, and the name of its header.
    records = {path.removesuffix(".hea") for path in paths if path.endswith(".hea")}
    for path in paths:
        if globs.is_side_file(path) or is_paperwork(path) or posixpath.basename(path).startswith("."):
            continue
        if found := _NOT_READ_ENDING.search(".hea" if path.rpartition(".")[0] in records else path):
            why = next(why for end, why in _NOT_READ.items() if re.fullmatch(end, found[0].lower()))
            by_cause[why].append(path)
        else:
            ending = suffix(unpacked_name(path))
            by_ending[ending if _PLAIN_ENDING.fullmatch(ending) else ""].append(path)
    yield from (f"no table comes from {subject(some)}: {why}" for why, some in by_cause.items())
    if not by_ending:
        return
    every = [path for found in by_ending.values() for path in found]
    commonest = sorted(by_ending, key=lambda ending: -len(by_ending[ending]))
    endings = first_few([ending or "no ending" for ending in commonest], 5)
    text = f"no table comes from {subject(every)}, since no format of rows goes by such a name ({endings})."
    yield _with_lines(
        f"{text} If there are rows, add to the recipe:", _suggested_table(by_ending, commonest, archive)
    )


def skipped_members(archive: str, reasons: dict[str, str]) -> str:
    """By reason alone, since a member's name may be a patient's."""
    kinds = "; ".join(f"{count:,} that {why}" for why, count in Counter(reasons.values()).items())
    return f"{archive} is kept whole, but some of its members are not read: {kinds}."


def _suggested_table(by_ending: dict[str, list[str]], commonest: list[str], archive: str | None) -> list[str]:
    def lines(name: str, pattern: str) -> list[str]:
        return declaration(name, archive or pattern, Layout(member=pattern if archive else None))

    for one, other in _ALIGNED_ENDINGS:
        others = set(by_ending.get(other, ()))
        stems = (path[: -len(one)] for path in by_ending.get(one, ()))
        if not archive and (stem := next((stem for stem in stems if stem + other in others), None)):
            pair = f'aligned = {{ {one[1:]} = "*{one}", {other[1:]} = "*{other}" }}  # joined line by line'
            return [*lines(posixpath.basename(stem), f"{globs.escape(stem)}.*"), pair]
    ending, paths = commonest[0], by_ending[commonest[0]]
    packing = paths[0][len(unpacked_name(paths[0])) :]
    pattern = paths[0] if len(paths) == 1 and not archive else f"*{ending}{packing}"
    choices = ['format = "files"  # a row for each file', 'format = "lines"  # a row for each line']
    if len(paths) == 1 and ending in (".txt", ".dat"):
        choices.reverse()
    delimited = 'format = "csv"  # cells between commas, semicolons, tabs or bars'
    first, *rest = [delimited, *choices] if ending in _DELIMITED_ENDINGS else [*choices, delimited]
    return [*lines(ending[1:] or "files", pattern), first, *(f"# {line}" for line in rest)]


def _names_or_count(paths: Sequence[str]) -> str:
    return ", ".join(paths) if len(paths) <= _MOST_NAMED else counted(len(paths), "file")


def _with_lines(text: str, lines: Iterable[str]) -> str:
    return "\n    ".join([text, *lines])
