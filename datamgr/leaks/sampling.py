"""A bounded look at a file that may be huge."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from datamgr.leaks.decode.pieces import Skip, Text
from datamgr.leaks.git import BlobReader
from datamgr.leaks.inputs import Bytes, File, Input, read_input

_SAMPLES = 16


def samples(path: str, most: int) -> Iterator[Input]:
    """Past `most` bytes: the start of its text, however that is packed, and stretches of its bytes."""
    try:
        file = File(path, Path(path), os.path.getsize(path))
        if file.size <= most:
            yield file
            return
        text, length = [], 0
        with closing(BlobReader()) as blobs, closing(read_input(file, blobs)) as events:  # type: ignore[type-var]
            for event in events:
                if isinstance(event, Text):
                    text.append(event.piece.text)
                    length += len(text[-1])
                if length > most // 2 or isinstance(event, Skip):
                    break
        yield Bytes("start.txt", "".join(text).encode(errors="replace").replace(b"\0", b" "))
        with open(path, "rb") as stream:
            for number in range(1, _SAMPLES + 1) if text else ():
                stream.seek(file.size * number // _SAMPLES - most // _SAMPLES // 2)
                yield Bytes("sample.txt", b"\n" + stream.read(most // _SAMPLES // 2))
    except OSError:
        return
