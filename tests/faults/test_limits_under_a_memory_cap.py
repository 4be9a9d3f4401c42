"""The stated limits that tests/formats leaves out, at their real sizes, in a process capped at 1 GiB."""

import gzip
import io
import struct
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pytest
import tomli_w
from pyarrow import parquet

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")

MIB = 1 << 20
HUGE = 5 << 30  # a sparse file, which could not be read whole under the cap
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
from pathlib import Path
from datamgr.errors import DatamgrError
file = Path(sys.argv[1])
try:
    exec(sys.argv[2])
except DatamgrError as error:
    print(error)
"""
MEASURE = """
from datamgr.tables.counting import measure
from datamgr.catalog.tables import Layout
measure(file, Layout(format="json-columns" if file.suffix == ".json" else None))
"""
MEASURE_PACKED = MEASURE.replace('"json-columns" if file.suffix == ".json" else None', '"parquet"')
TOML = "from datamgr.catalog.reading import read_toml; read_toml(file)"
LOCK = "from datamgr.catalog.lockfile import read_lock; read_lock(file)"
CHECKSUMS = "from datamgr.sources.checksums import parse_checksums; parse_checksums(file.read_bytes())"
COOKIES = "from datamgr.jama.transports import read_cookies; read_cookies(file)"
BUNDLE = "from datamgr.audit.bundle_check import check_bundle; check_bundle(file, {})"
MERGE = "from datamgr.operations.audit import merge_audits; merge_audits(list(file.iterdir()))"
PAGE = """
from collections import Counter
from datamgr.catalog.catalog import shipped_catalog
from datamgr.jama.saved import saved_pages
skipped = Counter()
list(saved_pages([file], [], shipped_catalog().recipe("jama-clinical-challenge").journal, skipped))
print(*skipped)
"""
LINKS = """
from datamgr import formats
from datamgr.catalog.tables import Layout
from datamgr.jama.cases import read_articles
read_articles(formats.read_rows(file, Layout()), "https://example.org", file.name)
"""
SCAN = """
from datamgr.leaks.decode.unpack import Skip, Unpacker
with file.open("rb") as stream:
    unpacker = Unpacker(file.stat().st_size, lambda _: None, lambda _: True, True)
    events = unpacker.read(stream, file.name, (), file)
    print(*(event.reason for event in events if isinstance(event, Skip)))
"""


def of(*chunks):
    """Each chunk is bytes, or bytes and how often they repeat."""

    def write(file):
        with file.open("wb") as stream:
            for chunk in chunks:
                content, times = (chunk, 1) if isinstance(chunk, bytes) else chunk
                stream.writelines([content] * times)

    return write


def sparse(size, start=b""):
    def write(file):
        with file.open("wb") as stream:
            stream.write(start)
            stream.truncate(size)

    return write


def gzipped(start, mebibytes, level=1):
    """At level 1 the growth stays below that of a decompression bomb."""
    return lambda file: of(gzip.compress(start), (gzip.compress(bytes(MIB), level), mebibytes))(file)


def giant_row_group(file):
    """A row group's size is a claim of the footer, where it is a zigzag varint."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    parquet.write_table(pa.table({"a": ["x" * 1000]}), file)
    claim = varint(2 * parquet.read_metadata(file).row_group(0).total_byte_size)
    content = file.read_bytes()
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    footer = content[start:-8].replace(claim, varint(2 * (8193 * MIB)))
    file.write_bytes(content[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1")


def giant_workbook(file):
    """The zip's directory claims five parts of 210 MiB, so that no one of them is a bomb."""
    openpyxl.Workbook().save(file)
    with zipfile.ZipFile(file, "a") as archive:
        for n in range(5):
            archive.writestr(f"xl/media/{n}.bin", bytes(MIB))
            archive.filelist[-1].compress_type = zipfile.ZIP_DEFLATED
            archive.filelist[-1].file_size = 210 * MIB


def many_checksums(file):
    with file.open("wb") as stream:
        for start in range(0, 4_100_000, 100_000):
            stream.write(b"".join(b"%064x %x\n" % (n, n) for n in range(start, start + 100_000)))


def many_locked_datasets(file):
    entry = {"version": "1", "terms": ["MIT"], "files": [{"path": "a.csv", "sha256": "0" * 64, "bytes": 1}]}
    entry |= {"source": "official", "source_role": "official", "source_kind": "url"}
    datasets = [{"name": f"d{n}", **entry} for n in range(1001)]
    file.write_text(tomli_w.dumps({"format_version": 1, "datasets": datasets}))


def many_links(file):
    rows = (f"https://example.org/journals/j/fullarticle/{n},A,Yes\n" for n in range(100_001))
    file.write_text("link,answer_idx,answer\n" + "".join(rows))


def bundle_with(paths, size=0):
    def write(folder):
        for path in ["bagit.txt", *paths]:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            sparse(size)(folder / path)

    return write


def nested_archives(file):
    content = b"text"
    for _ in range(9):
        content = gzip.compress(content)
    file.write_bytes(content)


def zip_of_zeros(file):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("zeros", "w") as member:
        member.writelines([bytes(MIB)] * 257)
    file.write_bytes(data.getvalue())


LONG_CELL = b'"' + b"x" * MIB + b'",'
DEEP_KEY = of((b"a." * 1000, 100), b"a = 1")
CASES = {
    "row-group.parquet": (giant_row_group, MEASURE, "a row group is over 8192 MiB"),
    "packed.parquet.gz": (gzipped(b"PAR1", 2000), MEASURE_PACKED, "only be unpacked in memory"),
    "long-columns.json": (of(b'{"a": [', (LONG_CELL, 257), b"1]}"), MEASURE, "held whole"),
    "unpacked.xlsx": (giant_workbook, MEASURE, "unpacks to over 1024 MiB"),
    "large.toml": (sparse(HUGE), TOML, "limit of 64 MiB"),
    "deep-key.toml": (DEEP_KEY, TOML, "nested too deeply"),
    "large.lock": (sparse(HUGE), LOCK, "limit of 16 MiB"),
    "deep-key.lock": (DEEP_KEY, LOCK, "nested too deeply"),
    "many.lock": (many_locked_datasets, LOCK, "at most 1000"),
    "large-SHA256SUMS.txt": (sparse(513 * MIB), CHECKSUMS, "limit of 512 MiB"),
    "one-line-SHA256SUMS.txt": (sparse(500 * MIB), CHECKSUMS, "line 1 is longer"),
    "many-SHA256SUMS.txt": (many_checksums, CHECKSUMS, "limit of 4,000,000"),
    "cookies.txt": (sparse(HUGE), COOKIES, "limit of 16 MiB"),
    "large.html": (sparse(HUGE, b"<html>"), PAGE, "limit of 16 MiB"),
    "tags.html": (of((b"<br>", 200_001)), PAGE, "200,000 tags"),
    "deep.html": (of((b"<div>", 100_000)), PAGE, "nested deeper"),
    "links.csv": (many_links, LINKS, "100,000 links"),
    "large-bundle": (bundle_with([], HUGE), BUNDLE, "limit"),
    "deep-bundle": (bundle_with(["a/" * 9 + "b"]), BUNDLE, "8 levels"),
    "crowded-bundle": (bundle_with(map(str, range(50_000))), BUNDLE, "50,000 files"),
    "many-bundles": (bundle_with(f"{n}/bagit.txt" for n in range(1001)), MERGE, "1,000 bundles"),
    "scan-bomb.zip": (zip_of_zeros, SCAN, "400 times its size"),
    "scan-nested.gz": (nested_archives, SCAN, "nested over 8 deep"),
    "scan-packed.zip.gz": (gzipped(b"PK\3\4", 257), SCAN, "over 256 MiB"),
}


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, name):
    make, reader, reason = CASES[name]
    make(file := tmp_path / name)
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, file, reader], capture_output=True, text=True, check=False
    )
    if file.is_file():
        file.unlink()
    assert reason in result.stdout, result.stderr
