import shutil

import pytest

from standins.locking import QA, SITE, kinds, sha256

FILES = {"p90000001.csv": QA, "more/p90000002.csv": QA + b"3,Why?\n"}
BOTH_TERMS = pytest.mark.parametrize("terms", ["MIT", "confidential"])


def make(folder, files=FILES):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def lock_folder(author, tmp_path, terms):
    author.run("add", "labels", make(tmp_path / "original"), "--terms", terms)
    author.run("fetch", "labels")
    return author.lock()


@BOTH_TERMS
def test_a_local_folder_is_met_by_adopt_in_an_empty_home(author, other, tmp_path, terms):
    written = lock_folder(author, tmp_path, terms)
    assert "original" not in written
    assert sha256(QA) in written
    assert ("p9000" in written) == (terms == "MIT")
    author.rebuild()

    report = other.rebuild(status=1)
    assert "datamgr adopt labels@1 PATH" in report["findings"][0]["message"]
    assert "datamgr adopt" in other.run("fetch", "labels", status=2).err
    other.run("adopt", "labels", make(tmp_path / "copy"))
    other.rebuild()
    assert other.lock() == written
    other.check(data=make(tmp_path / "mount/labels/1").parents[1])


def test_a_check_of_the_home_says_why_it_misses_a_copy_recorded_in_place(author, tmp_path):
    lock_folder(author, tmp_path, "MIT")
    assert "`datamgr rebuild` holds it" in author.run("verify", "--lock", author.lock_file, status=1).out


@BOTH_TERMS
def test_adopt_refuses_a_copy_that_is_not_the_locked_one(author, other, tmp_path, terms):
    lock_folder(author, tmp_path, terms)
    other.rebuild(status=1)
    copy = make(tmp_path / "copy", {**FILES, "p90000001.csv": QA.replace(b"sky", b"sea")})
    other.run("adopt", "labels", copy, status=1)
    assert not other.json("show", "labels")["held"]
    other.run("adopt", "labels", copy, "--repin", "Our own correction")
    assert "p90000001.csv" in [path for _, path in kinds(other.rebuild(status=1))]


@BOTH_TERMS
def test_a_repin_of_a_local_file_reaches_the_home_that_adopts(author, other, tmp_path, terms):
    lock_folder(author, tmp_path, terms)
    make(tmp_path / "original", {"p90000001.csv": QA + b"4,Mended\n"})
    author.run("fetch", "labels", "--repin", "Mended a label")
    written = author.lock()
    other.rebuild(status=1)
    other.run("adopt", "labels", shutil.copytree(tmp_path / "original", tmp_path / "copy"))
    assert [deviation["reason"] for deviation in other.rebuild()["deviations"]] == ["Mended a label"]
    assert other.lock() == written


@BOTH_TERMS
def test_a_signed_address_is_left_out_whole(author, other, server, tmp_path, terms):
    server.files["private-bucket/export.csv"] = QA
    author.run("add", "export", f"{SITE}/private-bucket/export.csv?Signature=s3cret", "--terms", terms)
    author.run("fetch", "export")
    written = author.lock()
    assert not any(text in written for text in ("s3cret", "Signature", "private-bucket", SITE))
    author.rebuild()
    other.rebuild(status=1)
    downloads = make(tmp_path / "downloads", {"export.csv": QA, "unrelated.txt": b"Something else.\n"})
    other.run("adopt", "export", downloads / "export.csv")
    other.rebuild()
    assert other.lock() == written


def test_shipped_terms_outlive_the_signed_address_that_brought_them(author, other, server):
    author.rewrite("https://physionet.org/", f"{server.url}/")
    server.files["files/mimiciii/1.4/x.csv"] = QA
    author.run("add", "mine", "https://physionet.org/files/mimiciii/1.4/x.csv?token=t", "--terms", "MIT")
    author.accept("mine")
    author.run("fetch", "mine")
    author.lock()
    other.rebuild(status=3)
    assert other.json("show", "mine")["permissions"]["redistribute"]["verdict"] == "forbidden"


def test_a_renamed_file_is_told_from_a_changed_one(author, tmp_path):
    lock_folder(author, tmp_path, "confidential")
    folder = make(tmp_path / "mount/labels/1")
    (folder / "p90000001.csv").rename(folder / "renamed.csv")
    (finding,) = author.check(data=tmp_path / "mount", status=1)["findings"]
    assert "a file's name or folder differs" in finding["message"]
