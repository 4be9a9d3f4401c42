import re
import shutil
import subprocess

import pytest

NAME = "mimic-iv-note"


@pytest.fixture
def scratch(user, tmp_path, fetch_notes):
    folder = tmp_path / "scratch space"
    user.configure(storage={"data": str(folder)})
    fetch_notes()
    return folder


def test_data_lies_on_scratch_and_none_in_the_home(user, scratch):
    assert user.folder(NAME) == scratch / "data" / NAME / "2.2"
    assert not {"data", "partial", "quarantine"} & {path.name for path in user.home.iterdir()}
    user.run("verify")
    user.run("remove", NAME, "--yes")
    assert not list(scratch.rglob("*.gz"))


@pytest.mark.parametrize("from_home", [True, False])
def test_data_left_behind_is_named_and_the_printed_command_moves_it(user, tmp_path, fetch_notes, from_home):
    if not from_home:
        user.configure(storage={"data": str(tmp_path / "old")})
    fetch_notes()
    user.configure(storage={"data": str(tmp_path / "new place")})
    for command in (["verify"], ["fetch", NAME], ["path", NAME], ["access", NAME], ["remove", NAME, "--yes"]):
        said = user.run(*command, status=2).text
        assert "its files are still in" in said
    subprocess.run(re.search(r"`(mkdir .*?)`", said)[1], shell=True, check=True)
    user.run("verify", "--quick")


def test_a_missing_folder_is_not_made_again_and_fails_no_dataset(user, scratch, tmp_path):
    scratch.rename(tmp_path / "away")
    for command in (["verify"], ["fetch", NAME], ["path", NAME], ["access", NAME], ["remove", NAME, "--yes"]):
        assert "not mounted" in user.run(*command, status=5).text
    assert "the log may lack entries" in user.run("log").err
    assert not scratch.exists()
    (tmp_path / "away").rename(scratch)
    assert "failed" not in user.run("path", NAME).err
    assert "may lack" not in user.run("log").err


def test_an_empty_mount_point_is_not_taken_for_a_purge(user, tmp_path, fetch_notes):
    point = tmp_path / "scratch"
    point.mkdir()
    if not shutil.which("mount") or subprocess.run(["mount", "-t", "tmpfs", "none", point]).returncode:
        pytest.skip("no right to mount a file system")
    try:
        user.configure(storage={"data": str(point)})
        fetch_notes()
    finally:
        subprocess.run(["umount", point], check=True)
    assert f"nothing is mounted at {point}" in user.run("fetch", NAME, status=5).text
    assert not list(point.iterdir())


def test_a_purge_is_named_and_fetch_mends_it(user, scratch):
    shutil.rmtree(scratch / "data")
    assert "purge" in user.run("verify", status=1).text
    user.run("fetch", NAME)
    user.run("verify")


@pytest.mark.parametrize("folder", ["scratch", "$NO_SUCH_VARIABLE/lab", "/scratch/$NO_SUCH_VARIABLE", ""])
def test_a_folder_that_depends_on_where_one_stands_is_refused(user, folder):
    user.configure(storage={"data": folder})
    assert "absolute path" in user.run("list", status=2).text


@pytest.mark.parametrize("to_home", [True, False])
def test_reads_that_wait_in_the_old_place_reach_the_log_after_a_move(user, scratch, tmp_path, to_home):
    before = len(user.events("--action", "path"))
    user.env["DATAMGR_READONLY"] = "1"
    user.run("path", NAME)
    del user.env["DATAMGR_READONLY"], user.config["storage"]
    user.configure(**{} if to_home else {"storage": {"data": str(tmp_path / "new")}})
    assert len(user.events("--action", "path")) == before + 1
    shutil.rmtree(scratch / "spool")
    assert len(user.events("--action", "path")) == before + 1


def test_the_arrow_copies_move_too(user, scratch, tmp_path):
    (scratch / "tables").mkdir()
    user.configure(storage={"data": str(tmp_path / "new")})
    assert str(scratch / "tables") in user.run("path", NAME, status=2).text
