import shutil
import signal
import socket
import sys

import pytest

from support import flip_byte

FILES = 2500  # three tasks
PASSPHRASE, TOKEN = "a passphrase for this test", "hf_a_token_for_this_test"


@pytest.fixture
def images(user, tmp_path):
    folder = tmp_path / "data" / "images" / "1"
    folder.mkdir(parents=True)
    for number in range(FILES):
        (folder / f"{number:04}.dcm").write_text(f"image {number}")
    user.env |= {"DATAMGR_PASSPHRASE": PASSPHRASE, "HF_TOKEN": TOKEN}
    user.run("add", "images", folder, "--terms", "MIT")
    user.run("fetch", "images")
    return folder


def ended(process):
    try:
        out, err = process.communicate(timeout=90)
    finally:
        process.kill()
    assert "Traceback" not in err
    return process.returncode, out + err


def kinds(report):
    return [(finding["kind"], finding["path"]) for finding in report["findings"]]


def test_workers_without_datamgr_find_what_this_machine_finds(user, images, cluster):
    assert user.json("verify", "--scheduler", cluster.address)["datasets"][0]["files"] == FILES
    flip_byte(images / "0007.dcm")
    (images / "2400.dcm").unlink()
    report = user.json("verify", "--scheduler", cluster.address, status=1)
    assert kinds(report) == [("changed", "0007.dcm"), ("missing", "2400.dcm")]
    assert report["findings"] == user.json("verify", status=1)["findings"]


def test_workers_read_every_file_and_are_sent_no_secret(user, images, cluster):
    user.run("verify", "--scheduler", cluster.address)
    diary = (cluster.folder / "diary").read_bytes()
    assert diary.count(b"opened " + bytes(images)) == FILES
    assert diary.count(bytes(images / "0007.dcm")) == 2  # so the tasks are in it too
    with user.workspace() as workspace:
        workspace.vault.passphrase = PASSPHRASE
        key = workspace.store.db.master_key
    for secret in (key, key.hex().encode(), PASSPHRASE.encode(), TOKEN.encode(), bytes(user.home)):
        assert secret not in diary


def test_a_lock_is_checked_on_the_cluster_from_a_relative_path(user, other, images, cluster, monkeypatch):
    monkeypatch.chdir(images.parents[2])
    user.run("lock")
    command = ("verify", "--lock", "datamgr.lock", "--data", "data", "--scheduler", cluster.address)
    assert other.json(*command)["ok"]
    assert (cluster.folder / "diary").read_bytes().count(b"opened " + bytes(images)) == FILES
    flip_byte(images / "0007.dcm")
    assert {kind for kind, _ in kinds(other.json(*command, status=1))} == {"changed"}


def test_a_killed_workers_files_go_to_another(user, images, empty_cluster, tmp_path):
    flip_byte(images / "0001.dcm")
    doomed = empty_cluster.worker(stall=str(tmp_path / "midway"))
    process = user.start("verify", "--scheduler", empty_cluster.address)
    empty_cluster.wait_until((tmp_path / "midway").exists)
    empty_cluster.worker(diary="diary")
    doomed.kill()
    status, text = ended(process)
    assert (status, "0001.dcm has changed" in text, "1 finding." in text) == (1, True, True)
    assert (empty_cluster.folder / "diary").read_bytes().count(b"opened ") == FILES


@pytest.mark.parametrize("loss", ["last worker", "scheduler", "frozen scheduler"])
def test_losing_the_cluster_midway_is_a_failure_and_no_pass(user, images, empty_cluster, tmp_path, loss):
    if loss == "frozen scheduler" and not hasattr(signal, "SIGSTOP"):
        pytest.skip("a process cannot be frozen here")
    user.configure(network={"timeout": 3.0})
    worker = empty_cluster.worker(stall=str(tmp_path / "midway"))
    process = user.start("verify", "--scheduler", empty_cluster.address)
    empty_cluster.wait_until((tmp_path / "midway").exists)
    if loss == "frozen scheduler":
        empty_cluster.scheduler.send_signal(signal.SIGSTOP)
    else:
        (worker if loss == "last worker" else empty_cluster.scheduler).kill()
    status, text = ended(process)
    assert status == 5
    assert ("had no workers" if loss == "last worker" else "stopped answering") in text
    assert user.events("--action", "verify")[-1]["outcome"] == "failed"
    assert user.json("show", "images")["verified_at"] is None


def test_a_worker_with_other_mounts_neither_condemns_nor_clears_the_data(
    user, images, empty_cluster, tmp_path
):
    elsewhere = tmp_path / "on the node"
    empty_cluster.worker(mount=[str(images), str(elsewhere)])
    ran = user.run("verify", "--scheduler", empty_cluster.address, status=5)
    assert "does not see a file as this machine does (missing)" in ran.err
    assert user.json("show", "images")["state"] == "verified"

    shutil.copytree(images, elsewhere)
    (images / "0007.dcm").write_text("changed here alone")
    assert "another size or time" in user.run("verify", "--scheduler", empty_cluster.address, status=5).err


def test_a_cluster_with_no_workers_is_given_up_on(user, images, empty_cluster):
    user.configure(network={"timeout": 2.0})
    assert "had no workers for 2 s" in user.run("verify", "--scheduler", empty_cluster.address, status=5).err


def test_a_cluster_on_another_python_is_sent_no_code(user, cluster):
    address = cluster.another_scheduler(python="3.9.1.final.0")
    assert "runs Python 3.9," in user.run("verify", "--scheduler", address, status=2).err


@pytest.mark.parametrize("listening", [False, True])
def test_an_address_with_no_scheduler_is_given_up_on(user, listening):
    pytest.importorskip("distributed")
    user.configure(network={"timeout": 0.5})
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        process = user.start("verify", "--scheduler", f"127.0.0.1:{silent.getsockname()[1]}")
        status, text = ended(process)
    assert (status, "No Dask scheduler answers" in text) == (5, True)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "http://127.0.0.1:8787", "127.0.0.1:port"])
def test_what_is_no_address_is_a_bad_call(user, address):
    pytest.importorskip("distributed")
    assert "is not a scheduler's address" in user.run("verify", "--scheduler", address, status=2).err


def test_without_dask_it_names_the_extra(user, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in user.run("verify", "--scheduler", "127.0.0.1:8786", status=2).err


def test_a_quick_check_takes_no_cluster(user):
    assert "--quick" in user.run("verify", "--quick", "--scheduler", "127.0.0.1:8786", status=2).err
