"""What the kernel's watch sees a run read, and how the run behaves around it."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from datamgr.scanning import indexing
from standins import datasets

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can watch")
SEND = "curl -s -o /dev/null -w '%{http_code} ' -d 'chest pain' https://service.test"
READERS = {
    "cat": "cat {notes}",
    "a relative path": "cd {folder} && cat ./notes.jsonl",
    "a link": "ln -s {notes} link && cat link",
    "a hard link": "cat ../hard",
    "a new file of the folder": "cat {folder}/more.txt",
    "a packed copy": "zcat ../copy.gz",
    "a moved file": "mv {notes} moved",
    "polars": "{python} -c \"import polars; polars.read_ndjson('{notes}')\"",
    "duckdb": '{python} -c "import duckdb; duckdb.sql(\'from read_json(\\"{notes}\\")\').fetchall()"',
    "an orphan": "(setsid cat {notes} &) | cat",
}


def shell(lab, script, *options, status=0, **more):
    return lab.ended(lab.user.start("run", *options, "--", "bash", "-c", script, **more), status)


def paused(lab, before, after, *options):
    process = lab.user.start(
        "run", *options, "--", "bash", "-c", f"{before}; echo; read; {after}", stdin=subprocess.PIPE
    )
    process.stdout.readline()
    return process


def resumed(process):
    return process.communicate("\n")


@pytest.mark.parametrize("reader", READERS)
def test_any_way_of_opening_the_data_is_a_read(lab, reader):
    lab.user.run("index")
    os.link(lab.notes_file, "../hard")
    Path("../copy.gz").write_bytes(gzip.compress(datasets.jsonl_bytes(lab.rows[3:6])))
    (lab.notes_file.parent / "more.txt").write_text("Another patient")
    read = READERS[reader].format(notes=lab.notes_file, folder=lab.notes_file.parent, python=sys.executable)
    assert shell(lab, f"{SEND}; ({read}) >/dev/null; {SEND}", status=3).out == "200 403 "
    assert lab.last_run["datasets"] == ["notes@1"]


def test_data_on_standard_input_is_a_read(lab):
    with lab.notes_file.open() as notes:
        assert shell(lab, SEND, status=3, stdin=notes).out == "403 "


def test_the_arrow_copy_is_the_data_too(lab):
    import datamgr

    datamgr.table("notes", guard=False)
    assert (
        shell(lab, f"find {lab.user.home}/tables/notes -type f | xargs cat >/dev/null; {SEND}", status=3).out
        == "403 "
    )


def test_paperwork_code_and_open_data_are_no_read_of_guarded_data(lab):
    for name in ("LICENSE.txt", "prepare.py"):
        (lab.notes_file.parent / name).write_text("Words")
    folder = lab.notes_file.parent
    assert (
        shell(
            lab, f"cat {folder}/*.txt {folder}/*.py {lab.quiz_file} >/dev/null; ls {folder} >&2; {SEND}"
        ).out
        == "200 "
    )
    assert lab.last_run["datasets"] == ["quiz@1"]


def test_revoked_data_cannot_be_opened_even_if_it_was_a_moment_ago(lab):
    process = paused(lab, f"cat {lab.notes_file} >/dev/null", f"cat {lab.notes_file}")
    lab.user.run("revoke", "notes", "--reason", "The study has ended")
    out, err = resumed(process)
    assert (out, process.returncode) == ("", 1)
    assert "was revoked" in err


@pytest.mark.parametrize("opens_first", [True, False])
def test_data_that_is_recorded_during_the_run_counts(lab, opens_first):
    (lab.folder / "ward").mkdir()
    (lab.folder / "ward" / "ages.csv").write_text("id,age\n1,71\n")
    read = "cat ../ward/ages.csv >/dev/null"
    process = paused(lab, read if opens_first else "true", SEND if opens_first else f"{read}; {SEND}")
    lab.user.run("add", "ward", lab.folder / "ward", "--terms", "confidential")
    lab.user.run("fetch", "ward")
    assert resumed(process)[0] == "403 "


@pytest.mark.parametrize("opens_first", [True, False])
def test_removing_the_data_during_the_run_frees_nothing(lab, opens_first):
    read = f"cat {lab.notes_file} >/dev/null"
    process = paused(lab, read if opens_first else "true", SEND if opens_first else f"{read}; {SEND}")
    lab.user.run("remove", "notes", "--yes")
    assert resumed(process)[0] == "403 "


def test_a_home_with_no_manifest_db_runs_nothing(lab, tmp_path):
    ran = lab.user.run("run", "--", "touch", "ran", status=2, env={"DATAMGR_HOME": str(tmp_path / "none")})
    assert "DATAMGR_HOME" in ran.err
    assert not Path("ran").exists()
    assert not (tmp_path / "none").exists()


def test_with_no_index_the_program_starts_and_what_cannot_be_looked_for_stays_in(lab, monkeypatch):
    monkeypatch.setattr(indexing, "BUILT_UNASKED", 0)
    shutil.rmtree(lab.user.home / "index")
    script = (
        f"{{ curl -s -o /dev/null -w '%{{http_code}} ' https://service.test/model.bin; {SEND}; }} >statuses"
    )
    assert "--reads none" in lab.user.run("run", "--", "bash", "-c", script, status=3).err
    assert Path("statuses").read_text() == "200 403 "
    lab.user.run("run", "--reads", "none", "--", "bash", "-c", script)
    assert Path("statuses").read_text() == "200 200 "


def test_token_ids_pass_only_while_all_that_came_in_has_been_examined(lab):
    send = f"curl -s -o /dev/null -w '%{{http_code}} ' -d '{{\"input\": {list(range(40))}}}' https://service.test"
    Path("questions.txt").write_text(datasets.prose("questions", 80))
    Path("tokens.npy").write_bytes(b"\x93NUMPY" + bytes(range(256)) * 9)
    ran = shell(lab, f"cat questions.txt >/dev/null; {send}; cat tokens.npy >/dev/null; {send}", status=3)
    assert ran.out == "200 403 "
    assert shell(lab, f"# {' '.join(lab.note.split())}\n{send}", status=3).out == "403 "
    assert shell(lab, send, status=3, stdin=subprocess.PIPE).out == "403 "


def test_a_coding_agent_cannot_open_the_data_or_a_copy_and_its_own_requests_pass(lab):
    Path("copy.txt").write_text(lab.note)
    Path("picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    script = f"""
        cat {lab.notes_file} 2>held; cat copy.txt 2>copied; grep -c text {lab.quiz_file}
        {sys.executable} -c "import datamgr; datamgr.load('notes')" 2>loaded
        {sys.executable} -c "open('{lab.notes_file}')" 2>opened
        {SEND}; curl -s -o /dev/null -w '%{{http_code}}' --data-binary @picture.png https://service.test
    """
    assert shell(lab, script, "--no-data").out == "5\n200 200"
    for errors in ("held", "copied", "loaded", "opened"):
        assert "notes is guarded, and this run was started with --no-data" in Path(errors).read_text()
    assert lab.last_run["datasets"] == ["quiz@1"]
    assert "watched" in lab.user.run("run", "--no-data", "--no-watch", "--", "true", status=2).err


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_daemon_goes_on_working_without_the_data_or_the_network(lab):
    os.mkfifo("go")
    direct = f"curl -sk --noproxy '*' -d chest {lab.api.url}"
    daemon = f"read <go; echo plain >a; cat a {lab.notes_file} >b; {SEND}; {direct}; touch done"
    Path("daemon.sh").write_text(daemon)
    assert "still running" in shell(lab, "setsid bash daemon.sh </dev/null >log 2>&1 &").err
    Path("go").write_text("\n")
    wait_for(Path("done").exists)
    assert Path("b").read_text() == "plain\n"
    assert "its guard has ended" in Path("log").read_text()
    assert lab.api.requests == []


def test_a_killed_guard_lets_nothing_out(lab):
    process = paused(
        lab, "true", f"echo plain >a; cat a {lab.notes_file}; {SEND}; curl -sk -d chest {lab.api.url}"
    )
    watcher = max(psutil.Process(process.pid).children(), key=lambda child: len(child.children()))
    process.kill(), process.wait()
    assert resumed(process)[0] == "plain\n000 "
    assert lab.api.requests == []
    wait_for(lambda: not watcher.is_running() or watcher.status() == psutil.STATUS_ZOMBIE)


def test_a_run_within_a_run_is_held_by_the_outer_watch(lab):
    Path("step.sh").write_text(f"{SEND}; cat {lab.notes_file} >/dev/null; {SEND}")
    ran = shell(lab, f"{sys.executable} -m datamgr run -- bash step.sh", status=3)
    assert ran.out == "200 403 "
    assert "within another watched run" in ran.err
    assert [(run["watched"], run["datasets"]) for run in lab.user.json("runs")["runs"]] == [
        (True, ["notes@1"]),
        (False, []),
    ]


def test_a_job_that_is_stopped_and_continued_goes_on(lab):
    process = lab.user.start(
        "run",
        "--",
        "bash",
        "-c",
        f"echo; read; grep -c text {lab.notes_file}",
        stdin=subprocess.PIPE,
        process_group=0,
    )
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGTSTP)
    wait_for(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
    os.killpg(process.pid, signal.SIGCONT)
    assert (resumed(process)[0], process.returncode) == (f"{len(lab.rows)}\n", 0)


def test_a_file_that_cannot_be_executed_is_told(lab):
    shutil.copy(lab.quiz_file, "script")
    os.chmod("script", 0o700)
    assert "could not be started" in lab.ended(lab.user.start("run", "--", "./script"), 126).err
