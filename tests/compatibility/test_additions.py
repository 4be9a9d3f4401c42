"""The entries and keys that came after 0.1.0 open, whole. The fixture is never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from compatibility.released import holds
from compatibility.test_released_formats import STORED
from support import User


@pytest.fixture
def kept(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("additions"), tmp_path / "kept"))


def test_the_home_opens_whole(kept):
    owner = User(kept / "home")
    owner.env["DATAMGR_KEY_FILE"] = str(kept / "store.key")
    expected = json.loads((kept / "expected.json").read_text(encoding="utf-8"))
    assert holds(owner.events(), expected["events"])
    assert holds(owner.json("runs")["runs"], expected["runs"])
    for name, then in expected["show"].items():
        now = owner.json("show", name)
        keys = (*STORED, "derived", "made", "account_standing", "licence_conflict")
        assert [key for key in keys if not holds(now[key], then[key])] == []
    assert [table["rows"] for table in owner.json("show", "shards")["tables"]] == [4]
    owner.run("verify", "shards", "tiered", "--bundle", kept / "bundle")
    owner.run("check", "model", "--use", "redistribute", status=3)
    owner.run("check", "tiered", "--use", "online-service", "--host", "llm.example")
    owner.run("check", "tiered", "--use", "online-service", "--host", "another.example", status=3)


def test_the_lock_file_and_the_bundle_verify(kept, user, tmp_path):
    report = user.json("verify", "--lock", kept / "datamgr.lock", "--data", kept / "home" / "data")
    assert len(report["datasets"]) == 2
    user.run("audit", "merge", kept / "bundle", "--output", tmp_path / "lab.html")
    assert "nobody" in (tmp_path / "lab.html").read_text(encoding="utf-8")
