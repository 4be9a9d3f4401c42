"""Python's values in Arrow, and back again as they were.

Arrow has no column of mixed types, and no object that lacks a key. A field's metadata says where it stands in
for either.
"""

import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain
from typing import Any

import pyarrow as pa

_MIXED, _SPARSE = b"datamgr.mixed", b"datamgr.sparse"
_MOST_KEYS = 256  # an object with more is keyed by its data, and would be nearly all nulls
_DEEPEST = 16
_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
    time: pa.time64("us"),
    timedelta: pa.duration("us"),
}
_LIKE_JSON = re.compile(r'["\[{]|(?:-?(?:[0-9][-+.e0-9]*|Infinity)|NaN|true|false|null)\Z')
_SURROGATE = re.compile("[\ud800-\udfff]")
_TAG = "datamgr.type"
_MOMENTS: dict[str, Any] = {kind.__name__: kind for kind in (date, datetime, time)}


class Values:
    """The type that holds every value seen so far. It only ever widens."""

    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._kinds: set[type] = set()
        self._zones: set[object] = set()
        self._largest = 0
        self._is_mixed = depth > _DEEPEST  # no Arrow type holds them, so they are stored as JSON text
        self._count = self._objects = 0
        self._nulls = False
        self._items: Values | None = None
        self._keys: dict[str, Values] = {}

    def see(self, values: Sequence[Any]) -> None:
        self._count += len(values)
        present = [value for value in values if value is not None]
        self._nulls |= len(present) < len(values)
        self._kinds.update(map(type, present))
        if self._is_mixed or not present:
            return
        if self._kinds <= {int, float}:
            self._largest = max(self._largest, *(abs(v) for v in present if type(v) is int), 0)
            self._is_mixed = self._largest > (2**53 if float in self._kinds else 2**63 - 1)
        elif self._kinds == {str}:
            self._is_mixed = not _is_unicode(present)
        elif self._kinds == {list}:
            self._items = self._items or Values(self._depth + 1)
            self._items.see(list(chain.from_iterable(present)))
        elif self._kinds == {dict}:
            self._see_objects(present)
        elif (len(self._kinds) > 1 and self._kinds != {date, datetime}) or not self._kinds <= _TYPES.keys():
            self._is_mixed = True
        else:
            self._zones.update(getattr(value, "tzinfo", None) for value in present)
            self._is_mixed = self._zones != {None} and (self._zones, self._kinds) != ({UTC}, {datetime})

    def _see_objects(self, objects: list[dict[str, Any]]) -> None:
        self._objects += len(objects)
        keys = dict.fromkeys(chain.from_iterable(objects))
        self._is_mixed = len(self._keys.keys() | keys.keys()) > _MOST_KEYS or not _is_unicode(list(keys))
        if not self._is_mixed:
            for key in keys:
                values = [one[key] for one in objects if key in one]
                self._keys.setdefault(key, Values(self._depth + 1)).see(values)

    def field(self, name: str, sparse: bool = False) -> Any:
        """With `sparse`, a null stands for a key that an object lacks."""
        marks = {_SPARSE: b""} if sparse else {}
        # Few readers take an object with no keys.
        if self._is_mixed or (sparse and self._nulls) or (self._kinds == {dict} and not self._keys):
            return pa.field(name, pa.string(), metadata=marks | {_MIXED: b""})
        if self._items:
            kind = pa.list_(self._items.field("item"))
        elif self._keys:
            kind = pa.struct([one.field(key, one._count < self._objects) for key, one in self._keys.items()])
        elif datetime in self._kinds:
            kind = pa.timestamp("us", "UTC" if UTC in self._zones else None)
        else:
            kind = _TYPES[float if float in self._kinds else next(iter(self._kinds), str)]
        return pa.field(name, kind, metadata=marks or None)


def plain_type(kind: Any) -> Any:
    """Without dictionaries or views, so that each batch of the copy holds its own values and no others."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(plain_type(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item = kind.value_field.with_type(plain_type(kind.value_type))
        return pa.list_(item) if pa.types.is_list(kind) else pa.large_list(item)
    return kind


def mixed_field(name: str) -> Any:
    return pa.field(name, pa.string(), metadata={_MIXED: b""})


def to_array(values: list[Any], field: Any) -> Any:
    if store := _converter(field, storing=True):
        values = [None if value is None else store(value) for value in values]
    return pa.array(values, field.type)


def restorer(field: Any) -> Callable[[Any], Any] | None:
    """What turns a stored value into the original, or None where they are the same."""
    return _converter(field, storing=False)


def _converter(field: Any, storing: bool) -> Callable[[Any], Any] | None:
    if _MIXED in (field.metadata or ()):
        return _as_text if storing else _from_text
    if storing and pa.types.is_timestamp(field.type):  # a sheet gives a time at midnight as a date
        return lambda value: datetime.combine(value, time()) if type(value) is date else value
    if pa.types.is_list(field.type) and (each := _converter(field.type.value_field, storing)):
        return lambda items: items and [each(item) for item in items]
    if not pa.types.is_struct(field.type):
        return None
    inner = {one.name: convert for one in field.type if (convert := _converter(one, storing))}
    sparse = {one.name for one in field.type if not storing and _SPARSE in (one.metadata or ())}

    def convert_object(given: dict[str, Any] | None) -> dict[str, Any] | None:
        return given and {
            key: inner[key](value) if key in inner else value
            for key, value in given.items()
            if value is not None or key not in sparse
        }

    return convert_object if inner or sparse else None


def _as_text(value: Any) -> str:
    """JSON, except that text which cannot be mistaken for it goes without quotes."""
    if isinstance(value, str) and not _LIKE_JSON.match(value) and not _SURROGATE.search(value):
        return value
    return json.dumps(value, ensure_ascii=False, default=_tagged).encode(errors="backslashreplace").decode()


def _from_text(text: str | None) -> Any:
    return json.loads(text, object_hook=_untagged) if text and _LIKE_JSON.match(text) else text


def _tagged(value: Any) -> Any:
    """A sheet's column of dates often has a remark in it."""
    kind = type(value).__name__
    return {_TAG: kind, "value": value.isoformat()} if kind in _MOMENTS else str(value)


def _untagged(found: dict[str, Any]) -> Any:
    kind = _MOMENTS.get(str(found.get(_TAG)))
    return kind.fromisoformat(found["value"]) if kind else found


def _is_unicode(texts: list[Any]) -> bool:
    """JSON can spell half of a surrogate pair, which Arrow cannot hold."""
    try:
        "".join(texts).encode()
    except (UnicodeError, TypeError):
        return False
    return True
