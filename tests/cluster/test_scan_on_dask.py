import gzip
import json
import os
import runpy
import subprocess
from pathlib import Path

import pytest

from datamgr.leaks import remote
from datamgr.leaks.index.fingerprints import fingerprint_key
from standins import datasets
from support import COMMAND, flip_byte

FILES = 2500  # three tasks
PASSPHRASE, TOKEN = "a passphrase for this test", "hf_a_token_for_this_test"


def note(number):
    return datasets.prose(("note", number), 60)


@pytest.fixture
def corpus(user, tmp_path):
    """Beside a held test set, a few of whose records it has."""
    user.env |= {"DATAMGR_PASSPHRASE": PASSPHRASE, "HF_TOKEN": TOKEN}
    (exam := tmp_path / "exam").mkdir()
    (exam / "test.jsonl").write_text("".join(json.dumps({"q": note(n)}) + "\n" for n in range(20)))
    recipe = {"name": "exam", "terms": "confidential", "sources": [{"kind": "local", "folder": str(exam)}]}
    tables = [{"name": "test", "file": "test.jsonl", "evaluation_only": True}]
    user.write("recipes/exam.toml", recipe | {"tables": tables})
    user.run("fetch", "exam")
    (folder := tmp_path / "corpus").mkdir()
    for number in range(FILES):
        leak = note(number // 500).upper() if number % 500 == 1 else ""
        (folder / f"{number:04}.dcm").write_text(f"Page {number}. {leak}")
    (folder / "shard.gz").write_bytes(gzip.compress(f"{note(0)}\n{note(9)}".encode()))
    (folder / "cut.gz").write_bytes(b"\x1f\x8b and no more")
    return folder


@pytest.mark.parametrize("use", ["train", "redistribute"])
def test_workers_find_what_this_machine_finds(user, corpus, engines, monkeypatch, use):
    monkeypatch.chdir(corpus.parent)
    (corpus / "gone").symlink_to("nowhere")
    command = ("scan", "corpus", "--for", use)
    report = user.json(*command, "--scheduler", engines.address, status=1)
    assert (len(report["findings"]), len(report["skipped"])) == (6, 2)
    assert report == user.json(*command, status=1)


def test_workers_scan_a_repository(user, corpus, engines):
    for arguments in (["init", "-q"], ["add", "0001.dcm", "shard.gz", "0002.dcm"]):
        subprocess.run(["git", *arguments], cwd=corpus, check=True)
    report = user.json("scan", "--staged", corpus, "--scheduler", engines.address, status=1)
    assert len(report["findings"]) == 2 and report == user.json("scan", "--staged", corpus, status=1)


def test_workers_are_sent_paths_and_the_key_of_fingerprints_and_nothing_else(user, corpus, engines):
    user.run("scan", corpus, "--scheduler", engines.address, status=1)
    diary = (engines.folder / "diary").read_bytes()
    assert diary.count(b"opened " + bytes(corpus)) == FILES
    with user.workspace() as workspace:
        workspace.vault.passphrase = PASSPHRASE
        master, index = workspace.store.db.master_key, workspace.store.key_for("index")
    assert fingerprint_key(index) in diary
    for secret in (master, master.hex(), index, PASSPHRASE, TOKEN, note(0)[:40], note(0)[:40].upper()):
        assert (secret if isinstance(secret, bytes) else secret.encode()) not in diary


def test_workers_use_an_index_that_was_built_again(user, corpus, engines, tmp_path):
    (draft := tmp_path / "draft.txt").write_text(note(99))
    user.run("scan", draft, "--scheduler", engines.address)
    (tmp_path / "exam" / "test.jsonl").write_text(json.dumps({"q": note(99)}))
    user.run("fetch", "exam", "--repin", "A new edition")
    user.run("scan", draft, "--scheduler", engines.address, status=1)


def test_a_worker_without_this_datamgr_is_a_failure_and_no_pass(user, corpus, cluster, engines, monkeypatch):
    command = ("scan", corpus / "0002.dcm", "--scheduler")
    assert "this version of datamgr" in user.run(*command, cluster.address, status=5).err
    assert user.events("--action", "scan")[-1]["outcome"] == "failed"
    monkeypatch.setattr(remote, "_code_digest", lambda: "of another version")
    assert "this version of datamgr" in user.run(*command, engines.address, status=5).err


def test_a_worker_with_other_mounts_is_a_failure_and_no_pass(user, corpus, empty_cluster, tmp_path):
    empty_cluster.worker(datamgr=True, mount=[str(corpus), str(tmp_path / "on the node")])
    ran = user.run("scan", corpus / "0002.dcm", "--scheduler", empty_cluster.address, status=5)
    assert "does not see a file as this machine does" in ran.err


def test_the_key_is_not_sent_in_the_clear(user, corpus):
    """The address is never tried: the tests block all that lie beyond loopback."""
    assert "tls://" in user.run("scan", corpus, "--scheduler", "tcp://192.0.2.1:8786", status=2).err
    user.run("scan", corpus, "--scheduler", "tcp://127.0.0.1:8786", "--jobs", "2", status=2)


@pytest.fixture
def network(tmp_path):
    namespaces = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "namespaces.py")
    try:
        made = namespaces["Network"](tmp_path, workers=2)
    except namespaces["Unavailable"] as why:
        pytest.skip(f"no network namespaces here: {why}")
    with made:
        yield made


def start_on_head(network, user, *arguments):
    command = [*network.on(0), *COMMAND, *map(str, arguments), "--json"]
    return subprocess.Popen(command, env=os.environ | user.env | network.tls, stdout=subprocess.PIPE)


def result(process):
    try:
        return json.loads(process.communicate(timeout=120)[0]), process.returncode
    finally:
        process.kill()


def test_a_scheduler_on_loopback_that_others_reach_in_the_clear_gets_no_key(
    user, corpus, network, cluster_on
):
    port = cluster_on(network, host="0.0.0.0").address.rpartition(":")[2]
    said, status = result(start_on_head(network, user, "scan", corpus, "--scheduler", f"127.0.0.1:{port}"))
    assert status == 2 and "--host 127.0.0.1" in said["error"]["message"]


def test_in_separate_namespaces_over_tls_a_killed_worker_changes_nothing(
    user, corpus, network, cluster_on, tmp_path
):
    user.run("add", "corpus", corpus, "--terms", "MIT")
    user.run("fetch", "corpus")
    flip_byte(corpus / "0002.dcm")
    cluster = cluster_on(network, host=network.HEAD, protocol="tls")
    for command in (("verify", "corpus"), ("scan", "--for", "train", corpus)):
        midway, diary = tmp_path / f"{command[0]} midway", tmp_path / f"{command[0]} diary"
        doomed = cluster.worker(1, datamgr=True, stall=str(midway))
        process = start_on_head(network, user, *command, "--scheduler", cluster.address)
        cluster.wait_until(midway.exists)
        survivor = cluster.worker(2, datamgr=True, diary=str(diary))
        doomed.kill()
        there, status = result(process)
        survivor.kill()
        here = user.json(*command, status=1)
        assert (status, there["findings"]) == (1, here["findings"]) and here["findings"]
        assert there == here or command[0] == "verify"  # whose result has the time in it
        assert diary.read_bytes().count(b"opened ") == FILES
