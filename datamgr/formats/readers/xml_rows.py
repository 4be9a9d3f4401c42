"""XML, with no entity ever expanded and nothing ever fetched."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import IO, Any

from lxml import etree

from datamgr.formats import limits
from datamgr.formats.errors import AbsentError, FormatError, UnsafeError, cut_short, past_limit
from datamgr.formats.rows import Row, has_value
from datamgr.formats.source import Source

Element = etree._Element

_CHUNK = 32 << 10
_SMALL = 64 << 10  # a document of fewer bytes is within the limits of one row, so it can be held whole
_MOST_KINDS = 100
_MOST_LISTED = 5
_OPTIONS: dict[str, Any] = {
    "resolve_entities": False,
    "load_dtd": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
    "collect_ids": False,
    "huge_tree": True,  # our own limits stand in for libxml2's, which stop at 10 MB of text
}
_ENTITY_FAULTS = ("ERR_ENTITY_LOOP", "ERR_ENTITY_IS_EXTERNAL")
_ENCODING_FAULTS = ("ERR_INVALID_ENCODING", "ERR_UNSUPPORTED_ENCODING", "ERR_UNKNOWN_ENCODING")

# By encoding, those that finished a document. Making one costs more than parsing a small file.
_idle_parsers: dict[str | None, Any] = {}


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    for element in _row_elements(source):
        value = to_value(element, source.trims_xml)
        yield value if isinstance(value, dict) else {"text": value}


def filled_rows(source: Source) -> Iterator[bool]:
    """Whether each of the same rows has a value, for a count that needs no columns."""
    return map(_is_filled, _row_elements(source))


def _is_filled(element: Element) -> bool:
    text = etree.tostring(element, method="text", encoding=str, with_tail=False)
    return has_value(text) or has_value(to_value(element))


def _row_elements(source: Source) -> Iterator[Element]:
    wanted = source.layout.row_element or []
    wanted = [wanted] if isinstance(wanted, str) else wanted
    tags = {tag.rpartition(":")[2].casefold() for tag in wanted}
    encoding = None if source.encoding == "utf-8-sig" else source.encoding
    row_depth = 2
    if source.is_one_of_many and not tags:
        with source.open() as stream:
            if len(start := stream.read(_SMALL)) < _SMALL:  # which spares parsing it twice
                root = parse(io.BytesIO(start), source.name, encoding)
                yield from [root] if _is_one_record(source, root) else root
                return
        with source.open() as stream:
            elements = iter_elements(stream, source.name, lambda _, depth: depth == 2, encoding)
            row_depth = 1 if _is_one_record(source, elements) else 2
    children = RootChildren(source) if not tags and row_depth == 2 and source.notes is not None else None
    has_rows = has_children = False

    def is_row(element: Element, depth: int) -> bool:
        nonlocal has_children
        has_children = depth > 1
        return _folded(str(element.tag)) in tags if tags else depth == row_depth

    with source.open() as stream:
        for element in iter_elements(stream, source.name, is_row, encoding):
            has_rows = True
            if children and _is_filled(element):
                children.add(element)
            yield element
    if has_children and not has_rows:
        raise AbsentError(
            f"{source.name} has no {' or '.join(wanted)} element. Mend `row_element` in the recipe."
        )
    if children:
        children.note_doubts()


@lru_cache(maxsize=4096)
def _folded(tag: str) -> str:
    return local_name(tag).casefold()


def _is_one_record(source: Source, elements: Iterable[Element]) -> bool:
    children = RootChildren(source)
    for element in filter(_is_filled, elements):
        children.add(element)
    children.note_doubts()
    return not children.are_rows


def iter_elements(
    stream: IO[bytes], name: str, is_row: Callable[[Element, int], bool], encoding: str | None = None
) -> Iterator[Element]:
    """Each outermost element that `is_row` picks, whole until the next is read. The root's depth is 1."""
    depth = row_depth = 0
    held = size = 0  # the elements and bytes of the row in hand
    has_doctype = False
    for chunk_size, events in _parse(stream, name, encoding):
        size += chunk_size
        for event, element in events:
            if event == "start":
                depth += 1
                held += 1
                if depth == 1:
                    root, has_doctype = element, _check_doctype(element, name)
                elif depth > limits.DEEPEST:
                    raise past_limit(name, f"its elements are nested over {limits.DEEPEST} deep")
                if not row_depth and is_row(element, depth):
                    row_depth = depth
                continue
            if depth == row_depth:
                if has_doctype and next(element.iter(etree.Entity), None) is not None:
                    raise _entity_error(name)
                yield element
                row_depth = 0
            if not row_depth:
                held = size = 0
            depth -= 1
        if held > limits.MOST_ELEMENTS or size > limits.LONGEST_ROW:
            most = f"{limits.LONGEST_ROW // limits.MIB} MiB or {limits.MOST_ELEMENTS:,} elements"
            raise past_limit(name, f"one row (see `row_element`) is over {most}")
        if depth:
            _drop_finished(root, row_depth - 1 if row_depth else depth)


def _drop_finished(element: Element, levels: int) -> None:
    """Frees what has been read. At each level, only the last child can still be open."""
    while levels and len(element):
        del element[:-1]
        element, levels = element[0], levels - 1


def parse(stream: IO[bytes], name: str, encoding: str | None = None) -> Element:
    """The root of a whole document, which must be within the limits of one row."""
    (root,) = iter_elements(stream, name, lambda *_: True, encoding)
    return root


def _parse(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[tuple[int, Iterator[Any]]]:
    parser = _idle_parsers.pop(encoding, None) or etree.XMLPullParser(
        ("start", "end"), encoding=encoding, **_OPTIONS
    )
    chunk = stream.read(_CHUNK).lstrip(b" \t\r\n")
    try:
        while chunk:
            parser.feed(chunk)
            _raise_if_stopped(parser)
            yield len(chunk), parser.read_events()
            chunk = stream.read(_CHUNK)
        parser.close()
        yield 0, parser.read_events()
    except etree.XMLSyntaxError as error:
        fault = _syntax_error(error, name, at_end=not chunk)
    else:
        _idle_parsers[encoding] = parser
        return
    # What came before the fault may show its cause: entities, or nesting.
    yield 0, parser.read_events()
    raise fault


def _raise_if_stopped(parser: Any) -> None:
    # With entities left unresolved, lxml passes over an undefined one and silently starts a new document.
    for entry in parser.feed_error_log.filter_from_fatals():
        raise etree.XMLSyntaxError("", entry.type, entry.line, entry.column)


def _syntax_error(error: etree.XMLSyntaxError, name: str, *, at_end: bool) -> FormatError:
    def is_among(*faults: str) -> bool:
        return error.code in [getattr(etree.ErrorTypes, fault) for fault in faults]

    if is_among(*_ENTITY_FAULTS) or "amplification" in str(error):
        return _entity_error(name)
    if is_among(*_ENCODING_FAULTS):
        return FormatError(
            f"{name} is not in the encoding that it declares (UTF-8 if none). "
            'Name the real one in the recipe\'s table, such as encoding = "cp1252".'
        )
    if at_end:
        return cut_short(name, "its XML stops unfinished")
    entity = is_among("ERR_UNDECLARED_ENTITY", "ERR_ENTITYREF_SEMICOL_MISSING")
    cause = ": it has a bare & or an entity that XML does not define" if entity else ""
    return FormatError(f"{name} is not well-formed XML at line {error.lineno}{cause}. Get a fresh copy.")


def _check_doctype(root: Element, name: str) -> bool:
    """Returns whether there is one. Without it, the parser itself refuses any entity."""
    doctype = root.getroottree().docinfo.internalDTD
    if doctype is not None and doctype.entities():
        raise _entity_error(name)
    return doctype is not None


def _entity_error(name: str) -> UnsafeError:
    return UnsafeError(
        f"{name} was refused as unsafe: it has XML entities, which can read other files or fill the memory. "
        "None was expanded. Check that it is the file you expect."
    )


def to_value(element: Element, trim: bool = False) -> str | Row:
    """Plain text as a string; else a dict of attributes and children, with a repeated child as a list.

    Text is not trimmed by default, since annotations count its characters.
    """
    if not len(element) and not element.attrib:
        return (element.text or "").strip() if trim else element.text or ""
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(local_name(str(child.tag)), []).append(to_value(child, trim))
    fields = {name: values[0] if len(values) == 1 else values for name, values in children.items()}
    if any(text and not text.isspace() for text in (element.text, *(child.tail for child in element))):
        whole = "".join(map(str, element.itertext()))
        fields["#text" if "text" in fields else "text"] = whole.strip() if trim else whole
    row: Row = {}
    for qualified, given in element.items():
        name = local_name(str(qualified))
        if name == "nil" and "XMLSchema-instance" in str(qualified):
            continue
        while name in fields or name in row:
            name = f"@{name}"
        row[name] = given
    return row | fields


class RootChildren:
    """Whether the root's children are rows of one kind, and which element may be the row if not."""

    def __init__(self, source: Source) -> None:
        self._source, self._root = source, ""
        self._counts: dict[str, int] = {}
        self._structured: set[str] = set()
        self._inside: dict[str, str] = {}  # the record that repeats within the first of each kind

    def add(self, element: Element) -> None:
        kind = local_name(str(element.tag)).rstrip("0123456789")  # some number their rows: <row1>, <row2>
        if kind in self._counts:
            self._counts[kind] += 1
        elif len(self._counts) < _MOST_KINDS:
            self._counts[kind] = 1
            if not self._root and (root := element.getparent()) is not None:
                self._root = local_name(str(root.tag))
            if len(element):
                self._structured.add(kind)
                # Among many files, one may have a single row by chance. A mere wrapper has no fields.
                has_fields = element.attrib or len({child.tag for child in element}) > 1
                if not (has_fields and self._source.is_one_of_many) and (inner := _repeated_record(element)):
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
        if len(counts) == 1:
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


def _repeated_record(element: Element) -> str | None:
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
