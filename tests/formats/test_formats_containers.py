import datetime
import gc
import gzip
import io
import stat
import subprocess
import sys
import tarfile
import zipfile
from contextlib import suppress
from itertools import islice

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from datamgr import formats
from datamgr.catalog.tables import Layout
from datamgr.formats.archives import members_of, zips
from datamgr.formats.known import TAR, is_known
from datamgr.tables.counting import measure
from datamgr.tables.discovery import discover
from tests.formats.lab import check_container

if sys.version_info >= (3, 14):
    zstd_zipfile = zipfile
else:
    from backports.zstd import zipfile as zstd_zipfile

ROWS = [{"id": "1", "q": "why"}, {"id": "2", "q": "how"}]
CSV = b"id,q\n1,why\n2,how\n"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def as_parquet(rows):
    data = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(rows), data, row_group_size=2)
    return data.getvalue()


def as_arrow(rows, new, compression):
    table, data = pa.Table.from_pylist(rows), io.BytesIO()
    with new(data, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, max_chunksize=1)
    return data.getvalue()


def saved(folder, name, data):
    (folder / name).write_bytes(data)
    return folder / name


FILES = {
    "t.csv": CSV,
    "t.tsv": CSV.replace(b",", b"\t"),
    "t.json": b'[{"id": "1", "q": "why"}, {"id": "2", "q": "how"}]',
    "t.xml": b'<r><a id="1"><q>why</q></a><a id="2"><q>how</q></a></r>',
    "t.xlsx": workbook(Only=[["id", "q"], ["1", "why"], ["2", "how"]]),
    "t.parquet": as_parquet(ROWS),
    "t.arrow": as_arrow(ROWS, pa.ipc.new_stream, None),
    "t.arrows": as_arrow(ROWS, pa.ipc.new_stream, "zstd"),
    "t.feather": as_arrow(ROWS, pa.ipc.new_file, "lz4"),
}
PACKED = {
    **FILES,
    **{f"{name}.GZ": gzip.compress(data) for name, data in FILES.items()},
    **{f"{name}.zip": zipped({f"deep/{name}": data}) for name, data in FILES.items()},
    "both.zip": zipped({"t.csv.gz": gzip.compress(CSV[:7]) + gzip.compress(CSV[7:])}),
}


@pytest.mark.parametrize("name", PACKED)
def test_every_format_reads_alike_plain_or_packed(tmp_path, name):
    file = saved(tmp_path, "download.part", PACKED[name])
    assert formats.check_arrival(file, name) is None
    check_container(file, name)
    ((_, layout),) = discover(file, name=name)
    assert list(formats.read_rows(file, layout, name=name)) == ROWS
    assert measure(file, Layout(), name=name) == (2, 0, ["id", "q"])


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.zip", "t.csv.GZ"])
@pytest.mark.parametrize("lost", [1, 20])
def test_a_cut_file_is_called_one(tmp_path, name, lost):
    file = saved(tmp_path, name, PACKED[name][:-lost])
    with pytest.raises(formats.TruncatedError):
        measure(file, Layout())
    if not name.endswith("GZ"):
        with pytest.raises(formats.TruncatedError):
            check_container(file, name)


@settings(max_examples=400)
@given(st.sampled_from(sorted(PACKED)), st.integers(0, 10_000), st.binary(max_size=4))
def test_damage_anywhere_gives_rows_or_a_format_error(scratch, name, position, junk):
    data = bytearray(PACKED[name])
    position %= len(data)
    data[position : position + (len(junk) or 1)] = junk
    file = saved(scratch, name, data)
    with suppress(formats.FormatError):
        check_container(file, name)
        for _, layout in discover(file):
            assert len(list(formats.read_rows(file, layout))) == measure(file, layout).rows


def test_sheets_are_picked_by_position_or_name(tmp_path):
    day = datetime.date(2024, 2, 1)
    titled = [[], [None, "A title"], [], [None, "N", "Day"], [None, 17, day], [], [None, 1.5]]
    file = saved(tmp_path, "t.xlsx", workbook(All=[["why"], ["how"]], Titled=titled, Empty=[]))
    assert [label for label, _ in discover(file)] == ["All", "Titled", "Empty"]
    bare = Layout(sheet=1, header=False, columns=["q"])
    assert list(formats.read_rows(file, bare)) == [{"q": "why"}, {"q": "how"}]
    rows = list(formats.read_rows(file, Layout(sheet="titled ")))
    assert rows == [{"N": 17, "Day": day}, {"N": 1.5, "Day": ""}]
    assert type(rows[0]["N"]) is int
    assert list(formats.read_rows(file, Layout(columns=["N", "Day"]))) == rows
    assert measure(file, Layout(sheet=3)) == (0, 0, [])
    for absent in (4, "Other"):
        with pytest.raises(formats.NotFoundError):
            measure(file, Layout(sheet=absent))


def test_a_parquet_row_of_nulls_is_a_row(tmp_path):
    file = saved(tmp_path, "t.parquet", as_parquet([{"N": 1}, {"N": None}, {"N": 3}]))
    assert measure(file, Layout(columns=["n"])) == (3, 0, ["n"])
    assert len(list(formats.read_rows(file, Layout()))) == 3


def test_no_changed_byte_of_a_parquet_file_crashes(tmp_path):
    whole = as_parquet([{"n": 1}])
    refused = 0
    for position in range(len(whole)):
        file = saved(tmp_path, "t.parquet", whole[:position] + b"\0" + whole[position + 1 :])
        try:
            measure(file, Layout())
        except formats.FormatError:
            refused += 1
    assert refused


def test_a_member_is_found_by_the_end_of_its_path(tmp_path):
    members = {"set/a/t.csv": CSV, "set\\b\\t.csv": b"x\n1\n", "__MACOSX/a/._t.csv": b"\0", "README": b"hi"}
    file = saved(tmp_path, "t.zip", zipped(members))
    assert [label for label, _ in discover(file)] == ["set/a/t.csv", "set/b/t.csv"]
    assert list(formats.read_rows(file, Layout(member="B/t.csv"))) == [{"x": "1"}]
    for member, count in [("t.csv", "2 members"), (None, "2 members"), ("u.csv", "no member")]:
        with pytest.raises(formats.NotFoundError, match=count):
            measure(file, Layout(member=member))


def link():
    member = zipfile.ZipInfo("link.csv")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize("name", ["../t.csv", "a\\..\\..\\t", "/t.csv", "C:t.csv", "a\x1b[2J", link()])
def test_an_odd_member_is_passed_over_and_the_archive_kept(tmp_path, name):
    file = saved(tmp_path, "t.zip", zipped({"good.csv": CSV, name: CSV}))
    check_container(file, "t.zip")
    assert [label for label, _ in discover(file)] == ["good.csv"]
    assert measure(file, Layout(member="*")).rows == 2


@given(st.lists(st.tuples(st.binary(max_size=9), st.integers(0, 40_000)), max_size=5), st.integers(1, 70_000))
def test_a_member_comes_out_whole_in_reads_of_any_size(repeats, size):
    content = b"".join(piece * count for piece, count in repeats)
    with zips.Zip(io.BytesIO(zipped({"a": content})), "t.zip").open("a") as member:
        assert b"".join(iter(lambda: member.read(size), b"")) == content


def test_a_pointer_in_a_zip_is_not_data(tmp_path):
    file = saved(tmp_path, "t.zip", zipped({"t.csv": POINTER}))
    with pytest.raises(formats.PointerError, match=r"t\.csv in t\.zip"):
        check_container(file, "t.zip")
    with pytest.raises(formats.PointerError):
        measure(file, Layout())


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zstd_zipfile.ZIP_ZSTANDARD])
def test_other_methods_are_read_and_never_past_the_stated_size(tmp_path, method):
    with zstd_zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        archive.writestr("t.csv", CSV + b"3,what\n" * 50_000)
    assert measure(saved(tmp_path, "t.zip", data.getvalue()), Layout()).rows == 50_002
    stated = (len(CSV) + 7 * 50_000).to_bytes(4, "little")
    with pytest.raises(formats.FormatError, match="zip member"):
        measure(saved(tmp_path, "lying.zip", data.getvalue().replace(stated, b"\x10\0\0\0")), Layout())


@pytest.mark.parametrize(
    ("name", "data", "phrase"),
    [
        ("t.csv", b"\xef\xbb\xbf\n<!DOCTYPE html><p>Jane<input type=password>", "login page"),
        ("t.xml", b"<?xml version='1.0'?><!-- x --><HTML><title>Just a moment...</title>", "challenge"),
        ("t.zip", b"<html><title>Jane - Quota exceeded</title><a>Sign in</a>", "quota"),
        ("LICENSE", b"<head><title>404 Not Found</title>", "error page"),
        ("t.json", b"<html>Jane", "an HTML page"),
        ("t.html", POINTER, "LFS pointer"),
        ("t.xlsx", b"", "an empty file"),
        ("t.csv.gz", b"Jane,1\n", "where gzip was expected"),
        ("t.parquet", b'{"error": "Jane"}', "a JSON document"),
    ],
)
def test_what_arrived_is_named_and_not_quoted(tmp_path, name, data, phrase):
    found = formats.check_arrival(saved(tmp_path, "download.part", data), name)
    assert phrase in found
    assert "Jane" not in found


@pytest.mark.parametrize(
    ("name", "data"),
    [("t.html", b"<html>"), ("t.csv", b"page\n<html>"), ("t.xml", b"<body><a/></body>"), ("t.txt", b"")],
)
def test_data_that_mentions_markup_is_fine(tmp_path, name, data):
    assert formats.check_arrival(saved(tmp_path, name, data), name) is None


def test_other_files_hold_no_tables(tmp_path):
    assert not any(map(is_known, ["a.txt", "a.txt.gz", "csv", "d/._t.csv", "~$t.xlsx"]))
    assert discover(saved(tmp_path, "a.txt", CSV)) == []
    assert measure(tmp_path / "a.txt", Layout(format="csv")).rows == 2
    with pytest.raises(formats.FormatError, match="`format`"):
        measure(tmp_path / "a.txt", Layout())


def test_importing_loads_no_heavy_library():
    code = "import sys, datamgr.formats; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pyarrow", "numpy", "lxml", "python_calamine", "isal"} & set(loaded.split())


def test_tarfile_is_kept_from_holding_every_header():
    """This leans on `TarFile.members`, which is not documented."""
    stream = io.BufferedReader(io.BytesIO(tar_of({f"{n}.txt": b"x" for n in range(300)})))
    for member in members_of(stream, "t.tar", TAR):
        if member.path == "299.txt":
            gc.collect()
            held = sum(isinstance(one, tarfile.TarInfo) for one in gc.get_objects())
    assert held < 100


def test_a_tar_is_walked_past_a_damaged_header_and_then_called_damaged():
    data = bytearray(tar_of({"a": b"1", "b": b"\0\0\0two", "c": b"3"}))
    data[1024 + 148 : 1024 + 152] = b"9999"  # the checksum of b's header
    members = members_of(io.BufferedReader(io.BytesIO(data)), "t.tar", TAR)
    assert [(one.path, one.open().read()) for one in islice(members, 2)] == [("a", b"1"), ("c", b"3")]
    with pytest.raises(formats.FormatError, match="damaged"):
        next(members)


def tar_of(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()
