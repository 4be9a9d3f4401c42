"""Whether a line is the header, judged by how its cells compare with the values below them."""

import re
from collections import Counter
from itertools import pairwise, takewhile, zip_longest
from typing import Any, Literal

from datamgr.formats.errors import NotFoundError
from datamgr.formats.readers import grid
from datamgr.formats.rows import has_value, unique
from datamgr.formats.source import Source

# "name": unlike the values below. "like": of their kind. "sentence": prose, as they are.
# "value": one of them.
Vote = Literal["name", "like", "sentence", "value"]

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:/ T-]*([eE][-+]?\d+|%|Z)?")
_MISSING = {"na", "n/a", "nan", "null", "none", "-", "?", "."}
_YEAR = re.compile(r"(19|20)\d\d")
_ID = re.compile(r"(.*[\W_])?(id|index|no|key|number)|.*[a-z]I[Dd]", re.IGNORECASE)
_CJK = re.compile(r"[\u3040-\u9fff]")
_ENTITY_TAG = re.compile(r"[BIESLU]-[\w.-]+")  # as in CoNLL, where O is outside any entity
_NO_HEADER = "header = false"


def choose_header(sample: grid.Sample, source: Source, *, as_r_writes: bool = False) -> grid.Header:
    header = _choose_header(sample, source, as_r_writes)
    return header._replace(skipped=header.skipped + (source.layout.skip_rows or 0))


def _choose_header(sample: grid.Sample, source: Source, as_r_writes: bool) -> grid.Header:
    layout = source.layout
    if not layout.header or not sample:
        return grid.find_header(sample, layout)
    if layout.header_row:
        index = next((i for i, (number, _) in enumerate(sample) if number == layout.header_row), None)
        if index is None:
            raise NotFoundError(
                f"{source.name}: row {layout.header_row} is not among its first {grid.LOOKAHEAD} rows that "
                "have a value. Mend `header_row` in the recipe's table."
            )
    else:
        index = grid.find_expected(sample, layout)
    is_known = index is not None
    if index in (None, 1) and layout.skip_rows is None and (joined := _two_levels(sample)):
        return grid.header_of(sample[2][0], sample[1][1] if is_known else joined, layout)
    index = _guess_header(sample, source) if index is None else index
    number, cells = sample[index]
    header, below = grid.header_of(number, cells, layout), [cells for _, cells in sample[index + 1 :]]
    if _has_row_names(cells, below, source, as_r_writes):
        return grid.Header(unique(["column_1", *header.names]), number, len(cells) + 1)
    if layout.skip_rows is not None or (not is_known and _has_more_headings(sample, index, source)):
        return header
    if not is_known and _is_a_row(sample, index, source):
        return grid.find_header(sample, layout.model_copy(update={"header": False}))
    return header


def is_surely_header(names: grid.Cells, rows: list[grid.Cells]) -> bool:
    """The readers take a first line for the header if nothing speaks against it. This asks for evidence."""
    votes = _votes(list(enumerate([names, *rows])), 0)
    by_position = all(name == f"column_{position}" for position, name in enumerate(names, 1))
    return by_position or (votes["name"] > votes["like"] and not (votes["value"] or votes["sentence"]))


def _guess_header(sample: grid.Sample, source: Source) -> int:
    index = _below_comments(sample, grid.count_titles(sample), source)
    for lower in range(index + 1, min(len(sample) - 1, grid.LONGEST_TITLE + 1)):
        if _is_under_headings(sample, lower) and (votes := _votes(sample, lower)).keys() <= {"name"}:
            if votes:
                return lower
            source.add_doubt(
                "a line with many gaps stands above a full one", *_header_row_choices(sample, index, lower)
            )
            break
    could_be_row = _is_cut_sentence(sample[index][1]) or (index == 1 and "name" not in _votes(sample, 1))
    if index and could_be_row and sample[index][0] == sample[0][0] + index:
        # One name above a wider line: a title, or a header whose other columns have no name.
        tops = [[str(cell).strip() for cell in cells if has_value(cell)] for _, cells in sample[:index]]
        if {len(top) for top in tops} == {1} and len(tops[0][0].split()) <= 2:
            text = "its first line has one name, and a later one has more cells"
            if _votes(sample, index) or tops[0][0][0].islower():
                source.add_note(
                    f"{text}; the first is taken as the header", *_header_row_choices(sample, 0, index)
                )
                return 0
            source.add_doubt(text, *_header_row_choices(sample, 0, index))
    return index


def _has_more_headings(sample: grid.Sample, index: int, source: Source) -> bool:
    """Lines of words between the header and columns of numbers: a second level, units, or questions."""
    if _has_second_header(sample, index):
        text = "its header repeats names, and the next line looks like a header too"
        source.add_doubt(text, *_header_row_choices(sample, index + 1, index))
        return True
    (number, names), *below = sample[index:]
    wordy = list(takewhile(lambda record: grid.could_name(record[1]), below))
    is_doubt = 0 < len(wordy) <= min(3, len(below) - 2) and _words_above_numbers(below, len(wordy)) > 1
    if not is_doubt:  # units may be few, or stand beside a dash
        wordy = below[:1]
        if len(below) < 3 or any(_NUMBER.fullmatch(_text(cell)) for cell in below[0][1]):
            return False
        is_dashes = {cell for cell in below[0][1] if has_value(cell)} == {"-"}
        if not is_dashes and _words_above_numbers(below, 1) <= bool(_text(below[0][1][0])):
            return False
    last, cells = wordy[-1]
    choices = [
        (f"skip_rows = {last - number}", f"if the rows begin below row {last}"),
        *_header_row_choices(sample, index + len(wordy)),
    ]
    if sum(map(has_value, cells)) > sum(map(has_value, names)):
        choices.reverse()
    text = "lines of words stand between its header and its numbers"
    source.add_note(text, *choices, ("skip_rows = 0", "if they are rows"), doubt=is_doubt)
    return is_doubt


def _words_above_numbers(records: grid.Sample, lines: int) -> int:
    """In how many columns the last of the first `lines` has a word, and those below have numbers."""
    columns = zip(records[lines - 1][1][:200], *(row for _, row in records[lines:]), strict=False)
    return sum(bool(_text(top)) and _are_numbers(rest) for top, *rest in columns)


def _are_numbers(cells: grid.Cells) -> bool:
    texts = list(filter(None, map(_text, cells)))
    return bool(texts) and all(map(_NUMBER.fullmatch, texts))


def _below_comments(sample: grid.Sample, index: int, source: Source) -> int:
    """A comment may have as many commas as a row. The last one may be the header, as in `#chrom,pos`."""
    stated = source.layout.comment
    first = next((i for i, (_, cells) in enumerate(sample) if not str(cells[0]).startswith(stated or "#")), 0)
    if index >= first:
        return index
    cells, last = sample[first][1], sample[first - 1][1]
    is_wider = grid.used_width(cells) > grid.used_width(last)
    if grid.could_name(cells) and (_votes(sample, first).keys() == {"name"} or (first > 1 and is_wider)):
        found = first
    elif grid.used_width(cells) == grid.used_width(last) > 1:
        found = first - 1
    else:
        found = first if stated else index
    if stated and found < first:
        source.add_note("its last comment is taken as the header", *_header_row_choices(sample, found, first))
    elif not stated and found != index:
        as_wide = [index] if len(sample[index][1]) == len(cells) else []
        source.add_note(
            "the lines with # above its header are taken as comments",
            *_header_row_choices(sample, found, *as_wide),
        )
    return found


def _is_cut_sentence(cells: grid.Cells) -> bool:
    """Whether these cells are one sentence, split at its commas, in a file of one column with no quotes."""
    last = str(cells[-1]).strip()
    return " " in last and last[0].islower() and last[-1] in "?.!"


def _two_levels(sample: grid.Sample) -> grid.Cells | None:
    """The names, where pandas wrote two lines of them and a third for those of its index, as after `agg`."""
    if len(sample) < 4:
        return None
    upper, lower, third = (cells for _, cells in sample[:3])
    keys = grid.used_width(third)
    if any(map(has_value, [*upper[:keys], *lower[:keys]])) or not keys < min(len(upper), len(lower)):
        return None
    if not (has_value(upper[keys]) and grid.could_name(lower) and all(map(has_value, third[:keys]))):
        return None
    if any(grid.used_width(cells) <= keys for _, cells in sample[3:]):  # a report's section headings
        return None
    names, heading = list(third[:keys]), ""
    for above, name in zip_longest(upper[keys:], lower[keys:]):
        heading = above or heading  # in a workbook, one merged cell spans its columns
        names.append(f"{heading}_{name}" if has_value(name) else above)
    return names


def _has_second_header(sample: grid.Sample, index: int) -> bool:
    """As pandas writes columns of two levels: the upper name over each column that it spans."""
    repeats = any(has_value(one) and one == other for one, other in pairwise(sample[index][1]))
    return (
        repeats
        and index + 2 < len(sample)
        and grid.could_name(sample[index + 1][1])
        and _votes(sample, index + 1).keys() == {"name"}
    )


def _header_row_choices(sample: grid.Sample, *indexes: int) -> list[tuple[str, str]]:
    return [(f"header_row = {sample[i][0]}", f"if row {sample[i][0]} is the header") for i in indexes]


def _is_under_headings(sample: grid.Sample, index: int) -> bool:
    cells = sample[index][1]
    width = grid.used_width(cells)
    if width <= 2 or not grid.could_name(cells) or not all(map(has_value, cells[1:width])):
        return False
    return all(2 * sum(map(has_value, above)) <= width for _, above in sample[:index])


def _is_a_row(sample: grid.Sample, index: int, source: Source) -> bool:
    votes = _votes(sample, index)
    names, alike = votes["name"], votes.total() - votes["name"]
    if not alike or _numbers_its_columns(sample[index][1]):
        return False
    is_header = _header_row_choices(sample, index)[0]
    if votes["value"] and not (names or index or source.layout.columns):
        text = "its first line reads as a row, so its columns are named by position"
        source.add_note(text, (_NO_HEADER, "to confirm it; `columns` then gives the names"), is_header)
        return True
    signs = bool(votes["value"]) + bool(votes["sentence"])
    if not names or signs == 2 or (signs and alike >= names):
        source.add_doubt(
            "its header looks like the rows below it", (_NO_HEADER, "if there is no header"), is_header
        )
    return False


def _numbers_its_columns(cells: grid.Cells) -> bool:
    """As pandas names those that have no name, perhaps after the empty one of its index."""
    texts = list(map(str, cells))
    numbers = texts[1:] if not texts[0] else texts
    return len(texts) > 2 and numbers == list(map(str, range(len(numbers))))


def _has_row_names(cells: grid.Cells, below: list[grid.Cells], source: Source, as_r_writes: bool) -> bool:
    """R gives every row a name, and that column none."""
    if source.layout.row_names is not None:
        return source.layout.row_names
    if not below or not all(map(has_value, cells)) or any(len(row) != len(cells) + 1 for row in below):
        return False
    firsts = [str(row[0]) for row in below]
    if len(set(firsts)) < len(firsts) or not any(has_value(row[-1]) for row in below):
        return False
    like_ids = all(any(map(str.isdigit, first)) and " " not in first.strip() for first in firsts)
    shifted = not _ID.fullmatch(str(cells[0]).strip()) and (like_ids or (as_r_writes and len(cells) > 1))
    choices = [
        ("row_names = true", "if the first column has no name, as R writes it"),
        ("row_names = false", "if the last column has no name"),
    ]
    source.add_note(
        f"each row has one more cell than the header, taken as the {'first' if shifted else 'last'} column",
        *(choices if shifted else choices[::-1]),
    )
    return shifted


def _votes(sample: grid.Sample, index: int) -> Counter[Vote]:
    """How each cell of that line compares with the column below it."""
    cells = sample[index][1]
    below = [row for _, row in sample[index + 1 :] if row != cells]  # joined files repeat their header
    votes: Counter[Vote] = Counter()
    for position, cell in enumerate(cells[:200]):
        column = [text for row in below if position < len(row) and (text := _text(row[position]))]
        if column and _text(cell) and (vote := _vote(_text(cell), position, column)):
            votes[vote] += 1
    return votes


def _text(cell: Any) -> str:
    text = str(cell).strip()[:500] if has_value(cell) else ""
    return "" if text.lower() in _MISSING else text


def _vote(cell: str, position: int, column: list[str]) -> Vote | None:
    if all(map(_NUMBER.fullmatch, column)):
        if not _NUMBER.fullmatch(cell) or (_YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, column))):
            return "name"
        counts_up = (
            cell.isdecimal() and column[:3] == [str(int(cell) + step) for step in (1, 2, 3)][: len(column)]
        )
        return "value" if counts_up and len(column) > 1 else "like"
    if _ENTITY_TAG.fullmatch(cell) and "O" in column:
        return "value"
    if cell in column:
        return "value" if 2 * len(set(column)) <= len(column) + 2 else "like"
    sentences = sum(map(_is_sentence, column)) / len(column)
    if _is_sentence(cell):
        return "sentence" if sentences >= 0.5 else None
    is_code = any(map(str.isdigit, cell)) or (len(cell) == 1 and cell.isupper())
    if is_code and (
        _shape(cell) in map(_shape, column) or (len(cell) > 7 and {len(cell)} == set(map(len, column)))
    ):
        return "like"
    coded = not is_code and all(any(map(str.isdigit, value)) for value in column)
    return "name" if sentences >= 0.8 or coded or cell == str(position) else None


def _is_sentence(text: str) -> bool:
    words = len(text.split()) + len(_CJK.findall(text)) // 2
    return words >= 5 or (words >= 3 and text[-1] in "?.!？。")


def _shape(text: str) -> str:
    return re.sub(r"[A-Z]", "A", re.sub(r"\d+", "9", text))
