"""What outlives a removed dataset stays a finding, and stays known, until it is gone."""

import json
import os
import sys
from pathlib import Path

import pytest

from datamgr.store import events


@pytest.fixture
def ward(user, server, notes, local, open_rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.files["notes.csv"] = notes
    user.run("add", "ward", server.url_of("notes.csv"), "--terms", "confidential")
    user.run("fetch", "ward")
    local("open", {"rows.csv": open_rows}, "MIT")


@pytest.fixture
def cached(ward, notes):
    file = Path.home() / ".cache/huggingface/datasets/csv/rows.txt"
    file.parent.mkdir(parents=True)
    file.write_bytes(notes.upper())
    return file


def outlived(user, tmp_path):
    """What `verify` and the audit say of it."""
    findings = user.json("verify", status=None)["findings"]
    user.run("audit", "export", bundle := tmp_path / f"audit{len(os.listdir(tmp_path))}")
    text = (bundle / "data/audit.json").read_text()
    assert "huggingface" not in text
    audited = [one["detail"] for one in json.loads(text)["findings"] if one["kind"] == "outlived"]
    return [one["message"] for one in findings], audited


def has_index(user):
    return (user.home / "index/ward").exists()


def test_with_nothing_left_the_index_goes_and_nothing_is_found(user, ward, tmp_path):
    assert not user.json("remove", "ward", "--yes")["index_kept"]
    assert not has_index(user) and outlived(user, tmp_path) == ([], [])


def test_a_cached_copy_is_named_first_and_known_until_it_is_gone(user, cached, local, notes, tmp_path):
    assert cached.name in user.run("remove", "ward", status=2).err
    assert user.json("remove", "ward", "--yes")["remains"]["copies"] == [str(cached)]
    assert all("1 of its copies" in texts[0] for texts in outlived(user, tmp_path))
    user.run("scan", cached, status=1)
    local("later", {"a.txt": notes.lower()}, "MIT")
    assert "rows of ward@1" in user.run("export", "later", tmp_path / "out", status=3).err
    user.run("remove", "later", "--yes")
    for file in (cached, tmp_path / "later/a.txt"):
        file.unlink()
    user.run("scan", cached.parent)
    assert outlived(user, tmp_path) == ([], []) and not has_index(user)


def test_the_guard_still_knows_removed_data(user, cached):
    user.run("remove", "ward", "--yes")
    user.run("run", "--", sys.executable, "-c", f"open({str(cached)!r}).read()")
    assert user.json("runs")["runs"][-1]["datasets"] == ["ward@1"]


def test_an_open_leak_can_be_closed_after_the_removal(user, ward, notes, tmp_path):
    (leak := tmp_path / "paper.md").write_bytes(notes.upper())
    user.run("scan", leak, status=1)
    assert "1 open leak" in user.run("remove", "ward", "--yes").out
    user.run("verify", status=1)
    leak.write_text("Nothing here.")
    user.run("scan", leak)
    user.run("verify")


@pytest.mark.parametrize("at_once", [True, False])
def test_forgetting_drops_the_index_and_not_the_finding(user, cached, tmp_path, at_once):
    if not at_once:
        user.run("remove", "ward", "--yes")
    user.run("remove", "ward", "--yes", "--forget")
    assert not has_index(user) and all(outlived(user, tmp_path))
    assert len(user.workspace().deletions("ward@1")) == 1


@pytest.mark.parametrize("lose", [Path.unlink, lambda file: file.write_bytes(b"damaged")])
def test_no_scan_passes_once_the_kept_index_is_lost(user, cached, tmp_path, lose):
    user.run("remove", "ward", "--yes")
    lose(user.home / "index/ward/1/prints")
    assert "remove ward@1 --forget" in user.run("scan", cached, status=1).err
    assert "lost or damaged" in user.run("export", "open", tmp_path / "out", status=1).err
    user.run("remove", "ward@1", "--yes", "--forget")
    user.run("export", "open", tmp_path / "out")


def test_a_model_remains_until_its_files_are_gone(user, ward, tmp_path):
    (model := tmp_path / "model").mkdir()
    write = "open('model/weights.bin', 'wb').write(bytes(range(200)))"
    user.run("run", "--reads", "ward", "--output", model, "--as", "model", "--", sys.executable, "-c", write)
    for name in ("ward", "model"):
        user.run("remove", name, "--yes")
        assert all("model@1" in texts[-1] for texts in outlived(user, tmp_path))
    (model / "weights.bin").unlink()
    user.run("verify")


@pytest.mark.skipif(os.name != "posix", reason="a process is asked by a signal")
@pytest.mark.parametrize("alive", [True, False])
def test_a_live_run_is_named_and_a_killed_one_is_not(user, ward, alive):
    with user.workspace() as workspace:
        process = f"{os.getpid() if alive else 2**22 + 1}@{os.uname().nodename}"
        workspace.log(events.RunStarted(run="r1", process=process))
        read = events.RunRead(run="r1", how="open", listing_sha256="", ancestors=[])
        workspace.log(read, workspace.dataset("ward"))
    removal = user.json("remove", "ward", "--yes")
    assert (removal["remains"]["live_runs"], removal["index_kept"]) == (["r1"] * alive, alive)
