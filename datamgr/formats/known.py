"""The one table of formats: how each is told by name and by first bytes, and what opens it."""

import posixpath
import re
from functools import lru_cache
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple


class Format(NamedTuple):
    name: str
    what: str  # in a message
    suffixes: tuple[str, ...] = ()
    magic: bytes = rb"(?!)"  # a pattern for the first bytes
    # "rows": a module with `read`. "compression": opens a stream. "archive": gives a stream's members.
    role: Literal["rows", "compression", "archive"] | None = None
    code: str = ""  # named, not imported, since most of it is slow to load
    text: Literal["all", "strings"] | None = None  # how much of it can be read with no reader

    def load(self) -> Any:
        return resolve_name(self.code.replace("~", "datamgr.formats."))


_ZIP = rb"PK(\x03\x04|\x05\x06|\x07\x08)"

# Of two that begin alike, the first is taken.
FORMATS = (
    GZIP := Format("gzip", "gzip data", (".gz", ".tgz"), rb"\x1f\x8b", "compression", "isal.igzip:open"),
    Format("bzip2", "bzip2 data", (".bz2",), rb"BZh\d(1AY|\x17rE)", "compression", "bz2:open"),
    Format("xz", "xz data", (".xz",), rb"\xfd7zXZ\0", "compression", "lzma:open"),
    Format("tar", "a tar archive", (), rb"(?=.{,256}\0).{257}ustar", "archive", "~archives:tar_members"),
    ZIP := Format("zip", "a zip archive", (".zip",), _ZIP, "archive", "~archives:zip_members"),
    Format("csv", "CSV", (".csv",), role="rows", code="~csv_blocks", text="all"),
    Format("tsv", "TSV", (".tsv",), role="rows", code="~csv_blocks", text="all"),
    Format("json", "a JSON document", (".json",), rb'\{"', "rows", "~json_rows", "all"),
    Format("jsonl", "JSON Lines", (".jsonl", ".ndjson"), role="rows", code="~json_rows", text="all"),
    Format("xml", "an XML document", (".xml",), rb"<\?xml", "rows", "~xml_rows", "all"),
    XLSX := Format("xlsx", "a workbook", (".xlsx", ".xlsm"), _ZIP, "rows", "~xlsx_rows"),
    Format("Parquet", "a Parquet file", (".parquet",), rb"PAR(1\x15|[1E].{,3}\0)", "rows", "~parquet_rows"),
    Format("sqlite", "an SQLite database", magic=rb"SQLite format 3\0", text="strings"),
    Format("arrow", "an Arrow file", magic=rb"ARROW1|\xff{4}", text="strings"),
    Format("pickle", "a pickle", magic=rb"\x80[\x02-\x05]", text="strings"),
    Format("pdf", "a PDF", magic=rb"%PDF-"),
    Format("image", "an image", magic=rb"\x89PNG|\xff\xd8\xff"),
    Format("zstd", "a Zstandard archive", magic=rb"\x28\xb5\x2f\xfd"),
    Format("7z", "a 7-Zip archive", magic=rb"7z\xbc\xaf"),
    Format("ole", "an old or password-protected Office file", magic=rb"\xd0\xcf\x11\xe0"),
    POINTER := Format(
        "pointer",
        "a Git LFS pointer, not the file that it stands for",
        magic=rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)\.github\.com/spec/v1\s",
    ),
)
BY_NAME = {known.name.lower(): known for known in FORMATS}
_BY_SUFFIX = {suffix: known for known in FORMATS for suffix in known.suffixes}
_BY_MAGIC = [(re.compile(known.magic, re.DOTALL).match, known) for known in FORMATS]


@lru_cache(maxsize=16)  # one file's name is asked about a dozen times in a row
def suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def by_suffix(name: str) -> Format | None:
    return _BY_SUFFIX.get(suffix(name))


def by_magic(head: bytes) -> Format | None:
    return next((known for matches, known in _BY_MAGIC if matches(head)), None)


def format_of(name: str) -> str | None:
    """As a recipe's `format` would spell it."""
    known = by_suffix(name.lower().removesuffix(".gz"))
    return known.name.lower() if known and known.role == "rows" else None


def is_known(name: str) -> bool:
    """Whether a file of this name can hold tables."""
    # macOS and Excel leave side files that carry the real file's ending.
    if posixpath.basename(name).startswith(("._", "~$")):
        return False
    return by_suffix(name) is ZIP or format_of(name) is not None
