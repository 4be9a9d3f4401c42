"""Files that are not text: the cells of those that are tables, and the strings that lie in others."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from datamgr.formats.known import Format, by_magic
from datamgr.formats.source import Source
from datamgr.leaks.decode.pieces import PIECE_SIZE, NoText, Piece, Unreadable, cut, table_pieces

HEAD = 8192
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Most have no mark of their own, or that of a zip or a pickle.
WEIGHTS = re.compile(
    r"\.(safetensors|bin|pth?|ckpt|gguf|onnx(_data)?|h5|keras|np[yz]|msgpack|pb|tflite|distcp|nemo|faiss"
    r"|data-\d+-of-\d+)$"
)

_WITHOUT_TEXT = {"image", "recording", "weights", "numbers"}  # in the table of formats
_NEVER_IN_TEXT = bytes([*range(2, 7), *range(14, 26)])  # random bytes have 7% of them
_EIGHT = 0x0101010101010101
_SAMPLES, _SAMPLE = 32, 16 << 10


class Textless(NamedTuple):
    reason: str
    certain: bool  # False where it might be text that is packed or encrypted


def is_binary(head: bytes) -> bool:
    controls = len(head) - len(head.translate(None, _NEVER_IN_TEXT))
    odd = head.count(0) * 200 > len(head) + 200 or controls * 40 > len(head) + 80  # logs have the odd NUL
    return odd and not head.startswith(UTF16_MARKS)


def has_no_text(known: Format | None) -> bool:
    return known is not None and known.name in _WITHOUT_TEXT


def whole_only(what: str) -> str:
    return f"{what}, checked only as a whole file"


def read_binary(stream: BinaryIO, known: Format | None) -> Iterator[Piece]:
    if known and has_no_text(known):
        raise NoText(whole_only(known.what))
    blocks = iter(lambda: stream.read(PIECE_SIZE), b"")
    if known and known.text:
        yield from cut(codecs.iterdecode(blocks, "utf-8", "replace"))
    else:
        yield from cut(codecs.iterdecode(map(_strings, blocks), "utf-8", "replace"), Piece("", "strings"))
    raise Unreadable(f"{known.what if known else 'binary'}, so only the plain text in it was read")


def _strings(block: bytes) -> bytes:
    """Each run of 16 to 23 bytes of text or more, with its surroundings, where a short id may lie."""
    block = block.translate(None, b"\0")  # which makes plain letters of UTF-16 and UTF-32
    raw = np.frombuffer(block + bytes(8 - len(block) % 8), np.uint8)
    text = ((raw >= 32) & (raw < 127)) | (raw == 9) | (raw == 10) | (raw == 13)
    follows = (raw & 0xC0) == 0x80
    lead = raw[:-2]
    three = ((lead & 0xF0) == 0xE0) & follows[1:-1] & follows[2:]
    two = (((lead & 0xE0) == 0xC0) & follows[1:-1]) | three
    text[:-2] |= two
    text[1:-1] |= two
    text[2:] |= three
    full = text.view("<u8") == _EIGHT
    kept = np.append(full[:-1] & full[1:], False)
    kept[[0, -1]] = True  # a string may go on in the next block
    for step in (1, 2, 4):
        kept[step:] |= kept[:-step].copy()
        kept[:-step] |= kept[step:].copy()
    return bytes(raw.view("<u8")[kept].data).rstrip(b"\0")


def textless(file: Path, size: int) -> Textless | None:
    """Judges a held file by samples, so that gigabytes of weights or signals are never read for an index."""
    of_numbers = bool(WEIGHTS.search(file.name.lower()))
    if size <= _SAMPLE and not of_numbers:
        return None
    try:
        with file.open("rb") as stream:
            known = by_magic(head := stream.read(HEAD))
            if file.stat().st_size != size:
                return None
            if known and has_no_text(known):
                return Textless(whole_only(known.what), True)
            # PyTorch writes a zip whose members are not compressed, or a pickle.
            torch = known and of_numbers and (known.name == "pickle" or b"/data.pkl" in head[:300])
            if not torch and (known or not is_binary(head)):
                return None
            samples = []
            for start in range(0, size, max(size // _SAMPLES, _SAMPLE)):
                stream.seek(start)
                samples.append(stream.read(_SAMPLE))
    except OSError:
        return None
    # Weights have strings too, which name their tensors, but no sentences.
    strings = _strings(b"".join(samples))
    prose = sum(len(word) + 1 for word in strings.split(b" ") if len(word) < 20 and word.isalpha())
    if prose > 200 or strings.decode(errors="ignore").count("。") > 2:
        return None
    return Textless(whole_only("weights or other numbers" if of_numbers else "binary"), of_numbers)


def read_cells(reader: Any, source: Source) -> Iterator[Piece]:
    """Every cell keeps its place, so that a finding can name it."""
    binary = False

    def noting_bytes(row: Any) -> Any:
        nonlocal binary
        binary = binary or any(map(_has_bytes, row))
        return row

    if hasattr(reader, "sheets"):
        for number, rows in enumerate(reader.sheets(source), 1):
            yield from table_pieces(map(noting_bytes, rows), Piece("", "sheet", f"sheet {number}"))
    else:
        names: list[str] = []
        rows = (noting_bytes(row.values()) for row in reader.read(source, names))
        for piece in table_pieces(rows, Piece("", "columns")):
            yield piece._replace(lead=piece.lead or " ".join(names) + "\n")
    if binary:
        raise Unreadable("its binary cells were read only where they are text")


def _has_bytes(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_bytes, value.values() if isinstance(value, dict) else value))
    return type(value) is bytes
