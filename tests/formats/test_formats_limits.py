"""Each stated limit, at its real size, in a process that may not take more than 1 GiB."""

import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

MIB = 1 << 20
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
from pathlib import Path
from datamgr import formats
from datamgr.tables.counting import measure
from datamgr.catalog.tables import Layout
try:
    measure(Path(sys.argv[1]), Layout())
except formats.UnsafeError as error:
    print(error)
"""


def gzip_bomb():
    return gzip.compress(b"a\n" * (4 * MIB)) * 100


def zip_of(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, chunks in members.items():
            with archive.open(name, "w") as member:
                member.writelines(chunks)
    return data.getvalue()


def workbook(rows, strings="<sst/>"):
    data = io.BytesIO()
    openpyxl.Workbook().save(data)
    with zipfile.ZipFile(data) as archive:
        parts = {name: [archive.read(name)] for name in archive.namelist()}
    parts["xl/worksheets/sheet1.xml"] = [f"<worksheet><sheetData>{rows}</sheetData></worksheet>".encode()]
    parts["xl/sharedStrings.xml"] = [strings.encode()]
    return zip_of(parts)


def parquet_bomb():
    data = io.BytesIO()
    parquet.write_table(
        pa.table({"a": pa.chunked_array([["x" * MIB]] * 300)}), data, compression="zstd", use_dictionary=False
    )
    return data.getvalue()


FAR_APART = '<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>'
ONE_STRING = '<row><c t="s"><v>0</v></c></row>'
CASES = {
    "bomb.csv.gz": (gzip_bomb, "decompression bomb"),
    "bomb.zip": (lambda: zip_of({"t.csv": [b"\n" * MIB] * 257}), "decompression bomb"),
    "bomb.parquet": (parquet_bomb, "decompression bomb"),
    "listing.zip": (lambda: zip_of({f"{n:065000}": [] for n in range(1040)}), "list of members"),
    "line.csv": (lambda: b"a\n" + b"x" * 65 * MIB, "64 MiB"),
    "quote.csv": (lambda: b'a\n"' + (b"x" * 1023 + b"\n") * 65 * 1024, "64 MiB"),
    "commas.csv": (lambda: b"a,b\n" + b"," * 40 * MIB, "separators"),
    "wide.csv": (lambda: b"a," * 1_000_001, "columns"),
    "string.json": (lambda: b'["' + b"x" * 65 * MIB + b'"]', "64 MiB"),
    "values.json": (lambda: b"[[" + b"{}," * 10 * MIB + b"1]]", "values"),
    "deep.json": (lambda: b"[" * 100_000, "nested"),
    "less-deep.json": (lambda: b"[" * 300 + b"]" * 300, "nested"),
    "digits.json": (lambda: b"[" + b"1" * 100_000 + b"]", "digits"),
    "deep.xml": (lambda: b"<a>" * 100_000, "nested"),
    "text.xml": (lambda: b"<r><a>" + b"x" * 65 * MIB + b"</a></r>", "64 MiB"),
    "elements.xml": (lambda: b"<r><a>" + b"<b/>" * 4 * MIB + b"</a></r>", "elements"),
    "corners.xlsx": (lambda: workbook(FAR_APART), "cells"),
    "claim.xlsx": (lambda: workbook("", '<sst uniqueCount="4000000000"/>'), "strings"),
    "shared.xlsx": (
        lambda: workbook(ONE_STRING * 9000, f"<sst><si><t>{'x' * MIB}</t></si></sst>"),
        "of text",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, name):
    make, reason = CASES[name]
    file = tmp_path / name
    file.write_bytes(make())
    result = subprocess.run([sys.executable, "-c", CAPPED, file], capture_output=True, text=True, check=False)
    file.unlink()
    assert reason in result.stdout, result.stderr
