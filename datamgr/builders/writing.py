"""Run a builder into JSON Lines. The same rows give the same bytes on any platform."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time
from pathlib import Path
from typing import NamedTuple

from datamgr.builders.interface import BuildContext, Builder, Row
from datamgr.catalog.suggestions import suggest
from datamgr.errors import TransferError, UsageError

_REPORT_EVERY = 1000
# JSON allows these bare, but `str.splitlines` and some editors would cut a record at them.
_LINE_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


class Written(NamedTuple):
    sha256: str
    bytes: int
    rows: int


def write(builder: Builder, context: BuildContext, output: Path, *, task: str = "Building") -> Written:
    """A new `output` is owner-only, and a failed one is removed. The caller moves it into place."""
    _check_call(builder, context)
    digest, size, rows = hashlib.sha256(), 0, 0
    context.progress.start(task, None, unit="items")
    try:
        with open(output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            for rows, line in enumerate(lines(builder, context), 1):
                digest.update(line)
                size += stream.write(line)
                if rows % _REPORT_EVERY == 0:
                    context.progress.raise_if_cancelled()
                    context.progress.advance(task, _REPORT_EVERY)
            stream.flush()
            os.fsync(stream.fileno())
    except BaseException as error:
        output.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise TransferError(
                f"The builder {builder.name} failed on {error.filename or output}: {error.strerror}. "
                "Its inputs are untouched; mend that and run this command again."
            ) from None
        raise
    finally:
        context.progress.finish(task)
    return Written(digest.hexdigest(), size, rows)


def lines(builder: Builder, context: BuildContext) -> Iterator[bytes]:
    return map(_line, builder.rows(context))


def _check_call(builder: Builder, context: BuildContext) -> None:
    def refuse_unknown(kind: str, given: Iterable[str], known: Sequence[str]) -> None:
        for name in given:
            if name not in known:
                raise UsageError(f"The builder {builder.name} has no {kind} {name!r}.{suggest(name, known)}")

    refuse_unknown("input", context.inputs, builder.needs + builder.takes)
    refuse_unknown("setting", context.settings, builder.settings)
    for name in builder.needs:
        if name not in context.inputs:
            raise UsageError(f"The builder {builder.name} needs the input {name!r}. Name it in `inputs`.")


def _as_text(value: object) -> str:
    """For what spreadsheets and Parquet hold, and JSON has no type for."""
    if isinstance(value, date | time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_text
).encode


def _line(row: Row) -> bytes:
    try:
        text = _encode(row)
    except ValueError:  # NaN and the infinities are not JSON, and become null
        text = _encode(json.loads(json.dumps(row, default=_as_text), parse_constant=lambda _: None))
    for character, escape in _LINE_BREAKS.items():
        text = text.replace(character, escape)
    # A lone surrogate has no UTF-8, and this writes it as JSON's own escape.
    return (text + "\n").encode("utf-8", "backslashreplace")
