import itertools
import random
import threading

import pytest

from datamgr.errors import CancelledError
from standins.files import FileServer

MIB = 2**20
CONTENT = random.Random(0).randbytes(18 * MIB)


@pytest.fixture(autouse=True)
def large_file(server):
    server.files["file.bin"] = CONTENT


def gather(server, count):
    """Hold the bodies of the first replies until `count` are open at once."""
    together = threading.Barrier(count, timeout=30)
    send_body, first = server._send_body, iter(range(count))

    def held(*arguments):
        if next(first, None) is not None:
            together.wait()
        send_body(*arguments)

    server._send_body = held


@pytest.mark.parametrize(("asked", "used"), [(6, 6), (2, 2), (1, 1), (50, 8)])
@pytest.mark.parametrize("pinned", [True, False])
def test_a_large_file_is_shared_among_the_connections(bench, server, asked, used, pinned):
    gather(server, used)
    assert bench.fetch(bench.download(pinned=pinned), connections=asked) == CONTENT
    assert bench.progress.done == {"file.bin": len(CONTENT)}
    assert bench.files() == []


def test_a_file_of_16_mib_is_one_stream(bench, server):
    content = bench.serve(16 * MIB)
    assert bench.fetch() == content
    assert len(server.requests) == 1


def test_several_large_files_share_one_limit(bench, server):
    server.files.update(dict.fromkeys("ab", CONTENT))
    downloads = [bench.download(name, pinned=True) for name in server.files]
    assert [bench.take(outcome) for outcome in bench.outcomes(downloads, connections=4)] == [CONTENT] * 3
    assert len({request.connection for request in server.requests}) <= 4


def test_a_server_without_ranges_sends_one_stream(bench, server):
    server.ranges = False
    assert bench.fetch() == CONTENT
    assert len(server.requests) == 1


def test_ranges_that_stop_being_honoured_fall_back_to_one_stream(bench, server):
    server.inject(None, lambda request: request.headers.__delitem__("Range"), skip=1, times=None)
    assert bench.fetch() == CONTENT


@pytest.mark.parametrize("pinned", [True, False])
def test_with_no_validator_ranges_need_a_known_hash(bench, server, pinned):
    server.etags = False
    assert bench.fetch(bench.download(pinned=pinned)) == CONTENT
    assert (len(server.requests) > 1) == pinned


def test_an_etag_that_never_repeats_falls_back_to_one_stream(bench, server):
    numbers = itertools.count()
    server.handle = lambda request: server.send_file(request, CONTENT, etag=f'"{next(numbers)}"')
    assert bench.fetch() == CONTENT


def test_a_file_that_changes_between_ranges_arrives_whole(bench, server):
    changed = CONTENT[::-1]
    server.inject(None, lambda request: server.files.update({"file.bin": changed}), skip=3)
    assert bench.fetch() == changed


def test_a_server_that_shortens_ranges_is_asked_for_the_rest(bench, server):
    def shorten(request):
        start = int(request.headers["Range"][6:].partition("-")[0])
        request.headers.replace_header("Range", f"bytes={start}-{start + MIB - 1}")

    server.inject(None, shorten, times=None)
    assert bench.fetch() == CONTENT


@pytest.mark.parametrize("size", [1000, 10**9])
def test_a_wrong_expected_size_does_no_harm(bench, size):
    assert bench.fetch(bench.download(bytes=size)) == CONTENT


def test_each_range_recovers_from_its_own_faults(bench, server):
    server.cut(None, 1000, skip=1, times=3)
    server.fail(None, 500, skip=2, times=2)
    assert bench.fetch() == CONTENT


def test_idle_connections_relieve_one_that_is_stuck(bench, server):
    server.stall(None, MIB // 2)
    assert bench.fetch(bench.download(pinned=True), timeout=3) == CONTENT
    starts = [int(request.headers["Range"][6:].partition("-")[0]) for request in server.requests]
    assert any(MIB // 2 < start < 3 * MIB for start in starts)


@pytest.mark.parametrize("status", [429, 503])
def test_a_server_that_allows_two_connections_gets_two(bench, server, status):
    seats, serve = threading.Semaphore(2), server.handle

    def handle(request):
        if not seats.acquire(timeout=0.05):
            return server.reply(request, status)
        try:
            return serve(request)
        finally:
            seats.release()

    server.handle, server.throttle = handle, 12 * MIB
    assert bench.fetch(bench.download(pinned=True)) == CONTENT
    assert 0 < sum(request.status == status for request in server.requests) <= 8


def test_ranges_follow_a_redirect_and_work_over_tls(bench, server, monkeypatch):
    with FileServer({"blob": CONTENT}, tls=True) as cdn:
        monkeypatch.setenv("SSL_CERT_FILE", str(cdn.ca_file))
        server.redirect("file.bin", cdn.url_of("blob"))
        cdn.cut(None, 1000, skip=2)
        assert bench.fetch() == CONTENT
        assert sum(request.status == 206 for request in cdn.requests) >= 7
    assert bench.arrival.requested_url == server.url_of("file.bin")


def test_cancelling_hangs_up_on_stalled_connections_and_keeps_every_byte(bench, server):
    server.stall(None, 100_000, times=6)

    def cancel():
        bench.wait_until(lambda: bench.progress.done.get("file.bin") == 600_000)
        bench.progress.cancelled.set()

    threading.Thread(target=cancel).start()
    with pytest.raises(CancelledError):
        bench.fetch(timeout=500)
    assert not bench.progress.open
    bench.wait_until(lambda: server.at_once == 0)
    server.faults.clear()
    assert bench.fetch() == CONTENT
    assert bench.arrival.resumed_from == 600_000
