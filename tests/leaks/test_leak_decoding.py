import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.leaks.decode import unpack
from datamgr.leaks.decode.folding import Folded
from datamgr.leaks.decode.pieces import Location


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


@pytest.fixture
def passage(engine, write):
    text = write.words(40)
    engine.hold([{"text": text}])
    return text


@pytest.mark.parametrize("language", ["words", "chinese"])
def test_every_format_is_decoded(engine, write, carriers, language):
    held, other = (getattr(write, language)(40) for _ in range(2))
    engine.hold([{"text": held}])
    for name, carry in carriers.items():
        scanned = engine.scan(carry(held), name)
        assert scanned.found and not scanned.skipped, name
        assert not engine.found(carry(other), name), name


@pytest.mark.parametrize(
    ("name", "location"),
    [
        ("results.csv", Location(line=2)),
        ("book.xlsx", Location(cell="sheet 1, cell B2")),
        ("table.parquet", Location(cell="row 2, column 2")),
        ("output.ipynb", Location(cell="cell 2 output, line 1")),
    ],
)
def test_a_finding_names_its_line_or_cell(engine, carriers, passage, name, location):
    assert engine.found(carriers[name](passage), name).locations == [location]


def test_the_way_through_nested_archives_is_named(engine, carriers, passage):
    scanned = engine.scan(zipped({"old/run.tar.gz": carriers["run.tar.gz"](passage)}), "misnamed.txt")
    assert list(scanned.found) == [(("old/run.tar.gz", "run.tar", "run/results.json"), "notes")]


@given(st.text('nrtué中 "\n\r\t.'), st.booleans())
def test_text_folds_alike_with_and_without_json_escapes(text, ascii_only):
    assert Folded([json.dumps(text, ensure_ascii=ascii_only)]).stream == Folded([text]).stream


def test_utf_16_from_powershell_is_read(engine, passage):
    assert engine.found(passage.encode("utf-16"))


def test_a_word_document_is_read(engine, passage):
    runs = "".join(f'<w:r><w:t xml:space="preserve">{word} </w:t></w:r>' for word in passage.split())
    assert engine.found(
        zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": f"<w:p>{runs}</w:p>"})
    )


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"%PDF-1.7 ...", "a PDF"),
        (b"\x89PNG\r\n", "an image"),
        (bytes(500), "binary"),
        (b"PK\3\4 and no more", "damaged"),
        (b"\x1f\x8b and no more", "damaged"),
        (b"BZh91AY and no more", "damaged"),
        (b"PAR1\x15 and no more", "damaged"),
        ("病历摘要".encode("gbk"), "not valid UTF-8"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (zipped({"xl/workbook.xml": "no workbook"}), "damaged workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_skipped_with_its_reason(engine, passage, data, reason):
    (skip,) = engine.scan(data).skipped
    assert reason in skip.reason


def test_an_archive_cut_short_is_read_as_far_as_it_goes(engine, write, passage):
    scanned = engine.scan(gzip.compress(f"{passage}\n{write.words(150_000)}".encode())[:-5000], "run.txt.gz")
    assert scanned.found and "cut short" in scanned.skipped[0].reason


def test_a_damaged_member_is_skipped_and_the_next_is_read(engine, write, passage):
    data = bytearray(zipped({"a.txt": write.words(500), "b.txt": passage}))
    data[data.index(b"a.txt") + 5] = 0b111  # a kind of block that deflate does not have
    scanned = engine.scan(bytes(data), "run.zip")
    assert scanned.found and ["damaged" in skip.reason for skip in scanned.skipped] == [True]


def test_a_damaged_file_never_stops_the_scan(engine, write, carriers, passage):
    for name, carry in carriers.items():
        for _ in range(15):
            data = bytearray(carry(passage))
            for _ in range(3):
                data[write.random.randrange(len(data))] = write.random.randrange(256)
            assert engine.scan(bytes(data), name).sha256


def test_archives_nested_too_deep_are_skipped(engine, passage):
    data = passage.encode()
    for _ in range(unpack.DEEPEST + 1):
        data = gzip.compress(data)
    assert "nested" in engine.scan(data).skipped[0].reason


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a.txt": data})])
def test_an_archive_that_grows_too_much_is_skipped(engine, passage, monkeypatch, pack):
    monkeypatch.setattr(unpack, "ANY_FILE_MAY_GROW_TO", 1000)
    (skip,) = engine.scan(pack(b" " * 4_000_000)).skipped
    assert "times its size" in skip.reason
