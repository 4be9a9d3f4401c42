import hashlib
import itertools
import json
import os
import signal
from email.utils import formatdate

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from datamgr.transfer import Arrival, Download

SIZE = 400_000
MIB = 2**20


def test_a_cut_download_resumes_without_fetching_its_first_part_again(bench, server):
    content = bench.serve(SIZE)
    bench.interrupt(150_000)
    assert bench.fetch() == content
    (request,) = server.requests
    assert request.headers["Range"] == "bytes=150000-" and request.headers["If-Range"]
    assert (bench.arrival.resumed_from, bench.files()) == (150_000, [])


@pytest.mark.parametrize("new_size", [SIZE, 1000, 2 * SIZE])
@pytest.mark.parametrize("honours_if_range", [True, False])
def test_resume_restarts_when_the_file_changed(bench, server, new_size, honours_if_range):
    bench.serve(SIZE)
    bench.interrupt(150_000)
    changed = bench.serve(new_size, seed=1)
    if not honours_if_range:
        server.inject(None, lambda request: request.headers.__delitem__("If-Range"), times=None)
    assert bench.fetch() == changed
    assert (bench.arrival.resumed_from, bench.files()) == (0, [])
    assert "changed at its source" in bench.progress.notes[0]


def test_resume_restarts_when_ranges_are_ignored(bench, server):
    content = bench.serve(SIZE)
    bench.interrupt(150_000)
    server.ranges = False
    assert bench.fetch() == content
    assert bench.arrival.resumed_from == 0


@pytest.mark.parametrize(
    ("headers", "pinned", "resumed_from"),
    [
        ({}, False, 0),
        ({}, True, 150_000),
        ({"ETag": 'W/"weak"'}, False, 0),
        ({"Last-Modified": formatdate(10**9, usegmt=True)}, False, 150_000),
        ({"Last-Modified": formatdate(10**10, usegmt=True)}, False, 0),
    ],
)
def test_resuming_takes_a_strong_validator_or_a_known_hash(bench, server, headers, pinned, resumed_from):
    content = bench.serve(SIZE)
    server.etags, server.headers["file.bin"] = False, headers
    bench.interrupt(150_000, bench.download(pinned=pinned))
    assert bench.fetch(bench.download(pinned=pinned)) == content
    assert bench.arrival.resumed_from == resumed_from


def test_two_editions_are_never_joined_even_with_no_validator(bench, server):
    bench.serve(SIZE)
    server.etags = False
    download = bench.download(pinned=True)
    bench.interrupt(150_000, download)
    changed = bench.serve(SIZE, seed=1)
    assert bench.fetch(download) == changed


def test_another_address_starts_afresh_unless_the_hash_is_the_same(bench, server):
    content = bench.serve(SIZE)
    for sha256, resumed_from in ((None, 0), (hashlib.sha256(content).hexdigest(), 150_000)):
        first, second = (Download("a", f"{bench.download().url}?id={n}", sha256=sha256) for n in (1, 2))
        bench.interrupt(150_000, first)
        assert bench.fetch(second) == content
        assert (bench.arrival.resumed_from, bench.files()) == (resumed_from, [])


def test_a_sign_in_page_does_not_cost_what_had_arrived(bench, server):
    content = bench.serve(SIZE)
    bench.interrupt(150_000)
    server.inject(None, lambda request: server.reply(request, 200, "<html>", {"Content-Type": "text/html"}))
    assert "HTML page" in str(bench.failure())
    assert bench.fetch() == content
    assert bench.arrival.resumed_from == 150_000


def test_a_range_from_the_wrong_place_is_not_appended(bench, server):
    content = bench.serve(SIZE)
    bench.interrupt(150_000)
    server.inject(None, lambda request: request.headers.replace_header("Range", "bytes=100-"))
    assert bench.fetch() == content


def test_state_from_a_newer_version_is_refused_and_left_alone(bench):
    bench.serve(SIZE)
    bench.interrupt(150_000)
    bench.journal().write_text(json.dumps({"format_version": 2}))
    before = bench.files()
    assert "newer datamgr" in str(bench.failure())
    assert bench.files() == before


def test_an_arrival_that_was_never_collected_is_kept_for_the_next_run(bench, server):
    content = bench.serve(3 * MIB)
    child = bench.child()
    assert child.stdout.readline()
    child.kill()
    child.wait()
    assert bench.fetch() == content
    assert server.requests[-1].sent == 1


offsets = st.integers(0, SIZE)
steps = st.one_of(
    st.tuples(st.sampled_from(["cut", "cut", "flip", "shorten", "tear journal", "flip journal"]), offsets),
    st.tuples(st.sampled_from(["change", "ranges", "etags"]), st.integers(0, 1)),
)
cases = itertools.count()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(first_cut=st.integers(1, SIZE - 1), history=st.lists(steps, max_size=6), pinned=st.booleans())
def test_whatever_went_before_the_current_file_arrives(bench, server, tmp_path, first_cut, history, pinned):
    bench.folder = tmp_path / str(next(cases))
    server.ranges = server.etags = True
    bench.serve(SIZE)
    download = bench.download(pinned=pinned)
    for step, number in [("cut", first_cut), *history]:
        if step == "cut":
            server.cut(None, number)
            server.fail(None, 500, skip=1, times=None)
            for outcome in bench.outcomes([download], retries=0):
                if isinstance(outcome, Arrival):
                    assert bench.take(outcome) == server.files["file.bin"]
            server.faults.clear()
        elif step == "change":
            bench.serve(SIZE, seed=number)
        elif step in ("ranges", "etags"):
            setattr(server, step, bool(number))
        elif bench.files():
            file = bench.journal() if "journal" in step else bench.data_file()
            data = bytearray(file.read_bytes())
            # A changed format version is refused, which has its own test.
            if (at := number % (len(data) or 1)) < len(data) and data[:at] != b'{"format_version": ':
                data[at:] = bytes([data[at] ^ 1]) + data[at + 1 :] if "flip" in step else b""
                file.write_bytes(data)
    assert bench.fetch(download) == server.files["file.bin"]
    assert bench.files() == []


def test_a_killed_download_loses_little_on_each_connection(bench, server):
    content = bench.serve(60 * MIB)
    server.stall(None, 7 * MIB, times=6)
    child = bench.child()
    bench.wait_until(lambda: server.bytes_sent >= 42 * MIB and bench.journalled() >= 30 * MIB)
    child.kill()
    child.wait()
    inode = bench.data_file().stat().st_ino
    server.faults.clear()
    server.requests.clear()
    for arrival in bench.outcomes([bench.download()]):
        assert arrival.file.stat().st_ino == inode
        assert bench.take(arrival) == content
    assert arrival.resumed_from >= 6 * 5 * MIB
    assert server.bytes_sent < 31 * MIB
    assert bench.files() == []


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_a_stalled_download_and_keeps_what_arrived(bench, server):
    content = bench.serve(SIZE)
    server.stall(None, 150_000)
    child = bench.child()
    bench.wait_until(lambda: bench.journalled() and bench.data_file().stat().st_size == 150_000)
    child.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in child.communicate(timeout=20)[1]
    assert bench.fetch() == content
    assert bench.arrival.resumed_from == 150_000


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_process_that_wakes_up_cannot_spoil_anothers_arrival(bench, server):
    content = bench.serve(SIZE)
    server.throttle = SIZE // 2
    server.corrupt(None, SIZE - 1)
    sleeper = bench.child()
    bench.wait_until(bench.journalled)
    sleeper.send_signal(signal.SIGSTOP)
    (arrival,) = bench.outcomes([bench.download(pinned=False)])
    assert arrival.resumed_from > 0
    sleeper.send_signal(signal.SIGCONT)
    claimed, actual = sleeper.communicate()[0].split()
    assert claimed == actual != arrival.sha256
    assert bench.take(arrival) == content


def test_processes_that_share_a_folder_with_no_lock_each_get_the_file(bench, server):
    content = bench.serve(18 * MIB)
    bench.interrupt(MIB)
    server.throttle = 4 * MIB
    children = [bench.child() for _ in range(3)]
    for child in children:
        assert child.communicate()[0].split() == [hashlib.sha256(content).hexdigest()] * 2


def test_a_file_from_another_machine_is_copied_and_deleted_once_idle(bench):
    content = bench.serve(SIZE)
    bench.interrupt(150_000)
    foreign = bench.data_file().rename(bench.data_file().with_suffix(".00000000-1"))
    assert bench.fetch() == content
    assert (bench.arrival.resumed_from, foreign.stat().st_size) == (150_000, 150_000)
    os.utime(foreign, (0, 0))
    assert bench.fetch() == content
    assert (bench.arrival.resumed_from, bench.files()) == (150_000, [])
