import hashlib
import subprocess
import sys
import zipfile

import bagit
import pytest

from datamgr.errors import RefusedError, UsageError
from datamgr.reports.bag import write_bag

PAYLOAD = [("a.csv", b"x\n1\n"), ("深/100% b.txt", b"")]


def test_a_folder_validates_and_hashes_are_of_the_copied_bytes(tmp_path):
    (tmp_path / "big").write_bytes(b"z" * 3_000_000)
    payload = [*PAYLOAD, ("big", tmp_path / "big")]
    digests = write_bag(tmp_path / "new" / "bag", payload, {"Note": "one\nForged: two"}, tags={"t/x": b"t"})
    bag = bagit.Bag(str(tmp_path / "new" / "bag"))
    bag.validate()
    assert digests["big"] == hashlib.sha256(b"z" * 3_000_000).hexdigest()
    assert "Forged" not in bag.info
    assert "t/x" in bag.entries


def test_a_zip_holds_one_valid_bag(tmp_path):
    write_bag(tmp_path / "copy.zip", PAYLOAD, {}, as_zip=True)
    zipfile.ZipFile(tmp_path / "copy.zip").extractall(tmp_path / "out")
    assert bagit.Bag(str(tmp_path / "out" / "copy")).is_valid()


def test_an_abandoned_bag_leaves_nothing(tmp_path):
    def refuse(digests):
        raise RefusedError("no")

    (tmp_path / "out").mkdir()
    with pytest.raises(RefusedError):
        write_bag(tmp_path / "out" / "new" / "bag", PAYLOAD, {}, before_publishing=refuse)
    assert not list((tmp_path / "out").iterdir())


def test_an_empty_folder_is_used_and_a_full_one_refused(tmp_path):
    (tmp_path / "bag").mkdir()
    write_bag(tmp_path / "bag", PAYLOAD, {})
    with pytest.raises(UsageError, match="already exists"):
        write_bag(tmp_path / "bag", [], {})
    assert bagit.Bag(str(tmp_path / "bag")).is_valid()


def test_the_working_folder_is_not_replaced_under_the_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="new folder inside it"):
        write_bag(tmp_path, PAYLOAD, {})


@pytest.mark.parametrize("path", ["../x", "/x", "a\nb", "a.csv"])
def test_an_unsafe_or_repeated_name_is_refused(tmp_path, path):
    with pytest.raises(UsageError):
        write_bag(tmp_path / "bag", [*PAYLOAD, (path, b"")], {})
    assert not (tmp_path / "bag").exists()


def test_what_a_kill_leaves_is_cleared_by_the_next_run(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    script = (
        "import os, sys, pathlib; from datamgr.reports.bag import write_bag; "
        "write_bag(pathlib.Path(sys.argv[1]), [('a', b'1')], {}, before_publishing=lambda _: os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, out / "bag"]).returncode == 9
    assert [path.name[0] for path in out.iterdir()] == ["."]
    write_bag(out / "bag", PAYLOAD, {})
    assert [path.name for path in out.iterdir()] == ["bag"]
