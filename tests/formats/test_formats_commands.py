"""Files as people publish them, through `fetch` and `load`."""

import bz2
import gzip
import io
import json
import lzma
import random
import struct
import tarfile
import zipfile
from datetime import datetime

import pyarrow as pa
import pytest
import xlwt
from pyarrow import parquet

import datamgr
from tests.formats.lab import BUNDLE, CSV, LOOSE_QUOTES

PILLS = "1\tpill\tx\n" * 40_000
FAR_OFF = datetime.fromisoformat("9999-01-02")


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return data.getvalue()


def tarred(members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def unflagged(name):
    stand_in = "x" * len(name.encode())
    return zipped({stand_in: CSV}).replace(stand_in.encode(), name.encode())


def deflate64():
    from inflate64 import Deflater

    deflater = Deflater()
    data = bytearray(zipped({"t.csv": deflater.deflate(CSV) + deflater.flush()}))
    for method_at in (8, data.rindex(b"PK\1\2") + 10):
        struct.pack_into("<H", data, method_at, 9)
        struct.pack_into("<I", data, method_at + 6, zipfile.crc32(CSV))
        struct.pack_into("<I", data, method_at + 14, len(CSV))
    return bytes(data)


def as_xls():
    book, data = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("One")
    for row, line in enumerate(CSV.decode().split()):
        for column, cell in enumerate(line.split(",")):
            sheet.write(row, column, cell)
    book.save(data)
    return data.getvalue()


def as_parquet(columns, **options):
    data = io.BytesIO()
    parquet.write_table(pa.table(columns), data, **options)
    return data.getvalue()


def documents(count):
    pairs = "<Pairs><Pair><Q>why</Q></Pair><Pair><Q>how</Q></Pair></Pairs>"
    return {f"site{n % 2}/{n:03}.xml": f"<Doc><Topic>t{n}</Topic>{pairs}</Doc>" for n in range(count)}


@pytest.mark.parametrize(
    ("name", "content", "count", "first"),
    [
        ("t.csv", LOOSE_QUOTES, 4, {"name": '"stent'}),
        ("t.tsv", 'id\tname\n1\t"open\n2\tshut\n', 2, {"name": '"open'}),
        ("t.tsv", 'id\ttext\n1\t"Dry" eye\n', 1, {"text": '"Dry" eye'}),
        ("t.tsv", 'id\ttext\n1\t"a\nb ""c"""\n2\td\n', 2, {"text": 'a\nb "c"'}),
        ("t.csv", 'id,note,tag\n1,"a \\"b, c\\" d",X\n2,e,Y\n', 2, {"note": 'a "b, c" d', "tag": "X"}),
        ("t.csv", "7,Is it sore?,no\n8,Is it red?,yes\n9,Is it hot?,no\n", 3, {"column_1": "7"}),
        ("t.csv", "a\tb\tc\n" + PILLS + '2\t"gel\tx\n' + PILLS, 80_001, {"b": "pill"}),
        ("t.csv", ",0,1\n0,5,6\n1,7,8\n", 2, {"0": "5"}),
        ("t.csv", "tags\na;b\nc;d\n", 2, {"tags": "a;b"}),
        ("t.csv", "query,\nWho is it,no\nWhere,yes\n", 2, {"query": "Who is it"}),
        ("t.tsv", "mass\tyears\nS1\t70\t31\nS2\t80\t42\n", 2, {"mass": "70"}),
        ("t.csv", "Arms,,9,\n,,Left,\nn,site,x,y\n1,a,2,3\n2,b,4,5\n", 2, {"site": "a"}),
        ("t.csv", "# from: a, b, c\n# by: d\nid,x,y\n1,2,3\n4,5,6\n", 2, {"x": "2"}),
        ("t.csv", "# from: a, b, c\n#id,x,y\n1,2,3\n4,5,6\n", 2, {"x": "2"}),
        ("t.csv", "report\nmade today\nname,city\nann,oslo\nbo,rome\n", 2, {"name": "ann"}),
        ("t.csv", "#,name,city\n1,ann,oslo\n2,bo,rome\n", 2, {"name": "ann"}),
        (
            "t.csv",
            "question\nWhat is it?\nIs it bad, or not?\nWhy, oh why?\n",
            3,
            {"question": "What is it?"},
        ),
        ("t.csv", '"age" "sex"\n"1" 50 "M"\n"2" 60 "F"\n', 2, {"age": "50", "sex": "M"}),
        ("t.json", '{"ann": {"age": 1}, "bo": {"age": 2, "sex": "M"}}', 2, {"id": "ann"}),
        ("t.json", '{"id": "a", "question": "why"}', 1, {"question": "why"}),
        ("t.csv.bz2", bz2.compress(CSV), 3, {"q": "why"}),
        ("t.csv.xz", lzma.compress(CSV), 3, {"q": "why"}),
        ("t.csv.zst", pa.compress(CSV, "zstd", asbytes=True), 3, {"q": "why"}),
        ("t.tgz", gzip.compress(tarred({"./a/t.csv": CSV})), 3, {"q": "why"}),
        ("t.xls", as_xls(), 3, {"q": "why"}),
        ("t.csv", zipped({"inner.csv": CSV}), 3, {"q": "why"}),
        ("t.zip", zipped({"/": "", "t.csv": CSV, "Icon\r": "", "__MACOSX/._t.csv": "\0"}), 3, {"q": "why"}),
        ("t.zip", deflate64(), 3, {"q": "why"}),
        (
            "t.parquet",
            as_parquet({"end": [FAR_OFF]}, use_deprecated_int96_timestamps=True),
            1,
            {"end": FAR_OFF},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_file_that_settles_its_own_reading(lab, name, content, count, first):
    assert list(lab.add({name: content}).fetch().values()) == [count]
    rows = lab.rows()
    assert len(rows) == count
    assert first.items() <= rows[0].items()


@pytest.mark.parametrize(
    ("name", "content", "count"),
    [
        ("t.json", BUNDLE, 2),
        ("t.json", json.dumps({"data": [{"parts": [{"qas": [{"q": 1}, {"q": 2}, {"q": 3}]}]}]}), 3),
        ("t.json", '{"error": "denied", "code": 403}', 1),
        ("t.json", '{"error": {"code": 403}}', 1),
        ("t.json", '{"fold1": [{"q": 1}], "fold2": [{"q": 2}, {"q": 3}]}', 3),
        ("t.xml", "<all><by>x</by><doc><n>1</n></doc><doc><n>2</n></doc></all>", 2),
        ("t.zip", zipped({"a/t.json": BUNDLE}), 2),
        ("t.csv", "Who,Before,Before\nid,high,low\n1,120,80\n2,130,85\n", 2),
        ("t.json", '{"q": {"p1": "a", "p2": "b", "p3": "c"}, "n": {"p1": 1, "p2": 2, "p3": 3}}', 3),
        ("t.json", '{"design": {"arms": 2}, "outcome": {"days": 30}}', 1),
    ],
    ids=[
        "bundle",
        "nested",
        "error",
        "deep-error",
        "folds",
        "xml",
        "member",
        "levels",
        "columns",
        "sections",
    ],
)
def test_a_guess_is_no_count_and_the_printed_lines_settle_it(lab, name, content, count):
    assert lab.add({name: content}).fetch() == {"t": None}
    assert str(lab.recipe) in lab.told
    with pytest.warns(UserWarning, match="no count is recorded"):
        lab.rows()
    assert lab.follow_advice() == {"t": count}
    assert not lab.told


@pytest.mark.parametrize(
    ("files", "tables"),
    [
        ({"a.txt": "one\ntwo\n", "README.md": "x"}, {"txt": 2}),
        ({"n/1.txt": "one\ntwo\n", "n/2.txt": "x", "n/3.txt": "y"}, {"txt": 3}),
        ({"a.zip": zipped({"1.png": b"\x89PNG", "2.png": b"\x89PNG1"})}, {"png": 2}),
        ({"dev.source": "a\nb\n", "dev.target": "c\nd\n", "dev.doi": "e\nf\n"}, {"dev": 2}),
    ],
)
def test_a_file_with_no_table_is_told_with_lines_that_give_one(lab, files, tables):
    assert lab.add(files).fetch() == {}
    assert "no table comes from" in lab.told
    assert lab.follow_advice() == tables


@pytest.mark.parametrize(
    ("files", "table", "told"),
    [
        ({"t.json": '{"patient": "p", "age": 5, "drugs": [{"n": 1}]}'}, {"file": "t.json"}, "json-object"),
        ({"t.csv": CSV}, {"file": "t.csv", "where": {"q": ["why", "hwo"]}}, "names 'hwo', which"),
        ({f"year={n}/0.parquet": as_parquet({"n": [n]}) for n in (1, 2)}, {"file": "*.parquet"}, "KEY=VALUE"),
        ({"t.csv.gz": gzip.compress(tarred({"t.csv": CSV}))}, {"file": "t.csv.gz"}, "is a tar archive"),
    ],
    ids=["one-list", "where", "partitions", "tar"],
)
def test_what_may_not_be_the_reading_that_was_meant_is_told(lab, files, table, told):
    lab.add(files, table).fetch()
    assert told in lab.told


def test_escaped_separators_are_told_and_the_printed_line_reads_them(lab):
    lab.add({"t.csv": "id,note,tag\n1,sore\\, left,X\n2,red,Y\n"}).fetch()
    assert lab.follow_advice() == {"t": 2}
    assert lab.rows()[0] == {"id": "1", "note": "sore, left", "tag": "X"}


def test_splits_in_one_object_are_tables(lab):
    splits = {"val": [{"q": 1}, {"q": 2}], "test": [{"q": 3}, {"q": 4}]}
    assert lab.add({"s.json": json.dumps(splits)}).fetch() == {"s/test": 2, "s/val": 2}
    assert lab.rows("test") == splits["test"]


def test_nested_rows_come_with_what_they_lie_in_and_can_be_filtered(lab):
    parts = [{"qas": [{"q": 1, "on": "eye"}, {"q": 2, "on": "ear"}], "context": "c"}]
    table = {"file": "s.json", "rows_at": "data.parts.qas", "where": {"on": ["ear", "toe"]}}
    assert lab.add({"s.json": json.dumps({"data": [{"title": "T", "parts": parts}]})}, table).fetch() == {
        "t": 1
    }
    assert lab.rows() == [{"q": 2, "on": "ear", "context": "c", "title": "T"}]


def test_a_tree_of_documents_is_one_table(lab):
    assert lab.add(documents(24)).fetch() == {"documents": 24}
    assert [row["Topic"] for row in lab.rows()][:2] == ["t0", "t2"]
    assert lab.fetch() == {"documents": 24}
    assert lab.follow_advice() == {"documents": 48}
    assert len(lab.rows()) == 48
    assert datamgr.path("d", "documents") == lab.folder
    lab.user.run("verify")


def test_shards_are_one_table_and_each_can_still_be_named(lab):
    shards = {f"data/train-0000{n}-of-00002.parquet": as_parquet({"n": [n, n + 5]}) for n in range(2)}
    assert lab.add(shards).fetch() == {"train": 4}
    assert [row["n"] for row in lab.rows()] == [0, 5, 1, 6]
    assert lab.rows("train-00001-of-00002") == [{"n": 1}, {"n": 6}]


def test_a_table_that_lacks_some_of_its_files_says_so(lab):
    lab.add({"a.csv": CSV, "b.csv": CSV + b"4,who\n"}, {"file": "*.csv"})
    assert lab.fetch("--include", "a.csv") == {"t": 3}
    with pytest.warns(UserWarning, match="only 1 of its 2 files"):
        lab.rows()
    assert lab.fetch() == {"t": 7}


def test_a_change_to_any_file_of_a_table_stops_load_until_it_is_taken(lab):
    lab.add({"a.csv": CSV, "b.csv": CSV}, {"file": "*.csv"}).fetch()
    (lab.folder / "b.csv").write_bytes(CSV + b"4,who\n")
    with pytest.raises(datamgr.CheckFailedError, match="has changed"):
        lab.rows()
    assert lab.fetch("--repin", "Mended") == {"t": 7}


def test_a_table_of_many_files_is_built_from_locked_and_looked_for(lab, tmp_path):
    text = "the made-up patient walked {} miles to a lighthouse and came home with a sore violet elbow " * 3
    lines = [
        {"question": text.format(n, n, n), "options": {"A": "x", "B": "y"}, "answer": "A"} for n in range(2)
    ]
    lab.add({f"{n}.jsonl": json.dumps(line) for n, line in enumerate(lines)}, {"file": "*.jsonl"})
    lab.append('[[builds]]\nname = "mcq"\nbuilder = "multiple-choice"\ninputs = { rows = "t" }\n')
    lab.recipe.write_text(lab.recipe.read_text().replace('"MIT"', '"unstated"'))
    assert lab.fetch() == {"t": 2, "mcq": 2}
    lab.user.run("lock", "d")
    assert 'name = "t"\nrows = 2' in (tmp_path / "datamgr.lock").read_text().replace(", ", "\n")
    lab.user.run("rebuild")
    (tmp_path / "log.txt").write_text(lines[1]["question"])
    lab.user.run("scan", tmp_path / "log.txt", status=1)


@pytest.mark.parametrize(
    "table",
    [
        {"file": "a.json", "where": {"k": 0}},
        {"file": "a.json", "rows_at": "data"},
        {"file": "a.*", "aligned": {"q": "*.src", "k": "*.tgt"}},
    ],
    ids=["where", "rows_at", "aligned"],
)
def test_the_scan_counts_the_rows_of_a_table_that_is_part_of_its_files(lab, tmp_path, table):
    letters = random.Random(1)
    texts = ["".join(letters.choices("abcdefghiklmnop   ", k=400)) for _ in range(6)]
    files = {"a.json": json.dumps({"data": [{"k": n % 2, "q": q} for n, q in enumerate(texts)]})}
    lab.add({"a.src": "\n".join(texts), "a.tgt": "x\n" * 6} if "aligned" in table else files, table)
    lab.recipe.write_text(lab.recipe.read_text().replace('"MIT"', '"unstated"'))
    lab.fetch()
    (tmp_path / "rows.txt").write_text("\n".join(texts[::2]))
    (tmp_path / "rest.txt").write_text(texts[1])
    said = " ".join(lab.user.run("scan", "rows.txt", "rest.txt", status=1).text.split())
    assert "d: 3 records" in said
    assert "d: 1 record," in said


def test_a_pinned_count_holds_files_that_no_hash_confirms(lab):
    lab.add({"a.csv": CSV, "b.csv": CSV}, {"file": "*.csv"})
    pins = {"format_version": 1, "name": "d", "version": "1"}
    lab.user.write("manifests/d.toml", pins | {"tables": [{"name": "t", "rows": 9, "evidence": "stated"}]})
    for _ in range(2):
        assert lab.fetch(status=1) == {}
        assert "6 rows, where 9 were expected" in lab.told


def test_aligned_files_are_joined_and_must_be_as_long(lab):
    table = {"file": "dev.*", "aligned": {"long": "*.src", "short": "*.tgt"}}
    assert lab.add({"dev.src": "a\r\nb\r\n", "dev.tgt": "c\nd"}, table).fetch() == {"t": 2}
    assert lab.rows()[1] == {"long": "b", "short": "d"}
    (lab.folder / "dev.tgt").write_text("c\n")
    assert lab.fetch("--repin", "Cut") == {"t": None}
    assert "cannot be paired" in lab.told


def test_a_root_with_one_child_offers_each_element_that_could_be_the_row(lab):
    lab.add({"a.xml": '<r><case id="1"><s>one</s><s>two</s><note>x</note></case></r>'}).fetch()
    assert all(f'row_element = "{tag}"' in lab.told for tag in ("s", "case", "r"))


@pytest.mark.parametrize(
    "table",
    [
        {"file": "*.tsv"},
        {"file": "none.csv"},
        {"file": "a.zip", "member": "*.json"},
        {"file": "a.xml", "row_element": "none"},
        {"file": "a.json", "rows_at": "none"},
        {"file": "a.zip", "where": {"q": "none"}},
    ],
)
def test_a_name_that_matches_nothing_is_an_error(lab, table):
    lab.add({"a.zip": zipped({"t.csv": CSV}), "a.xml": "<a><b>1</b></a>", "a.json": BUNDLE}, table)
    for _ in range(2):
        assert lab.fetch(status=1).get("t") is None


ODD = {
    "page.txt": b"<html><title>Report</title>",
    "cut.tar": tarred({"t.csv": CSV * 99})[:1200],
    "cut.tar.gz": gzip.compress(tarred({"t.csv": CSV}))[:-20],
    "cut.json": b'[{"q": 1}, {"q"',
}


@pytest.mark.parametrize("name", ODD)
def test_what_looks_wrong_is_refused(lab, name):
    lab.add({name: ODD[name], "good.csv": CSV}).fetch(status=1)
    assert name in lab.told


def test_pinned_bytes_are_never_refused_for_their_looks(lab):
    assert lab.add({**ODD, "good.csv": CSV}, pinned=True).fetch() == {"cut.json": None, "good": 3}
    assert lab.told.count("cut short") == 3
    lab.user.run("verify")


def test_odd_members_and_split_zips_are_held_with_a_note(lab):
    last = bytearray(zipped({"t.csv": CSV}))
    struct.pack_into("<HH", last, len(last) - 18, 1, 1)
    files = {"a.zip": zipped({"../x.csv": CSV, "t.csv": CSV}), "b.z01": b"PK\7\x08", "b.zip": bytes(last)}
    assert lab.add(files).fetch() == {"a": 3}
    assert "1 that leads out" in lab.told
    assert "split zip" in lab.told


def test_excels_owner_file_may_come_and_go(lab):
    assert lab.add({"t.csv": CSV, "~$t.xlsx": b"\x04Anon   "}).fetch() == {"t": 3}
    (lab.folder / "~$t.xlsx").rename(lab.folder / "~$u.xlsx")
    lab.user.run("verify")


def test_a_name_without_the_utf8_flag_is_found_by_either_spelling(lab):
    garbled = "验证.csv".encode().decode("cp437")
    tables = [{"name": n, "file": "a.zip", "member": m} for n, m in (("new", "验证.csv"), ("old", garbled))]
    assert lab.add({"a.zip": unflagged("验证.csv")}, *tables).fetch() == {"new": 3, "old": 3}


@pytest.mark.parametrize("name", ["release", "train", "train.csv", "x/train.csv"])
def test_the_one_table_of_a_zip_goes_by_its_members_name_too(lab, name):
    assert lab.add({"release.zip": zipped({"x/train.csv": CSV})}).fetch() == {"release": 3}
    assert len(lab.rows(name)) == len(datamgr.table("d", name)) == 3
