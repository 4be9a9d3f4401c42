import hashlib
import ntpath
import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.sources import checksums
from datamgr.sources.checksums import ChecksumsError, parse_checksums

A, B = (hashlib.sha256(text).hexdigest() for text in (b"a", b"b"))


@pytest.mark.parametrize(
    "text",
    [
        f"{A} x/a.csv\n{B} b c%#é.txt\n",
        f"{A}  x/a.csv\n{B}  b c%#é.txt",
        f"\ufeff{A} x/a.csv\r\n{B} b c%#é.txt\r\n",
        f"{A.upper()} *x/a.csv\r{B} *b c%#é.txt\r",
        f"# made by hand\n\n{A}\t./x/a.csv  \n\n{B} ./b c%#é.txt\n{A} x/a.csv\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    assert parse_checksums(text.encode()) == {"x/a.csv": A, "b c%#é.txt": B}


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", "a\\..\\x", "C:x", "a//b", "a/", "a\x1b[2J"])
def test_an_unsafe_path_is_refused(path):
    with pytest.raises(ChecksumsError, match="line 2 is unsafe"):
        parse_checksums(f"{A} fine\n{B} {path}\n".encode())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "lists no files"),
        (f"{A[:32]} p10000032.csv\n".encode(), "line 1 is not a SHA-256"),
        (f"{A} p10000032.csv\n{B} p10000032.csv\n".encode(), "line 2 gives a second, different hash"),
        (f"{A} p10000032.csv\n".encode("utf-16"), "not UTF-8"),
        (f"{A} {'p10000032' * 500}\n".encode(), "line 1 is longer"),
    ],
)
def test_a_bad_list_is_refused_by_cause_and_quotes_no_path(data, cause):
    with pytest.raises(ChecksumsError, match=cause) as caught:
        parse_checksums(data)
    assert "p10000032" not in str(caught.value)


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_FILES"])
def test_a_list_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(checksums, limit, 1)
    with pytest.raises(ChecksumsError, match="limit"):
        parse_checksums(f"{A} a\n{B} b\n".encode())


def test_a_list_the_size_of_an_image_archive_is_read_whole():
    hashes = parse_checksums("".join(f"{n:064x} files/p{n // 9}/{n}.jpg\n" for n in range(400_000)).encode())
    assert len(hashes) == 400_000
    assert hashes["files/p44444/399999.jpg"] == f"{399_999:064x}"


@given(st.dictionaries(st.from_regex(r"\w+(/\w[\w %#.-]*\w){0,3}", fullmatch=True), st.binary(), min_size=1))
def test_what_the_server_writes_is_read_back(files):
    hashes = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    assert (
        parse_checksums("".join(f"{digest} {path}\n" for path, digest in hashes.items()).encode()) == hashes
    )


PIECES = st.sampled_from(
    [b"a", b"..", b".", b"/", b"\\", b" ", b"*", b"C:", b"\r", b"\0", b"\xff", A.encode()]
)


@given(st.lists(st.lists(PIECES, max_size=6).map(b"".join), max_size=25), st.binary())
def test_any_bytes_give_paths_inside_the_folder_or_a_clear_refusal(paths, noise):
    for data in (noise, *(f"{A} ".encode() + path for path in paths)):
        try:
            hashes = parse_checksums(data)
        except ChecksumsError:
            continue
        for path in hashes:
            assert posixpath.normpath(posixpath.join("/top", path)).startswith("/top/")
            assert ntpath.normpath(ntpath.join("D:\\top", path)).startswith("D:\\top\\")
