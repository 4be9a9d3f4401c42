import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pytest

import datamgr
from datamgr.store import log
from standins import datasets
from support import flip_byte

NAME = "mimic-iv-note"
NODE = {"DATAMGR_READONLY": "1"}


@pytest.fixture
def spool(user, tmp_path, fetch_notes):
    fetch_notes()
    user.env["DATAMGR_SPOOL"] = str(tmp_path / "spool")
    return tmp_path / "spool"


def state_of(home):
    return {path: path.stat().st_mtime_ns for path in [home, *home.rglob("*")]}


def read(user, **options):
    return user.run("path", NAME, "discharge", env=NODE, **options)


def reads(user):
    return [event for event in user.events() if event["action"] in ("path", "load")]


def test_every_reading_command_works_and_leaves_the_home_untouched(user, spool, tmp_path, monkeypatch):
    leak = tmp_path / "leak.txt"
    leak.write_text(datasets.discharge_notes()[0]["text"])
    logged, before = len(user.events()), state_of(user.home)
    read(user)
    user.run("check", NAME, "--use", "redistribute", env=NODE, status=3)
    user.run("verify", env=NODE)
    assert "no current index" in user.run("scan", leak, env=NODE, status=1).err
    program = f"import datamgr; assert list(datamgr.load({NAME!r}, 'discharge'))"
    user.run("run", "--", sys.executable, "-c", program, env=NODE)
    with monkeypatch.context() as patch:
        for name, value in (user.env | NODE).items():
            patch.setenv(name, value)
        assert len(list(datamgr.load(NAME, "discharge"))) == len(datasets.discharge_notes())
        assert len(datamgr.table(NAME, "discharge")) == len(datasets.discharge_notes())
    assert state_of(user.home) == before
    assert not any(NAME.encode() in file.read_bytes() for file in spool.rglob("*.entry"))

    actions = [event["action"] for event in user.events()[logged:]]
    assert actions[:3] == ["path", "check", "verify"]
    assert {"scan", "run", "run-read", "load"} <= set(actions)
    assert not list(spool.rglob("*.entry"))
    assert user.json("runs")["runs"][0]["datasets"] == [f"{NAME}@2.2"]
    user.run("verify")


def test_the_homes_index_is_used_where_it_is_current(user, spool, tmp_path):
    (leak := tmp_path / "leak.txt").write_text(datasets.discharge_notes()[0]["text"])
    user.run("index")
    assert "no current index" not in user.run("scan", leak, env=NODE, status=1).err


def test_stricter_terms_that_cannot_be_recorded_are_not_passed_over(user, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "a.csv").write_text("a,b\n1,2\n")
    user.run("add", "mine", folder, "--terms", "CC-BY-4.0")
    user.run("fetch", "mine")
    (folder / "LICENSE.txt").write_text("The PhysioNet Credentialed Health Data License\nVersion 1.5.0\n")
    with user.workspace() as workspace:  # as the first release left it
        workspace.store.examined.delete("mine@1")
        (file,) = workspace.store.files.of("mine@1")
        workspace.store.files.put("mine@1", [file._replace(path="LICENSE.txt", location="LICENSE.txt")])
    question = ("check", "mine", "--use", "redistribute")
    assert "stricter terms" in user.run(*question, env=NODE, status=5).err
    user.run(*question, status=3)
    user.run(*question, env=NODE, status=3)


def test_a_read_only_verify_leaves_the_first_releases_counts_for_later(user, spool):
    with user.workspace() as workspace:
        tables, ref = workspace.store.tables, f"{NAME}@2.2"
        tables.put_many(ref, [(one.name, replace(one, reader=1)) for one in tables.all(ref)])
    for env, waiting in ((NODE, True), ({}, False)):
        user.run("verify", env=env)
        with user.workspace() as workspace:
            assert workspace.store.has_earlier_counts(ref) is waiting


def test_a_changed_file_fails_a_read_only_verify(user, spool):
    flip_byte(user.folder(NAME) / "note" / "radiology.csv.gz")
    user.run("verify", env=NODE, status=1)
    assert user.events()[-1]["outcome"] == "finding"


def test_a_command_that_must_write_is_refused_before_it_does_anything(user, spool, tmp_path):
    before, out = state_of(user.home), tmp_path / "out"
    for command in (
        ["fetch", NAME],
        ["remove", NAME, "--yes"],
        ["accept", NAME, "--by", "Lab manager", "--purpose", "More", "--reference", "DUA-2"],
        ["add", "mine", "https://data.example/a.csv", "--terms", "CC0-1.0"],
        ["key", "rotate"],
        ["index"],
        ["logout", "physionet"],
        ["audit", "export", out],
        ["run", "--output", out, "--as", "model", "--", sys.executable, "-c", f"open({str(out)!r}, 'w')"],
    ):
        assert "DATAMGR_READONLY" in user.run(*command, env=NODE, status=5).text, command
    assert state_of(user.home) == before
    assert not out.exists()


@pytest.mark.parametrize("named", [None, "config.toml/spool"])
def test_with_nowhere_to_spool_restricted_data_is_withheld(user, fetch_notes, named):
    fetch_notes()
    user.env["DATAMGR_SPOOL"] = str(user.home / named) if named else ""
    ran = read(user, status=5)
    assert ("DATAMGR_SPOOL" in ran.err, ran.out) == (True, "")
    assert "DATAMGR_SPOOL" in user.run("run", "--", sys.executable, "-V", env=NODE, status=5).err
    assert "not logged" in user.run("verify", env=NODE).err


def test_entries_wait_beside_the_data_by_default(user, tmp_path, fetch_notes):
    user.configure(storage={"data": str(tmp_path / "scratch")})
    fetch_notes()
    read(user)
    assert len(list((tmp_path / "scratch" / "spool").rglob("*.entry"))) == len(reads(user)) == 1


def test_an_entry_keeps_its_time_and_outlives_rotations(user, spool, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(log, "now", lambda: datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC))
        read(user)
    for _ in range(2):
        user.run("key", "rotate", env={"DATAMGR_SPOOL": ""})
    assert [event["at"] for event in reads(user)] == ["2026-01-02T03:04:05Z"]


def test_a_spool_that_comes_back_counts_once(user, spool, tmp_path):
    read(user)
    shutil.copytree(spool, tmp_path / "backup")
    assert len(reads(user)) == 1
    shutil.copytree(tmp_path / "backup", spool, dirs_exist_ok=True)
    assert len(reads(user)) == 1


def test_an_entry_outlives_a_transaction_that_is_rolled_back(user, spool, monkeypatch):
    read(user)
    monkeypatch.setenv("DATAMGR_SPOOL", str(spool))
    with user.workspace() as workspace, pytest.raises(KeyError), workspace.store.db.transaction():
        workspace.store.log.take_in_spool()
        raise KeyError
    assert len(reads(user)) == 1


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda file: flip_byte(file, -1), "altered"),
        (lambda file: file.write_bytes(b""), "damaged"),
        (lambda file: file.rename(file.with_name("other.entry")), "altered"),
        (lambda file: file.write_bytes(file.read_bytes().replace(b"spool-1", b"spool-2")), "newer datamgr"),
    ],
)
def test_an_unreadable_entry_is_kept_and_is_an_audit_finding(user, spool, tmp_path, spoil, said):
    read(user)
    spoil(next(spool.rglob("*.entry")))
    read(user)
    assert said in user.run("log").err
    assert len(reads(user)) == len(list(spool.rglob("*.entry"))) == 1
    assert [event["action"] for event in user.events()].count("spool") == 1
    audit = user.json("audit", "export", tmp_path / "audit", status=None)
    assert "spool-refused" in [finding["kind"] for finding in audit["findings"]]
    assert "deleted spool cannot be detected" in (tmp_path / "audit/data/report.html").read_text()
    user.run("audit", "verify", tmp_path / "audit")


def test_a_late_clean_scan_does_not_close_a_newer_leak(user, spool, tmp_path, monkeypatch):
    leak, text = tmp_path / "leak.txt", datasets.discharge_notes()[0]["text"]
    for day, content, env in ((1, text, {}), (2, "clean", NODE), (3, text, {"DATAMGR_SPOOL": ""})):
        leak.write_text(content)
        with monkeypatch.context() as patch:
            patch.setattr(log, "now", lambda day=day: datetime(2026, 1, day, tzinfo=UTC))
            user.run("scan", leak, env=env, status=int(content == text))
    audit = user.json("audit", "export", tmp_path / "audit", status=None)
    assert {"leak-found", "leak-closed"} <= {finding["kind"] for finding in audit["findings"]}


WRITER = """
import itertools
from datamgr.workspace import Workspace
db = Workspace().store.db
db.query("PRAGMA cache_size = 1")  # so that pages reach the file long before the commit
for n in itertools.count():
    with db.transaction():
        rows = [(f"n{i}", f"{n:2000}") for i in range(60)]
        db.execute_many("INSERT OR REPLACE INTO secrets VALUES (?, ?)", rows)
        if n == 1:
            print(flush=True)
            input()
"""


def test_a_reader_sees_only_whole_commits_of_a_busy_or_killed_writer(user, spool, monkeypatch):
    def values():
        with monkeypatch.context() as patch:
            patch.setenv("DATAMGR_READONLY", "1")
            with user.workspace() as workspace:
                workspace.store.db.require_sound()
                rows = workspace.store.db.query("SELECT DISTINCT value FROM secrets WHERE name LIKE 'n%'")
                return [int(value) for (value,) in rows]

    with subprocess.Popen([sys.executable, "-c", WRITER], stdin=-1, stdout=-1) as writer:
        try:
            writer.stdout.readline()
            assert (user.home / "manifest.db-journal").exists()
            assert values() == [0]
            os.write(writer.stdin.fileno(), b"\n")
            seen = set()
            while len(seen) < 15:
                (value,) = values()
                seen.add(value)
        finally:
            writer.kill()
    assert len(values()) == 1


def test_a_long_job_sees_what_is_written_meanwhile(user, spool, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("DATAMGR_READONLY", "1")
        job = user.workspace()
        before = job.store.db.changes_elsewhere()
    with job:
        user.run("remove", NAME, "--yes")
        assert job.store.db.changes_elsewhere() != before
        assert not job.held()


# Every fourth job dies, with no clean-up, after a random share of the processor time that a whole one takes.
ARRAY = f"""
import json, os, random, signal, sys
import datamgr, datamgr.operations.reading, sqlite_utils
jobs, width = map(int, sys.argv[1:])
running, done, whole = dict(), [], 0
def reap():
    global whole
    pid, status, usage = os.wait3(0)
    name, pipe = running.pop(pid)
    done.append((name, bool(os.read(pipe, 1)), os.waitstatus_to_exitcode(status)))
    os.close(pipe)
    whole = whole or usage.ru_utime + usage.ru_stime
for n in range(jobs):
    while len(running) >= (width if whole else 1):
        reap()
    pipe, given = os.pipe()
    if not (pid := os.fork()):
        os.environ["LOGNAME"] = "job%d" % n
        if n % 4 == 3:
            signal.setitimer(signal.ITIMER_PROF, random.Random(n).uniform(0.3, 1.1) * whole)
        next(datamgr.load({NAME!r}, "discharge"))
        os.write(given, b"1")
        os._exit(0)
    os.close(given)
    running[pid] = "job%d" % n, pipe
while running:
    reap()
print(json.dumps(done))
"""


def test_an_array_of_jobs_on_a_read_only_mount_is_logged_once_each(user, spool):
    """ARRAY_JOBS=256,64 gives the full size, which needs `--timeout 0`."""
    mount = ["unshare", "-m", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', user.home]
    if not shutil.which("unshare") or subprocess.run([*mount, "test", "!", "-w", user.home]).returncode:
        pytest.skip("no right to make a read-only mount")
    command = [*mount, sys.executable, "-c", ARRAY, *os.environ.get("ARRAY_JOBS", "8,3").split(",")]
    with subprocess.Popen(command, env=os.environ | user.env, stdout=subprocess.PIPE) as array:
        while True:  # meanwhile, on the login node
            try:
                jobs = json.loads(array.communicate(timeout=2)[0])
                break
            except subprocess.TimeoutExpired:
                user.run("key", "rotate")
    logged = [event["actor"] for event in reads(user)]
    given = {name for name, was_given, _ in jobs if was_given}
    killed = sum(status != 0 for _, _, status in jobs)
    print(f"{len(jobs)} jobs, {killed} killed, {len(given)} given data, {len(logged)} logged")
    assert {status for _, _, status in jobs} <= {0, -signal.SIGPROF}
    assert len(given) >= len(jobs) * 3 // 4
    assert len(logged) == len(set(logged))
    assert given <= set(logged)
    assert user.json("verify")["log"]["broken_at"] is None
