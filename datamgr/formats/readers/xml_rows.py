"""XML, with no entity ever expanded and nothing ever fetched."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import lru_cache
from typing import IO, Any

from lxml import etree

from datamgr.formats import limits
from datamgr.formats.errors import AbsentError, FormatError, UnsafeError, cut_short, past_limit
from datamgr.formats.readers.xml_children import Children
from datamgr.formats.rows import Row, has_value
from datamgr.formats.source import Source

Element = etree._Element

_CHUNK = 32 << 10
_SMALL = 256 << 10
_CAUTIOUS: dict[str, Any] = {
    "resolve_entities": False,
    "load_dtd": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
    "collect_ids": False,
}
_WHOLE = etree.XMLParser(**_CAUTIOUS)
_ENTITY_FAULTS = ("ERR_ENTITY_LOOP", "ERR_ENTITY_IS_EXTERNAL")
_ENCODING_FAULTS = ("ERR_INVALID_ENCODING", "ERR_UNSUPPORTED_ENCODING", "ERR_UNKNOWN_ENCODING")


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    tags = _row_tags(source)
    encoding = None if source.encoding == "utf-8-sig" else source.encoding
    rows = others = 0
    children = Children(source)
    row_depth = 1 if source.among_many and not tags and _is_one_record(source, encoding) else 2

    def is_row(element: Element, depth: int) -> bool:
        nonlocal others
        others += 1
        return local_name(element).casefold() in tags if tags else depth == row_depth

    with source.open() as stream:
        for element in iter_elements(stream, source.name, is_row, encoding):
            rows += 1
            value = to_value(element)
            if not tags and row_depth == 2 and source.notes is not None and has_value(value):
                children.add(element)
            yield value if isinstance(value, dict) else {"text": value}
    if not rows and others > 1:
        raise _absent(source)
    children.question()


def _is_one_record(source: Source, encoding: str | None) -> bool:
    children = Children(source)
    with source.open() as stream:
        for element in iter_elements(stream, source.name, lambda _, depth: depth == 2, encoding):
            if _is_filled(element):
                children.add(element)
    children.question()
    return not children.are_rows


def count(source: Source) -> tuple[int, int] | None:
    """The rows and blank rows of a small document, parsed whole. None leaves it to `read`, faults and all."""
    if source.size > _SMALL or source.layout.encoding != "utf-8-sig":
        return None
    with source.open_stored() as stream:
        content = stream.read()
    try:
        root = etree.fromstring(content, _WHOLE)
    except etree.XMLSyntaxError:
        return None
    if b"<!DOCTYPE" in content or b"\0" in content[:4] or _tag(root.tag) == "html":
        return None
    tags = _row_tags(source)
    found, pending = ([], [root]) if tags else (list(root), [])
    for element in pending:
        if _tag(element.tag) in tags:
            found.append(element)
        else:
            pending += element
    if not found and len(root):
        raise _absent(source)
    filled = [element for element in found if _is_filled(element)]
    if not tags:
        children = Children(source)
        for element in filled:
            children.add(element)
        children.question()
        if source.among_many and not children.are_rows:
            return 1, 0
    return len(filled), len(found) - len(filled)


def _is_filled(element: Element) -> bool:
    for inner in element.iter():
        if (text := inner.text) and not text.isspace():
            return True
    return has_value(to_value(element))


@lru_cache(maxsize=4096)
def _tag(qualified: str) -> str:
    return qualified.rpartition("}")[2].casefold()


def _row_tags(source: Source) -> list[str]:
    wanted = source.layout.row_element or []
    return [tag.rpartition(":")[2].casefold() for tag in ([wanted] if isinstance(wanted, str) else wanted)]


def _absent(source: Source) -> AbsentError:
    wanted = source.layout.row_element or ""
    named = wanted if isinstance(wanted, str) else " or ".join(wanted)
    return AbsentError(f"{source.name} has no {named} element. Mend `row_element` in the recipe.")


def iter_elements(
    stream: IO[bytes], name: str, is_row: Callable[[Element, int], bool], encoding: str | None = None
) -> Iterator[Element]:
    """Each outermost element that `is_row` picks, whole until the next is read. The root's depth is 1."""
    depth = row_depth = held = size = 0
    for chunk_size, events in _parse(stream, name, encoding):
        size += chunk_size
        for event, element in events:
            if event == "start":
                depth += 1
                held += 1
                if depth == 1:
                    _refuse_entities(element, name)
                elif depth > limits.DEEPEST:
                    raise past_limit(name, f"its elements are nested over {limits.DEEPEST} deep")
                if not row_depth and is_row(element, depth):
                    row_depth = depth
                continue
            if depth == row_depth:
                if next(element.iter(etree.Entity), None) is not None:
                    raise _entities(name)
                yield element
                row_depth = 0
            if not row_depth:
                element.clear()
                while element.getprevious() is not None and (parent := element.getparent()) is not None:
                    del parent[0]
                held = size = 0
            depth -= 1
        if held > limits.MOST_ELEMENTS or size > limits.LONGEST_ROW:
            most = f"{limits.LONGEST_ROW // limits.MIB} MiB or {limits.MOST_ELEMENTS:,} elements"
            raise past_limit(name, f"one row (see `row_element`) is over {most}")


def parse(stream: IO[bytes], name: str) -> Element:
    """The root of a whole document, which must be within the limits of one row."""
    (root,) = map(deepcopy, iter_elements(stream, name, lambda *_: True))
    return root


def _parse(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[tuple[int, Iterator[Any]]]:
    # With huge_tree our own limits stand in for libxml2's, which stop at 10 MB of text.
    parser = etree.XMLPullParser(("start", "end"), huge_tree=True, encoding=encoding, **_CAUTIOUS)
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
        fault = _explain(error, name, at_end=not chunk)
    else:
        return
    # What came before the fault may show its cause: entities, or nesting.
    yield 0, parser.read_events()
    raise fault


def _raise_if_stopped(parser: Any) -> None:
    # With entities left unresolved, lxml passes over an undefined one and silently starts a new document.
    for entry in parser.feed_error_log.filter_from_fatals():
        raise etree.XMLSyntaxError("", entry.type, entry.line, entry.column)


def _explain(error: etree.XMLSyntaxError, name: str, *, at_end: bool) -> FormatError:
    def is_among(*faults: str) -> bool:
        return error.code in [getattr(etree.ErrorTypes, fault, -1) for fault in faults]

    if is_among(*_ENTITY_FAULTS) or "amplification" in str(error):
        return _entities(name)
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


def _refuse_entities(root: Element, name: str) -> None:
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise _entities(name)


def _entities(name: str) -> UnsafeError:
    return UnsafeError(
        f"{name} was refused as unsafe: it has XML entities, which can read other files or fill the memory. "
        "None was expanded. Check that it is the file you expect."
    )


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def to_value(element: Element) -> str | Row:
    """Plain text as a string; else a dict of attributes and children, with a repeated child as a list."""
    if not len(element) and not element.attrib:
        return (element.text or "").strip()
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(local_name(child), []).append(to_value(child))
    fields = {name: values[0] if len(values) == 1 else values for name, values in children.items()}
    if any(text and not text.isspace() for text in (element.text, *(child.tail for child in element))):
        fields["#text" if "text" in fields else "text"] = "".join(map(str, element.itertext())).strip()
    row: Row = {}
    for qualified, value in element.attrib.items():
        name = str(qualified).rpartition("}")[2]
        if name == "nil" and "XMLSchema-instance" in str(qualified):
            continue
        while name in fields or name in row:
            name = f"@{name}"
        row[name] = value
    return row | fields
