"""Whether the children of an XML root are rows of one kind, and which element may be the row if not."""

import json
from functools import lru_cache

from lxml import etree

from datamgr.formats.source import Source

_MOST_KINDS = 100
_MOST_LISTED = 5


class RootChildren:
    def __init__(self, source: Source) -> None:
        self._source, self._root = source, ""
        self._counts: dict[str, int] = {}
        self._structured: set[str] = set()
        self._inside: dict[str, str] = {}  # the record that repeats within the first of each kind

    def add(self, element: etree._Element) -> None:
        kind = local_name(str(element.tag)).rstrip(
            "0123456789"
        )  # some files number their rows: <row1>, <row2>
        if kind in self._counts:
            self._counts[kind] += 1
        elif len(self._counts) < _MOST_KINDS:
            self._counts[kind] = 1
            if not self._root and (root := element.getparent()) is not None:
                self._root = local_name(str(root.tag))
            if len(element):
                self._structured.add(kind)
                if inner := _repeated_record(element):
                    self._inside[kind] = inner

    @property
    def are_rows(self) -> bool:
        return len(self._counts) <= 1 and not (sum(self._counts.values()) == 1 and self._inside)

    def note_doubts(self) -> None:
        counts, source = self._counts, self._source
        if self.are_rows:
            return
        repeated = sorted((k for k in counts if counts[k] > 1), key=lambda kind: -counts[kind])
        likely = [kind for kind in repeated if kind in self._structured] or [*self._inside.values()][::-1]
        choices = [
            (f'row_element = "{tag}"', "if each of those is a row") for tag in (likely or repeated)[:1]
        ]
        if repeated and 1 < len(counts) <= _MOST_LISTED and self._structured == counts.keys():
            choices.append((f"row_element = {json.dumps(list(counts))}", "if every kind is a row"))
        if len(counts) == 1 and not source.is_one_of_many:
            choices.append((f'row_element = "{next(iter(counts))}"', "if that one element is the row"))
        whole = (f'row_element = "{self._root}"', "if the whole file is one row")
        if source.is_one_of_many:
            source.add_note("the whole file is taken as one row", *choices, whole)
        else:
            holds = "elements of several kinds" if len(counts) > 1 else "one element"
            source.add_doubt(f"its root holds {holds}", *choices, whole)


@lru_cache(maxsize=4096)
def local_name(qualified: str) -> str:
    """Without its namespace."""
    return qualified.rpartition("}")[2]


def _repeated_record(element: etree._Element) -> str | None:
    """The outermost element that comes twice in a row, and has more in it than text."""
    pending = [element]
    for parent in pending:
        before = None
        for child in parent:
            if child.tag == before and (len(child) or child.attrib or parent is element):
                return local_name(str(before))
            before = child.tag
            if len(child):
                pending.append(child)
    return None
