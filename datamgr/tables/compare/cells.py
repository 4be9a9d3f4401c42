"""One spelling for a value, whatever format held it. Whatever could change its meaning is kept."""

import hashlib
import json
import re
import unicodedata
from contextlib import suppress
from decimal import Context, Decimal
from typing import Any

from datamgr.builders.questions import read_options
from datamgr.formats.rows import has_value

# With no leading zero: 007 is a code, and a mirror that has 7 has damaged it.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,399})(\.[0-9]{1,400})?([eE][+-]?[0-9]{1,3})?")
_EXACT = Context(prec=1000)


def as_text(value: Any) -> str:
    """Text against text is compared as it stands: the code 250.10 is not 250.1."""
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value.strip())
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if not has_value(value):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | Decimal):
        return _number(str(value))
    if isinstance(value, dict):
        # Parquet gives every row every key, with nothing in those that it lacked.
        filled = {str(key): as_text(item) for key, item in value.items() if has_value(item)}
        return _joined("{", [text for pair in sorted(filled.items()) for text in pair])
    if isinstance(value, list | tuple):
        return _joined("[", [as_text(item) for item in value])
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else str(value)


def as_value(value: Any) -> str:
    """For a column that one copy keeps as numbers, booleans or lists, and the other may keep as text."""
    text = as_text(value)
    if not isinstance(value, str):
        return text
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return as_text(json.loads(text))
    return text.lower() if text.lower() in ("true", "false") else _number(text)


def as_options(value: Any) -> str:
    options = read_options(value)
    return as_text(value if options is None else options)


def _number(text: str) -> str:
    return f"{_EXACT.normalize(Decimal(text)):f}" if _NUMBER.fullmatch(text) else text


def _joined(kind: str, parts: list[str]) -> str:
    """Lengths in place of escapes, which would double at each level of nesting."""
    return kind + "".join(f"{len(part)}:{part}" for part in parts)
