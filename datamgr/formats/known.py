"""The one table of formats: how each is told by name and by first bytes, and what opens it."""

import re
import sys
from functools import cache, lru_cache
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from datamgr.catalog.globs import is_side_file
from datamgr.formats.errors import NotReadError


class Format(NamedTuple):
    name: str
    what: str  # in a message
    suffixes: tuple[str, ...] = ()
    magic: bytes = rb"(?!)"  # a pattern for the first bytes
    # A reader's module (~ is their folder) or a compression's `open`. Named, because importing it is slow.
    code: str = ""
    text: Literal["all", "strings"] | None = None  # how much of it can be read with no reader
    extra: str = ""  # the one of ours that installs its library

    @property
    def role(self) -> Literal["rows", "compression", "archive"] | None:
        if self.code:
            return "rows" if self.code[0] == "~" else "compression"
        return "archive" if self.suffixes else None

    @property
    def holds_files(self) -> bool:
        return self.role in ("compression", "archive")

    def load(self) -> Any:
        return _resolve(self.code)

    def library(self, file: str) -> Any:
        try:
            return _resolve(_LIBRARIES[self.extra])
        except ImportError:
            raise NotReadError(
                f"reading {file} needs {_LIBRARIES[self.extra]}. Run `pip install {_LIBRARIES[self.extra]}`."
            ) from None


@cache
def _resolve(code: str) -> Any:
    return resolve_name(code.replace("~", "datamgr.formats.readers."))


_LIBRARIES = {"stats": "pyreadstat", "r": "rdata", "7z": "py7zr"}  # by extra
_SAS = rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf"
_STATA = rb"<stata_dta>|[\x71-\x73][\1\2]\1\0"
_R = rb"(RDX[23]\n)?X\n\0{3}[\2\3]"
_ZIP = rb"PK(\x03\x04|\x05\x06|\x07\x08)"
_TAR = rb"(?=.{257}ustar).{,256}\0"
_ZSTD = rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18"  # the second as pzstd begins
_IMAGE = rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP"
_MEDICAL_IMAGE = rb"(?=.{128}DICM).{,127}\0|.{344}n\+1\0"  # DICOM and NIfTI
_OPEN_ZSTD = f"{'compression' if sys.version_info >= (3, 14) else 'backports'}.zstd:open"

# Where two have the same magic bytes, the first wins.
FORMATS = (
    GZIP := Format("gzip", "gzip data", (".gz", ".tgz"), rb"\x1f\x8b", "isal.igzip:open"),
    Format("bzip2", "bzip2 data", (".bz2", ".tbz2", ".tbz"), rb"BZh\d(1AY|\x17rE)", "bz2:open"),
    Format("xz", "xz data", (".xz", ".txz"), rb"\xfd7zXZ\0", "lzma:open"),
    Format("zstd", "Zstandard data", (".zst", ".zstd", ".tzst"), _ZSTD, _OPEN_ZSTD),
    TAR := Format("tar", "a tar archive", (".tar",), _TAR),
    ZIP := Format("zip", "a zip archive", (".zip",), _ZIP),
    Format("csv", "CSV", (".csv", ".psv"), code="~csv_blocks", text="all"),
    Format("tsv", "TSV", (".tsv",), code="~csv_blocks", text="all"),
    Format("json", "a JSON document", (".json",), rb'\{"', "~json_rows", "all"),
    Format("jsonl", "JSON Lines", (".jsonl", ".ndjson"), code="~json_rows", text="all"),
    Format("xml", "an XML document", (".xml",), rb"<\?xml", "~xml_rows", "all"),
    XLSX := Format("xlsx", "a workbook", (".xlsx", ".xlsm"), _ZIP, "~xlsx_rows"),
    XLS := Format(
        "xls", "an old or password-protected Office file", (".xls",), rb"\xd0\xcf\x11\xe0", "~xls_rows"
    ),
    Format("Parquet", "a Parquet file", (".parquet",), rb"PAR(1\x15|[1E].{,3}\0)", "~batch_rows"),
    ARROW := Format(
        "Arrow", "an Arrow file", (".arrow", ".arrows", ".feather"), rb"ARROW1|\xff{4}", "~batch_rows"
    ),
    Format("xpt", "a SAS transport file", (".xpt",), rb"HEADER RECORD\*{7}LIB", "~stat_rows", extra="stats"),
    Format("sas7bdat", "a SAS data set", (".sas7bdat",), _SAS, "~stat_rows", extra="stats"),
    Format("dta", "a Stata file", (".dta",), _STATA, "~stat_rows", extra="stats"),
    Format("sav", "an SPSS file", (".sav", ".zsav"), rb"\$FL[23]@", "~stat_rows", extra="stats"),
    Format("rdata", "R data", (".rds", ".rda", ".rdata"), _R, "~r_rows", extra="r"),
    Format("lines", "lines of text", code="~line_rows", text="all"),
    Format("files", "any file", code="~file_rows", text="all"),
    Format("sqlite", "an SQLite database", magic=rb"SQLite format 3\0", text="strings"),
    Format("pickle", "a pickle", magic=rb"\x80[\x02-\x05]", text="strings"),
    Format("pdf", "a PDF", magic=rb"%PDF-"),
    Format("wandb", "a Weights & Biases log", magic=rb":W&B", text="strings"),
    Format("image", "an image", magic=_IMAGE + b"|" + _MEDICAL_IMAGE),
    Format(
        "recording", "sound or video", magic=rb"RIFF.{4}(WAVE|AVI )|fLaC[\0\x80]|OggS\0|\0.{3}ftyp|ID3[\2-\4]"
    ),
    Format("weights", "a model's weights", magic=rb'.{4}\0{4}\{"|GGUF.\0{3}'),
    Format("numbers", "an array of numbers", magic=rb"\x93NUMPY.{4,6}\{'descr': '[<>|][bcfiu]"),
    SEVEN_ZIP := Format("7z", "a 7-Zip archive", (".7z",), rb"7z\xbc\xaf", extra="7z"),
    ANNEX := Format(
        "annex",
        "a git-annex pointer, not the file that it stands for",
        magic=rb"(/|(\.\./)*\.git/)annex/objects/\S+--\S+\s*\Z",
        text="all",
    ),
    POINTER := Format(
        "pointer",
        "a Git LFS pointer, not the file that it stands for",
        magic=rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)\.github\.com/spec/v1\s",
    ),
)
POINTERS = {POINTER.what: "git lfs pull", ANNEX.what: "datalad get"}  # and what gets the file
BY_NAME = {known.name.lower(): known for known in FORMATS}
_BY_SUFFIX = {suffix: known for known in FORMATS for suffix in known.suffixes}
_MAGIC = re.compile(
    b"|".join(b"(?P<f%d>%b)" % (n, known.magic) for n, known in enumerate(FORMATS)), re.DOTALL
)


@lru_cache(maxsize=16)
def suffix(name: str) -> str:
    """As `splitext` gives it, in lower case and a third of the time."""
    _, dot, ending = name.rpartition("/")[2].lstrip(".").rpartition(".")
    return dot and f".{ending.lower()}"


@lru_cache(maxsize=16)  # one file's name is asked about a dozen times in a row
def by_suffix(name: str) -> Format | None:
    return _BY_SUFFIX.get(suffix(name))


def by_magic(head: bytes) -> Format | None:
    found = _MAGIC.match(head)
    return FORMATS[int(found.lastgroup[1:])] if found and found.lastgroup else None


def unpacked_name(name: str) -> str:
    """Without the ending of a compression."""
    known, ending = by_suffix(name), suffix(name)
    if not known or known.role != "compression":
        return name
    return name[: -len(ending)] + (".tar" if ending.startswith(".t") else "")


@lru_cache(maxsize=16)
def format_of(name: str) -> str | None:
    """As a recipe's `format` would spell it."""
    known = by_suffix(unpacked_name(name))
    return known.name.lower() if known and known.role == "rows" else None


@lru_cache(maxsize=16)
def is_archive(name: str) -> bool:
    return by_suffix(name) in (ZIP, SEVEN_ZIP) or by_suffix(unpacked_name(name)) is TAR


def needs_extra(name: str) -> bool:
    """Such a file never changes the names of the other tables of its stem or archive."""
    known = by_suffix(unpacked_name(name))
    return bool(known and known.extra)


def is_known(name: str) -> bool:
    """Whether a file of this name can hold tables."""
    return (format_of(name) is not None or is_archive(name)) and not is_side_file(name)
