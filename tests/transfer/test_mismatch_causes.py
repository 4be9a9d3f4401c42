import hashlib

import pytest

from datamgr.fetching import verify
from datamgr.fetching.verify import explain_mismatch

LF = b"id,text\n1,one\n2,two\n"
CRLF = LF.replace(b"\n", b"\r\n")
BOM = b"\xef\xbb\xbf"


def explain(tmp_path, actual, expected, *, size_known=True):
    (tmp_path / "file").write_bytes(actual)
    size = len(expected) if size_known else None
    return explain_mismatch(tmp_path / "file", hashlib.sha256(expected).hexdigest(), size)


@pytest.mark.parametrize("size_known", [True, False])
@pytest.mark.parametrize("block", [4, 8, 2**20])
@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (CRLF, LF, "has CRLF where LF"),
        (LF, CRLF, "has LF where CRLF"),
        (BOM + LF, LF, "(BOM) added"),
        (LF, BOM + LF, "lacking the byte order mark"),
        (BOM + CRLF, LF, "saved again on Windows"),
        (LF, LF[:-1], "added after its last line"),
        (LF[:-1], LF, "lacking the line end"),
    ],
)
def test_a_harmless_change_is_proven(tmp_path, monkeypatch, actual, expected, words, block, size_known):
    monkeypatch.setattr(verify, "READ_BYTES", block)
    assert words in explain(tmp_path, actual, expected, size_known=size_known)


@pytest.mark.parametrize(
    ("actual", "words"),
    [
        (b"", "empty"),
        (LF[:9], "9 of the 20 bytes expected, so it was truncated"),
        (LF.upper(), "changed in place"),
        (CRLF.upper(), "upstream file has probably changed"),
    ],
)
def test_any_other_change_is_only_guessed_at(tmp_path, actual, words):
    assert words in explain(tmp_path, actual, LF)
