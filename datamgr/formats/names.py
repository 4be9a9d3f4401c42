"""What a file's name says about its format."""

import posixpath
from functools import lru_cache

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xml": "xml",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".parquet": "parquet",
}


@lru_cache(maxsize=16)  # one file's name is asked about a dozen times in a row
def suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def format_of(name: str) -> str | None:
    return _FORMATS.get(suffix(name.lower().removesuffix(".gz")))


def is_known(name: str) -> bool:
    """Whether a file of this name can hold tables."""
    # macOS and Excel leave side files that carry the real file's ending.
    if posixpath.basename(name).startswith(("._", "~$")):
        return False
    return suffix(name) == ".zip" or format_of(name) is not None
