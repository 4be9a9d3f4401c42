"""Undo the ways in which programs spell text, on both sides alike, without changing its lines."""

import html
import re

import numpy as np

_HEX = "[0-9a-fA-F]"
# Every backslash but those that start a printable character's number. `\n` goes with its letter.
_NOT_A_CHARACTER = re.compile(rf"\\(?:[nrt]|u00[01]{_HEX}|(?!u{_HEX}{{4}}|U000{_HEX}{{5}}))")
_BYTES = re.compile(rf"\\x{_HEX}{{2}}(?:\\+x{_HEX}{{2}})*")
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1b)\[[0-9;]*m")
_ENTITIES = re.compile(r"&(?:amp;)*(#?\w{1,31};)")
_IS_WHITE_SPACE = np.array([code in b"nrt" for code in range(256)])
_CONTROLS = dict.fromkeys(range(32), "\t")


def unescape(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\\" in text:
        text = _blank_simple_escapes(text)
    if "\\" in text:
        if "\\u001" in text or "\\x1b" in text:
            text = _COLOUR.sub("", text)
        text = _NOT_A_CHARACTER.sub("\t", _BYTES.sub(_from_bytes, text))
        if "\\" in text:
            text = text.encode("raw_unicode_escape").decode("raw_unicode_escape")
    return _ENTITIES.sub(_from_entity, text) if "&" in text else text


def _blank_simple_escapes(text: str) -> str:
    """JSON has one on nearly every line, and this is several times quicker than a pattern."""
    raw = np.frombuffer(bytearray(text, "utf-8", "surrogatepass"), np.uint8)
    slashes = np.flatnonzero(raw[:-1] == ord("\\"))
    following = raw[slashes + 1]
    white_space = _IS_WHITE_SPACE[following]
    raw[slashes[white_space] + 1] = ord("\t")
    raw[slashes[white_space | (following == ord('"'))]] = ord("\t")
    return str(raw.data, "utf-8", "surrogatepass")


def _from_bytes(found: re.Match[str]) -> str:
    """`\\xe9` is a character in Python's strings, and a part of one in its bytes."""
    raw = bytes.fromhex(found[0].replace("\\", "").replace("x", ""))
    return (raw.decode(errors="ignore") or raw.decode("latin-1")).translate(_CONTROLS)


def _from_entity(found: re.Match[str]) -> str:
    return html.unescape("&" + found[1]).translate(_CONTROLS)
