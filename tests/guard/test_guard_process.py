"""A guarded program behaves as it did, and a notebook can guard itself."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

import datamgr
from standins.api import OwnProxy

COUNTS_SIGNALS = """
    import signal, sys
    seen = []
    for number in (signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, lambda number, _: (seen.append(number), print("got", flush=True)))
    signal.signal(signal.SIGTERM, lambda *_: (print(seen), sys.exit(7)))
    print("ready", flush=True)
    while True:
        __import__("time").sleep(0.05)
"""


def notebook(lab, code, status=0):
    code = f"import datamgr\nNOTE = {lab.note!r}\n{textwrap.dedent(code)}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return lab.ended(subprocess.Popen([sys.executable, "-c", code], text=True, **pipes), status)


def test_input_output_arguments_and_status_pass_through(lab):
    process = lab.user.start(
        "run", "sh", "-c", 'cat; echo "$@"; exit 9', "sh", "--json", "--strict", stdin=subprocess.PIPE
    )
    assert (process.communicate("typed\n")[0], process.returncode) == ("typed\n--json --strict\n", 9)
    assert (lab.last_run["exit_status"], lab.last_run["program"]) == (9, "sh")
    assert "--strict" not in str(lab.user.events())
    lab.python("import os; os.kill(os.getpid(), 9)", status=137)
    assert "no program" in lab.user.run("run", "--", "no-such-program", status=2).err


def test_the_terminal_is_the_programs(lab):
    ours, theirs = os.openpty()
    process = lab.start("import os; print(os.isatty(0))", stdin=theirs)
    assert lab.ended(process).out == "True\n"
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to datamgr", "to the whole job"])
def test_each_signal_arrives_once(lab, send):
    process = lab.start(COUNTS_SIGNALS, start_new_session=True)
    process.stdout.readline()
    send(process.pid, signal.SIGINT)
    process.stdout.readline()
    os.kill(process.pid, signal.SIGUSR1)
    process.stdout.readline()
    process.terminate()
    assert process.stdout.read() == f"{[int(signal.SIGINT), int(signal.SIGUSR1)]}\n"
    lab.ended(process, 7)


def test_with_the_guard_killed_nothing_is_sent_and_the_run_stays_unfinished(lab):
    code = """
        import datamgr, requests
        datamgr.load("notes")
        print("ready", flush=True), input()
        for attempt in (lambda: requests.post("https://service.test", "Hello"), lambda: datamgr.load("quiz")):
            try:
                attempt()
            except Exception as error:
                print(type(error).__name__)
    """
    process = lab.start(code, "--use", "train", stdin=subprocess.PIPE, env={"TMPDIR": str(lab.folder)})
    process.stdout.readline()
    process.kill(), process.wait()
    assert process.communicate("\n")[0].split() == ["ProxyError", "RefusedError"]
    assert lab.api.requests == []
    run = lab.last_run
    assert (run["finished"], run["exit_status"], run["datasets"]) == (False, None, ["notes@1"])
    assert "unfinished" in lab.user.run("runs").out


def test_a_notebook_is_guarded_within_the_block_and_as_it_was_after_it(lab):
    code = """
        import os, pathlib, requests
        before = dict(os.environ)
        with datamgr.guard(use="train", output="ckpt", name="model"):
            send = lambda: requests.post("https://service.test", "Hello").status_code
            print([send(), datamgr.load("notes") and send()])
            pathlib.Path("ckpt").write_bytes(os.urandom(99))
        print(dict(os.environ) == before)
        try:
            with datamgr.guard():
                open("absent")
        except FileNotFoundError:
            print("its own error")
    """
    assert notebook(lab, code).out.splitlines() == ["[200, 403]", "True", "its own error"]
    first, second = lab.user.json("runs")["runs"]
    assert (first["datasets"], first["outputs"], first["refused"]) == (["notes@1"], ["model@1"], 1)
    assert second["exit_status"] == 1


def test_aiohttp_that_was_imported_before_the_block_trusts_the_guard(lab):
    code = """
        import aiohttp, asyncio
        async def send(text):
            async with aiohttp.ClientSession(trust_env=True) as session:
                print((await session.post("https://service.test", data=text)).status)
        for text in ("Hello", NOTE):
            with datamgr.guard():
                asyncio.run(send(text))
    """
    assert notebook(lab, code).out.split() == ["200", "403"]


def test_a_connection_from_before_the_block_carries_nothing(lab):
    with OwnProxy(lab.api) as theirs:
        code = f"""
            import os, httpx
            os.environ["HTTPS_PROXY"] = {theirs.url!r}
            client = httpx.Client()
            client.get("https://service.test")
            with datamgr.guard():
                print(client.post("https://service.test", content=NOTE).status_code)
                print(client.get("https://other.test").status_code)
        """
        assert notebook(lab, code).out == "403\n200\n"
    assert [request.method for request in lab.api.requests] == ["GET", "GET"]


@pytest.mark.parametrize("call", ["load('notes')", "table('notes')", "path('notes')"])
def test_handing_over_guarded_data_starts_the_guard(lab, call):
    code = f"""
        import requests, subprocess
        datamgr.{call}
        print(requests.post("https://service.test", "chest pain").status_code)
        print(requests.get("https://service.test/model.bin").status_code, flush=True)
        subprocess.run(["curl", "-so/dev/null", "-w%{{http_code}}", "-dchest", "https://service.test"])
    """
    ran = notebook(lab, code)
    assert ran.out.split() == ["403", "200", "403"]
    assert "notes is guarded" in ran.err
    run = lab.last_run
    assert (run["finished"], run["watched"], run["datasets"], run["refused"]) == (True, False, ["notes@1"], 2)


def test_other_data_and_guard_false_start_none(lab):
    lab.hold("unlabelled", "unstated", [{"text": "Hello"}])
    notebook(lab, "datamgr.load('quiz'), datamgr.load('unlabelled'), datamgr.load('notes', guard=False)")
    lab.user.run("path", "notes")
    assert lab.user.json("runs")["runs"] == []


def test_a_block_knows_what_was_read_before_it_and_what_it_states_holds(lab):
    code = """
        import os, requests
        send = lambda host: print(requests.post(f"https://{host}", json=[0.3]).status_code, flush=True)
        datamgr.load("notes")
        with datamgr.guard(metrics="other.test"):
            send("other.test"), send("service.test")
        if not os.fork():
            raise SystemExit(send("other.test"))
        os.wait(), send("other.test")
    """
    assert notebook(lab, code).out.split() == ["200", "403", "403", "403"]


def test_a_guard_within_a_guard_tells_both_what_is_read(lab):
    code = """
        import datamgr, requests
        with datamgr.guard():
            datamgr.path("notes")
            print(requests.post("https://service.test", NOTE).status_code)
    """
    assert lab.python(code).out == "403\n"
    assert [run["datasets"] for run in lab.user.json("runs")["runs"]] == [["notes@1"]] * 2


def test_an_organisation_can_require_the_guard(lab, monkeypatch):
    lab.user.configure(policy={"require_guard": True})
    assert "datamgr run" in lab.user.run("path", "notes", status=3).err
    assert next(datamgr.load("quiz"))
    ran = lab.python("import datamgr, os; datamgr.load('notes'); print(os.environ['DATAMGR_GUARD'])")
    notebook(lab, "with datamgr.guard(): datamgr.load('notes')")
    monkeypatch.setenv("DATAMGR_GUARD", ran.out)  # of a guard that has ended
    with pytest.raises(datamgr.RefusedError):
        datamgr.load("notes")


@pytest.mark.parametrize(
    "work",
    [
        "with multiprocessing.Pool(1) as pool: pool.apply(load)",
        "with Executor(1, multiprocessing.get_context('spawn')) as pool: pool.submit(load).result()",
        "with multiprocessing.Pool(1) as pool: print(pool.apply(send, [load()]))",
    ],
    ids=["from a forked worker", "from a spawned one", "to an earlier one"],
)
def test_rows_that_pass_between_processes_take_the_guard_with_them(lab, work):
    script = f"""
        import multiprocessing, requests
        from concurrent.futures import ProcessPoolExecutor as Executor
        def load():
            import datamgr
            return list(datamgr.load("notes"))
        def send(rows=None):
            return requests.post("https://service.test", "chest pain").status_code
        if __name__ == "__main__":
            {work}
            print(send())
    """
    (lab.folder / "job.py").write_text(textwrap.dedent(script))
    ran = subprocess.run([sys.executable, lab.folder / "job.py"], capture_output=True, text=True, timeout=120)
    assert (set(ran.stdout.split()), lab.api.requests) == ({"403"}, []), ran.stderr
