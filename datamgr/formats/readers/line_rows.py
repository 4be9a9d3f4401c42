"""Plain text, a row a line: one file, or several that are aligned by line."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest

from datamgr.formats import limits
from datamgr.formats.errors import FormatError, past_limit
from datamgr.formats.rows import Row, has_value
from datamgr.formats.source import Source


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    name = next(iter(source.layout.columns), "text")
    columns.append(name)
    return ({name: line} for line in _lines(source))


def read_aligned(sources: Mapping[str, Source]) -> Iterator[Row]:
    """`sources` by the column that each gives."""
    for number, lines in enumerate(zip_longest(*map(_lines, sources.values()))):
        if None in lines and any(map(has_value, lines)):
            short = list(sources.values())[lines.index(None)]
            raise FormatError(
                f"{short.name} ends after line {number:,}, and the files aligned with it go on, so their "
                "lines cannot be paired. Check `aligned` in the recipe's table, and that each file is whole."
            )
        yield dict(zip(sources, lines, strict=True))


def _lines(source: Source) -> Iterator[str]:
    with source.open_text() as text:
        start = text.read(limits.MIB // 4)
    # A stray CR inside a line must not shift the lines below it.
    ending = "\r" if "\r" in start and "\n" not in start else "\n"
    with source.open_text(ending) as text:
        while line := text.readline(limits.LONGEST_ROW + 1):
            if len(line) > limits.LONGEST_ROW:
                raise past_limit(source.name, f"a line is over {limits.in_mib(limits.LONGEST_ROW)} long")
            yield line.rstrip("\r\n")
