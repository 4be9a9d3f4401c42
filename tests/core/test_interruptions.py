"""Real processes, which are killed, interrupted, asked things and run side by side."""

import json
import random
import signal

import pytest

SIZE = 3 * 2**20
ARRIVED = 2 * 2**20
CONTENT = random.Random(1).randbytes(SIZE)


@pytest.fixture
def midway(user, server, publish, wait_for):
    """A fetch that has written part of its file, and waits for the rest."""
    publish(files={"big.bin": CONTENT}, pinned=False)
    server.stall("cases/big.bin", after=ARRIVED, times=None)

    def first_part_is_written():
        for file in user.home.glob("partial/cases/1/*"):
            if file.stat().st_size >= ARRIVED // 2 and file.read_bytes().startswith(CONTENT[: ARRIVED // 2]):
                return True
        return process.poll() is not None

    with user.start("fetch", "cases", "--json") as process:
        try:
            wait_for(first_part_is_written)
            server.faults.clear()
            server.requests.clear()
            yield process
        finally:
            process.kill()


def test_a_killed_download_resumes_without_its_first_part(user, server, midway):
    midway.kill()
    midway.wait()
    assert user.json("show", "cases")["held"] is False
    user.run("fetch", "cases")
    assert (user.folder("cases") / "big.bin").read_bytes() == CONTENT
    assert server.bytes_sent < SIZE - ARRIVED // 4


def test_a_killed_download_starts_afresh_when_the_source_changed(user, server, midway):
    midway.kill()
    midway.wait()
    server.files["cases/big.bin"] = CONTENT[::-1]
    user.run("fetch", "cases")
    assert (user.folder("cases") / "big.bin").read_bytes() == CONTENT[::-1]


def test_ctrl_c_ends_quietly_is_logged_and_keeps_what_arrived(posix, user, server, midway):
    midway.send_signal(signal.SIGINT)
    out, err = midway.communicate()
    assert (midway.returncode, json.loads(out)["ok"]) == (130, False)
    assert "Traceback" not in err
    assert user.events()[-1]["outcome"] == "cancelled"
    user.run("fetch", "cases")
    assert server.bytes_sent < SIZE - ARRIVED // 4


def test_a_passphrase_is_asked_for_at_a_terminal_and_not_echoed(user, publish, converse):
    publish()
    user.run("key", "public", env={"DATAMGR_PASSPHRASE": "correct horse"})
    status, screen = converse(["fetch", "cases"], {"Passphrase of the manifest DB": "correct horse\n"})
    assert (status, "horse" in screen) == (0, False), screen


def test_fetches_at_once_in_a_new_home_download_each_file_once(user, server, publish):
    publish("one")
    publish("two")
    processes = [user.start("fetch", *names) for names in (["one", "two"], ["two", "one"], ["one"])]
    told = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], told
    downloads = [request.path for request in server.requests if request.method == "GET"]
    assert len(downloads) == len(set(downloads)) == 4
    assert len(user.json("key", "list")["slots"]) == 1
    assert user.json("verify")["log"]["length"] == 5
